"""Opening a dataset of any type, and refusing bad data before the first step."""

import codecs
import contextlib
import copy
import itertools
import os
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from basicsr.models.sr_model import SRModel
from basicsr.utils.registry import DATASET_REGISTRY, METRIC_REGISTRY, MODEL_REGISTRY
from torch import Tensor
from tqdm import tqdm

from drffn_arch.data.degradations import Bicubic
from drffn_arch.data.image_reader import content_of
from drffn_arch.data.pairing import check_sizes, first_few
from drffn_arch.errors import UserError
from drffn_arch.imaging import ImageInfo, probe_image
from drffn_arch.imaging.folders import noting
from drffn_arch.imaging.resize import downscale
from drffn_arch.plugin import registries
from drffn_arch.plugin.dataset import FastPairedDataset, PixelClient, to_unit_range
from drffn_arch.plugin.dataset_digest import digest_of, listed_files
from drffn_arch.plugin.options import Options, network_trial, spelling
from drffn_arch.plugin.options.schema import DATASET, LISTED_TYPES, SAMPLING
from drffn_arch.plugin.options.signatures import REQUIRED, parameters
from drffn_arch.plugin.training.tuned_model import TunedSRModel


def _probe_pairs(dataset: Any) -> list[tuple[ImageInfo, ImageInfo]]:
    """Check that every image is whole, and that every pair has the run's scale."""
    opt = dataset.opt

    def probe(paths: dict[str, str], side: str) -> ImageInfo:
        root, path = opt[f"dataroot_{side}"], paths[f"{side}_path"]
        return probe_image(content_of(root, path), f"{path} in {root}" if root.endswith(".lmdb") else path)

    def check(paths: dict[str, str]) -> tuple[ImageInfo, ImageInfo]:
        gt = probe(paths, "gt")
        if opt.get("degradation"):
            if min(gt.height, gt.width) < opt["scale"] and opt["phase"] != "train":
                raise UserError(f"{paths['gt_path']} is {gt.width}x{gt.height}, too small for x{opt['scale']}")
            return gt, gt
        lq = probe(paths, "lq")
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
    if dataset.opt.get("sample_by_area"):
        dataset.areas = [*itertools.accumulate(size.height * size.width for size in itertools.compress(sizes, fits))]
    note = f"{len(small)} of {len(fits)} images of {name} are smaller than gt_size {patch} and are left out"
    return [f"{note}: {first_few(small)}"] if small else []


