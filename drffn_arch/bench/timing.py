"""Benchmarks: the product and its baselines, timed in turn in one run."""

import importlib
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

FORMAT_VERSION = 1
# Each is a module beside this one, with `measure(quick) -> Iterator[Comparison]`
SUITES = ("steps", "data", "upscale", "scoring")
PRODUCT = "drffn"


@dataclass
class Comparison:
    """One case. `values` are costs, so lower is better; the product's is under `PRODUCT`."""

    case: str
    unit: str
    values: dict[str, float]

    @property
    def ratios(self) -> dict[str, float]:
        return {name: value / self.values[PRODUCT] for name, value in self.values.items() if name != PRODUCT}


def time_in_turn(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds of each, after a warm-up call. Taking turns spreads the machine's drift over all."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: median(seconds[1:]) for name, seconds in times.items()}


def measure(suite: str, quick: bool, *folders: Path) -> Iterator[Comparison]:
    return importlib.import_module(f"drffn_arch.bench.{suite}").measure(quick, *folders)


def as_json(comparisons: list[Comparison]) -> dict[str, Any]:
    import torch

    from drffn_arch.network import hardware

    device = hardware.describe("cuda" if torch.cuda.is_available() else "cpu")
    machine = {"device": device, "system": platform.platform(), "torch": str(torch.__version__)}
    results = [asdict(each) | {"ratios": each.ratios} for each in comparisons]
    return {"format": FORMAT_VERSION, "machine": machine, "results": results}
