import io
import struct
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from image_files import SRGB, bmp, decoded, noise, png, saved, tiff, turned
from PIL import Image, ImageOps
from skimage import data as photos

from drffn_arch.errors import UserError
from drffn_arch.imaging import decode_bgr, decode_image, find_images, probe_image, read_image, vips, write_image
from drffn_arch.imaging.folders import noting
from drffn_arch.imaging.png import plain_png

PHOTO = np.ascontiguousarray(photos.astronaut()[100:164, 200:296])


def heic(layers, **options):
    file, mode = io.BytesIO(), ("RGB", "RGBA")[layers.shape[2] - 3] + ";16" * (layers.itemsize - 1)
    pillow_heif.encode(mode, layers.shape[1::-1], layers.tobytes(), file, quality=95, chroma=444, **options)
    return file.getvalue()


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 4000), (21, 34)])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("suffix", "dtype"), [("png", "uint8"), ("BMP", "uint8"), ("tif", "uint8"), ("png", "uint16"), ("tiff", "uint16")]
)
def test_written_pixels_come_back(tmp_path, size, channels, suffix, dtype):
    pixels, path = noise(channels, dtype, size), tmp_path / f"图 v2.1.{suffix}"
    write_image(path, pixels)
    np.testing.assert_array_equal(read_image(path).pixels, pixels, strict=True)
    assert decoded(path.read_bytes()).alpha is None
    assert list(tmp_path.iterdir()) == [path]


def test_files_are_rgb_for_other_programs(tmp_path):
    write_image(tmp_path / "a.png", noise())
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), noise())


def test_16_bits_are_not_written_to_an_8_bit_format(tmp_path):
    with pytest.raises(UserError, match=r"a\.jpg with 16 bits.*\.png"):
        write_image(tmp_path / "a.jpg", noise(3, np.uint16))


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}])
def test_dark_16_bit_tiff_keeps_its_depth(options):
    dark = noise(3, np.uint16) // 512
    np.testing.assert_array_equal(decoded(tiff(dark, photometric="rgb", **options)).pixels, dark, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation_is_applied_once(format, orientation):
    content = saved(Image.fromarray(noise()), format, exif=turned(orientation))
    pixels = decoded(content).pixels
    assert pixels.shape == ((34, 21, 3) if orientation > 4 else (21, 34, 3))
    np.testing.assert_array_equal(pixels, ImageOps.exif_transpose(Image.open(io.BytesIO(content))))


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"transparency": 7}], ids=str)
def test_a_gray_gif_stays_gray(options):
    gray = noise()[..., 0]
    gray[0, 0] = 7
    picture = decoded(saved(Image.fromarray(gray), "GIF", **options))
    np.testing.assert_array_equal(picture.pixels[gray != 7], gray[gray != 7][:, None])
    assert (picture.alpha is not None) == ("transparency" in options)


def test_16_bit_images_are_turned_too():
    pixels = noise(3, np.uint16)
    as_png = png(34, 21, 16, 2, pixels, [(b"eXIf", turned(6).tobytes()[6:])])
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    tags = [(274, "H", 1, 6), (700, "B", len(xmp), xmp)]
    for content in (as_png, *(tiff(pixels, photometric="rgb", extratags=[tag]) for tag in tags)):
        np.testing.assert_array_equal(decoded(content).pixels, np.rot90(pixels, -1))


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_alpha_is_kept_apart(channels, dtype):
    layers = noise(channels, dtype)
    deep = dtype == np.uint16
    picture = decoded(png(34, 21, 16, channels + 2, layers) if deep else saved(Image.fromarray(layers), "PNG"))
    np.testing.assert_array_equal(np.dstack([picture.pixels, picture.alpha]), layers, strict=True)


@pytest.mark.parametrize("format", ["PNG", "GIF"])
def test_palette_with_transparency(format):
    image = Image.frombytes("P", (2, 1), b"\0\1")
    image.putpalette([255, 0, 0, 0, 0, 255])
    picture = decoded(saved(image, format, transparency=1))
    assert picture.pixels[0, 0].tolist() == [255, 0, 0]
    assert picture.alpha.tolist() == [[[255], [0]]]


def test_cmyk_and_1_bit_colours():
    orange = Image.new("RGB", (8, 8), (240, 120, 20)).convert("CMYK")
    np.testing.assert_allclose(decoded(saved(orange, "JPEG", quality=95)).pixels[4, 4], (240, 120, 20), atol=2)
    assert decoded(saved(Image.fromarray(np.array([[True, False]])), "PNG")).pixels.tolist() == [[[255], [0]]]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_profile_is_carried(format):
    assert decoded(saved(Image.fromarray(noise()), format, icc_profile=SRGB)).icc_profile == SRGB


