"""BasicSR's paired dataset, cropping before it converts."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from basicsr.data.paired_image_dataset import PairedImageDataset
from basicsr.utils import bgr2ycbcr
from torchvision.transforms.functional import normalize

from drffn_arch.data.degradations import Bicubic, Degradation, parse_degradation
from drffn_arch.data.image_reader import ImageReader
from drffn_arch.imaging import mod_crop
from drffn_arch.plugin.options import Options


class PixelClient:
    """Takes the place of a paired dataset's FileClient, and gives pixels, which for training come from the cache."""

    def __init__(self, dataset: PairedImageDataset) -> None:
        opt, self.readers = dataset.opt, {}
        for side in ("gt", "lq"):
            names = [paths[f"{side}_path"] for paths in dataset.paths]
            self.readers[side] = ImageReader(opt[f"dataroot_{side}"], names, cached=opt["phase"] == "train")

    def get(self, name: str, side: str) -> np.ndarray:
        return self.readers[side](name)


def to_unit_range(pixels: np.ndarray) -> np.ndarray:
    return np.divide(pixels, np.iinfo(pixels.dtype).max, dtype=np.float32)


class _Turn(NamedTuple):
    mirror: bool
    flip: bool
    transpose: bool

    @classmethod
    def draw(cls, opt: Options) -> "_Turn":
        """As BasicSR's `augment` draws it. That cannot be used: it flips in place, and records are read-only."""
        return cls(*(opt[key] and random.random() < 0.5 for key in ("use_hflip", "use_rot", "use_rot")))

    def flipped(self, image: np.ndarray) -> np.ndarray:
        code = -1 if self.mirror and self.flip else int(self.mirror)
        return np.atleast_3d(cv2.flip(image, code)) if self.mirror or self.flip else image

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return np.atleast_3d(cv2.transpose(self.flipped(image))) if self.transpose else self.flipped(image)


def _degraded_pair(
    gt: np.ndarray, corner: tuple[int, int], opt: Options, degradation: Degradation
) -> tuple[np.ndarray, np.ndarray]:
    """The HR patch at an LR pixel, moved by a random part of one, and the LR patch made from it and its surround."""
    scale, size = opt["scale"], opt["gt_size"] // opt["scale"]
    side = size * scale
    y, x = (min(scale * at + random.randrange(scale), gt.shape[axis] - side) for axis, at in enumerate(corner))
    above, before = (min(at // scale, degradation.reach) for at in (y, x))
    reach = side + degradation.reach * scale
    rng, turn = np.random.default_rng(random.getrandbits(64) if degradation.is_random else 0), _Turn.draw(opt)
    around = mod_crop(gt[y - above * scale : y + reach, x - before * scale : x + reach], scale)
    around = degradation.target(around, scale, rng)
    if degradation.is_centred:
        lq = degradation.reduce(around, scale, rng)
    else:  # its pixels must lie off centre to the same side in every sample, once that is flipped
        lq = turn.flipped(degradation.reduce(turn.flipped(around), scale, rng))
    hr = around[above * scale : above * scale + side, before * scale : before * scale + side]
    return turn(lq[above : above + size, before : before + size]), turn(hr)


class FastPairedDataset(PairedImageDataset):
    """Takes PairedImageDataset's options and gives its samples. It decodes a training image at most once.

    With `degradation`, it makes the LR images itself. The other keys that it adds are in docs/training.md.
    """

    channels = 3  # what the network takes. With 1, gray images stay as they are and colour ones become Y
    as_bytes = False  # give HxWxC uint8, which only TunedSRModel takes, in place of CxHxW floats
    areas: Sequence[int] = ()  # the running total over `paths`, to draw images in proportion to their pixels

    def __init__(self, opt: Options) -> None:
        self.degradation = parse_degradation(opt["degradation"]) if opt.get("degradation") else None
        super().__init__(opt | {"dataroot_lq": opt["dataroot_gt"], "filename_tmpl": "{}"} if self.degradation else opt)
        self.file_client = PixelClient(self)

    def __getitem__(self, index: int) -> dict[str, Any]:
        paths = random.choices(self.paths, cum_weights=self.areas)[0] if self.areas else self.paths[index]
        lq, gt = self._shuffled(*self._crop(paths)) if self.opt["phase"] == "train" else self._whole(paths)
        return {"lq": self._tensor(lq), "gt": self._tensor(gt), **paths}

    def read(self, paths: dict[str, str], side: str) -> np.ndarray:
        """The whole "gt" or "lq" image of an entry of `paths`."""
        return self.file_client.get(paths[f"{side}_path"], side)

    def _whole(self, paths: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
        gt, scale = self.read(paths, "gt"), self.opt["scale"]
        lq = self.degradation.of_image(gt[..., ::-1], scale)[..., ::-1] if self.degradation else self.read(paths, "lq")
        return lq, gt[: lq.shape[0] * scale, : lq.shape[1] * scale]

    def _crop(self, paths: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
        gt, scale = self.read(paths, "gt"), self.opt["scale"]
        size = self.opt["gt_size"] // scale
        # Every few pixels of HR stand in for an LR image that is yet to be made. One channel shows the detail.
        lq = mod_crop(gt, scale)[::scale, ::scale, gt.shape[2] // 2] if self.degradation else self.read(paths, "lq")

        def detail(corner: tuple[int, int]) -> float:
            patch = lq[corner[0] : corner[0] + size, corner[1] : corner[1] + size].copy()
            return cv2.norm(patch[1:], patch[:-1], cv2.NORM_L1) + cv2.norm(patch[:, 1:], patch[:, :-1], cv2.NORM_L1)

        corners = [
            (random.randint(0, lq.shape[0] - size), random.randint(0, lq.shape[1] - size))
            for _ in range(self.opt.get("crop_candidates", 1))
        ]
        top, left = max(corners, key=detail) if len(corners) > 1 and size > 1 else corners[0]
        if self.degradation or self.opt.get("use_shift"):
            return _degraded_pair(gt, (top, left), self.opt, self.degradation or Bicubic())
        turn = _Turn.draw(self.opt)
        return (
            turn(lq[top : top + size, left : left + size]),
            turn(gt[top * scale : (top + size) * scale, left * scale : (left + size) * scale]),
        )

    def _shuffled(self, *images: np.ndarray) -> tuple[np.ndarray, ...]:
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
