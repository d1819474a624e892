"""Values that depend on the device, such as `total_batch_size: {cpu: 8, gpu: 32}`. `sized_for` holds the choice."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from drffn_arch.errors import UserError
from drffn_arch.inference.checkpoints import load_file
from drffn_arch.network import hardware
from drffn_arch.plugin.options import Options
from drffn_arch.plugin.options.locations import absolute
from drffn_arch.plugin.options.schema import DEVICES


def _choices(block: Options) -> Iterator[tuple[Options, str]]:
    for key, value in block.items():
        if isinstance(value, dict):
            yield from [(block, key)] if value.keys() == set(DEVICES) else _choices(value)


def choose(opt: Options, root: Path, auto_resume: bool) -> None:
    """Keep one side of each: the one that the options name, or that a resumed run had, or this machine's."""
    if not (choices := list(_choices(opt))):
        return
    here = "gpu" if opt.get("num_gpu") not in (0, "0") and hardware.gpu_count() else "cpu"
    device = opt["sized_for"] = opt.get("sized_for") or _of_resumed_run(opt, root, auto_resume) or here
    if device not in DEVICES:
        raise UserError(f"sized_for must be cpu or gpu, not {device!r}")
    for block, key in choices:
        block[key] = block[key][device]


def _of_resumed_run(opt: Options, root: Path, auto_resume: bool) -> str | None:
    """A state that records no choice comes from a file that had only the CPU's values."""
    path = opt["path"] if isinstance(opt.get("path"), dict) else {}
    experiments = absolute(str(path.get("experiments_root") or root / "experiments"), root)
    own = (experiments / str(opt.get("name"))).glob("training_states/*.state") if auto_resume else ()
    states = [absolute(str(path["resume_state"]), root)] if path.get("resume_state") else own
    for state in sorted(states, key=lambda file: (len(file.name), file.name), reverse=True):
        with contextlib.suppress(UserError):  # resuming says what is wrong with it
            return load_file(state)[1].get("sized_for") or "cpu"
    return None
