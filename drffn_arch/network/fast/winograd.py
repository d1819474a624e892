"""A 3x3 conv with a quarter of the multiplications: Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

In fp32, torch's convs already run at a CPU's peak, so only less arithmetic is faster. Each 6x6 patch of the input is
changed to 36 points. There the conv is a 1x1 conv in 36 groups, and 36 products change back to a block of 4x4 pixels.
Both changes are sparse matrices over whole pixels, which `embedding_bag` applies, padding included.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

BAND = 8192  # pixels at a time for each of up to four threads, so that their points stay in the cache

_PATCH = np.array([
    [4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1],
])  # fmt: skip
_BLOCK = np.array([[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]])
_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_KERNEL = torch.from_numpy(np.kron(_TAPS, _TAPS)).float()
_EVEN = 7  # the point that adds the same to all 16 pixels of a block
_POINTWISE = (0, 0), (1, 1), (1, 1), 36  # padding, stride, dilation, groups


def serves(device: torch.device) -> bool:
    """With AVX-512, the direct kernels are twice as fast as with AVX2, and leave little to gain."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2"


def is_faster(conv: Any) -> bool:
    """For a `Conv2d` or a `Step`. The changes of basis pay for themselves only on wide convs."""
    outputs, inputs, *size = conv.weight.shape
    plain = size == [3, 3] and conv.stride == conv.padding == conv.dilation == (1, 1) and conv.groups == 1
    return plain and inputs * outputs >= 16 * (inputs + outputs)


def _along(change: np.ndarray, length: int, before: bool = False, after: bool = False) -> sparse.csr_array:
    """From a line of pixels, with one more `before` or `after` it in place of padding, to six points a block."""
    block, point, tap = np.nonzero(np.broadcast_to(change, (-(-length // 4), *change.shape)))
    place = 4 * block + tap - (change is _PATCH) + before
    real = (place >= 0) & (place < before + length + after)
    where = (6 * block + point)[real], place[real]
    return sparse.csr_array((change[point, tap][real], where), (6 * (block[-1] + 1), before + length + after))


def _in_turn(*matrices: sparse.csr_array) -> Callable[[Tensor], Tensor]:
    bags = [
        (*(torch.from_numpy(v).int() for v in (m.indices, m.indptr)), torch.from_numpy(m.data).float())
        for m in matrices
    ]

    def apply(rows: Tensor) -> Tensor:
        for indices, offsets, weights in bags:
            rows = F.embedding_bag(
                indices, rows, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
            )
        return rows

    return apply


class Band:
    """The changes of basis for some images of one size, which may have a real row `above` and one `below` them."""

    def __init__(self, images: int, height: int, width: int, above: bool, below: bool) -> None:
        self.size = images, height, width
        self.patches = _in_turn(*self._matrices(_PATCH, above, below))
        self.pixels = _in_turn(*(matrix.T.tocsr() for matrix in reversed(self._matrices(_BLOCK))))

    @cached_property
    def blocks(self) -> Callable[[Tensor], Tensor]:
        return _in_turn(*self._matrices(_BLOCK))

    def _matrices(self, change: np.ndarray, above: bool = False, below: bool = False) -> list[sparse.csr_array]:
        """Down, and then across, from pixels to the 36 points of one block after another."""
        images, height, width = self.size
        down, across = sparse.block_diag([_along(change, height, above, below)] * images), _along(change, width)
        order = np.arange(down.shape[0] * across.shape[0]).reshape(-1, 6, across.shape[0] // 6, 6).swapaxes(1, 2)
        second = sparse.kron(sparse.identity(down.shape[0]), across, "csr")[order.ravel()]
        return [sparse.kron(down, sparse.identity(width), "csr"), second]


_band = lru_cache(24)(Band)


def _bands(x: Tensor) -> Iterator[tuple[Band, slice, slice]]:
    """Each band, with the pixels that it reads and those that it writes. They are counted through the whole batch."""
    images, _, height, width = x.shape
    parts = round(images * height * width / (BAND * min(torch.get_num_threads(), 4))) or 1
    together, rows = -(-images // parts), 4 * -(-height // (4 * (parts // images or 1)))
    for image in range(0, images, together):
        for top in range(0, height, rows):
            count, tall = min(together, images - image), min(rows, height - top)
            above, below, start = top > 0, top + tall < height, (image * height + top) * width
            end = start + count * tall * width
            read = slice(start - above * width, end + below * width)
            yield _band(count, tall, width, above, below), read, slice(start, end)


def rows_of(x: Tensor) -> Tensor:
    """A row for each pixel. For a channels_last map it is a view."""
    return x.detach().permute(0, 2, 3, 1).reshape(-1, x.shape[1]).contiguous()


class Kernel:
    """The weight and bias of a conv with a padding of 1, as points."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.outputs, inputs = weight.shape[:2]
        points = (_KERNEL @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, 1, 1, inputs).permute(0, 3, 1, 2)
        self.weight = torch.ops.mkldnn._reorder_convolution_weight(points, *_POINTWISE, (1, 36 * inputs, 64, 8))
        self.bias = None if bias is None else F.pad(bias, (_EVEN * len(bias), (35 - _EVEN) * len(bias)))

    def __call__(self, x: Tensor, finish: Callable[[Tensor, Tensor, Band, slice], Tensor] | None = None) -> Tensor:
        """`finish` gets each band's result while it is in the cache, with its input's points, the band and its rows."""
        pixels, y = rows_of(x), None
        for band, read, written in _bands(x):
            points = band.patches(pixels[read])
            grouped = points.view(1, -1, 1, 36 * x.shape[1]).permute(0, 3, 1, 2)
            products = torch.ops.mkldnn._convolution_pointwise(
                grouped, self.weight, self.bias, *_POINTWISE, "none", [], ""
            )
            part = band.pixels(rows_of(products).view(-1, self.outputs))
            if finish:
                part = finish(part, points, band, written)
            if y is None:
                y = part if len(part) == len(pixels) else part.new_empty(len(pixels), self.outputs)
            y[written] = part
        assert y is not None
        return y.view(len(x), *x.shape[2:], -1).permute(0, 3, 1, 2)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return Kernel(weight, bias)(x).detach()  # autograd forbids changing a view in place

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The input's gradient is a conv of `grad` with the kernel turned round. Its points give the kernel's too."""
        x, weight = ctx.saved_tensors
        pixels, sums = rows_of(x), []
        _, of_weight, of_bias = (*ctx.needs_input_grad, False)[:3]

        def correlate(part: Tensor, points: Tensor, band: Band, written: slice) -> Tensor:
            ours, theirs = (p.view(-1, 36, p.shape[1]).transpose(0, 1) for p in (points, band.blocks(pixels[written])))
            sums.append(_KERNEL.T @ (ours.mT @ theirs).flatten(1))
            return part

        grad_x = Kernel(weight.flip(2, 3).transpose(0, 1))(grad, correlate if of_weight else None)
        turned = sum(sums[1:], sums[0]).flip(0).view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1) if sums else None
        return grad_x, turned, rows_of(grad).sum(0) if of_bias else None


def use_winograd(network: nn.Module) -> None:
    """In place, for the convs that gain from it. Parameters and keys do not change."""
    for conv in network.modules():
        zero_padded = isinstance(conv, nn.Conv2d) and conv.padding_mode == "zeros"
        if zero_padded and is_faster(conv):
            vars(conv)["_conv_forward"] = _Convolution.apply