def test_cmyk_with_a_profile_that_does_not_fit_is_refused():
    with pytest.raises(UserError, match="print is CMYK with an unusable"):
        decode_image(saved(Image.new("CMYK", (8, 8)), "JPEG", icc_profile=SRGB), "print")


@pytest.mark.parametrize("format", ["GIF", "TIFF", "PNG", "WEBP", "AVIF"])
def test_several_frames_are_refused(format):
    content = saved(Image.fromarray(noise()), format, save_all=True, append_images=[Image.fromarray(~noise())])
    with pytest.raises(UserError, match="clip has several frames"):
        decode_image(content, "clip")


def test_phone_jpeg_with_a_preview_is_one_photo():
    content = saved(Image.fromarray(noise()), "MPO", save_all=True, append_images=[Image.new("RGB", (4, 4))])
    assert decoded(content).pixels.shape == (21, 34, 3)


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_jpegs_have_the_pixels_that_pillow_gives(mode, options):
    image = Image.fromarray(noise(4), "CMYK") if mode == "CMYK" else Image.fromarray(PHOTO[:61, :83]).convert(mode)
    content = saved(image, "JPEG", **options)
    expected = Image.open(io.BytesIO(content)).convert("L" if mode == "L" else "RGB")
    np.testing.assert_array_equal(decoded(content).pixels, np.atleast_3d(expected))


def test_a_png_says_its_orientation_before_or_after_its_pixels_and_in_three_ways():
    exif, pixels = turned(6).tobytes(), noise()
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    raw = f"\nexif\n{len(exif)}\n{exif.hex()}\n".encode()
    for chunk in [
        (b"eXIf", exif[6:]),
        (b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(raw)),
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp),
        (b"iTXt", b"XML:com.adobe.xmp\0\1\0en\0\0" + zlib.compress(xmp)),
    ]:
        for place in ("chunks", "after"):
            content = png(34, 21, 8, 2, pixels, **{place: [chunk]})
            np.testing.assert_array_equal(decoded(content).pixels, np.rot90(pixels, -1))


@pytest.mark.parametrize("exif", [b"", b"MM", b"II*\0\xff\xff\xff\xff", b"junk" * 9])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_metadata_that_makes_no_sense_is_ignored(exif):
    np.testing.assert_array_equal(decoded(png(34, 21, 8, 2, noise(), [(b"eXIf", exif)])).pixels, noise())


@pytest.mark.parametrize(("bits", "channels"), [(8, 1), (8, 3), (16, 1), (16, 3)])
def test_a_transparent_colour_becomes_alpha(bits, channels):
    pixels = noise(channels, f"uint{bits}")
    content = png(34, 21, bits, channels - 1, pixels, [(b"tRNS", pixels[3, 4].astype(">u2").tobytes())])
    picture = decoded(content)
    np.testing.assert_array_equal(picture.pixels, pixels)
    np.testing.assert_array_equal(picture.alpha[..., 0], (pixels != pixels[3, 4]).any(axis=2) * (2**bits - 1))


def test_large_metadata_is_no_obstacle():
    texts = [(b"zTXt", b"prompt\0\0" + zlib.compress(b"x" * 60_000_000, 1)), (b"tEXt", b"graph\0" + b"x" * 9_000_000)]
    texts += [(b"tEXt", b"note\0%d" % number) for number in range(1500)]
    profile = SRGB + bytes(3_000_000)
    profile = struct.pack(">I", len(profile)) + profile[4:]
    picture = decoded(png(34, 21, 8, 2, noise(), [*texts, (b"iCCP", b"big\0\0" + zlib.compress(profile))]))
    assert np.array_equal(picture.pixels, noise()) and picture.icc_profile == profile
    jpeg = saved(Image.fromarray(noise()), "JPEG", icc_profile=profile)
    assert decoded(jpeg[:2] + (b"\xff\xe1\xff\xff" + bytes(65533)) * 200 + jpeg[2:]).icc_profile == profile


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_resolution_turns_with_the_image(format):
    image = Image.fromarray(noise())
    assert decoded(saved(image, format, dpi=(300, 150), exif=turned(6))).dpi == pytest.approx((150, 300))
    assert decoded(saved(image, format)).dpi is None


