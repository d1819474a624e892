"""What cameras, editors and the web do to a picture: blur, a reduction, noise, sharpening and compression, in turn."""

from typing import Annotated, ClassVar, get_args

import cv2
import numpy as np
from msgspec import Meta

from drffn_arch.data.degradations.classic import Degradation, level, quantise
from drffn_arch.data.degradations.kernels import Kernel, reduce_with
from drffn_arch.imaging import downscale

Share = Annotated[float, Meta(ge=0, le=1)]
Width = Annotated[float, Meta(ge=0.01, le=3)]  # in LR pixels, so that one setting suits every scale
Amount = Annotated[float, Meta(gt=0, le=100)]
Quality = Annotated[int, Meta(ge=1, le=100)]

_SUBSAMPLING = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420] * 3
_SUBSAMPLING += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


class Photo(Degradation, frozen=True):
    """A single number is the share of samples that get a step, and a pair is the range of a draw."""

    reach: ClassVar[int] = 3
    is_random: ClassVar[bool] = True

    clean: Share = 0.18
    kernels: Annotated[tuple[Kernel, ...], Meta(min_length=1)] = ("bicubic", *get_args(Kernel))
    blur: Share = 0.08
    blur_sigma: tuple[Width, Width] = (0.1, 0.7)
    camera: Share = 0.18
    camera_sigma: tuple[Width, Width] = (0.25, 1.25)
    sharpening: tuple[Amount, Amount] = (0.9, 3.0)
    sharpening_radius: tuple[Width, Width] = (0.7, 1.7)
    noise: Share = 0.3
    noise_sigma: tuple[Amount, Amount] = (1, 25)
    jpeg: Share = 0.55
    jpeg_quality: tuple[Quality, Quality] = (35, 95)
    webp: Share = 0.06
    webp_quality: tuple[Quality, Quality] = (40, 95)
    resaved: Share = 0.12
    soft_targets: Share = 0.06

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if name != "kernels" and isinstance(value, tuple) and value[0] > value[1]:
                raise ValueError(f"{name} must be [least, most], not {list(value)}")

    def target(self, bgr: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        """A network that sees only sharp targets takes all softness for damage, and draws halos around it."""
        if rng.random() >= self.soft_targets:
            return bgr
        return np.atleast_3d(cv2.GaussianBlur(bgr, (0, 0), scale * rng.uniform(0.15, 0.9)))

    def reduce(self, bgr: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < self.clean:
            return downscale(bgr, scale)
        camera, blurred, noisy, resaved = rng.random(4) < (self.camera, self.blur, self.noise, self.resaved)
        sigma = rng.uniform(*self.camera_sigma) if camera else rng.uniform(*self.blur_sigma) if blurred else 0
        stretch = 1.2 ** rng.uniform(-1, 1)
        kernel = self.kernels[rng.integers(len(self.kernels))]
        values = reduce_with(bgr, scale, kernel, (scale * sigma * stretch, scale * sigma / stretch))
        if camera:
            values = self._sharpened(values + _noise(values, level(bgr), rng.uniform(0, 2), rng), sigma, rng)
        if noisy:
            values += _noise(values, level(bgr), np.exp(rng.uniform(*np.log(self.noise_sigma))), rng)
        small = quantise(values, bgr.dtype)
        if not (codec := self._codec(rng)):
            return small
        if level(bgr) > 1:  # the codecs take 8 bits
            small = quantise(small / level(bgr), np.dtype(np.uint8))
        if resaved:
            small = _compressed(small, *codec, rng, zoom=rng.choice([1, rng.uniform(0.8, 1.6)]))
            codec = self._codec(rng)
        return (_compressed(small, *codec, rng) if codec else small).astype(bgr.dtype) * level(bgr)

    def _sharpened(self, values: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
        """An unsharp mask. A `sharpening` of 1 gives coarse detail back the contrast that the blur took."""
        radius = rng.uniform(*self.sharpening_radius)
        amount = min(rng.uniform(*self.sharpening) * (sigma**2 + 0.1) / radius**2, 3)
        return values + amount * (values - np.atleast_3d(cv2.GaussianBlur(values, (0, 0), radius)))

    def _codec(self, rng: np.random.Generator) -> tuple[str, list[int]] | None:
        if rng.random() < self.webp:
            return ".webp", [cv2.IMWRITE_WEBP_QUALITY, int(rng.integers(*self.webp_quality, endpoint=True))]
        if rng.random() >= self.jpeg:
            return None
        quality, subsampling = rng.integers(*self.jpeg_quality, endpoint=True), rng.choice(_SUBSAMPLING)
        return ".jpg", [cv2.IMWRITE_JPEG_QUALITY, int(quality), cv2.IMWRITE_JPEG_SAMPLING_FACTOR, int(subsampling)]


def _noise(values: np.ndarray, unit: int, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Of about `sigma` levels: in colour or gray, white or in grains, and even or growing with the light."""
    gray, grainy, shot = rng.random(3) < 0.3
    noise = rng.standard_normal((*values.shape[:2], 1 if gray else values.shape[2]), np.float32)
    if grainy:
        noise = np.atleast_3d(cv2.GaussianBlur(noise, (5, 5), rng.uniform(0.4, 1.1))) * 1.8
    if shot:
        noise = noise * np.sqrt(np.abs(values) / (128 * unit) + 0.05)
    return noise * np.float32(sigma * unit)


def _compressed(
    pixels: np.ndarray, suffix: str, settings: list[int], rng: np.random.Generator, zoom: float = 1
) -> np.ndarray:
    """As if saved at `zoom` times the size, and resized or cropped since, so that its blocks lie anywhere."""
    height, width, channels = pixels.shape
    top, left = map(int, rng.integers(8, size=2))
    saved = cv2.resize(pixels, (round(width * zoom), round(height * zoom)), interpolation=cv2.INTER_CUBIC)
    content = cv2.imencode(suffix, cv2.copyMakeBorder(saved, top, 0, left, 0, cv2.BORDER_REFLECT), settings)[1]
    decoded = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR)
    assert decoded is not None
    return np.atleast_3d(cv2.resize(decoded[top:, left:], (width, height), interpolation=cv2.INTER_CUBIC))
