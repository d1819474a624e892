"""The `tuning` options: transformations that make a network's steps cheaper. Each is first compared with it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from drffn_arch.network import hardware
from drffn_arch.network.fast import winograd
from drffn_arch.network.fast.cpu_kernels import use_cpu_kernels
from drffn_arch.network.fast.folding import fold_tail
from drffn_arch.network.fast.guard import ROUNDED, Transformation, apply_checked
from drffn_arch.network.known import known, repeated_blocks
from drffn_arch.plugin.options import Options
from drffn_arch.plugin.training import compiling
from drffn_arch.plugin.training.compiling import Forward

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def _fastest_precision(device: str) -> str:
    if hardware.has_bf16(device):
        return "bf16"
    return "fp16" if device == "cuda" and torch.cuda.get_device_capability() >= (7, 0) else "fp32"  # tensor cores


@dataclass
class Tuning:
    """The settings of one network. `apply` turns off those that it cannot take."""

    device: str
    precision: str
    channels_last: bool
    compile: bool
    micro_batch_size: int | None
    trains: bool = True
    replicated: bool = False  # by DataParallel, whose copies would all call the first one's replaced `forward`

    @classmethod
    def from_options(cls, opt: Options) -> "Tuning":
        chosen = {name: value for name, value in (opt.get("tuning") or {}).items() if value not in ("auto", None)}
        device, replicated = "cuda" if opt["num_gpu"] else "cpu", opt["num_gpu"] > 1
        trains_alone = opt["is_train"] and not replicated
        return cls(
            device,
            chosen.get("precision", _fastest_precision(device)) if trains_alone else "fp32",
            chosen.get("channels_last", True),
            trains_alone and chosen.get("compile", device == "cuda"),
            chosen.get("micro_batch_size"),
            opt["is_train"],
            replicated,
        )

    def laid_out(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=torch.channels_last) if self.channels_last and x.ndim == 4 else x.contiguous()

    def lay_out(self, net: nn.Module) -> None:
        if self.channels_last:
            nn.utils.convert_conv2d_weight_memory_format(net, torch.channels_last)
        if not self.replicated:
            plain = net.forward
            net.forward = lambda x: plain(self.laid_out(x))

    def apply(self, net: nn.Module, x: Tensor, step_shape: tuple[int, ...] | None = None) -> None:
        """Transform `net` in place, as far as it still computes the same for `x`. Its state dict stays as it is."""
        # EDSR and RCAN keep their mean as a plain attribute. Its first move must not happen inside a CUDA graph.
        vars(net).update({name: value.to(self.device) for name, value in vars(net).items() if torch.is_tensor(value)})
        exact: dict[str, Transformation] = {"channels_last": self.lay_out} if self.channels_last else {}
        kept = apply_checked(net, x, exact | {"a folded upsampler": fold_tail}, self.trains, usual=["error"])
        self.channels_last = "channels_last" in kept
        if self.device == "cpu":
            hardware.keep_freed_memory()
            if self.channels_last and not self.compile:
                kernels: dict[str, Transformation] = {"the CPU's kernels": use_cpu_kernels}
                if self.precision == "fp32" and winograd.serves(x.device):
                    kernels["Winograd's convs"] = winograd.use_winograd
                apply_checked(net, x, kernels, self.trains)
        if self.replicated or not self.trains:
            return

        plain = self.fast = net.forward
        if self.precision != "fp32" and not self._try(net, x, self.precision, lambda: self.in_precision(plain)):
            self.precision = "fp32"
        if self.compile:
            self._compile(net, x, step_shape or x.shape)
        net.forward = lambda x: self.fast(self.laid_out(x)) if net.training else plain(x)

    def in_precision(self, plain: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
        def forward(x: Tensor) -> Any:
            with torch.autocast(self.device, DTYPES[self.precision]):
                y = plain(x)
            return {name: each.float() for name, each in y.items()} if isinstance(y, dict) else y.float()

        return forward

    def split_batches(self, size: int) -> None:
        """The graphs are made anew, as they hold on to the memory of the larger batch."""
        self.micro_batch_size = size
        if self.compile:
            self.fast = self._compiled()

    def _compile(self, net: nn.Module, x: Tensor, step_shape: tuple[int, ...]) -> None:
        """It is compared at the shape of a step, so that nothing is compiled twice."""
        eager, batch, blocks = self.fast, step_shape[0], bool(repeated_blocks(net))
        x = nn.functional.interpolate(x, step_shape[2:], mode="bilinear") if x.ndim == 4 else x
        x = x[:batch] if known(net).independent else _filled(x, batch)

        def compiled(graphs: bool) -> Forward:
            if not blocks:  # torch's own graphs would overwrite the gradients of the micro-batch before
                return compiling.whole(eager, graphs and not self.micro_batch_size)
            compiling.compile_blocks(net)
            return compiling.recorded(net, eager) if graphs else eager

        for graphs in [True, False] if self.device == "cuda" else [False]:
            self._compiled = partial(compiled, graphs)
            if self._try(net, x, "CUDA graphs" if graphs else "torch.compile", self._compiled, batch):
                return
        self.compile = False

    def _try(self, net: nn.Module, x: Tensor, name: str, make: Callable[[], Forward], batch: int = 0) -> bool:
        """Train with what `make` returns if it agrees with the network. It gets `x` repeated to fill a batch."""
        made: list[Forward] = []

        def transform(net: nn.Module) -> None:
            made.append(make())
            net.forward = lambda x: made[0](self.laid_out(_filled(x, batch or len(x))))[: len(x)]

        agrees = bool(apply_checked(net, x, {name: transform}, tolerance=ROUNDED))
        if agrees:
            self.fast = made[0]
        return agrees


def _filled(x: Tensor, batch: int) -> Tensor:
    return x[torch.arange(batch, device=x.device) % len(x)]