@pytest.mark.parametrize(
    ("dtype", "masks", "header", "word", "expected"),
    [
        ("<u4", (0xFF000000, 0xFF0, 0xFF0000), 40, 0x10300200, [0x10, 0x20, 0x30]),
        ("<u4", (0xFF0000, 0xFF00, 0xFF, 0xFF000000), 124, 0x80102030, [0x10, 0x20, 0x30, 0x80]),
        ("<u4", (0xFF0000, 0xFF00, 0xFF, 0xFF000000), 108, 0x00102030, [0x10, 0x20, 0x30]),
        ("<u4", (0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000), 124, 0xFFF00001, [65535, 0, 64, 65535]),
        ("<u2", (0xF00, 0xF0, 0xF, 0xF000), 56, 0x8F10, [255, 17, 0, 136]),
        ("<u2", (0xF800, 0x7E0, 0x1F), 40, 0x07E0, [0, 255, 0]),
    ],
)
def test_bmp_bit_fields(dtype, masks, header, word, expected):
    words = np.zeros((2, 3), dtype)
    words[0, 2] = word
    picture = decoded(bmp(words, masks, header, SRGB * (header == 124)))
    assert picture.layers[0, 2].tolist() == expected and picture.layers.sum() == sum(expected)
    assert picture.dpi == (300, 300) and picture.icc_profile == (SRGB if header == 124 else None)


@pytest.mark.parametrize("encode", [heic, lambda pixels, **options: saved(Image.fromarray(pixels), "AVIF", **options)])
def test_avif_and_heic_are_upright(encode):
    picture = decoded(encode(PHOTO, exif=turned(6).tobytes()))
    assert np.abs(picture.pixels.astype(int) - np.rot90(PHOTO, -1)).mean() < 3


@pytest.mark.parametrize("premultiplied", [False, True])
def test_avif_and_heic_alpha(premultiplied):
    glass = Image.new("RGBA", (16, 16), (200, 100, 50, 128))
    stored = pillow_heif.from_bytes("RGBa", glass.size, glass.convert("RGBa").tobytes())
    (stored if premultiplied else pillow_heif.from_pillow(glass)).save(file := io.BytesIO(), quality=95)
    for content in saved(glass, "AVIF", quality=95, alpha_premultiplied=premultiplied), file.getvalue():
        np.testing.assert_allclose(decoded(content).layers[8, 8], (200, 100, 50, 128), atol=4)


def test_10_bits_reach_white_and_stay_opaque():
    layers = np.full((16, 16, 4), 65535, np.uint16)
    layers[:8, :, 3] = 0
    for content in heic(layers), vips.from_array(layers).heifsave_buffer(compression="av1", bitdepth=10, lossless=True):
        picture = decoded(content)
        assert picture.pixels[12].min() > 65400 and picture.alpha[[2, 12], 8, 0].tolist() == [0, 65535]


def test_heic_keeps_wide_colours_and_names_its_extra(monkeypatch):
    content = heic(PHOTO, color_primaries=12, transfer_characteristics=13, matrix_coefficients=6, full_range_flag=1)
    assert decoded(content).colour_chunks == {b"cICP": bytes([12, 13, 0, 1])} and decoded(content).icc_profile
    with pytest.raises(UserError, match="cut is truncated"):
        decode_image(content[:-200], "cut")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UserError, match=r"photo is HEIC.*pip install pillow-heif"):
        decode_image(content, "photo")


def test_another_format_is_not_called_damaged():
    with pytest.raises(UserError, match=r"^x\.png is not a PNG, JPEG"):
        decode_image(cv2.imencode(".ppm", noise())[1].tobytes(), "x.png")
    with pytest.raises(UserError, match="JPEG of more than 8 bits"):
        decode_image(imagecodecs.jpeg8_encode(noise(1, np.uint16) >> 4, bitspersample=12), "x.jpg")


def test_a_flipped_bit_in_a_png_is_damage():
    content = bytearray(cv2.imencode(".png", noise())[1])
    content[1000] ^= 1
    for reader in decode_image, decode_bgr:
        with pytest.raises(UserError, match="damaged"):
            reader(bytes(content), "flipped")


def test_the_pngs_of_lmdbs_take_the_short_path(tmp_path):
    write_image(tmp_path / "a.png", noise(3, np.uint16, (200, 200)))
    assert plain_png((tmp_path / "a.png").read_bytes()).height == 200
    assert plain_png(cv2.imencode(".png", noise(size=(200, 99)))[1].tobytes()).width == 99


