"""A model made ready for one device and precision."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drffn_arch.errors import UserError
from drffn_arch.inference.freezing import freeze
from drffn_arch.inference.models import Model
from drffn_arch.inference.pooling import share_global_means
from drffn_arch.network import DRFFN, hardware

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str) -> torch.device:
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    numbered = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in ("auto", *present, *numbered):
        raise UserError(f"this machine has no device {name}: use {', '.join(['auto', *present, *numbered])}")
    return torch.device(present[0] if name == "auto" else name)


def choose_precision(name: str, network: nn.Module, device: torch.device) -> str:
    """bf16 has the 8 bits of an image, so it is safe only for a network that computes just the added detail."""
    if name not in ("auto", *PRECISIONS):
        raise UserError(f"the precision must be auto, {', '.join(PRECISIONS)}, not {name}")
    if name != "auto":
        return name
    if not isinstance(network, DRFFN):
        return "fp32"
    if device.type != "cpu":
        return "fp16"
    return "bf16" if network.image_skip and hardware.has_bf16("cpu") else "fp32"


class Engine:
    """Maps fp32 NCHW images on `device`, gray or RGB whatever the model's channels, to the enlarged ones."""

    def __init__(self, model: Model, device: str = "auto", precision: str = "auto") -> None:
        self.scale, self.channels = model.scale, model.channels
        self.device = choose_device(device)
        self.precision = choose_precision(precision, model.network, self.device)
        self.multiple = model.info.get("network", {}).get("window_size", 1)  # SwinIR takes only whole windows
        if isinstance(model.network, DRFFN):
            self.network = freeze(model.network, self.device, PRECISIONS[self.precision])
            self.pools, self.overlap = model.network.arguments["attention"] != "none", 16
            self.autocast, self.layout = False, torch.channels_last
        else:
            self.network = copy.deepcopy(model.network).to(self.device)
            self.pools, self.overlap = share_global_means(self.network), 32
            self.autocast, self.layout = self.precision != "fp32", torch.contiguous_format
        if self.device.type == "cpu":
            hardware.keep_freed_memory()

    def __call__(self, x: Tensor) -> Tensor:
        if x.shape[1] == self.channels:
            return self._run(x)
        if self.channels == 1:
            return torch.cat([self._run(plane) for plane in x.split(1, dim=1)], dim=1)
        return self._run(x.expand(-1, self.channels, -1, -1)).mean(1, keepdim=True)

    def _run(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if self.multiple > 1:
            x = F.pad(x, [0, -width % self.multiple, 0, -height % self.multiple], mode="replicate")
        dtype = PRECISIONS[self.precision] if self.autocast else None
        with torch.autocast(self.device.type, dtype, self.autocast), hardware.without_tf32():
            y = self.network(x.contiguous(memory_format=self.layout)).float()
        if not y.sum().isfinite():
            raise UserError(f"the network overflowed in {self.precision}: use precision fp32, or other weights")
        return y[:, :, : height * self.scale, : width * self.scale]
