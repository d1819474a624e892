"""From a study to its runs, each with options that are checked before any training starts."""

import filecmp
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from drffn_arch.errors import UserError
from drffn_arch.plugin.image_skip import spelt_out
from drffn_arch.plugin.options import Options, reading
from drffn_arch.plugin.options.loading import load_options
from drffn_arch.studies.training.definition import Changes, Study

# What a study sets itself, so that it is the same for all variants.
RESERVED = ("name", "manual_seed", "train:total_iter", "train:total_minutes", "path:experiments_root")
# Options that may change while a study is under way, as they leave the weights alone.
HARMLESS = re.compile(
    r"imports|sized_for|(logger|val|datasets:val\w*|dist_params):.*|.*:(num_worker_per_gpu|micro_batch_size)"
)
LOG_LINES = 20  # the fewest that a run prints, for its curve


@dataclass
class Trial:
    """One variant with one seed: a run that the study has planned."""

    variant: str
    seed: int
    options: Options
    study_folder: Path

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    @property
    def option_file(self) -> Path:
        return self.study_folder / "options" / f"{self.options['name']}.yml"

    @property
    def experiment(self) -> Path:
        return self.study_folder / "experiments" / self.options["name"]

    @property
    def finished(self) -> Path:
        """An interrupted run has a net_g_latest.pth too, so a whole one is marked with this file."""
        return self.experiment / "finished"

    @property
    def state(self) -> str:
        return "finished" if self.finished.exists() else "begun" if any(self.experiment.glob("*/*.state")) else "new"


def plan(study: Study, forced: Sequence[str], folder: Path) -> list[Trial]:
    """Seed by seed, so that a study that is stopped early has compared all the variants."""
    if any(folder.glob("experiments/*/training_states/*.state")):  # it keeps the sizes that it began with
        earlier = [reading.read_options(file).get("sized_for") for file in folder.glob("options/*.yml")]
        forced = [f"sized_for={'gpu' if 'gpu' in earlier else 'cpu'}", *forced]
    options = {}
    slugs: dict[str, str] = {}
    for variant, changes in study.variants.items():
        slug = re.sub(r"[^\w+.-]+", "_", variant).lstrip(".")
        if slugs.setdefault(slug.lower(), variant) != variant:
            raise UserError(f"the variants '{slugs[slug.lower()]}' and '{variant}' would share a folder: rename one")
        for seed in study.seeds:
            try:
                options[seed, variant] = _options(study, dict(changes or {}), forced, f"{slug}_seed{seed}", seed)
            except UserError as error:
                raise UserError(f"variant '{variant}': {error}") from error
    trials = [Trial(name, seed, options[seed, name], folder) for seed in study.seeds for name in study.variants]
    for trial in trials:
        _require_unchanged(trial)
    return trials


def _options(study: Study, changes: Changes, forced: Sequence[str], name: str, seed: int) -> Options:
    file = reading.locate(changes.pop("options"), Path.cwd())
    opt = reading.read_options(file)
    given = [*leaves(study.overrides), *leaves(changes)]
    for key in [key for key, _ in given] + [text.partition("=")[0] for text in forced]:
        if key in RESERVED:
            raise UserError(f"{key} is the study's to set: use iterations, minutes, seeds or -o")
    own = [name, seed, study.iterations, study.minutes, None]
    print_freq = opt.get("logger", {}).get("print_freq", 100)
    if study.iterations:
        print_freq = max(min(print_freq, study.iterations // LOG_LINES), 1)
    for key, value in [("logger:print_freq", print_freq), *given, *zip(RESERVED, own, strict=True)]:
        _assign(opt, key, value)
    with tempfile.TemporaryDirectory() as scratch:
        changed = Path(scratch, file.name)
        changed.write_text(yaml.safe_dump(opt, sort_keys=False))
        return load_options(changed, list(forced), Path.cwd(), is_train=True)[0]


def leaves(block: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}:")
        else:
            yield f"{prefix}{key}", value


def _assign(opt: Options, path: str, value: Any) -> None:
    """None removes the key, as another optimiser or network needs."""
    reading.apply_override(opt, f"{path}=~")  # makes the sections on the way
    *sections, key = (part.strip() for part in path.split(":"))
    for section in sections:
        opt = opt[section]
    opt[key] = value
    if value is None:
        del opt[key]


def _require_unchanged(trial: Trial) -> None:
    if trial.state == "new" or not trial.option_file.exists():
        return
    both = reading.read_options(trial.option_file), trial.options
    before, now = (dict(leaves(opt | {"network_g": spelt_out(opt.get("network_g", {}))})) for opt in both)
    for key in sorted(before | now, key=lambda key: key != "train:total_minutes"):
        if before.get(key) != now.get(key) and not (
            HARMLESS.fullmatch(key) or _has_moved(before.get(key), now.get(key))
        ):
            raise UserError(
                f"{trial.experiment} was trained with {key}={before.get(key)}, not {now.get(key)}.\n"
                "Restore that, or start another study with -o FOLDER"
            )


def _has_moved(before: object, now: object) -> bool:
    """Whether these may be two places of the same thing. A checkpoint's fingerprint of its data settles a folder."""
    if not (isinstance(before, str) and isinstance(now, str) and os.path.isabs(before) and os.path.exists(now)):
        return False
    if os.path.isfile(before):
        return filecmp.cmp(before, now, shallow=False)
    return Path(before).name == Path(now).name or not os.path.exists(before)
