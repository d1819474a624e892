"""Prepare, train, score, draw and report, on the photos that come with scikit-image."""

import shutil
import tempfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from drffn_arch import processes
from drffn_arch.data import prepare_benchmark, prepare_training_set
from drffn_arch.evaluation.leaderboard.benchmarks import find_benchmarks
from drffn_arch.evaluation.leaderboard.entries import Entry
from drffn_arch.evaluation.leaderboard.run import run_leaderboard
from drffn_arch.evaluation.leaderboard.scoring import psnr_y
from drffn_arch.evaluation.leaderboard.settings import Settings
from drffn_arch.evaluation.report import write_report
from drffn_arch.imaging import enlarge, mod_crop, read_image, write_image

SCALE = 4
SHIPPED = f"drffn-x{SCALE}"
TRAINING_PHOTOS = "brick.png camera.png chelsea.png coffee.png coins.png motorcycle_left.png rocket.jpg text.png"
HELD_OUT = "astronaut"  # NASA's portrait of Eileen Collins, in the public domain
DETAIL = np.s_[16:336, 112:432]  # the part of it that is drawn


@dataclass
class DemoResult:
    bicubic_psnr: float
    psnr: float
    picture: Path
    checkpoint: Path
    report: Path


def run_demo(folder: Path, minutes: float) -> DemoResult:
    print("Preparing an LMDB from scikit-image's photos", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for group, names in {"train": TRAINING_PHOTOS.split(), "test": [f"{HELD_OUT}.png"]}.items():
            Path(scratch, group).mkdir()
            for name in names:
                shutil.copy(str(files("skimage") / "data" / name), Path(scratch, group))
        train = prepare_training_set([Path(scratch, "train")], folder / "datasets/photos", [SCALE])
        test = prepare_benchmark([Path(scratch, "test")], folder / "datasets/held_out", [SCALE])

    print(f"Training DRFFN x{SCALE} for {minutes:g} minutes", flush=True)
    overrides = {"name": "demo", "train:total_minutes": minutes, "logger:print_freq": 5, "val:val_freq": 50}
    overrides["sized_for"] = "cpu"  # a GPU's patches are as large as some of these photos
    overrides |= processes.data_overrides("train", train.hr, train.lr[SCALE], "photos")
    overrides |= processes.data_overrides("val", test.hr, test.lr[SCALE], "held_out") | {"val:save_img": True}
    processes.run(
        processes.command("train", "train_DRFFN_x4_fast.yml", overrides), folder, echo=r"Device:|(00|25|50|75), lr:"
    )

    experiment = folder / "experiments/demo"
    outputs = sorted((experiment / "visualization").rglob("*.png"), key=lambda path: int(path.stem.split("_")[-1]))
    original = mod_crop(read_image(test.hr / f"{HELD_OUT}.png").pixels, SCALE)
    bicubic = enlarge(read_image(test.lr[SCALE] / f"{HELD_OUT}x{SCALE}.png").pixels, SCALE)
    restored = read_image(outputs[-1]).pixels
    picture = folder / "before_after.png"
    before, after = draw_before_after(picture, bicubic, restored, original)

    print("Scoring it beside the shipped weights", flush=True)
    entries = [Entry("this demo", str(experiment)), Entry(SHIPPED, SHIPPED)]
    results = run_leaderboard(find_benchmarks([test.hr]), entries, Settings(folder / "cache", size=(64, 64)))
    results.title = "DRFFN demo"
    report = write_report(results, folder / "report")
    return DemoResult(before, after, picture, experiment / "models/net_g_latest.pth", report)


def draw_before_after(
    path: Path, bicubic: np.ndarray, restored: np.ndarray, original: np.ndarray
) -> tuple[float, float]:
    """Draw a detail of the held-out photo's three versions, and return the two enlargements' PSNR."""
    before, after = (psnr_y(image, original, border=SCALE) for image in (bicubic, restored))
    panels = {f"Before: bicubic, {before:.2f} dB": bicubic, f"After: DRFFN, {after:.2f} dB": restored}
    drawn = []
    for caption, pixels in (panels | {"Original": original}).items():
        detail = Image.fromarray(pixels[DETAIL])
        panel = Image.new("RGB", (detail.width + 8, detail.height + 40), "white")
        panel.paste(detail, (4, 4))
        ImageDraw.Draw(panel).text((6, detail.height + 11), caption, "black", ImageFont.load_default(18))
        drawn.append(np.asarray(panel))
    write_image(path, np.hstack(drawn))
    return before, after
