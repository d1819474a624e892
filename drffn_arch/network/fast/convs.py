"""A conv with fixed weights, and what follows it, in as few passes over memory as each device allows."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drffn_arch.network.fast import winograd
from drffn_arch.network.fast.rearranging import by_phase, shuffle_phases


@dataclass
class Step:
    """`shuffle(prelu(conv(x))) + plus`, where all but the conv may be absent."""

    weight: Tensor
    bias: Tensor | None
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    slope: float | Tensor | None = None  # a tensor has a value for each channel of the result, or one for all
    shuffle: int = 1
    owns_plus: bool = False  # nothing else reads it
    dtype: torch.dtype = torch.float32  # in which it computes
    result_dtype: torch.dtype = torch.float32


class Conv(nn.Module):
    """A `Step` in stock functions, for any device."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.step, phases = step, step.shuffle**2
        self.weight = by_phase(step.weight, step.shuffle).to(step.dtype).contiguous(memory_format=torch.channels_last)
        self.bias = None if step.bias is None else by_phase(step.bias, step.shuffle).to(step.dtype).contiguous()
        self.slope = None
        if step.slope is not None:
            slopes = torch.as_tensor(step.slope, dtype=step.dtype, device=self.weight.device)
            self.slope = slopes.expand(len(self.weight) // phases).repeat(phases)
        self.geometry = step.stride, step.padding, step.dilation, step.groups
        reach = [d * (k - 1) for d, k in zip(step.dilation, self.weight.shape[2:], strict=True)]
        self.keeps_size = step.stride == (1, 1) and [2 * p for p in step.padding] == reach and phases == 1

    def forward(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        step = self.step
        x = x.to(step.dtype).contiguous(memory_format=torch.channels_last)
        alike = isinstance(plus, Tensor) and plus.dtype == step.dtype == step.result_dtype and self.keeps_size
        if plus is not None and alike and plus.shape == (x.shape[0], self.weight.shape[0], *x.shape[2:]):
            return self.run(x, plus.contiguous(memory_format=torch.channels_last))
        y = self.run(x, None).to(step.result_dtype)
        return y if plus is None else y + plus

    def run(self, x: Tensor, plus: Tensor | None) -> Tensor:
        """`plus` has the result's shape, dtype and layout."""
        return self.finish(F.conv2d(x, self.weight, self.bias, *self.geometry), self.slope, plus)

    def finish(self, y: Tensor, slope: Tensor | None, plus: Tensor | None) -> Tensor:
        if slope is not None:
            y = F.prelu(y, slope)
        if self.step.shuffle > 1:
            y = shuffle_phases(y, self.step.shuffle)
        return y if plus is None else y.add_(plus)


class PackedConv(Conv):
    """oneDNN's, with the weights already in its layout, and the addition or a plain activation inside the kernel."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        geometry = step.padding, step.stride, step.dilation, step.groups
        size = (1, self.weight.shape[1] * step.groups, 64, 64)
        self.arguments = (
            torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, size),
            self.bias,
            *geometry,
        )
        self.activation: tuple[str, list[float]] = "none", []
        if isinstance(step.slope, float):
            self.activation, self.slope = ("leaky_relu", [step.slope]), None

    @staticmethod
    def serves(device: torch.device, dtype: torch.dtype) -> bool:
        x86 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        if device.type != "cpu" or not x86:
            return False
        return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())

    def run(self, x: Tensor, plus: Tensor | None) -> Tensor:
        conv = torch.ops.mkldnn._convolution_pointwise
        if plus is None or self.step.slope is not None:
            return self.finish(conv.default(x, *self.arguments, *self.activation, ""), self.slope, plus)
        if self.step.owns_plus:
            return torch.ops.mkldnn._convolution_pointwise_.binary(plus, x, *self.arguments, "add", 1.0, None, [], None)
        return conv.binary(x, plus, *self.arguments, "add", 1.0, None, [], None)


class WinogradConv(Conv):
    """What follows the conv is done for each band of the image while that is in the cache."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self.kernel = winograd.Kernel(self.weight, self.bias)

    @classmethod
    def where_faster(cls, step: Step) -> Conv:
        return cls(step) if winograd.is_faster(step) else PackedConv(step)

    def run(self, x: Tensor, plus: Tensor | None) -> Tensor:
        def finish(part: Tensor, _points: Tensor, _band: winograd.Band, written: slice) -> Tensor:
            part = part if self.slope is None else F.prelu(part, self.slope)
            return part if plus is None else part.add_(winograd.rows_of(plus)[written])

        return self.finish(self.kernel(x, finish), None, None)


class GpuConv(Conv):
    """cuDNN adds a bias in a pass of its own. A 1x1 conv is a product of matrices, which can add as it goes."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        is_product = self.keeps_size and self.weight.shape[2:] == (1, 1) and step.groups == 1 and step.slope is None
        self.matrix = self.weight.flatten(1).contiguous().T if is_product else None

    def run(self, x: Tensor, plus: Tensor | None) -> Tensor:
        if self.matrix is None:
            return self.convolve(x, plus)
        pixels = x.permute(0, 2, 3, 1)
        if plus is not None and self.step.owns_plus and self.bias is None:
            plus.permute(0, 2, 3, 1).view(-1, plus.shape[1]).addmm_(pixels.flatten(0, 2), self.matrix)
            return plus
        y = F.linear(pixels.flatten(0, 2), self.matrix.T, self.bias).unflatten(0, pixels.shape[:3])
        return self.finish(y.permute(0, 3, 1, 2), None, plus)

    def convolve(self, x: Tensor, plus: Tensor | None) -> Tensor:
        return super().run(x, plus)


class TritonConv(GpuConv):
    """One kernel does all that follows the conv."""

    def convolve(self, x: Tensor, plus: Tensor | None) -> Tensor:
        y = F.conv2d(x, self.weight, None, *self.geometry).contiguous(memory_format=torch.channels_last)
        factor = self.step.shuffle
        if self.bias is None and self.slope is None and plus is None and factor == 1:
            return y
        n, c, h, w = y.shape
        out = y if factor == 1 else y.new_empty(n, factor * h, factor * w, c // factor**2).permute(0, 3, 1, 2)
        self.launch(y, plus, out)
        return out

    def launch(self, y: Tensor, plus: Tensor | None, out: Tensor) -> None:
        from drffn_arch.network.fast.triton_kernel import finish_conv

        finish_conv(y, self.bias, self.slope, plus, out, self.step.shuffle)
