"""Training steps at x4 through the real trainer, loading and optimiser included. Each contender has its own process."""

import itertools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import torch

from drffn_arch import processes
from drffn_arch.bench.data import photo_sets
from drffn_arch.bench.timing import PRODUCT, Comparison
from drffn_arch.bench.trainer import HAS_PEER, PEER, timed

TINY, SMALL, PAPER = (8, 32), (8, 48), (32, 64)  # batch, LR patch


def _train(folder: Path, file: str, shape: tuple[int, int], overrides: dict[str, object]) -> tuple[float, float]:
    """The median seconds a step, after the first, and the peak memory in GiB."""
    (batch, patch), cuda = shape, torch.cuda.is_available()
    interval, marks = (20, 6) if cuda else (1, 4 if shape == PAPER else 8)
    overrides = overrides | {"train:total_iter": interval * marks, "logger:print_freq": interval, "val": "~"}
    overrides |= {"datasets:train:batch_size_per_gpu": batch, "datasets:train:gt_size": 4 * patch}
    result = timed(folder, file, overrides)
    return median(b - a for a, b in itertools.pairwise(result.marks)) / interval, result.peak


def _others(folder: Path, data: dict[str, object]) -> Iterator[Comparison]:
    """A GAN against stock BasicSR, without VGG, which needs a download; and RCAN's fast recipe against a tuned peer."""
    gan = data | {"train:perceptual_opt": "~"}
    cases = {"GAN": ("train_DRFFN_x4_gan.yml", {"stock": gan | {"tuning": "~"}, PRODUCT: gan})}
    if HAS_PEER:
        cases["RCAN"] = "train_RCAN_x4_fast.yml", {"tuned peer": data | PEER, PRODUCT: data}
    for case, (file, contenders) in cases.items():
        seconds = {name: _train(folder, file, TINY, overrides)[0] for name, overrides in contenders.items()}
        yield Comparison(f"{case} step, {TINY[0]} x {TINY[1]}x{TINY[1]}", "s", seconds)


def measure(quick: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sets = photo_sets(folder)
        ours = processes.data_overrides("train", *sets["prepared"], "photos")
        # Decoding PNGs would keep a GPU waiting, and the ratios would be those of the loaders.
        stock = processes.data_overrides("train", *sets["prepared" if torch.cuda.is_available() else "png"], "photos")
        stock |= {"model_type": "SRModel", "datasets:train:type": "PairedImageDataset"}
        for shape, network in itertools.product([SMALL] if quick else [SMALL, PAPER], ["DRFFN", "DRFFN_L"]):
            baseline = {"type": "PlainDRFFN", "light": network == "DRFFN_L"}
            contenders = {
                "plain": stock | {"network_g": json.dumps(baseline)},
                "autocast": stock | {"network_g": json.dumps(baseline | {"autocast": True})},
                PRODUCT: ours,
            }
            if network == "DRFFN":
                contenders["fp32"] = ours | {"tuning:precision": "fp32"}
            file = f"train_{network}_x4.yml"
            results = {name: _train(folder, file, shape, overrides) for name, overrides in contenders.items()}
            case = f"{network} step, {shape[0]} x {shape[1]}x{shape[1]}"
            fp32 = results.pop("fp32", None)
            yield Comparison(case, "s", {name: seconds for name, (seconds, _) in results.items()})
            if fp32:
                yield Comparison(f"{case}, fp32 forced", "s", {"plain": results["plain"][0], PRODUCT: fp32[0]})
            if results[PRODUCT][1]:
                yield Comparison(f"{case}, peak memory", "GiB", {name: peak for name, (_, peak) in results.items()})
        yield from _others(folder, ours)
