"""From an option file and `--force_yml` to options that are known to be sound, before any work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drffn_arch.errors import UserError
from drffn_arch.plugin.options import Options, agreement, locations, network_trial, reading, relocation, schema, sizing


def load_options(
    file: Path, overrides: list[str], root: Path, is_train: bool, auto_resume: bool = False
) -> tuple[Options, list[str]]:
    """The checked options, with defaults filled in and absolute paths, and notes for the log."""
    with _naming(file):
        opt = reading.read_options(file)
        if is_train:
            relocation.relocate(opt, file)
        for override in overrides:
            reading.apply_override(opt, override)
        sizing.choose(opt, root, auto_resume)
        schema.check(opt, is_train)
        notes = agreement.check(opt, is_train)
    notes += locations.locate_data(opt, root)
    locations.locate_weights(opt, root, is_train, auto_resume)
    with _naming(file):
        network_trial.check(opt)
    return opt, notes


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file.name}: {error}") from error
