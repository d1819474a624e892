"""`network_g:image_skip` for any network: it then predicts the difference from a bicubic enlargement."""

from functools import partial
from typing import Any

import basicsr.archs
import torch
from basicsr.archs.edsr_arch import EDSR
from basicsr.archs.rcan_arch import RCAN
from basicsr.utils.registry import ARCH_REGISTRY
from torch import Tensor, nn
from torch.nn import functional as F

from drffn_arch.inference.models import Model
from drffn_arch.network.layers import ImageSkip, add_image_skip
from drffn_arch.plugin import starts
from drffn_arch.plugin.options.signatures import parameters


class _ImageSkip(nn.Module):
    skip_scale: int | None = None  # None until the network has been tried
    skip_kind: ImageSkip = True
    replaced: str | None = None  # what the network adds by itself: its "mean" colour, or a mode of `F.interpolate`

    def forward(self, x: Tensor) -> Tensor:
        if not self.skip_scale:
            return super().forward(x)
        y = super().forward(x.clone())  # some networks scale their input in place
        detail = y - self._base(x, self.replaced) if self.replaced else y
        return add_image_skip(detail, x, self.skip_scale, self.skip_kind)

    def _base(self, x: Tensor, kind: str) -> Any:
        return self.mean if kind == "mean" else F.interpolate(x, scale_factor=self.skip_scale, mode=kind)

    @torch.no_grad()
    def begin_skip(self) -> None:
        """Find what is left of the result without the last layer, which the skip replaces."""
        model = Model.of(self)
        x = model.example(2)
        rest = starts.near_zero(self, x)
        self.skip_scale = model.scale
        kinds = ["nearest", "bilinear", "bicubic"] + ["mean"] * isinstance(getattr(self, "mean", None), Tensor)
        self.replaced = next((k for k in kinds if torch.allclose(rest, self._base(x, k), atol=1e-5)), None)


class _AlwaysSkip(_ImageSkip):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.begin_skip()


class EDSR_Skip(_AlwaysSkip, EDSR):
    """EDSR with `image_skip`. Takes EDSR's arguments by name."""


class RCAN_Skip(_AlwaysSkip, RCAN):
    """RCAN with `image_skip`. Takes RCAN's arguments by name."""


def spelt_out(network_opt: dict[str, Any]) -> dict[str, Any]:
    """The options with the setting in place of a type that implies it."""
    base = {"EDSR_Skip": "EDSR", "RCAN_Skip": "RCAN"}.get(network_opt.get("type", ""))
    return network_opt | {"type": base, "image_skip": True} if base else network_opt


def _with_skip(kind: type) -> type[_ImageSkip]:
    return type(kind.__name__, (_ImageSkip, kind), {})


def build(kind: Any, /, **arguments: Any) -> nn.Module:
    """`kind(**arguments)`, which may hold `image_skip` even if `kind` has no such argument, as DRFFN has."""
    wanted = "image_skip" not in parameters(kind)[0] and arguments.pop("image_skip", False)
    network = kind(**arguments)
    if wanted and not isinstance(network, _ImageSkip):
        network.__class__ = _with_skip(type(network))
        network.skip_kind = wanted
        network.begin_skip()
    return network


class _Builder:
    """The registry as BasicSR's `build_network` sees it."""

    def get(self, name: str) -> Any:
        return partial(build, ARCH_REGISTRY.get(name))

    def __getattr__(self, name: str) -> Any:
        return getattr(ARCH_REGISTRY, name)


def install() -> None:
    basicsr.archs.ARCH_REGISTRY = _Builder()
