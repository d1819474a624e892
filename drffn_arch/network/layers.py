"""The layers that the blocks are made of, each with its part of the identity start (docs/network.md)."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Aggregation = Literal["concat", "sum"]
ImageSkip = bool | Literal["bounded"]

FUSING_SCALE = 0.1  # of He's initialisation, for convs that should begin close to a pass-through


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)


def add_image_skip(detail: Tensor, x: Tensor, scale: int, kind: ImageSkip) -> Tensor:
    """Add the bicubic enlargement of `x`, in its precision.

    "bounded" first limits the detail to four times the contrast within three pixels, so flat colour stays as it is.
    """
    if kind == "bounded":
        most = F.max_pool2d(F.max_pool2d(torch.cat([x, -x], 1), (1, 7), 1, (0, 3)), (7, 1), 1, (3, 0))
        contrast = (most[:, : x.shape[1]] + most[:, x.shape[1] :]).amax(1, keepdim=True)
        limit = F.interpolate(4 * contrast, scale_factor=scale)
        detail = torch.minimum(torch.maximum(detail, -limit), limit)
    return detail + F.interpolate(x, scale_factor=scale, mode="bicubic")


def conv3x3(
    num_in: int, num_out: int, separable: bool = False, stride: int = 1, scale: float = 1, identity: float = 0
) -> nn.Module:
    """A zero-padded conv that starts as `scale` times He's initialisation plus `identity` times its input."""
    if not separable:
        return _start(nn.Conv2d(num_in, num_out, 3, stride, 1), scale, identity)
    depthwise = nn.Conv2d(num_in, num_in, 3, stride, 1, groups=num_in)
    _start(depthwise, *((scale, 1) if identity else (0.5**0.5, 0)))  # He's factor of 2 belongs to the pair once
    return nn.Sequential(depthwise, _start(nn.Conv2d(num_in, num_out, 1), scale, identity))


@torch.no_grad()
def _start(conv: nn.Conv2d, scale: float, identity: float) -> nn.Conv2d:
    nn.init.kaiming_normal_(conv.weight, a=0.25).mul_(scale)  # 0.25 is PReLU's initial slope
    if identity:
        conv.weight.add_(nn.init.dirac_(torch.empty_like(conv.weight), conv.groups), alpha=identity)
    assert conv.bias is not None
    conv.bias.zero_()
    return conv


class Fusion(nn.Conv2d):
    """The paper's f_1x1[...]: join several feature maps and compress them with a 1x1 conv.

    Args:
        gains: Input i starts as about `gains[i]` times some signal x; zeros where the inputs do not carry x.
        gain: The output starts as about `gain` times x.
    """

    def __init__(self, num_feat: int, aggregation: Aggregation, gains: Sequence[float], gain: float = 1) -> None:
        if aggregation not in get_args(Aggregation):
            raise ValueError(f"aggregation must be one of {', '.join(get_args(Aggregation))}, not {aggregation!r}")
        self.aggregation = aggregation
        scale = FUSING_SCALE / max(1, *map(abs, gains))
        if aggregation == "sum":
            scale, gains = scale / len(gains), [sum(gains)]
        super().__init__(num_feat * len(gains), num_feat, 1)
        _start(self, scale, identity=0)
        if all(gains):
            shares = [torch.eye(num_feat) * gain / (len(gains) * each) for each in gains]
            self.weight.data += torch.cat(shares, dim=1)[:, :, None, None]

    def forward(self, maps: list[Tensor]) -> Tensor:  # type: ignore[override]
        return super().forward(torch.cat(maps, dim=1) if self.aggregation == "concat" else sum(maps[1:], maps[0]))


class Chain(nn.ModuleList):
    """Apply `length` units one after another, or one unit `length` times, and return every output."""

    def __init__(self, make_unit: Callable[[], nn.Module], length: int, share_weights: bool = False) -> None:
        if length < 1:
            raise ValueError(f"the number of units must be at least 1, not {length}")
        super().__init__([make_unit() for _ in range(1 if share_weights else length)])
        self.length = length

    def forward(self, x: Tensor) -> list[Tensor]:
        outputs = []
        for i in range(self.length):
            x = self[i % len(self)](x)
            outputs.append(x)
        return outputs
