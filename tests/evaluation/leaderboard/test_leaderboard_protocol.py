import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import metric_values
from scipy import stats

from drffn_arch.imaging import enlarge, mod_crop, read_image, write_image
from drffn_arch.inference.checkpoints import save_file
from drffn_arch.inference.ensemble import self_ensemble
from drffn_arch.inference.loading import load_model
from drffn_arch.inference.models import code_digest


@pytest.mark.parametrize(
    ("flags", "border", "y"),
    [
        ([], 2, True),
        (["--rgb"], 2, False),
        (["--border", "paper"], 8, True),
        (["--border", "0", "--self-ensemble"], 0, True),
    ],
)
def test_scores_are_basicsrs(rank, save_drffn, flags, border, y):
    from basicsr.metrics import calculate_psnr, calculate_ssim
    from basicsr.utils import tensor2img

    network = save_drffn("a.pth").requires_grad_(False)
    score = rank("val", "-e", "a.pth", *flags).boards[0].rows[1].scores["val"]
    for i in range(3):
        x = torch.from_numpy(read_image(Path(f"val/LR_bicubic/X2/{i}x2.png")).pixels).permute(2, 0, 1)[None] / 255
        output = tensor2img(self_ensemble(network, x) if "--self-ensemble" in flags else network(x))
        original = mod_crop(read_image(Path(f"val/HR/{i}.png")).pixels, 2)[..., ::-1]
        arguments = {"crop_border": border, "test_y_channel": y}
        assert score["psnr"].images[i] == pytest.approx(calculate_psnr(output, original, **arguments), abs=1e-3)
        assert score["ssim"].images[i] == pytest.approx(calculate_ssim(output, original, **arguments), abs=1e-5)


def test_an_experiment_its_checkpoint_and_its_option_file_agree_with_test_py(rank, project):
    log = project.train({"train:ema_decay": 0.5, "network_g:image_skip": True}).succeeds()
    (expected,) = metric_values(project.test().succeeds())
    entries = [project.experiment, project.experiment / "models/net_g_12.pth", project.root / "test.yml"]
    results = rank("val", "-e", *entries)
    rows = results.boards[0].rows[1:]
    assert not any("code" in each for each in results.warnings) and "fingerprint" in rows[0].source
    assert [row.name for row in rows] == ["run", "run 12", "test"]
    assert [row.score("val").mean for row in rows] == pytest.approx([expected] * 3, abs=1e-3)
    assert len({(row.cost.parameters, row.cost.macs) for row in rows}) == 1

    (curves,) = rows[0].curves
    assert [iteration for iteration, _ in curves.loss] == list(range(1, 13))
    assert curves.validation == {"val": list(zip([4, 8, 12], metric_values(log), strict=False))}
    (earlier,) = rank("val", "-e", project.experiment / "models/net_g_8.pth").boards[0].rows[1].curves
    assert (earlier.loss, earlier.validation["val"]) == (curves.loss[:8], curves.validation["val"][:2])
    raw = rank("val", "-e", f"{project.root / 'test.yml'},path:param_key_g=params").boards[0].rows[1]
    assert rows[2].curves == [curves] and raw.curves[0].validation == {"val": [(12, raw.score("val").mean)]}


def test_an_experiment_of_stock_basicsr_is_read_with_its_own_options(rank, project):
    log = project.train_stock({"network_g:res_scale": 0.3}).succeeds()
    row = rank("val", "-e", project.experiment).boards[0].rows[1]
    assert row.score("val").mean == pytest.approx(metric_values(log)[-1], abs=1e-3)
    assert row.curves[0].loss and len(row.curves[0].validation["val"]) == 3


def test_differences_are_paired_with_the_chosen_baseline(rank, save_drffn):
    save_drffn("a_x2.pth", seed=1)
    save_drffn("b.pth", seed=2)
    (board,) = rank("val", "-e", "a_x2.pth", "b.pth", "--baseline", "a").boards
    base, other = (row.score("val") for row in board.rows[1:])
    _, own, line = csv.DictReader(Path("results/leaderboard/table.csv").read_text().splitlines())
    assert (board.baseline, own["difference"]) == ("a_x2", "")
    assert float(line["difference"]) == pytest.approx(other.mean - base.mean)
    assert (float(line["difference_low"]), float(line["difference_high"])) == pytest.approx(
        tuple(stats.ttest_rel(other.images, base.images).confidence_interval())
    )
    assert int(line["wins"]) == np.greater(other.images, base.images).sum()


def test_the_crop_is_where_the_methods_differ(rank):
    rng = np.random.default_rng(0)
    for folder in ("hr", "one", "two"):
        Path(folder).mkdir()
    for name in "abcd":
        hr = enlarge(rng.integers(0, 256, (50, 75, 3), np.uint8), 4)
        write_image(Path(f"hr/{name}.png"), hr)
        write_image(Path(f"one/{name}x2.png"), hr ^ 1)
        if name == "c":
            hr[110:190, 200:280] ^= 64
        write_image(Path(f"two/{name}x2.png"), hr ^ 1)
    crop = rank("hr", "-e", "one", "two").boards[0].crops[0]
    assert (crop.image, crop.left, crop.top) == ("c.png", 200, 110)
    assert [tile.name for tile in crop.tiles] == ["Original", "bicubic", "one", "two"]


def test_published_rows_are_marked_and_never_compared(rank):
    Path("val").rename("Manga109")
    results = rank("Manga109", "-e", "bicubic", "--scale", "4", "--published", "--rgb")
    rows = {row.name: row for row in results.boards[0].rows if row.published}
    figures = {name: rows[name].score("Manga109").mean for name in ("DRFFN", "RCAN", "EDSR-baseline")}
    assert figures == {"DRFFN": 31.08, "RCAN": 31.22, "EDSR-baseline": 30.35}
    assert "ECCV 2018" in rows["RCAN"].source and "Hui et al." in rows["EDSR-baseline"].source
    assert "difference from" not in Path("results/leaderboard/table.md").read_text()
    assert [name for name, row in rows.items() if row.ssim_in_doubt] == ["DRFFN"]
    assert "SRRAM" not in rows  # the paper gives it no figure here
    assert any("another protocol" in warning for warning in results.warnings)


def test_a_run_that_changed_under_way_or_since_says_so(rank, save_drffn):
    weights = {"params": save_drffn("a.pth").state_dict()}
    data = {"name": "photos", "digest": "1a2b3c4d5e"}
    code = code_digest(load_model("a.pth").network)
    save_file(Path("same.pth"), weights, {"iteration": 9, "data": data, "code": code, "warm_start": "a.pth"})
    save_file(Path("data.pth"), weights, {"iteration": 9, "data": data | {"name": "mine", "changed_at": [4]}})
    save_file(Path("code.pth"), weights, {"code": "another", "code_changed_at": [2000]})
    results = rank("val", "-e", "same.pth", "data.pth", "code.pth")
    assert results.warnings == [
        "data was resumed on changed training data after iteration 4.",
        "code was resumed on changed code after iteration 2,000.",
        "code was trained with other code for its network than it is scored with.",
    ]
    assert all("on photos (fingerprint 1a2b3c4d)" in row.source for row in results.boards[0].rows[1:3])
    assert [row.name for row in results.boards[0].rows if "the trained weights a.pth" in row.source] == ["same"]
