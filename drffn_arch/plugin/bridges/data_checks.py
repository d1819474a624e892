"""Mends: bad data fails hours in or is silently cropped; 16 bits become 8; datasets cannot share an LMDB."""

import copy
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
from basicsr.data import paired_image_dataset
from basicsr.utils.file_client import LmdbBackend
from basicsr.utils.registry import DATASET_REGISTRY, MODEL_REGISTRY
from tqdm import tqdm

from drffn_arch.data.lmdb_reader import open_lmdb
from drffn_arch.data.pairing import check_sizes, first_few, pair_files
from drffn_arch.data.records import view_record
from drffn_arch.errors import UserError
from drffn_arch.imaging import ImageInfo, probe_image
from drffn_arch.imaging.resize import downscale
from drffn_arch.plugin.dataset import KERNEL_REACH, FastPairedDataset, content_reader, to_unit_range
from drffn_arch.plugin.model import TunedSRModel
from drffn_arch.plugin.options.schema import LISTED_TYPES
from drffn_arch.plugin.patching import Stock, around, temporarily
from drffn_arch.plugin.run import Options, Run


def _probe_pairs(dataset: Any) -> list[tuple[ImageInfo, ImageInfo]]:
    """Check that every image is whole, and that every pair has the run's scale."""
    opt = dataset.opt

    def probe(paths: dict[str, str], side: str) -> ImageInfo:
        root, path = opt[f"dataroot_{side}"], paths[f"{side}_path"]
        return probe_image(content_reader(opt, side)(path), f"{path} in {root}" if root.endswith(".lmdb") else path)

    def check(paths: dict[str, str]) -> tuple[ImageInfo, ImageInfo]:
        gt, lq = probe(paths, "gt"), probe(paths, "lq")
        check_sizes(f"{opt['name']}, {paths['lq_path']}", gt, lq, opt["scale"])
        return gt, lq

    return [check(paths) for paths in tqdm(dataset.paths, f"checking {opt['name']}", delay=3, disable=None)]


def _drop_small_images(dataset: Any, sizes: list[ImageInfo]) -> list[str]:
    """Returns what the log should say of them."""
    name, patch = dataset.opt["name"], dataset.opt["gt_size"]
    fits = [min(size.height, size.width) >= patch for size in sizes]
    small = [paths["gt_path"] for paths, fit in zip(dataset.paths, fits, strict=True) if not fit]
    if not any(fits):
        raise UserError(f"all {len(small)} images of {name} are smaller than datasets:train:gt_size {patch}: lower it")
    dataset.paths = [paths for paths, fit in zip(dataset.paths, fits, strict=True) if fit]
    note = f"{len(small)} of {len(fits)} images of {name} are smaller than gt_size {patch} and are left out"
    return [f"{note}: {first_few(small)}"] if small else []


def _require_bicubic(dataset: FastPairedDataset) -> None:
    """`use_shift` makes its own LR, which must not replace another degradation. A few pairs are compared."""
    for paths in dataset.paths[:: max(len(dataset.paths) // 4, 1)]:
        lq, gt = dataset.read_pair(paths)
        inner = np.s_[KERNEL_REACH:-KERNEL_REACH, KERNEL_REACH:-KERNEL_REACH]  # sub-images are cut after reducing
        difference = to_unit_range(downscale(gt, dataset.opt["scale"])) - to_unit_range(lq)
        if difference[inner].size and np.abs(difference[inner]).mean() > 0.5 / 255:
            raise UserError(f"datasets:train:use_shift needs bicubic LR images, and {paths['lq_path']} is not one")


def _match_network(dataset: Any, images: list[ImageInfo], opt: Options) -> None:
    """Have the dataset give the channels that the network takes, and bytes where nothing is lost by it."""
    gray_network = opt.get("network_g", {}).get("num_in_ch") == 1
    if not isinstance(dataset, FastPairedDataset):
        if gray_network and dataset.opt.get("color") != "y":
            raise UserError(f"a gray network needs `color: y` or `type: FastPairedDataset` for {dataset.opt['name']}")
        return
    dataset.channels = 1 if gray_network else 3
    dataset.as_bytes = (
        dataset.opt["phase"] == "train"
        and MODEL_REGISTRY.get(opt["model_type"]).feed_data is TunedSRModel.feed_data
        and not {"color", "mean", "std"} & {key for key, value in dataset.opt.items() if value is not None}
        and all(image.dtype == np.uint8 and image.channels <= dataset.channels for image in images)
    )


class _MendWhenUnpickled:
    """Travels with a dataset into loader workers that are spawned, not forked, and so import BasicSR afresh."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _mend_stock_dataset, ()


def _mend_stock_dataset() -> None:
    @around(LmdbBackend, "__init__")
    def open_once(stock: Stock, *args: Any, **kwargs: Any) -> None:
        with temporarily(lmdb, open=lambda path, **_: open_lmdb(path)):
            stock(*args, **kwargs)

    @around(paired_image_dataset, "paired_paths_from_folder")
    def pair_folders(_: Stock, folders: list[str], keys: list[str], template: str) -> list[dict[str, str]]:
        pairs = pair_files(Path(folders[1]), Path(folders[0]), template)
        return [{"lq_path": str(lq), "gt_path": str(gt)} for gt, lq in pairs]

    @around(paired_image_dataset, "paired_paths_from_lmdb")
    def pair_lmdbs(stock: Stock, folders: list[str], keys: list[str]) -> list[dict[str, str]]:
        try:
            return stock(folders, keys)
        except ValueError as error:
            raise UserError(f"{folders[0]} and {folders[1]} must be LMDBs of the same images: {error}") from error

    @around(paired_image_dataset, "imfrombytes")
    def decode_at_full_depth(_: Stock, content: bytes, float32: bool) -> np.ndarray:
        pixels = to_unit_range(view_record(content, "a training image"))
        return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels

    @around(paired_image_dataset, "paired_random_crop")
    def crop_to_scale(stock: Stock, gt: np.ndarray, lq: np.ndarray, size: int, scale: int, name: str) -> Any:
        return stock(gt[: lq.shape[0] * scale, : lq.shape[1] * scale], lq, size, scale, name)


def _open_checked(dataset_opt: Options, run: Run) -> Any:
    dataset = DATASET_REGISTRY.get(dataset_opt["type"])(copy.deepcopy(dataset_opt))
    dataset.mends = _MendWhenUnpickled()
    if len(dataset) == 0:
        raise UserError(f"{dataset_opt['dataroot_gt']} holds no images")
    pairs = _probe_pairs(dataset)
    if dataset_opt["phase"] == "train":
        run.notes += _drop_small_images(dataset, [gt for gt, _ in pairs])
        if dataset_opt.get("use_shift"):
            _require_bicubic(dataset)
    _match_network(dataset, [image for pair in pairs for image in pair], run.opt)
    return dataset


def install(run: Run) -> None:
    """Opens the paired datasets now, before the pipeline moves an earlier run's folder aside."""
    _mend_stock_dataset()
    opened = {
        id(dataset_opt): _open_checked(dataset_opt, run)
        for dataset_opt in run.opt["datasets"].values()
        if dataset_opt["type"] in LISTED_TYPES and dataset_opt["io_backend"]["type"] != "memcached"
    }

    @around(run.loop, "build_dataset")
    def build_dataset(stock: Stock, dataset_opt: Options) -> Any:
        return opened[id(dataset_opt)] if id(dataset_opt) in opened else stock(dataset_opt)