def _require_bicubic(dataset: FastPairedDataset) -> None:
    """`use_shift` makes its own LR, which must not replace another degradation. A few pairs are compared."""
    for paths in dataset.paths[:: max(len(dataset.paths) // 4, 1)]:
        lq, gt = dataset.read(paths, "lq"), dataset.read(paths, "gt")
        inner = (slice(Bicubic.reach, -Bicubic.reach),) * 2  # sub-images are cut after reducing
        difference = to_unit_range(downscale(gt, dataset.opt["scale"])) - to_unit_range(lq)
        if difference[inner].size and np.abs(difference[inner]).mean() > 0.5 / 255:
            raise UserError(f"datasets:train:use_shift needs bicubic LR images, and {paths['lq_path']} is not one")


def _match_network(dataset: Any, images: list[ImageInfo], opt: Options) -> None:
    """Have the dataset give the channels that the network takes, and bytes where nothing is lost by it."""
    gray_network = network_trial.scale_and_channels(opt)[1] == 1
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


def _require_images(dataset: Any, opt: Options) -> None:
    """The files that the dataset means to read, as far as it shows them, must be there."""
    listing = next((opt[key] for key in ("meta_info_file", "meta_info") if isinstance(opt.get(key), str)), None)
    listing = None if opt.get("io_backend", {}).get("type") == "lmdb" else listing  # an LMDB has its own list
    roots = [opt[key] for key in ("dataroot_gt", "dataroot_lq") if isinstance(opt.get(key), str)]
    if len(dataset) == 0:
        raise UserError(f"{listing} lists no images" if listing else f"{[*roots, opt['name']][0]} holds no images")
    if listing and opt.get("io_backend", {}).get("type") == "disk":
        files = [paths["gt_path"] for paths in dataset.paths] if opt.get("degradation") else listed_files(dataset)
        if absent := [file for file in files if file.startswith(tuple(roots)) and not os.path.exists(file)]:
            raise UserError(f"{listing} lists images that are not there: {first_few(absent)}. Make the list again")


def _open_paired(dataset_opt: Options, opt: Options, notes: list[str]) -> Any:
    kind, own = DATASET_REGISTRY.get(dataset_opt["type"]), copy.deepcopy(dataset_opt)
    with tempfile.TemporaryDirectory() as folder, noting(notes):
        if listing := own.get("meta_info_file"):  # stock takes a BOM or an empty line for a name
            lines = Path(listing).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
            own["meta_info_file"] = os.path.join(folder, "list.txt")
            Path(own["meta_info_file"]).write_bytes(b"".join(line + b"\n" for line in lines if line.strip()))
        dataset = kind(own)
    _require_images(dataset, dataset_opt)
    pairs = _probe_pairs(dataset)
    if dataset_opt["phase"] == "train":
        dataset.digest = digest_of(dataset, dataset_opt)  # before the patch size leaves any image out
        dataset.file_client = PixelClient(dataset)  # the stock type, too, then reads from the cache
        notes += _drop_small_images(dataset, [gt for gt, _ in pairs])
        if dataset_opt.get("use_shift") and not dataset_opt.get("degradation"):
            _require_bicubic(dataset)
    _match_network(dataset, [image for pair in pairs for image in pair], opt)
    return dataset


def _first_sample(dataset: Any) -> Any:
    """From a copy, as reading opens files that workers cannot inherit. The run's random numbers stay as they are."""
    with contextlib.suppress(TypeError):  # it has opened them already
        dataset = copy.deepcopy(dataset)
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        sample = dataset[0]
    random.setstate(python)
    np.random.set_state(numpy)
    return sample


def _check_sample(sample: Options, dataset_opt: Options, opt: Options) -> None:
    name, is_train = dataset_opt["name"], dataset_opt["phase"] == "train"
    scale, _ = network_trial.scale_and_channels(opt)
    model = registries.find(MODEL_REGISTRY, opt["model_type"])
    if "gt" not in sample and is_train and opt["model_type"] in LISTED_TYPES:
        raise UserError(f"{name} cannot be trained on, as {dataset_opt['type']} gives no ground truth")
    if "gt" not in sample and not is_train and issubclass(model, SRModel):
        for key, metric in opt["val"].get("metrics", {}).items():
            if parameters(registries.find(METRIC_REGISTRY, metric["type"]))[0].get("img2") is REQUIRED:
                raise UserError(f"val:metrics:{key} needs ground truth, which {name} lacks: remove one of the two")
    lq, gt = sample.get("lq"), sample.get("gt")
    if scale and isinstance(lq, Tensor) and isinstance(gt, Tensor) and opt["model_type"] in LISTED_TYPES:
        sizes = [f"{image.shape[-1]}x{image.shape[-2]}" for image in (lq, gt)]
        if [side // scale for side in gt.shape[-2:]] != list(lq.shape[-2:]):
            raise UserError(f"{name} gives an LR of {sizes[0]} for an HR of {sizes[1]}, but the network is x{scale}")


def _open_other(dataset_opt: Options, opt: Options, where: str) -> Any:
    """A type whose keys and files we do not know shows them by giving one sample."""
    name = dataset_opt["type"]
    with spelling.watching(where, copy.deepcopy(dataset_opt), DATASET, name) as watched:
        dataset = registries.find(DATASET_REGISTRY, name)(watched)
        _require_images(dataset, dataset_opt)
        sample = _first_sample(dataset)
    for key in SAMPLING:
        if dataset_opt.get(key) and key not in watched.asked and not isinstance(dataset, FastPairedDataset):
            raise UserError(f"{name} ignores {where}{key}: remove it, or use `type: FastPairedDataset`")
    if isinstance(sample, dict):
        _check_sample(sample, dataset_opt, opt)
    if dataset_opt["phase"] == "train":
        dataset.digest = digest_of(dataset, dataset_opt)
    return dataset


def open_checked(dataset_opt: Options, opt: Options, notes: list[str]) -> Any:
    """The dataset, ready for the run. A training set has a `digest` of its content."""
    if dataset_opt["type"] in LISTED_TYPES and dataset_opt["io_backend"]["type"] != "memcached":
        return _open_paired(dataset_opt, opt, notes)
    key = next((key for key, each in opt["datasets"].items() if each is dataset_opt), dataset_opt["phase"])
    return _open_other(dataset_opt, opt, f"datasets:{key}:")