IN_A_NEW_PROCESS = """
import io, os, resource, signal, sys, warnings
warnings.filterwarnings("ignore", ".*is multi-threaded")  # from Python 3.12 on; that the child works is what is tested
from pathlib import Path
import imagecodecs
import numpy as np
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
from drffn_arch.errors import UserError
from drffn_arch.imaging import encode_image, read_image, write_image
files = sorted(Path(sys.argv[1]).iterdir())
pixels = [read_image(file).pixels for file in files]
png = encode_image(pixels[0], "a.png")
if not os.fork():
    signal.alarm(30)
    same = all(np.array_equal(read_image(file).pixels, each) for file, each in zip(files, pixels))
    os._exit(not (same and encode_image(pixels[0], "a.png") == png))
assert os.wait()[1] == 0 and Image.MAX_IMAGE_PIXELS == limit

Image.MAX_IMAGE_PIXELS = 10
assert len([read_image(file) for file in files]) == len(files)
write_image(large := Path(sys.argv[1], "large.jpg"), np.zeros((9000, 9000, 1), np.uint8))
size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 30_000_000, -1))
try:
    read_image(large)
except UserError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
def test_forks_low_memory_and_pillows_limit(tmp_path):
    for format in ("PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "AVIF"):
        (tmp_path / format).write_bytes(saved(Image.fromarray(PHOTO), format))
    (tmp_path / "heic").write_bytes(heic(PHOTO))
    (tmp_path / "interlaced").write_bytes(vips.from_array(PHOTO).pngsave_buffer(interlace=True))
    (tmp_path / "progressive").write_bytes(vips.from_array(PHOTO).jpegsave_buffer(interlace=True))
    (tmp_path / "tiled").write_bytes(tiff(PHOTO, tile=(16, 16)))
    (tmp_path / "lab").write_bytes(tiff(PHOTO, photometric="cielab"))
    run = subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path], capture_output=True, text=True)
    assert not run.stderr and run.stdout.startswith("there is not enough memory to decode"), run.stderr


@pytest.mark.filterwarnings("ignore:.*(Corrupt EXIF|Truncated File)")
@pytest.mark.parametrize("reader", [decode_image, probe_image])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp", ".gif"])
def test_truncated_content_is_named(reader, suffix):
    content = cv2.imencode(suffix, noise())[1].tobytes()
    for length in (0, 1, 10, 20, 30, 60, len(content) // 2, len(content) - 100):
        with pytest.raises(UserError, match=r"^cut is truncated"):
            reader(content[:length], "cut")


def test_bytes_after_the_end_do_no_harm():
    np.testing.assert_array_equal(decoded(saved(Image.fromarray(noise()), "PNG") + b"\0\0").pixels, noise())


@pytest.mark.parametrize("reader", [decode_image, probe_image])
@pytest.mark.parametrize("colour", [2, 6])
def test_declared_size_beyond_the_limit_is_refused(reader, colour):
    with pytest.raises(UserError, match=r"bomb .* 500,000,000 pixels"):
        reader(png(60000, 60000, 8, colour), "bomb")


@pytest.mark.filterwarnings("error")
def test_a_400_megapixel_photo_is_within_the_limit():
    assert probe_image(png(23296, 17472, 8, 6), "large").width == 23296


def test_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*gone\.png"):
        read_image(tmp_path / "gone.png")


def test_find_images_takes_every_image_and_no_junk(tmp_path, capsys):
    images = ["a/1.png", "b/1.png", "my photo.v2.JPG", "p.avif", "p.jfif", "x.jpg", "x.png", "图.png"]
    for name in [*images, ".DS_Store", "._x.png", "Thumbs.db", "notes.txt", "__MACOSX/x.png", ".cache/x.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in images]
    assert not capsys.readouterr().err
    with pytest.raises(UserError, match="absent is not a folder"):
        find_images(tmp_path / "absent")


def test_what_is_passed_over_is_counted_once(tmp_path, capsys):
    for name in ("a.png", "a.CR2", "b.cr2", "c.jxl", "scan", ".d.png"):
        (tmp_path / name).touch()
    assert find_images(tmp_path) == find_images(tmp_path) == [tmp_path / "a.png"]
    counts = "2 .cr2, 1 .jxl, 1 hidden, 1 without an extension"
    assert capsys.readouterr().err == f"Passed over 5 files in {tmp_path}: {counts}\n"
    (tmp_path / "c.jxl").unlink()
    with noting(notes := []):
        find_images(tmp_path)
    assert "Passed over 4 files" in notes[0] and not capsys.readouterr().err
