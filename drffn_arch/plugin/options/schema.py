"""Which keys and values an option file may hold."""

import contextlib
from collections.abc import Iterator
from typing import Any

from basicsr.models.sr_model import SRModel
from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY

from drffn_arch.errors import UserError
from drffn_arch.plugin import registries
from drffn_arch.plugin.options import Options, signatures, spelling
from drffn_arch.plugin.options.spelling import nearest
from drffn_arch.plugin.options.values import (
    Kind,
    anything,
    count,
    flag,
    like,
    list_of,
    natural,
    number,
    one_of,
    text,
    unquoted,
)
from drffn_arch.plugin.options.values import section as a_section
from drffn_arch.plugin.training.optimizers import OPTIMIZERS
from drffn_arch.plugin.training.schedulers import SCHEDULERS

Keys = dict[str, Kind]


def keys(kind: Kind, names: str) -> Keys:
    return dict.fromkeys(names.split(), kind)


DEVICES = ("cpu", "gpu")
TOP_LEVEL = (
    keys(text, "name model_type suffix")
    | keys(a_section, "datasets network_g path train val logger tuning dist_params")
    | keys(flag, "find_unused_parameters save_img")
    | {"scale": count, "num_gpu": one_of("auto", otherwise=natural), "crop_border": natural}
    | {"manual_seed": number(0, 2**31, whole=True), "imports": list_of(text), "sized_for": one_of(*DEVICES)}
)
SECTIONS = {
    "path": keys(text, "pretrain_network_g param_key_g resume_state experiments_root results_root")
    | {"strict_load_g": flag, "ignore_resume_networks": anything},
    "train": keys(a_section, "optim_g scheduler pixel_opt perceptual_opt")
    | {"total_iter": count, "total_minutes": number(0.001), "warmup_iter": number(-1, whole=True)}
    | {"ema_decay": number(0, 1), "grad_clip": number(), "growth": number(0, 1)},
    "val": keys(flag, "save_img pbar") | {"val_freq": count, "suffix": text, "metrics": a_section},
    "logger": keys(count, "print_freq save_checkpoint_freq keep_checkpoints")
    | {"use_tb_logger": flag, "wandb": a_section},
    "tuning": {"precision": one_of("auto", "bf16", "fp16", "fp32"), "micro_batch_size": one_of("auto", otherwise=count)}
    | keys(one_of("auto", True, False), "channels_last compile"),
    "dist_params": {"backend": text, "port": count},
}
DATASET = (
    keys(text, "name type dataroot_gt dataroot_lq filename_tmpl meta_info_file color")
    | keys(flag, "use_hflip use_rot use_shift sample_by_area use_shuffle pin_memory persistent_workers optional")
    | keys(count, "gt_size batch_size_per_gpu total_batch_size num_prefetch_queue scale crop_candidates")
    | keys(anything, "mean std degradation")
    | {
        "io_backend": a_section,
        "num_worker_per_gpu": one_of("auto", otherwise=natural),
        "dataset_enlarge_ratio": number(1e-6),
    }
    | {"prefetch_mode": one_of("cpu", "cuda"), "channel_shuffle": number(0, 1)}
)
ARGUMENTS = keys(list_of(natural), "milestones periods restarts") | {"betas": list_of(number(0, 1)), "lr": number()}

SAMPLING = ("degradation", "use_shift", "channel_shuffle", "sample_by_area")  # only FastPairedDataset does these
STOCK_LOSSES = ("pixel_opt", "perceptual_opt", "gan_opt", "ldl_opt")

# Types whose every key is listed above. Others may read keys of their own, and are watched as they do.
LISTED_TYPES = ("SRModel", "TunedSRModel", "PairedImageDataset", "FastPairedDataset")


class _Unregistered(UserError):
    """Its arguments are the message and the name, for `check` to add the remedy."""


