"""TunedSRModel, which adds batches of bytes and micro-batches to the tuning."""

import contextlib
import gc
import math
from typing import Any

import torch
from basicsr.models.sr_model import SRModel
from basicsr.utils import get_root_logger
from torch import Tensor, nn

from drffn_arch.errors import UserError
from drffn_arch.network.known import known
from drffn_arch.plugin.patching import temporarily
from drffn_arch.plugin.training.tuned import Tuned

CPU_PIXELS = 8 * 64 * 64  # of LR, in one forward and backward pass


class _NoStep:
    """Stands in for the optimiser while gradients accumulate."""

    def zero_grad(self) -> None: ...
    def step(self) -> None: ...


class TunedSRModel(Tuned, SRModel):
    """SRModel with the settings of the `tuning` options, for any network."""

    def model_to_device(self, net: nn.Module) -> nn.Module:
        """A CPU is no faster on more pixels at a time, so spare the memory wherever the gradient stays the same."""
        side = self._patch_side() // self.opt["scale"]
        if self.tuning.device == "cpu" and side and known(net).independent and self._losses_are_means():
            self.tuning.micro_batch_size = self.tuning.micro_batch_size or max(CPU_PIXELS // side**2, 1)
        return super().model_to_device(net)

    def feed_data(self, data: dict[str, Any]) -> None:
        for name in data.keys() & {"lq", "gt"}:
            setattr(self, name, self.tuning.laid_out(self._as_floats(data[name])))

    def optimize_parameters(self, current_iter: int) -> None:
        """SRModel's own forward, losses and backward for each micro-batch, then one step."""
        while not self._accumulate(current_iter, size := self.tuning.micro_batch_size or len(self.lq)):
            self._halve(min(size, len(self.lq)))
        self.optimizer_g.step()
        if self.ema_decay > 0:
            self.model_ema(self.ema_decay)

    def _accumulate(self, current_iter: int, size: int) -> bool:
        """Returns whether parts of this size fit into the device's memory."""
        self.optimizer_g.zero_grad()
        net, lq, gt = self.net_g, self.lq, self.gt
        losses: dict[str, Tensor] = {}
        for start in range(0, len(lq), size):
            part = slice(start, start + size)
            share = len(lq[part]) / len(lq)

            def forward(x: Tensor, share: float = share) -> Tensor:
                output = net(x)
                if share < 1:
                    output.register_hook(lambda grad: grad * share)
                return output

            no_sync = net.no_sync() if self.opt["dist"] and part.stop < len(lq) else contextlib.nullcontext()
            with (
                no_sync,
                temporarily(self, net_g=forward, lq=lq[part], gt=gt[part], optimizer_g=_NoStep(), ema_decay=0),
            ):
                try:
                    super().optimize_parameters(current_iter)
                except torch.OutOfMemoryError:
                    return False
            losses = {name: losses.get(name, 0) + share * loss for name, loss in self.log_dict.items()}
        self.log_dict: dict[str, Tensor] = losses
        return True

    def _halve(self, size: int) -> None:
        layers = list(self.net_g.modules())
        same_gradient = self._losses_are_means() and not any("BatchNorm" in type(each).__name__ for each in layers)
        repeatable = not (self.opt["dist"] and list(self.net_g.buffers()))  # DDP sends them in each first forward pass
        if size == 1 or not (same_gradient and repeatable):
            raise UserError(
                f"{size} patches do not fit into the GPU's memory: lower the batch size or datasets:train:gt_size"
                + ", or set tuning:micro_batch_size" * (size > 1)
            )
        get_root_logger().warning(f"{size} patches do not fit into the GPU's memory, so it takes half at a time.")
        self.tuning.split_batches(math.ceil(size / 2))
        self.output = None
        gc.collect()
        torch.cuda.empty_cache()

    def _losses_are_means(self) -> bool:
        """Whether a batch's loss is known to be the mean of its parts' losses."""
        pixel, perceptual = (self.opt.get("train", {}).get(key, {}) for key in ("pixel_opt", "perceptual_opt"))
        return (
            pixel.get("type", "L1Loss") in ("L1Loss", "MSELoss", "CharbonnierLoss", "RMSELoss")
            and pixel.get("reduction", "mean") == "mean"
            and perceptual.get("criterion") != "fro"
        )
