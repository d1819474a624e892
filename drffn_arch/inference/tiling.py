"""Running an engine over an image of any size, in tiles that share the whole image's gates."""

import itertools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from drffn_arch.errors import UserError
from drffn_arch.inference.engine import Engine
from drffn_arch.inference.pixels import blank, store
from drffn_arch.inference.pooling import recording, replaying
from drffn_arch.inference.sampling import take_sample
from drffn_arch.network import hardware

Progress = Callable[[float], object]  # receives the fraction that is done

MIN_TILE = 16
CPU_TILE, CPU_TILE_FP32, MPS_TILE = 576, 400, 1536  # on a CPU, about 1 GiB at either precision
LARGEST_PASS = 18 << 30  # bytes. Beyond about this, one map outgrows cuDNN's 32-bit indices
SAMPLE = 100_000  # pixels, and twice as many for an image over five times that size


class Span(NamedTuple):
    """Along one side of the image: the network sees `start:stop`, and `first:last` of that is kept."""

    start: int
    stop: int
    first: int
    last: int


def spans(length: int, tile: int, overlap: int) -> list[Span]:
    """Equal spans at even distances from both ends, so that stride-2 convs meet the pixels they would untiled."""
    count = math.ceil((length - 2 * overlap) / tile)
    if count <= 1:
        return [Span(0, length, 0, length)]
    step = 2 * ((length - 2 * overlap) // (2 * count))
    window = length - (count - 1) * step
    if window > step + 2 * overlap + 2:  # what the rounding left over is spread over the spans
        window = step + 2 * overlap + 2 + length % 2
    starts = [2 * round(i * (length - window) / (2 * (count - 1))) for i in range(count)]
    cuts = [0, *((a + window + b) // 2 for a, b in itertools.pairwise(starts)), length]
    return [Span(start, start + window, *kept) for start, kept in zip(starts, itertools.pairwise(cuts), strict=True)]


def _automatic_tile(engine: Engine, pixels: int) -> int:
    if engine.device.type == "cuda":
        if engine.bytes_for(pixels) < 1 << 28:  # not worth asking
            return 0
        fitting = min(0.8 * hardware.free_memory(engine.device), LARGEST_PASS) // engine.bytes_for(1)
        return 0 if pixels <= fitting else max(int(0.9 * fitting**0.5), 4 * MIN_TILE)
    if engine.device.type != "cpu":
        return MPS_TILE
    tile = CPU_TILE_FP32 if engine.precision == "fp32" else CPU_TILE
    return tile if pixels > 1.6 * tile**2 else 0  # a little more memory spares the overlaps and the sample


def enlarge(engine: Engine, image: Tensor, tile: int | None, ensemble: bool, progress: Progress) -> Tensor:
    """A CHW image at the engine's scale, with the same dtype and device. `tile` is None for automatic, 0 for none."""
    longest = max(image.shape[1:])
    if tile is None:
        tile = _automatic_tile(engine, image[0].numel())
    tile, budget = min(tile or longest, longest), SAMPLE * (2 if image[0].numel() > 5 * SAMPLE else 1)
    result = blank(image, *(side * engine.scale for side in image.shape[1:]))
    while True:
        try:
            _fill(result, engine, image, tile, budget, ensemble, progress)
            return result
        except RuntimeError as error:
            if not any(words in str(error) for words in ("out of memory", "can't allocate memory")):
                raise
            tile, budget = tile // 2, budget // 2
            if tile < MIN_TILE:
                raise UserError(f"{engine.device} is out of memory even for the smallest tiles: free some") from error


@torch.inference_mode()
def _fill(
    result: Tensor, engine: Engine, image: Tensor, tile: int, budget: int, ensemble: bool, progress: Progress
) -> None:
    def scaled(start: int, stop: int) -> slice:
        return slice(start * engine.scale, stop * engine.scale)

    tiles = list(itertools.product(*(spans(side, tile, engine.known.overlap) for side in image.shape[1:])))
    if len(tiles) == 1 and engine.device.type != "cpu":
        engine.enlarge_whole(image, result, ensemble)
        progress(1)
        return
    gates: Callable[[], AbstractContextManager[None]] = nullcontext
    if len(tiles) > 1 and engine.pools:
        sample = take_sample(image, budget)
        with recording(sample) as statistics:
            engine(sample.patches, ensemble)
        gates = partial(replaying, statistics)
    for done, (rows, columns) in enumerate(tiles, 1):
        with gates():
            y = engine(image[None, :, rows.start : rows.stop, columns.start : columns.stop], ensemble)[0]
        kept = [scaled(span.first - span.start, span.last - span.start) for span in (rows, columns)]
        store(y[:, kept[0], kept[1]], result[:, scaled(*rows[2:]), scaled(*columns[2:])])
        progress(done / len(tiles))