def _check_keys(where: str, block: Options, known: Keys, listed: bool = True, needs: str = "") -> None:
    """Convert known keys' values in place, and drop empty ones. Unless `listed`, the block may have other keys too."""
    for key, value in list(block.items()):
        if key in known and value is None and known[key] is not anything:
            del block[key]
        elif key in known:
            try:
                block[key] = known[key](value)
            except ValueError as error:
                raise UserError(f"{where}{key} must be {error}, not {value!r}") from error
        elif listed and not str(key).startswith("_"):
            meant = nearest(key, known, 0.5)
            hint = f"the nearest valid one is '{meant}'" if meant else "the type that this belongs to does not read it"
            raise UserError(f"unknown key '{where}{key}'; {hint}")
    for key in needs.split():
        if key not in block:
            typo = nearest(key, map(str, block.keys() - known), 0.7)
            raise UserError(f"{where}{key} is missing" + f"; is '{typo}' a misspelling?" * bool(typo))


def _look_up(where: str, block: Options, types: Any, key: str = "type") -> Any:
    """The class or function that a block names."""
    name = block.get(key)
    if name is None:
        typo = nearest(key, map(str, block), 0.7)
        raise UserError(f"{where}{key} is missing" + f"; '{typo}' is not a valid key" * (typo not in (None, key)))
    if found := types.get(str(name)) if isinstance(types, dict) else registries.find(types, name):
        return found
    names = [each.removesuffix("_basicsr") for each in dict(iter(types.items() if isinstance(types, dict) else types))]
    if isinstance(types, dict):
        raise UserError(f"{where}{key} '{name}' is not registered; the nearest is '{nearest(name, names)}'")
    meant = nearest(name, [*names, *(registries.spandrel_networks() if types is ARCH_REGISTRY else ())], 0.7)
    raise _Unregistered(f"{where}{key} '{name}' is not registered" + f"; the nearest is '{meant}'" * bool(meant), name)


def _check_call(where: str, block: Any, types: Any, given: str = "", extra: Keys | None = None) -> None:
    """A block whose keys, but for `type`, are the arguments of what it names. The caller supplies those in `given`."""
    if not isinstance(block, dict):
        raise UserError(f"{where}type is missing")
    maker = _look_up(where, block, types)
    defaults, takes_more = signatures.parameters(maker)
    defaults = {name: default for name, default in defaults.items() if name not in given.split()}
    ours = maker.__module__.startswith(("basicsr.metrics.psnr_ssim", "drffn_arch", "torch"))
    known = {name: ARGUMENTS.get(name, like(each)) if ours else unquoted(each) for name, each in defaults.items()}
    required = [name for name, default in defaults.items() if default is signatures.REQUIRED]
    if maker.__module__.startswith("basicsr."):  # none of its required arguments is a numeral that is meant as text
        known |= dict.fromkeys(required, unquoted(0))
    known |= {name: ARGUMENTS[name] for name in defaults if name in ARGUMENTS and "lr_scheduler" in maker.__module__}
    known |= {"type": text} | (extra or {})
    listed = ours or not takes_more
    for key in block.keys() - known if listed else ():
        if block[key] is None and not nearest(key, known, 0.8):  # the user removed an argument of a replaced type
            del block[key]
    _check_keys(where, block, known, listed, " ".join(required))
    for key in block.keys() - known:
        spelling.refuse_near_miss(where, key, known.keys() - block)


def check_network(key: str, network: Options, opt: Options) -> None:
    if "type" in network and not opt.get("imports"):  # or it was the user's own network of that name
        network["type"] = registries.full_name(network["type"])
    _check_call(f"{key}:", network, ARCH_REGISTRY, extra={"image_skip": one_of(True, False, "bounded")})


def _check_datasets(datasets: Options, is_train: bool) -> None:
    for phase, dataset in list(datasets.items()):
        where = f"datasets:{phase}:"
        phases = ("train", "val") if is_train else ("test", "val")
        if dataset is None:
            del datasets[phase]
            continue
        if phase == "train" and not is_train:
            raise UserError("this file is for `drffn train`; `drffn options NETWORK --test` prints one for testing")
        if str(phase).split("_")[0] not in phases or not isinstance(dataset, dict):
            raise UserError(f"unknown key 'datasets:{phase}'; the nearest valid one is '{nearest(phase, phases)}'")
        listed = _look_up(where, dataset, DATASET_REGISTRY).__name__ in LISTED_TYPES
        paired = " dataroot_gt" + " dataroot_lq" * (not dataset.get("degradation")) + " gt_size" * (phase == "train")
        _check_keys(where, dataset, DATASET, listed, "name" + paired * listed)
        if listed:
            backend = keys(anything, "server_list_cfg client_cfg sys_path readonly lock readahead")
            backend["type"] = one_of("disk", "lmdb", "memcached")
            _check_keys(f"{where}io_backend:", dataset.setdefault("io_backend", {}), backend)
    if not datasets or (is_train and "train" not in datasets):
        raise UserError(f"datasets:{'train' if is_train else 'test'} is missing")


