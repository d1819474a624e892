"""TIFF, whose samples tifffile packs and unpacks.

libvips lacks several common layouts (planes in tiles, Zstandard, 12 and 64 bits), misreads planes in strips, and fills
damaged tiles with black. It decodes only the older codings that tifffile lacks, such as fax.
"""

import io
import logging
from contextvars import ContextVar
from typing import Any, BinaryIO

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from drffn_arch.imaging import vips
from drffn_arch.imaging.alpha import unmultiply
from drffn_arch.imaging.colour import inks_to_rgb, lab_to_rgb
from drffn_arch.imaging.exif import in_dpi, read_exif
from drffn_arch.imaging.opened import SEVERAL_FRAMES, Content, Opened, Unusable, stretch
from drffn_arch.imaging.picture import ImageInfo, Picture

_decoding = ContextVar("decoding", default=False)


def _raise_errors(record: logging.LogRecord) -> bool:
    """From 2027 on, tifffile fills a strip that ends early with black, and only logs an error."""
    if _decoding.get() and record.levelno >= logging.ERROR:
        raise EOFError
    return True


logging.getLogger("tifffile").addFilter(_raise_errors)
logging.getLogger("tifffile").addHandler(logging.NullHandler())  # its remarks on odd tags are no concern of the user's

_GRAYS = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE
_COLOURS = dict.fromkeys((*_GRAYS, PHOTOMETRIC.PALETTE), 1) | {PHOTOMETRIC.SEPARATED: 4}  # samples before the extras
_COLOURS |= dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB), 3)
_OLD_CODINGS = COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4, COMPRESSION.OJPEG
_OVERSHOOT = 0.2  # beyond [0, 1], as resizing and sharpening leave it in floats


def open_tiff(content: Content) -> Opened:
    page, place = _main_page(tifffile.TiffFile(io.BytesIO(content), is_lsm=False, is_ndpi=False, is_scanimage=False))
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(content):
        raise EOFError
    space, alpha = page.photometric, _alpha_place(page)
    gray = space in _GRAYS or (space == PHOTOMETRIC.PALETTE and (page.colormap == page.colormap[0]).all())
    dtype = np.dtype(np.uint8 if _bits(page) <= 8 else np.uint16)
    stored = ImageInfo(page.imagelength, page.imagewidth, 1 if gray else 3, dtype)

    def layers() -> np.ndarray:
        in_blocks = space == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG and page.subsampling != (1, 1)
        if in_blocks or page.compression in _OLD_CODINGS:
            return vips.to_array(vips.load("tiff", content, **place))[..., : stored.channels]
        if page.compression not in tifffile.TIFF.DECOMPRESSORS or page.dtype is None:
            raise Unusable("is a TIFF with a rare compression or depth: save it with Deflate or LZW, in 8 or 16 bits")
        planes = _decode_strictly(page).reshape(page.shaped)[:, 0]
        samples = np.moveaxis(planes, 0, 2).reshape(stored.height, stored.width, -1)
        colours = samples[..., : _COLOURS[space]]
        if space == PHOTOMETRIC.PALETTE:
            colours = _palette(page, dtype)[colours[..., 0].astype(np.uint16), : stored.channels]
        else:
            colours = _unsigned(colours, page)
        if alpha is None:
            return _to_rgb(colours, page)
        opacity = _unsigned(samples[..., _COLOURS[space] + alpha, None], page)
        if EXTRASAMPLE.ASSOCALPHA in page.extrasamples[alpha : alpha + 1]:
            colours = unmultiply(colours, opacity)
        return np.dstack([_to_rgb(colours, page), opacity])

    profile = None if space in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) else page.iccprofile
    dpi = in_dpi(page.resolution[0], page.resolution[1], page.resolutionunit) if "XResolution" in page.tags else None
    orientation = page.tags.valueof("Orientation") or read_exif({"xmp": page.tags.valueof("XMP")})[0]
    return Opened(stored, layers, orientation, profile, dpi)


def _decode_strictly(page: Any) -> np.ndarray:
    token = _decoding.set(True)
    try:
        return page.asarray(maxworkers=1)
    finally:
        _decoding.reset(token)


