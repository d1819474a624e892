"""Upscaling at x4. On a CPU each contender has its own process, as the product changes how its process allocates."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from skimage import data as photos

from drffn_arch import processes
from drffn_arch.bench import kernels
from drffn_arch.bench.networks import other_networks, waiting
from drffn_arch.bench.plain import PlainDRFFN
from drffn_arch.bench.timing import PRODUCT, Comparison, time_in_turn
from drffn_arch.imaging import read_image, write_image
from drffn_arch.inference.batch import upscale_files
from drffn_arch.inference.jobs import plan
from drffn_arch.inference.loading import load_model
from drffn_arch.inference.upscaler import Upscaler
from drffn_arch.network import hardware

MODELS = ("drffn-x4", "drffn-l-x4")
SMALL, LARGE = [(64, 64), (320, 180)], [(960, 540), (1920, 1080)]  # width, height
CUDA = bool(hardware.gpu_count())
DRFFN = [sys.executable, "-m", "drffn_arch"]
REAL_ESRGAN = "Real-ESRGAN's general network, plain"
ONNX_FILE = "exported.onnx"


def measure(quick: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with_openvino = not CUDA and importlib.util.find_spec("openvino") is not None
        if with_openvino:
            processes.run([*DRFFN, "export", MODELS[0], "-o", ONNX_FILE], folder)
        for model in MODELS:
            for size in SMALL + LARGE[-1:] * CUDA if quick else SMALL + LARGE:
                others = ["fp32", *["openvino"] * with_openvino] if model == MODELS[0] else []
                yield from one_image(folder, model, size, ["plain", "autocast", PRODUCT, *others])
        yield from one_image(folder, "drffn-photo-x4", SMALL[-1], [MODELS[0], REAL_ESRGAN, PRODUCT])
        yield from png_files(folder, "of 12 sizes", [(200 + 13 * i, 240 - 7 * i) for i in range(12)])
        if CUDA:
            yield from png_files(folder, "of 640x360", [(640, 360)] * 24)
        yield from other_networks(folder)
        yield from start_up(folder)
        yield from gpu_work()
        if not quick:
            yield from large_photo(folder)


@cache
def photo(width: int, height: int) -> np.ndarray:
    source = photos.stereo_motorcycle()[0]
    return np.pad(source, [(0, height), (0, width), (0, 0)], mode="symmetric")[:height, :width].copy()


def one_image(folder: Path, model: str, size: tuple[int, int], contenders: list[str]) -> Iterator[Comparison]:
    seconds: dict[str, float] = {}
    for name in contenders:
        if CUDA:
            seconds |= _time_contender(name, model, *size)
            continue
        output = processes.run([sys.executable, "-m", __name__, name, model, *map(str, size)], folder)
        seconds |= json.loads(output.splitlines()[-1])
    case, forced = f"{model}, {size[0]}x{size[1]}", seconds.pop("fp32", None)
    yield Comparison(case, "s", seconds)
    if forced:
        plain = {name: value for name, value in seconds.items() if name.startswith("plain")}
        yield Comparison(f"{case}, fp32 forced", "s", plain | {PRODUCT: forced})


def gpu_work() -> Iterator[Comparison]:
    """Counted, not timed, so it needs no GPU."""
    (width, height), image = SMALL[-1], torch.empty(1, 3, *SMALL[-1][::-1], device=kernels.META)
    for model in MODELS:
        plain = kernels.count(partial(PlainDRFFN("-l-" in model, image_skip=True).to(kernels.META), image))
        ours, case = kernels.count_upscaling(load_model(model), width, height), f"{model}, {width}x{height}, on a GPU"
        yield Comparison(case, "kernels", {PRODUCT: ours["kernels"], "plain": plain["kernels"]})
    for unit in ("uploads", "downloads", "waits"):
        yield Comparison(case, unit, {PRODUCT: ours[unit]})


def start_up(folder: Path) -> Iterator[Comparison]:
    write_image(folder / "small.png", photo(64, 64))
    commands = {
        "import torch": [sys.executable, "-c", "import torch"],
        "help": [*DRFFN, "--help"],
        PRODUCT: [*DRFFN, "upscale", "small.png", "-o", "big.png", "--overwrite"],
    }
    seconds = time_in_turn(
        {name: partial(processes.run, command, folder) for name, command in commands.items()}, 1 if CUDA else 5
    )
    yield Comparison("drffn --help", "s", {PRODUCT: seconds.pop("help")})
    yield Comparison("drffn upscale, one 64x64 file", "s", seconds)


def png_files(folder: Path, kind: str, sizes: list[tuple[int, int]]) -> Iterator[Comparison]:
    """Against the same steps one after another, and against the network with no files at all."""
    images = [np.roll(photo(*size), number, axis=1) for number, size in enumerate(sizes)]
    (folder / kind).mkdir()
    for number, image in enumerate(images):
        write_image(folder / kind / f"{number}.png", image)
    jobs, _ = plan([folder / kind], folder / f"enlarged {kind}", None, "overwrite")

    def in_sequence(upscaler: Upscaler) -> None:
        for source, target, *_ in jobs:
            write_image(target, upscaler(read_image(source)))

    def compare(upscaler: Upscaler) -> dict[str, float]:
        contenders: dict[str, Callable[[], object]] = {
            PRODUCT: lambda: list(upscale_files(upscaler, jobs)),
            "in sequence": partial(in_sequence, upscaler),
            "network alone": lambda: [upscaler(image) for image in images],
        }
        if CUDA:  # it would be all encoding, on one core
            del contenders["in sequence"]
        return time_in_turn(contenders, 2)

    for model in MODELS[: 1 if CUDA else None]:
        yield Comparison(f"{model}, {len(sizes)} PNG files {kind}", "s", compare(Upscaler(model)))


def large_photo(folder: Path) -> Iterator[Comparison]:
    for suffix, scale in (("jpg", 2), ("png", 4)):
        write_image(folder / f"photo.{suffix}", photo(4000, 3000))
        start = time.perf_counter()
        command = [*DRFFN, "upscale", f"photo.{suffix}", "-o", f"poster.{suffix}", "--scale", str(scale)]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0) if sys.platform != "win32" else (0, process.wait(), None)
        if status:
            raise subprocess.CalledProcessError(status, command)
        case = f"drffn upscale, a 4000x3000 {suffix} at x{scale}"
        yield Comparison(case, "s", {PRODUCT: time.perf_counter() - start})
        if usage:
            peak = usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
            yield Comparison(f"{case}, peak memory", "GiB", {PRODUCT: peak})


def _contender(name: str, model: str, image: np.ndarray) -> Callable[[], object]:
    """Only the product pays for going from 8-bit pixels on the host and back."""
    if name in (PRODUCT, "fp32"):
        return partial(Upscaler(model, precision="auto" if name == PRODUCT else name), image)
    device = "cuda" if CUDA else "cpu"
    if name in MODELS:
        return partial(Upscaler(name), image)
    if name == REAL_ESRGAN:
        from drffn_arch.plugin.networks import build_registered

        network = build_registered({"type": "SRVGGNetCompact", "num_conv": 32}, Path())
        return waiting(network.to(device).eval().requires_grad_(False), image, device)
    if name == "openvino":
        os.environ["CI"] = "true"  # or importing it sends usage statistics
        import openvino

        return partial(
            openvino.Core().compile_model(ONNX_FILE, "CPU"),
            (image.transpose(2, 0, 1)[None] / 255).astype(np.float32, order="C"),
        )
    ours = load_model(model).network
    plain = PlainDRFFN("-l-" in model, name == "autocast", bool(ours.image_skip))
    plain.load_state_dict({key: value for key, value in ours.state_dict().items() if key != "_extra_state"})
    return waiting(plain.to(device).eval().requires_grad_(False), image, device)


def _time_contender(name: str, model: str, width: int, height: int) -> dict[str, float]:
    if sys.platform == "linux" and not CUDA:  # a baseline that does not fit must fail, not take the machine with it
        memory = int(0.85 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    work, pixels = _contender(name, model, photo(width, height)), width * height
    if CUDA or (width, height) in SMALL:
        return time_in_turn({name: work}, 15 if pixels < (100_000 if CUDA else 10_000) else 5)
    start = time.perf_counter()  # one call, and no warm-up
    try:
        work()
    except RuntimeError as error:
        if name == PRODUCT or "alloc" not in str(error):
            raise
        name += " until it ran out of memory"
    return {name: time.perf_counter() - start}


if __name__ == "__main__":
    print(json.dumps(_time_contender(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))))
