"""A model made ready for one device and precision."""

import copy
import importlib.util
from functools import partial

import torch
from torch import Tensor, nn

from drffn_arch.errors import UserError
from drffn_arch.inference.ensemble import self_ensemble
from drffn_arch.inference.models import Model
from drffn_arch.inference.pixels import store, to_unit
from drffn_arch.inference.pooling import share_statistics
from drffn_arch.inference.replaying import Replays
from drffn_arch.network import hardware
from drffn_arch.network.fast import convs, guard, winograd
from drffn_arch.network.fast.cpu_kernels import use_fast_variance
from drffn_arch.network.fast.folding import fold_tail
from drffn_arch.network.fast.freezing import Kind, freeze
from drffn_arch.network.fast.rearranging import split_fusions
from drffn_arch.network.fast.windows import keep_window_masks
from drffn_arch.network.known import UNKNOWN, known

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
HARMLESS = 2e-4  # times the scale: a root mean square error that costs under 0.01 dB
REARRANGEMENTS = {
    "its tail folded": fold_tail,
    "split fusions": split_fusions,
    "the fast variance": use_fast_variance,
    "kept window masks": keep_window_masks,
}
HAS_TRITON = importlib.util.find_spec("triton") is not None
PINNED_BYTES = 1 << 29  # the largest result that comes down through pinned memory


class Engine:
    """Enlarges images on `device` with a copy of the model, made as fast as the guard allows."""

    def __init__(self, model: Model, device: torch.device, precision: str = "auto") -> None:
        if precision not in ("auto", *PRECISIONS):
            raise UserError(f"the precision must be auto, {', '.join(PRECISIONS)}, not {precision}")
        self.scale, self.device, self.known = model.scale, device, known(model.network)
        self.model = copy.deepcopy(model).to(device).eval().requires_grad_(False)
        self.pools = share_statistics(self.model)
        self.precision, self.frozen = self._speed_up(precision)
        self.replays = Replays(self._packet, device) if self.frozen and device.type == "cuda" else None
        if device.type == "cpu":
            hardware.keep_freed_memory()

    def _speed_up(self, wanted: str) -> tuple[str, bool]:
        """The first way of running that the guard accepts. A low precision must be harmless, or asked for."""
        network = self.model.network
        check = partial(guard.apply_checked, network, gradients=False)
        usual = ["error"] * (self.known is UNKNOWN)  # many networks cannot be traced
        check(self.model.example(), REARRANGEMENTS, usual=usual)
        low = ["fp16"] if self.device.type != "cpu" else ["bf16"] * hardware.has_bf16("cpu")
        for precision in [*low, "fp32"] if wanted == "auto" else [wanted]:
            tolerance, side = (guard.EXACT if precision == "fp32" else guard.ROUNDED), 8
            if doubtful := precision != "fp32" and wanted == "auto":
                tolerance, side = guard.EXACT._replace(output=HARMLESS * self.scale), 16
            for name, way in self._ways(PRECISIONS[precision]).items():
                attempt = {f"{name} in {precision}": way}
                if check(
                    self.model.example(side=side), attempt, tolerance=tolerance, usual=usual + ["difference"] * doubtful
                ):
                    return precision, way.func is freeze
        _autocast(network, PRECISIONS[precision], torch.contiguous_format)
        return precision, False

    def _ways(self, dtype: torch.dtype) -> dict[str, partial[None]]:
        """The fastest first."""
        kinds: dict[str, Kind] = {}
        if by_winograd := winograd.serves(self.device) and dtype == torch.float32:
            kinds["Winograd's convs"] = convs.WinogradConv.where_faster
        if convs.PackedConv.serves(self.device, dtype):
            kinds["oneDNN's packed convs"] = convs.PackedConv
        if self.device.type == "cuda" and HAS_TRITON:
            kinds["Triton's kernel"] = convs.TritonConv
        kinds["fixed weights"] = convs.GpuConv if self.device.type == "cuda" else convs.Conv
        ways = {name: partial(freeze, channels=self.model.channels, dtype=dtype, kind=k) for name, k in kinds.items()}
        if dtype == torch.bfloat16:  # its 8 bits may be too few only for the picture itself
            (name, fastest), *others = ways.items()
            ways = {name: fastest, f"{name} between fp32 ends": partial(fastest, exact_ends=True), **dict(others)}
        if by_winograd:
            ways["Winograd's convs, untraced,"] = partial(_untraced_winograd)
        ways["channels_last"] = partial(_autocast, dtype=dtype, layout=torch.channels_last)
        return ways | {"autocast": partial(_autocast, dtype=dtype, layout=torch.contiguous_format)}

    def bytes_for(self, pixels: int) -> int:
        """About the most memory that an input of so many pixels takes."""
        values = (self.known if self.frozen else UNKNOWN).values * max(self.scale / 4, 1) ** 2
        return int(pixels * values * PRECISIONS[self.precision].itemsize)

    def __call__(self, pixels: Tensor, ensemble: bool = False) -> Tensor:
        """From NCHW pixels of any dtype, anywhere, to fp32 in [0, 1] on the device."""
        y = self._run(pixels, ensemble)
        self._refuse_overflow(y.sum())
        return y

    def _run(self, pixels: Tensor, ensemble: bool) -> Tensor:
        x = to_unit(pixels, self.device)
        with hardware.without_tf32():
            return (self_ensemble(self.model, x) if ensemble else self.model(x)).float()

    def _refuse_overflow(self, total: Tensor) -> None:
        if not total.isfinite().all():
            raise UserError(f"the network overflowed in {self.precision}: use precision fp32, or other weights")

    def enlarge_whole(self, image: Tensor, result: Tensor, ensemble: bool) -> None:
        """From a CHW image into its `blank` result, with one upload, one download and one wait."""
        pixels = image.permute(1, 2, 0).contiguous()
        if self.replays and self.bytes_for(image[0].numel()) < self.replays.room:
            packet = self.replays(pixels, ensemble)
        else:
            at_once = pixels.is_cpu and self.device.type != "mps"  # MPS would read the pixels after they are freed
            packet = self._packet(pixels.to(self.device, non_blocking=at_once), ensemble)
        if result.is_cpu:
            pinned = packet.is_cuda and len(packet) <= PINNED_BYTES
            packet = torch.empty(len(packet), dtype=torch.uint8, device="cpu", pin_memory=pinned).copy_(packet)
        self._refuse_overflow(packet[:8].view(torch.float32))
        result.permute(1, 2, 0).copy_(packet[8:].view(result.dtype).view(*result.shape[1:], -1))

    def _packet(self, pixels: Tensor, ensemble: bool) -> Tensor:
        """For HWC pixels on the device, the bytes of the result's sum, which shows an overflow, and of its pixels."""
        y = self._run(pixels[None].permute(0, 3, 1, 2), ensemble)[0].permute(1, 2, 0)
        packet = y.new_empty(8 + y.numel() * pixels.itemsize, dtype=torch.uint8)
        packet[:8].view(torch.float32).copy_(y.sum())
        store(y, packet[8:].view(pixels.dtype).view(y.shape))
        return packet


def _autocast(network: nn.Module, dtype: torch.dtype, layout: torch.memory_format) -> None:
    """For a network that cannot be traced."""
    nn.utils.convert_conv2d_weight_memory_format(network, layout)
    plain, lowered = network.forward, dtype != torch.float32

    def forward(x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, dtype if lowered else None, lowered):
            return plain(x.contiguous(memory_format=layout)).float()

    network.forward = forward


def _untraced_winograd(network: nn.Module) -> None:
    _autocast(network, torch.float32, torch.channels_last)
    winograd.use_winograd(network)
