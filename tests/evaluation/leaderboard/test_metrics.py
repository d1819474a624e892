import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from skimage import data as photos

from drffn_arch.errors import UserError
from drffn_arch.imaging import enlarge, read_image, write_image

BICUBIC = ("-e", "bicubic", "--scale", "2")


@pytest.fixture
def register(monkeypatch):
    from basicsr.utils.registry import METRIC_REGISTRY

    return lambda function: monkeypatch.setitem(METRIC_REGISTRY._obj_map, function.__name__, function)


def saved(method):
    return [read_image(Path(f"results/leaderboard/images/{method}/val/{i}_x2.png")).pixels for i in range(3)]


def test_a_set_without_ground_truth_gets_basicsrs_niqe(rank, save_drffn):
    from basicsr.metrics import calculate_niqe

    save_drffn("a.pth")
    Path("real").mkdir()
    write_image(Path("real/cat.png"), photos.chelsea()[100:201, 100:201].copy())
    write_image(Path("big.png"), enlarge(read_image(Path("real/cat.png")).pixels, 2))
    write_image(Path("real/icon.png"), photos.chelsea()[:30, :30].copy())
    results = rank("--lr-only", "real", "-e", "a.pth", fails=True)
    assert ["leaves out icon.png: NIQE" in each for each in results.failures] == [True]
    (board,) = results.boards
    assert [(metric.name, metric.better) for metric in results.metrics] == [("niqe", "lower")]
    assert board.rows[0].score("real", "niqe").mean == calculate_niqe(cv2.imread("big.png"), crop_border=2)
    assert [tile.name for tile in board.crops[0].tiles] == ["bicubic", "a"]
    assert "x2, no ground truth" in Path("results/leaderboard/table.md").read_text()
    with pytest.raises(UserError, match="real has no ground truth, which psnr needs"):
        rank("--lr-only", "real", *BICUBIC, "--metrics", "psnr", "niqe")


def test_a_metric_that_fails_on_an_image_loses_no_other(rank):
    results = rank("val", *BICUBIC, "--metrics", "niqe", "psnr", fails=True)
    assert list(results.boards[0].rows[0].scores["val"]) == ["psnr"]
    assert ["0.png, of 72x48: it needs two blocks of 96x96" in each for each in results.failures] == [True]


def test_the_users_own_metrics_are_called_as_validation_calls_them(rank, save_drffn, register):
    def calculate_blue(img, img2, crop_border, gain=1):
        return gain * np.abs(img[..., 0].astype(float) - img2[..., 0])[crop_border:].mean()

    def brightness(img, **_):
        return img.mean()

    brightness.better = "higher"
    register(calculate_blue)
    register(brightness)
    save_drffn("a.pth")
    with pytest.raises(UserError, match="which way blue is better"):
        rank("val", *BICUBIC, "--metrics", "blue")
    metrics = ["blue,better=lower,gain=2", "brightness", "psnr", "psnr_pt"]
    results = rank("val", "--lr-only", "val/LR_bicubic/X4", "-e", "a.pth", "--save-images", "--metrics", *metrics)
    bicubic, row = results.boards[0].rows
    truth = read_image(Path("val/HR/0.png")).pixels
    assert row.score("val", "blue").images[0] == calculate_blue(saved("a")[0][..., ::-1], truth[..., ::-1], 2, 2)
    assert row.score("val", "psnr_pt").mean == pytest.approx(row.score("val").mean, abs=1e-3)
    assert list(row.scores["X4"]) == ["brightness"]
    least = min(each.score("val", "blue").mean for each in (bicubic, row))
    assert f"**{least:.4f}**" in Path("results/leaderboard/table.md").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metrics", "lpips"], r"choose from .*niqe.*pip install pyiqa"),
        (["--metrics", "niqe,better=less"], "higher or lower"),
        (["--metrics", "psnr", "psnr,test_y_channel=false"], "label=NAME"),
        (["--metrics", "psnr,test_y_chanel=false,label=RGB"], "no setting test_y_chanel: choose .*test_y_channel"),
        (["--columns", "niqe"], "none of params"),
        (["--label", "a}b"], "--label takes"),
    ],
)
def test_mistakes_are_named_before_any_work(rank, monkeypatch, flags, message):
    monkeypatch.setitem(sys.modules, "pyiqa", None)
    with pytest.raises(UserError, match=message):
        rank("val", *BICUBIC, *flags)
    assert not Path("results").exists()


def test_pyiqa_says_what_each_metric_needs_and_gets_rgb_tensors(rank, monkeypatch):
    configs = {"lpips": {"metric_mode": "FR", "lower_better": True}, "musiq": {"metric_mode": "NR"}, "fid": {}}
    networks = {"lpips": lambda a, b: (a - b).abs().mean(), "musiq": lambda a: a[:, 0].mean()}
    stand_in = SimpleNamespace(__version__="0", create_metric=lambda name, device: networks[name])
    monkeypatch.setitem(sys.modules, "pyiqa", stand_in)
    monkeypatch.setitem(sys.modules, "pyiqa.default_model_configs", SimpleNamespace(DEFAULT_CONFIGS=configs))
    results = rank("val", *BICUBIC, "--save-images", "--metrics", "LPIPS", "musiq")
    assert [(each.better, each.needs_truth) for each in results.metrics] == [("lower", True), ("higher", False)]
    reds = [image[..., 0].mean() / 255 for image in saved("bicubic")]
    assert results.boards[0].rows[0].score("val", "musiq").images == pytest.approx(reds)
    for name, message in (("fid", "whole set"), ("lpisp", "nearest is lpips")):
        with pytest.raises(UserError, match=message):
            rank("val", *BICUBIC, "--metrics", name)


@pytest.mark.skipif(not importlib.util.find_spec("pyiqa"), reason="the metrics extra is not installed")
@pytest.mark.parametrize(("name", "backbone"), [("lpips", "alexnet"), ("dists", "vgg16")])
def test_the_real_pyiqa_on_a_random_backbone(rank, save_drffn, monkeypatch, name, backbone):
    import pyiqa
    from torchvision import models

    torch.manual_seed(0)
    features = getattr(models, backbone)().features
    monkeypatch.setattr(models, backbone, lambda **_: SimpleNamespace(features=features))
    monkeypatch.setattr(f"pyiqa.archs.{name}_arch.load_pretrained_network", lambda *_, **__: None)
    network = pyiqa.create_metric(name, device="cpu")
    monkeypatch.setattr(pyiqa, "create_metric", lambda *_, **__: network)
    save_drffn("a.pth")
    results = rank("val", "-e", "a.pth", "--save-images", "--metrics", name, "pyiqa:psnr")
    expected = network("results/leaderboard/images/a/val/0_x2.png", "val/HR/0.png")
    assert results.boards[0].rows[1].score("val", name).images[0] == pytest.approx(float(expected), rel=1e-4)
    assert [each.better for each in results.metrics] == ["lower", "higher"]