def _check_training(train: Options, listed: bool) -> None:
    """`listed` says that the model type is one that builds all of these from the tables that we know."""
    if not {"total_iter", "total_minutes"} & train.keys():
        raise UserError("train:total_iter is missing")
    if listed and not {"pixel_opt", "perceptual_opt"} & train.keys():
        raise UserError("train:pixel_opt is missing")
    for key, block in train.items():
        name = str(block.get("type")) if isinstance(block, dict) else None
        if key.startswith("optim_") and (listed or name in OPTIMIZERS):
            _check_call(f"train:{key}:", block, OPTIMIZERS, given="params")
        elif key == "scheduler" and (listed or name in SCHEDULERS):
            _check_call("train:scheduler:", block, SCHEDULERS, given="optimizer progress")
        elif key.endswith("_opt") and (listed or name in LOSS_REGISTRY or (name and key in STOCK_LOSSES)):
            _check_call(f"train:{key}:", block, LOSS_REGISTRY)


def check(opt: Options, is_train: bool) -> None:
    """Refuse unknown keys, types and ill-typed values. Turns `5e3` into 5000 where a whole number is meant."""
    _check_keys("", opt, {"imports": TOP_LEVEL["imports"]}, listed=False)
    try:
        _check_all(opt, is_train)
    except _Unregistered as error:
        message, name = error.args
        raise UserError(f"{message}; {registries.remedy(str(name), opt.get('imports', []))}") from None
    opt.pop("imports", None)
    if needed := registries.imports_for(opt):
        opt["imports"] = needed


def _check_all(opt: Options, is_train: bool) -> None:
    model = _look_up("", opt, MODEL_REGISTRY, "model_type")
    listed = model.__name__ in LISTED_TYPES
    _check_keys("", opt, TOP_LEVEL, listed, "name datasets" + " network_g scale" * listed + " train logger" * is_train)
    needs = {"train": "optim_g scheduler" * listed, "logger": "print_freq save_checkpoint_freq", "val": "val_freq"}
    for name, known in SECTIONS.items():
        if name in opt:
            _check_keys(f"{name}:", opt[name], known, listed, needs.get(name, "") * is_train)
    _check_keys(
        "logger:wandb:", dict(opt.get("logger", {}).get("wandb", {})), keys(anything, "project resume_id"), listed
    )
    _check_datasets(opt["datasets"], is_train)
    for key, network in opt.items():
        if key == "network_g" or (str(key).startswith("network_") and isinstance(network, dict)):
            check_network(key, network, opt)
    if is_train:
        _check_training(opt["train"], listed)
    metrics = opt.get("val", {}).get("metrics", {})
    for name, metric in list(metrics.items()):
        if metric is None:
            del metrics[name]
        elif issubclass(model, SRModel) or (isinstance(metric, dict) and metric.get("type") in METRIC_REGISTRY):
            better = {"better": one_of("higher", "lower")}
            _check_call(f"val:metrics:{name}:", metric, METRIC_REGISTRY, given="img img2", extra=better)


@contextlib.contextmanager
def watched_by_model(opt: Options) -> Iterator[Options]:
    """The options to build the model from. Afterwards, a near miss of a key that it looked for is refused."""
    with contextlib.ExitStack() as stack:
        if (kind := opt["model_type"]) not in LISTED_TYPES:
            sections = {
                name: stack.enter_context(spelling.watching(f"{name}:", opt[name], SECTIONS[name], kind))
                for name in SECTIONS.keys() & opt
            }
            opt = stack.enter_context(spelling.watching("", opt | sections, TOP_LEVEL, kind))
        yield opt
