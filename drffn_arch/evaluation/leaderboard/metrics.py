"""The metrics that `--metrics` takes: those in the table, those in BasicSR's registry, and pyiqa's."""

import difflib
import importlib
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from msgspec.structs import replace

from drffn_arch.errors import UserError
from drffn_arch.evaluation.leaderboard import scoring
from drffn_arch.evaluation.leaderboard.scoring import Measure
from drffn_arch.evaluation.results import Metric, Protocol, printable
from drffn_arch.inference.checkpoints import file_digest
from drffn_arch.inference.names import split_name

# Any other metric says these things itself, or the user does. To add one, register it with BasicSR and list it here.
KNOWN = {
    metric.name: metric
    for metric in [
        Metric("psnr", "PSNR", "higher", needs_truth=True, digits=2, unit="dB"),
        Metric("ssim", "SSIM", "higher", needs_truth=True),
        Metric("niqe", "NIQE", "lower", needs_truth=False, digits=3),
        Metric("psnr_pt", "PSNR_PT", "higher", needs_truth=True, digits=2, unit="dB"),
        Metric("ssim_pt", "SSIM_PT", "higher", needs_truth=True),
    ]
}
FASTER = {"psnr": scoring.psnr_inside, "ssim": scoring.ssim_inside}  # with BasicSR's values
PYIQA = "pyiqa:"
_OWN_KEYS = ("label", "better")
_OF_WHOLE_SETS = ("fid", "inception_score")


def choose_measures(texts: Sequence[str], protocol: Protocol, device: str) -> list[Measure]:
    """Each text is `NAME[,KEY=VALUE...]`. The keys `better` and `label` are ours, and the metric gets the others."""
    measures: dict[str, Measure] = {}
    for text in dict.fromkeys(texts):
        name, settings = split_name(text)
        request = _Request(name.lower().removeprefix("calculate_"), _values(settings), protocol, device)
        label, better = (request.options.pop(key, None) for key in _OWN_KEYS)
        if better not in (None, "higher", "lower"):
            raise UserError(f"--metrics {text}: better is higher or lower")
        measure = request.ours() or request.from_basicsr(better) or request.from_pyiqa()
        changes: dict[str, Any] = {"name": printable(label).lower(), "label": printable(label)} if label else {}
        measure.metric = replace(measure.metric, better=better or measure.metric.better, **changes)
        if measures.setdefault(measure.metric.name, measure) is not measure:
            raise UserError(f"two of --metrics are called {measure.metric.name}: add ,label=NAME to one")
    return list(measures.values())


def _values(settings: dict[str, str]) -> dict[str, Any]:
    try:
        return {key: yaml.safe_load(value) for key, value in settings.items()}
    except yaml.YAMLError as error:
        raise UserError(f"--metrics cannot read the settings {settings}") from error


@dataclass
class _Request:
    name: str
    options: dict[str, Any]
    protocol: Protocol
    device: str

    @property
    def with_options(self) -> str:
        return "".join(f", with {key} {value}" for key, value in self.options.items())

    def ours(self) -> Measure | None:
        if self.name not in FASTER or self.options:
            return None
        return Measure(KNOWN[self.name], partial(FASTER[self.name], channels=self.protocol.channels), self.name)

    def from_basicsr(self, better: Any) -> Measure | None:
        from drffn_arch.plugin import metrics as registry

        if not (function := registry.registered().get(self.name)):
            return None
        if not (metric := KNOWN.get(self.name)):
            if (better := better or getattr(function, "better", None)) not in ("higher", "lower"):
                raise UserError(f"say which way {self.name} is better: --metrics {self.name},better=higher or =lower")
            metric = Metric(self.name, self.name.upper(), better, registry.needs_truth(function))
        parameters = inspect.signature(function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        named = [key for key in list(parameters)[1:] if key not in ("img2", "kwargs")]
        unknown = sorted(self.options.keys() - set(named))
        if unknown and (self.name in KNOWN or not takes_any):  # BasicSR's own take any keyword, and ignore it
            raise UserError(f"{self.name} has no setting {unknown[0]}: choose from {', '.join([*named, *_OWN_KEYS])}")

        def measure(output: np.ndarray, truth: np.ndarray | None, border: int) -> float:
            if self.name == "niqe" and math.prod((side - 2 * border) // 96 for side in output.shape[:2]) < 2:
                raise UserError("it needs two blocks of 96x96 pixels inside the border")
            shared = {"crop_border": border, "test_y_channel": self.protocol.channels == "y"}
            taken = {key: value for key, value in shared.items() if takes_any or key in parameters}
            return registry.call(
                function, output, truth if takes_any or "img2" in parameters else None, taken | self.options
            )

        file = Path(inspect.getfile(inspect.unwrap(function)))
        source = f"{function.__name__} in BasicSR's registry{self.with_options}"
        return Measure(replace(metric, source=source), measure, (source, file_digest(file)))

    def from_pyiqa(self) -> Measure:
        from drffn_arch.plugin.metrics import registered

        name, names = self.name.removeprefix(PYIQA), list(registered())
        try:
            pyiqa = importlib.import_module("pyiqa")
        except ModuleNotFoundError as error:
            raise UserError(
                f"there is no metric {self.name}: choose from {', '.join(names)}, or --import your own. "
                "For LPIPS, DISTS and others: pip install pyiqa"
            ) from error
        configs = importlib.import_module("pyiqa.default_model_configs").DEFAULT_CONFIGS
        if name not in configs:
            nearest = difflib.get_close_matches(name, [*names, *configs], 1, 0)[0]
            raise UserError(f"there is no metric {self.name}; the nearest is {nearest}")
        if any(mark in name for mark in _OF_WHOLE_SETS):
            raise UserError(f"{name} scores a whole set, not an image: give pyiqa the folders of --save-images")
        source = f"from pyiqa {pyiqa.__version__}{self.with_options}, on whole RGB images"
        better: Any = "lower" if configs[name].get("lower_better") else "higher"
        metric = Metric(self.name, self.name.upper(), better, configs[name]["metric_mode"] == "FR", source=source)
        return Measure(metric, self._on_tensors(pyiqa.create_metric, name, metric.needs_truth), (name, source))

    def _on_tensors(self, create: Callable[..., Any], name: str, needs_truth: bool) -> Callable[..., float]:
        try:
            network = create(name, device=self.device, **self.options)
        except OSError as error:
            raise UserError(f"pyiqa cannot get the weights of {name}: {printable(error)}") from error

        def measure(output: np.ndarray, truth: np.ndarray, border: int) -> float:
            images = [output, truth] if needs_truth else [output]
            return float(network(*(torch.tensor(rgb).permute(2, 0, 1)[None] / 255 for rgb in images)))

        return measure
