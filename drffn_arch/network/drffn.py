"""The whole network (Section 3.1)."""

from functools import partial
from typing import Any

from torch import Tensor, nn

from drffn_arch.network import record
from drffn_arch.network.attention import Attention
from drffn_arch.network.blocks import DRFFM
from drffn_arch.network.layers import Aggregation, Chain, Fusion, ImageSkip, add_image_skip, conv3x3

UPSAMPLING_STAGES = {2: [2], 3: [3], 4: [2, 2], 8: [2, 2, 2]}


class DRFFN(nn.Module):
    """Deeply recursive low- and high-frequency fusing network, for images in [0, 1].

    Args:
        num_in_ch, num_out_ch: 3 for RGB, 1 for gray.
        num_feat: Channels of every feature map.
        upscale: 2, 3, 4 or 8.
        num_drffm: The paper's D, the number of DRFFMs.
        num_unit: The paper's N, the number of LFMs and of HFMs in a DRFFM.
        share_weights: One LFM, one HFM and one DRFFM serve every recursion. False gives the 8M model.
        image_skip: Add the bicubic enlargement of the input to the output. Not in the paper; trains faster.
            "bounded" also keeps flat colour as it is.
        group_depth: Convs in each of an LFM's three groups.
        skip_connections: Table 1. The additions of Eq. 6, 15 and 16.
        aggregation: Table 1. What comes before each 1x1 conv: "concat" or "sum".
        attention: Table 1. "variance", "mean", another key of `STATISTICS`, or "none".
        separable: Depthwise-separable 3x3 convs, except the first and the last.
    """

    def __init__(
        self,
        num_in_ch: int = 3,
        num_out_ch: int = 3,
        num_feat: int = 64,
        upscale: int = 4,
        num_drffm: int = 3,
        num_unit: int = 3,
        share_weights: bool = True,
        image_skip: ImageSkip = False,
        group_depth: int = 2,
        skip_connections: bool = True,
        aggregation: Aggregation = "concat",
        attention: Attention = "variance",
        separable: bool = False,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        if upscale not in UPSAMPLING_STAGES:
            raise ValueError(f"upscale must be 2, 3, 4 or 8, not {upscale!r}")
        if image_skip and num_in_ch != num_out_ch:
            raise ValueError("image_skip needs num_in_ch and num_out_ch to be equal")
        self.arguments = arguments
        self.upscale, self.image_skip, self.skip_connections = upscale, image_skip, skip_connections

        self.head = nn.Sequential(
            conv3x3(num_in_ch, num_feat), nn.PReLU(num_feat), conv3x3(num_feat, num_feat, separable), nn.PReLU(num_feat)
        )
        drffm = partial(
            DRFFM, num_feat, num_unit, share_weights, group_depth, skip_connections, aggregation, attention, separable
        )
        self.body = Chain(drffm, num_drffm, share_weights)
        self.fuse = Fusion(num_feat, aggregation, gains=[1] * num_drffm)
        self.upsample = nn.Sequential()
        for factor in UPSAMPLING_STAGES[upscale]:
            self.upsample.append(conv3x3(num_feat, factor**2 * num_feat, separable, scale=0.5))
            self.upsample.append(nn.PixelShuffle(factor))
        self.conv_last = conv3x3(num_feat, num_out_ch, scale=0.02 if image_skip else 0.1)

    def forward(self, x: Tensor) -> Tensor:
        """Eq. 1-8."""
        g0 = self.head(x)
        g = self.fuse(self.body(g0))
        y = self.conv_last(self.upsample(g + g0 if self.skip_connections else g))
        return add_image_skip(y, x, self.upscale, self.image_skip) if self.image_skip else y

    def get_extra_state(self) -> Tensor:
        return record.write_record(self.arguments)

    def set_extra_state(self, state: Tensor) -> None:
        """Refuse weights that would fit, but were trained to compute something else."""
        trained = record.read_record(dict(self.named_parameters()) | {record.KEY: state}, self.arguments)
        for name in ("image_skip", "skip_connections", "attention"):
            if trained[name] != self.arguments[name]:
                raise ValueError(f"the weights were trained with {name}={trained[name]}, not {self.arguments[name]}")


class DRFFN_L(DRFFN):
    """The lightweight variant of Section 4.4: two DRFFMs and separable convs. Takes `DRFFN`'s arguments by name."""

    def __init__(self, *, num_drffm: int = 2, separable: bool = True, **arguments: Any) -> None:
        super().__init__(num_drffm=num_drffm, separable=separable, **arguments)
