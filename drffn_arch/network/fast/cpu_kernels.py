"""Layers that compute the same values and gradients with fewer passes over channels_last memory on a CPU.

Outside the convs, a CPU step is spent in PReLU's backward, the variance, `cat` and pixel shuffle. These eager
versions are faster than what `torch.compile` generates for them, and need no compiler.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drffn_arch.network.attention import Variance
from drffn_arch.network.fast.rearranging import by_phase, in_order, shuffle_phases, split_fusions


class _PReLUFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x, slope)
        return F.prelu(x, slope.to(x.dtype))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, slope = ctx.saved_tensors
        grad = grad.contiguous(memory_format=torch.channels_last)
        # With mean 0 and deviation 1, batch norm's weight gradient is sum(grad * input) per channel, in one pass.
        zero, one = torch.zeros_like(slope), torch.ones_like(slope)
        _, grad_slope, _ = torch.ops.aten.native_batch_norm_backward(
            grad, x.clamp(max=0), slope, None, None, zero, one, True, 0.0, [False, True, False]
        )
        where_positive = torch.ops.aten.threshold_backward(grad, x, 0)
        return where_positive.lerp_(grad, slope.to(x.dtype)[:, None, None]), grad_slope


class _VarianceFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        # Batch norm's statistics of one image. They are in fp32 on a GPU, and on a CPU if the running ones are.
        unused = x.new_zeros(x.shape[1], dtype=torch.promote_types(x.dtype, torch.float32)) if x.is_cpu else None
        moments = zip(*(torch.batch_norm_update_stats(i, unused, unused, 0) for i in x.split(1)), strict=True)
        mean, variance = (torch.stack(each) if len(x) > 1 else each[0][None] for each in moments)
        ctx.save_for_backward(x, mean)
        return variance

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, mean = ctx.saved_tensors
        factor = grad * (2 / (x.shape[2] * x.shape[3]))
        return (x - mean.to(x.dtype)[:, :, None, None]).mul_(factor.to(x.dtype)[:, :, None, None])


class CpuPReLU(nn.PReLU):
    def forward(self, x: Tensor) -> Tensor:
        per_channel = x.ndim == 4 and self.num_parameters == x.shape[1]
        return _PReLUFunction.apply(x, self.weight) if per_channel else super().forward(x)


class FastVariance(Variance):
    def forward(self, x: Tensor) -> Tensor:
        return _VarianceFunction.apply(x)


def use_fast_variance(network: nn.Module) -> None:
    """The gates hide most of a change to their statistic, so it is compared by itself."""
    x = torch.arange(48.0).square().sin().view(2, 2, 3, 4)
    if torch.allclose(Variance()(x), FastVariance()(x), rtol=1e-4) and not any(p.is_mps for p in network.parameters()):
        for layer in network.modules():
            if type(layer) is Variance:
                layer.__class__ = FastVariance


class SummedAverage(nn.AdaptiveAvgPool2d):
    """Over the whole map. A sum's gradient is a view, where a mean's is written out, and in the wrong layout."""

    def forward(self, x: Tensor) -> Tensor:
        return x.sum((-2, -1), keepdim=True) / (x.shape[-2] * x.shape[-1])


class SubsampledDepthwise(nn.Conv2d):
    """A stride-2 depthwise conv as every other pixel of a stride-1 one, whose backward has a far faster kernel."""

    def forward(self, x: Tensor) -> Tensor:
        y = F.conv2d(x, self.weight, self.bias, 1, self.padding, groups=self.groups)
        return y.permute(0, 2, 3, 1)[:, ::2, ::2].permute(0, 3, 1, 2)  # so that its gradient is channels_last too


class PhaseMajorConv(nn.Conv2d):
    factor: int

    def forward(self, x: Tensor) -> Tensor:
        bias = None if self.bias is None else by_phase(self.bias, self.factor)
        return self._conv_forward(x, by_phase(self.weight, self.factor), bias)


class PhaseMajorShuffle(nn.PixelShuffle):
    def forward(self, x: Tensor) -> Tensor:
        return shuffle_phases(x, self.upscale_factor)


def use_cpu_kernels(network: nn.Module) -> None:
    """Swap these layers into any network, in place. Its parameters and keys do not change."""
    split_fusions(network)
    use_fast_variance(network)
    for name, layer in network.named_modules():
        if type(layer) is nn.PReLU:
            layer.__class__ = CpuPReLU
        elif type(layer) is nn.AdaptiveAvgPool2d and layer.output_size in (1, (1, 1)):
            layer.__class__ = SummedAverage
        elif type(layer) is nn.Conv2d and layer.stride == (2, 2) and layer.groups == layer.in_channels > 1:
            layer.__class__ = SubsampledDepthwise
        elif type(layer) is nn.Sequential and name != "upsample":  # that one is folded
            for conv, shuffle in pairwise(in_order(layer)):
                if type(conv) is nn.Conv2d and conv.groups == 1 and type(shuffle) is nn.PixelShuffle:
                    vars(conv)["factor"] = shuffle.upscale_factor
                    conv.__class__, shuffle.__class__ = PhaseMajorConv, PhaseMajorShuffle
