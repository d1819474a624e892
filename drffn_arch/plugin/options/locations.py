"""Finding the data and the weights that the options name."""

import shlex
from pathlib import Path

from drffn_arch.data.standard_sets import SETS
from drffn_arch.errors import UserError
from drffn_arch.plugin.networks import named_checkpoint
from drffn_arch.plugin.options import Options
from drffn_arch.plugin.options.schema import LISTED_TYPES
from drffn_arch.plugin.weights import adopt_recorded_arguments

ROOTS = ("dataroot_gt", "dataroot_lq")


def absolute(name: str, root: Path) -> Path:
    """From the current folder, as in stock BasicSR; or from the root, so that a command works in any folder."""
    given = Path(name).expanduser()
    return (root / given if not given.exists() and (root / given).exists() else given).absolute()


def _basicsr_layout(gt: Path, root: Path, scale: int) -> list[Path]:
    """Where BasicSR's own download of a benchmark keeps what we expect under HR/ and LR_bicubic/."""
    return [absolute(str(gt.parent / name), root) for name in ("GTmod12", f"LRbicx{scale}")]


def _remedy(phase: str, dataset: Options, gt: Path, scale: int) -> str:
    if dataset.get("degradation") and gt.suffix != ".lmdb":
        return f"Put your images there, or add --force_yml datasets:{phase}:dataroot_gt=FOLDER"
    return f"Make it with: {_prepare_command(phase, gt, scale)}"


def _prepare_command(phase: str, gt: Path, scale: int) -> str:
    folder = shlex.quote(str(gt.parent))
    if phase != "train" and gt.name == "HR" and gt.parent.name in SETS:
        return f"drffn prepare benchmarks {gt.parent.name} -o {shlex.quote(str(gt.parent.parent))} --scale {scale}"
    if phase != "train":
        return f"drffn prepare benchmark FOLDER_OF_HR_IMAGES -o {folder} --scale {scale}"
    source = "div2k" if gt.name.startswith("DIV2K_train") else "train FOLDER_OF_PHOTOS"
    return f"drffn prepare {source} -o {folder} --scale {scale}"


def locate_data(opt: Options, root: Path) -> list[str]:
    """Make the data paths absolute, or name everything that is missing in one error. Returns notes for the log."""
    notes, missing = [], []
    for phase, dataset in list(opt["datasets"].items()):
        given = {key: dataset[key] for key in (*ROOTS, "meta_info_file") if key in dataset}
        paths = {key: absolute(name, root) for key, name in given.items()}
        absent = [given[key] for key, path in paths.items() if not path.exists()]
        dataset |= {key: str(path) for key, path in paths.items() if path.exists()}
        if dataset["type"] not in LISTED_TYPES:
            continue
        gt, scale = Path(given["dataroot_gt"]), opt.get("scale", 1)
        if (
            absent
            and gt.name == "HR"
            and "dataroot_lq" in given
            and all(p.exists() for p in _basicsr_layout(gt, root, scale))
        ):
            dataset.update(zip(ROOTS, map(str, _basicsr_layout(gt, root, scale)), strict=True))
            notes.append(f"{absent[0]} is missing, so GTmod12 is used. Its scores differ slightly from papers'.")
        elif absent and dataset.get("optional") and len(opt["datasets"]) > 1:
            del opt["datasets"][phase]
            notes.append(f"{dataset['name']} is skipped: {absent[0]} is missing.")
        elif absent == [given.get("meta_info_file")]:
            missing.append(f"{absent[0]} (datasets:{phase}:meta_info_file) is missing: make it, or remove the key")
        elif absent:
            missing.append(f"{absent[0]} (datasets:{phase}) is missing. {_remedy(phase, dataset, gt, scale)}")
        if dataset["io_backend"].get("type") != "memcached":
            dataset["io_backend"]["type"] = "lmdb" if dataset["dataroot_gt"].rstrip("/").endswith(".lmdb") else "disk"
    if missing:
        raise UserError("\n".join(missing))
    return notes


def locate_weights(opt: Options, root: Path, is_train: bool, auto_resume: bool) -> None:
    """Make the checkpoint paths absolute and check the files. Unstated arguments come from the checkpoint."""
    path, given = opt["path"], opt["path"].get("pretrain_network_g")
    for key, name in path.items():
        if name and (key.startswith("pretrain_network") or key in ("resume_state", "experiments_root", "results_root")):
            path[key] = str(absolute(name, root))
    path.setdefault("param_key_g", "params_ema")
    if "network_g" not in opt or (is_train and not given):
        return
    remedy = "Train first, or add --force_yml path:pretrain_network_g=CHECKPOINT: random weights are not scored"
    if not given:
        raise UserError(f"path:pretrain_network_g is not set. {remedy}")
    try:
        checkpoint = named_checkpoint(given, root, path["param_key_g"], opt["network_g"])
    except UserError as error:
        if is_train and (auto_resume or "resume_state" in path):  # a run that continues no longer needs it
            return
        absent = not is_train and "does not exist" in str(error)
        raise UserError(f"path:pretrain_network_g: {error}" + f"\n{remedy}" * absent) from error
    path["pretrain_network_g"] = str(checkpoint.path)
    if not is_train or path.get("strict_load_g", True):
        adopt_recorded_arguments(opt["network_g"], checkpoint)