def write_tiff(file: BinaryIO, picture: Picture, profile: bytes | None, xmp: bytes | None) -> None:
    layers = picture.layers
    tifffile.imwrite(
        file,
        layers[..., 0] if layers.shape[2] == 1 else layers,
        photometric="rgb" if layers.shape[2] >= 3 else "minisblack",
        planarconfig="contig" if layers.shape[2] > 1 else None,
        extrasamples=None if picture.alpha is None else ["unassalpha"],
        iccprofile=profile,
        resolution=picture.dpi,
        extratags=[(700, "B", len(xmp), xmp, True)] if xmp else None,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        bigtiff=layers.nbytes > 2**32 - 2**26,
        metadata=None,
    )


def _main_page(file: Any) -> tuple[Any, dict[str, int]]:
    """The one page that is neither a preview nor a mask, and libvips' words for where it lies."""
    found: list[tuple[Any, dict[str, int]]] = []
    for number, top in enumerate(file.pages):
        pages = [(top, {"page": number})]
        if top.is_reduced:
            pages += [(sub, {"page": number, "subifd": index}) for index, sub in enumerate(top.pages or ())]
        found += [(page, place) for page, place in pages if not (page.is_reduced or page.is_mask)]
        if len(found) > 1 or top.imagedepth > 1:
            raise Unusable(SEVERAL_FRAMES)
    if (file.imagej_metadata or {}).get("images", 1) > 1:  # a large stack lists only its first page
        raise Unusable(SEVERAL_FRAMES)
    page, place = found[0] if found else (file.pages.first, {})
    if page.photometric not in _COLOURS or page.sampleformat > 3 or page.samplesperpixel < _COLOURS[page.photometric]:
        raise Unusable("is a TIFF of sensor data or other samples that are no picture: export it as gray or RGB")
    return page, place


def _alpha_place(page: Any) -> int | None:
    """Which of the samples after the colours is alpha. The others are spare, such as saved selections."""
    extras = page.samplesperpixel - _COLOURS[page.photometric]
    kinds = page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (extras == 1)
    alphas = [place for place, kind in enumerate(kinds[:extras]) if kind != EXTRASAMPLE.UNSPECIFIED]
    if page.photometric in _GRAYS and extras - len(alphas[:1]) > 1:
        raise Unusable(f"has {page.samplesperpixel} channels that are not marked as colours: save it as gray or RGB")
    return alphas[0] if alphas else None


def _bits(page: Any) -> int:
    """tifffile gives channels of unequal depths as 8 bits."""
    return page.bitspersample if isinstance(page.bitspersample, int) else 8


def _palette(page: Any, dtype: np.dtype) -> np.ndarray:
    """Its entries should have 16 bits, but some programs write 8."""
    entries = page.colormap.T
    return (entries >> 8 if dtype == np.uint8 and entries.max() > 255 else entries).astype(dtype)


def _to_rgb(colours: np.ndarray, page: Any) -> np.ndarray:
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE:
            return ~colours
        case PHOTOMETRIC.SEPARATED:
            return inks_to_rgb(colours, page.iccprofile)
        case PHOTOMETRIC.CIELAB:
            return lab_to_rgb(colours)
        case PHOTOMETRIC.YCBCR if page.compression != COMPRESSION.JPEG:  # whose decoder has done it
            return cv2.cvtColor(colours[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return colours


def _unsigned(samples: np.ndarray, page: Any) -> np.ndarray:
    """uint8 or uint16 over the range of the samples' type, which for floats is [0, 1]."""
    if samples.dtype.kind == "f":
        if not -_OVERSHOOT <= (low := samples.min()) <= (high := samples.max()) <= 1 + _OVERSHOOT:
            span = "that are not numbers" if np.isnan(low) else f"from {low:g} to {high:g}"
            raise Unusable(f"has float samples {span}: bring them into [0, 1], or save it in 16 bits")
        return np.rint(samples.astype(np.float32).clip(0, 1) * 65535).astype(np.uint16)
    bits, signed, samples = _bits(page), samples.dtype.kind == "i", samples.view(f"u{samples.itemsize}")
    if signed and page.photometric != PHOTOMETRIC.CIELAB:
        samples = samples ^ (1 << bits - 1)
    if bits <= 16:
        return samples if bits in (8, 16) else stretch(samples, bits)
    if 0 < np.ptp(samples) < 1 << bits - 8:
        raise Unusable(f"uses too little of its {bits}-bit range to survive in 16 bits: save it in 8 or 16 bits")
    return (samples >> bits - 16).astype(np.uint16)
