"""The files that each release wrote (see make.py) open whole, and its runs continue as it continued them."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from harness import Job

from drffn_arch.cli import leaderboard
from drffn_arch.data import prepare_training_set
from drffn_arch.data.lmdb_reader import read_record
from drffn_arch.data.records import view_record

RUNS = ["adam", "muon", "edsr_skip"]


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request):
    return Path(__file__).with_name(request.param)


def psnrs(results):
    """As the file holds them: a number in format 1, and a section from format 2 on."""
    scores = {row["name"]: row["scores"]["val"]["psnr"] for row in json.loads(results.read_text())["boards"][0]["rows"]}
    return {name: score["mean"] if isinstance(score, dict) else score for name, score in scores.items()}


@pytest.fixture
def old(release, tmp_path, monkeypatch):
    """A copy of the release's project, as if it had been made here."""
    root = shutil.copytree(release, tmp_path / "old")
    for file in root.glob("experiments/*/resolved.yml"):
        file.write_text(file.read_text().replace("/tmp/project", str(root)))
    monkeypatch.chdir(root)
    return root


def weights(root, run, iteration):
    content = torch.load(root / f"experiments/{run}/models/net_g_{iteration}.pth", weights_only=True)
    return {
        key: torch.cat([weight.flatten() for _, weight in sorted(content[key].items()) if weight.is_floating_point()])
        for key in content.keys() & {"params", "params_ema"}
    }


@pytest.mark.parametrize("run", RUNS)
def test_a_run_continues_as_the_release_continued_it(release, old, run):
    (old / f"experiments/{run}/models/net_g_8.pth").unlink()
    Job("train", old, ["-opt", f"experiments/{run}/resolved.yml", "--auto_resume"]).succeeds()
    start, expected, resumed = weights(release, run, 4), weights(release, run, 8), weights(old, run, 8)
    assert resumed.keys() == expected.keys()
    for key in expected:  # against the way travelled. Muon orthogonalises in bf16, which processors round differently
        error = (resumed[key] - expected[key]).norm() / (expected[key] - start[key]).norm()
        assert error < (0.1 if run == "muon" else 0.02)


def test_checkpoints_and_the_export_score_as_they_did(old, without_charts):
    entries = [f"{run}=experiments/{run}" for run in RUNS] + ["export=adam.safetensors"]
    leaderboard.main(["val", "-o", "new", "--size", "8x8", "--device", "cpu", "-e", *entries])
    expected = psnrs(old / "results/results.json")
    assert psnrs(old / "new/results.json") == pytest.approx(expected | {"export": expected["adam"]}, abs=0.005)


def test_the_lmdb_holds_its_images_and_is_not_made_again(old):
    lmdb = old / "waves/waves_train_HR_sub.lmdb"
    written = (lmdb / "data.mdb").stat().st_mtime_ns
    assert prepare_training_set([old / "images"], old / "waves", [2]).images == 3
    assert (lmdb / "data.mdb").stat().st_mtime_ns == written
    for image in (old / "images").iterdir():
        record = view_record(read_record(str(lmdb), f"{image.stem}_s001"), image.name)
        np.testing.assert_array_equal(record, cv2.imread(str(image))[:24, :24])


def test_the_results_are_redrawn(old):
    leaderboard.main(["--redraw", "results/results.json", "-o", "new"])
    page, table = (old / "new/report.html").read_text(), (old / "new/table.md").read_text()
    assert "Training loss" in page and "data:image/png" in page
    assert all(f"{psnr:.3f}" in table for psnr in psnrs(old / "results/results.json").values())
