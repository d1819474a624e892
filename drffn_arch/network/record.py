"""The `_extra_state` of a DRFFN state dict: its arguments as JSON bytes, so that a bare state dict says what it is.

Averaging two checkpoints over all keys turns the bytes into floats, and may then round some of them down.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import torch
from torch import Tensor

from drffn_arch.network.attention import STATISTICS

KEY = "_extra_state"
NORMALISATION = "normalisation"  # the one entry that is not an argument: the training set's mean and std
DEEPEST = 16  # recursions that are tried where the weights do not show their number

Record = dict[str, Any]


def is_drffn(weights: Mapping[str, Any]) -> bool:
    return KEY in weights and "head.0.weight" in weights


def write_record(record: Record) -> Tensor:
    return torch.tensor(list(json.dumps(record).encode()), dtype=torch.uint8)


def read_record(weights: Mapping[str, Tensor], expected: Record | None = None) -> Record:
    """Raises ValueError if the record is too blurred to tell, unless `expected` is among the likeliest readings."""
    values, read = weights[KEY].double().cpu(), {}
    with suppress(ValueError, OverflowError):
        read = json.loads(bytes((values * (ord("{") / values[0])).round().int().tolist()))
    possible = _possible_records(weights)
    first = next(possible, None)
    if read and (first is None or any(each.items() <= read.items() for each in (first, *possible))):
        return read
    likeliest = _likeliest(values.tolist(), _possible_records(weights))
    likeliest = [each for each in likeliest if each == expected] or likeliest
    if len(likeliest) == 1 or (read and not likeliest):  # the second is a network whose layers were edited
        return likeliest[0] if likeliest else read
    raise ValueError(f"its {KEY}, which records the network's arguments, was changed: copy that key, do not average it")


def _possible_records(weights: Mapping[str, Tensor]) -> Iterator[Record]:
    """Each set of arguments that gives these names and shapes. None, if the layers are not the ones that we wrote."""

    def count(prefix: str) -> int:
        return len({name.removeprefix(prefix).split(".")[0] for name in weights if name.startswith(prefix)})

    def lengths(chain: str, fusion: str, shared: bool, aggregation: str) -> list[int]:
        joined = weights[fusion].shape[1] // len(weights[fusion])
        options = range(1, max(DEEPEST, joined, count(chain)) + 1)
        return [
            n
            for n in options
            if count(chain) == (1 if shared else n) and joined == (n if aggregation == "concat" else 1)
        ]

    with suppress(KeyError):
        stages = [w for name, w in weights.items() if name.startswith("upsample.") and w.ndim == 4]
        features, channels = weights["head.0.weight"].shape[:2]
        shown = {"num_in_ch": channels, "num_out_ch": len(weights["conv_last.weight"]), "num_feat": features}
        shown["upscale"] = math.prod(math.isqrt(len(w) // features) for w in stages)
        depth, separable = count("body.0.low.0.groups.0.") // 2, "head.2.0.weight" in weights
        attentions = STATISTICS if "body.0.low.0.vca.squeeze.weight" in weights else ["none"]
        for shared, aggregation in product((True, False), ("concat", "sum")):
            for d, n, image_skip, skips, attention in product(
                lengths("body.", "fuse.weight", shared, aggregation),
                lengths("body.0.low.", "body.0.fuse_low.weight", shared, aggregation),
                (False, True, "bounded"),
                (True, False),
                attentions,
            ):
                record = shown | {"num_drffm": d, "num_unit": n, "share_weights": shared, "image_skip": image_skip}
                record |= {"group_depth": depth, "skip_connections": skips}
                yield record | {"aggregation": aggregation, "attention": attention, "separable": separable}


def _likeliest(values: list[float], records: Iterator[Record]) -> list[Record]:
    """Whatever the arithmetic was, it made the same value of each copy of a character, and changed a digit little."""
    fits: dict[tuple[int, int], list[Record]] = {}
    for record in records:
        text = json.dumps(record).encode()
        if len(text) == len(values):
            pairs = set(zip(text, values, strict=True))
            moved = sum(chr(code).isdigit() and not -1.1 < value - code < 0.6 for code, value in pairs)
            fits.setdefault((len(pairs) - len(set(text)), moved), []).append(record)
    best = min(fits, default=None)
    return fits[best] if best and best[0] < 10 else []


def arguments_in(record: Record) -> Record:
    return {name: value for name, value in record.items() if name != NORMALISATION}


def with_normalisation(weights: dict[str, Any], normalisation: Record | None) -> dict[str, Any]:
    """The state dict, with the mean and std in its record if it is a DRFFN's and there are any."""
    if not (is_drffn(weights) and any((normalisation or {}).values())):
        return weights
    return {**weights, KEY: write_record(read_record(weights) | {NORMALISATION: normalisation})}
