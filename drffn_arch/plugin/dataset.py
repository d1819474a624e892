"""BasicSR's paired dataset, cropping before it converts."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from basicsr.data.paired_image_dataset import PairedImageDataset
from basicsr.utils import bgr2ycbcr
from torchvision.transforms.functional import normalize

from drffn_arch.data.lmdb_reader import read_record
from drffn_arch.data.records import view_record
from drffn_arch.imaging.resize import downscale
from drffn_arch.plugin.run import Options

KERNEL_REACH = 2  # LR pixels around one that bicubic reduction reads


def content_reader(opt: Options, side: str) -> Callable[[str], bytes | memoryview]:
    """What reads the "gt" or "lq" file or record that an entry of a paired dataset's `paths` names."""
    root = opt[f"dataroot_{side}"]
    return (lambda key: read_record(root, key)) if root.endswith(".lmdb") else (lambda path: Path(path).read_bytes())


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    return pixels.astype(np.float32) / np.iinfo(pixels.dtype).max


def _shifted_pair(gt: np.ndarray, top: int, left: int, size: int, scale: int) -> tuple[np.ndarray, np.ndarray]:
    """The LR patch at (top, left) and its HR patch, moved by a random part of an LR pixel. The LR is made anew."""
    side = size * scale
    y, x = (min(scale * at + random.randrange(scale), gt.shape[axis] - side) for axis, at in enumerate((top, left)))
    above, before = (min(at // scale, KERNEL_REACH) for at in (y, x))
    reach = side + KERNEL_REACH * scale
    lq = downscale(gt[y - above * scale : y + reach, x - before * scale : x + reach], scale)
    return lq[above : above + size, before : before + size], gt[y : y + side, x : x + side]


class FastPairedDataset(PairedImageDataset):
    """Takes PairedImageDataset's options and gives its samples. It never decodes the records of `drffn prepare`.

    For training, `crop_candidates`, `use_shift` and `channel_shuffle` are added (docs/training.md).
    """

    channels = 3  # what the network takes. With 1, gray images stay as they are and colour ones become Y
    as_bytes = False  # give HxWxC uint8, which only TunedSRModel takes, in place of CxHxW floats

    def __getitem__(self, index: int) -> dict[str, Any]:
        paths, scale = self.paths[index], self.opt["scale"]
        lq, gt = self.read_pair(paths)
        if self.opt["phase"] == "train":
            lq, gt = self._augment(*self._crop(lq, gt))
        else:
            gt = gt[: lq.shape[0] * scale, : lq.shape[1] * scale]
        return {"lq": self._tensor(lq), "gt": self._tensor(gt), **paths}

    def read_pair(self, paths: dict[str, str]) -> tuple[np.ndarray, ...]:
        """The whole LR and HR images of an entry of `paths`."""
        names = {side: paths[f"{side}_path"] for side in ("lq", "gt")}
        return tuple(view_record(content_reader(self.opt, side)(name), name) for side, name in names.items())

    def _crop(self, lq: np.ndarray, gt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = self.opt["scale"]
        size = self.opt["gt_size"] // scale

        def detail(corner: tuple[int, int]) -> float:
            patch = lq[corner[0] : corner[0] + size, corner[1] : corner[1] + size]
            return cv2.norm(patch[1:], patch[:-1], cv2.NORM_L1) + cv2.norm(patch[:, 1:], patch[:, :-1], cv2.NORM_L1)

        corners = [
            (random.randint(0, lq.shape[0] - size), random.randint(0, lq.shape[1] - size))
            for _ in range(self.opt.get("crop_candidates", 1))
        ]
        top, left = max(corners, key=detail) if len(corners) > 1 and size > 1 else corners[0]
        if self.opt.get("use_shift"):
            return _shifted_pair(gt, top, left, size, scale)
        return (
            lq[top : top + size, left : left + size],
            gt[top * scale : (top + size) * scale, left * scale : (left + size) * scale],
        )

    def _augment(self, *images: np.ndarray) -> tuple[np.ndarray, ...]:
        """The draws of BasicSR's `augment`, which cannot be used: it flips in place, and records are read-only."""
        mirror = self.opt["use_hflip"] and random.random() < 0.5
        flip = self.opt["use_rot"] and random.random() < 0.5
        transpose = self.opt["use_rot"] and random.random() < 0.5
        if mirror or flip:
            images = tuple(cv2.flip(image, -1 if mirror and flip else int(mirror)) for image in images)
        images = tuple(np.atleast_3d(cv2.transpose(image) if transpose else image) for image in images)
        share = self.opt.get("channel_shuffle")
        if share and random.random() < share and all(image.shape[2] == 3 for image in images):
            order = random.sample(range(3), 3)
            images = tuple(cv2.merge([cv2.extractChannel(image, each) for each in order]) for image in images)
        return images

    def _tensor(self, bgr: np.ndarray) -> torch.Tensor:
        gray = bgr.shape[2] == 1
        if self.opt.get("color") == "y" or (self.channels == 1 and not gray):
            pixels = bgr2ycbcr(to_unit_range(bgr.repeat(3, axis=2) if gray else bgr), y_only=True)[..., None]
        elif self.channels == 1:
            pixels = bgr.copy()
        else:
            pixels = cv2.cvtColor(bgr, cv2.COLOR_GRAY2RGB if gray else cv2.COLOR_BGR2RGB)
        if self.as_bytes:
            return torch.from_numpy(pixels)
        tensor = torch.from_numpy(pixels if pixels.dtype == np.float32 else to_unit_range(pixels)).permute(2, 0, 1)
        return tensor if self.mean is None and self.std is None else normalize(tensor, self.mean, self.std)
