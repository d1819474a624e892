import re

import pytest
from harness import STOCK_TYPES, assert_same_weights

from drffn_arch.plugin.training.run import Run
from drffn_arch.plugin.training.samples import choose_loader_options

FAILING_DATASET = """
from basicsr.data.paired_image_dataset import PairedImageDataset
from drffn_arch.errors import UserError
def fail(self, index):
    raise UserError("7.png is damaged")
PairedImageDataset.__getitem__ = fail
"""


@pytest.mark.parametrize("batch", [4, 16], ids=["a partial last batch", "more than the dataset"])
def test_exactly_total_iter_steps(project, batch):
    output = project.train(
        STOCK_TYPES | {"datasets:train:batch_size_per_gpu": batch, "train:total_iter": 20}
    ).succeeds()
    assert re.findall(r"iter: +(\d+), lr", output) == [str(step) for step in range(1, 21)]
    assert f"[epoch:{20 * batch // 7:3d}, iter:      20" in output


def test_the_seed_decides_the_run_and_the_workers_do_not(project, twin):
    project.train({"datasets:train:num_worker_per_gpu": 2}).succeeds()
    twin.train().succeeds()
    assert_same_weights(project.checkpoint(), twin.checkpoint())
    twin.train({}, "--force_yml", "manual_seed=4").succeeds()
    with pytest.raises(AssertionError):
        assert_same_weights(project.checkpoint(), twin.checkpoint())


def test_a_workers_error_ends_a_prefetching_run_with_one_line(project):
    changes = STOCK_TYPES | {"datasets:train:prefetch_mode": "cpu", "datasets:train:num_worker_per_gpu": 1}
    assert project.train(changes, before=FAILING_DATASET).finish(30).refusal() == "7.png is damaged\n"


SLOW = """
import time
from basicsr.data.paired_image_dataset import PairedImageDataset
from basicsr.models.sr_model import SRModel
from drffn_arch.plugin.training import samples
now = 0
samples.time = type("Clock", (), {{"monotonic": lambda: now}})
def slowly(*args, stock={0}):
    global now
    now += 2
    return stock(*args)
{0} = slowly
"""


@pytest.mark.parametrize(("slow", "lines"), [("PairedImageDataset.__getitem__", 1), ("SRModel.optimize_parameters", 0)])
def test_the_log_says_when_the_run_waits_for_its_loader(project, slow, lines):
    log = project.train(STOCK_TYPES | {"val": None}, before=SLOW.format(slow)).succeeds()
    assert log.count("waits for its loader 100% of the time") == log.count("waits for its loader") == lines


@pytest.mark.parametrize(
    ("gpus", "cores", "ranks", "workers"),
    [(0, 1, 1, 0), (0, 2, 1, 1), (1, 2, 2, 1), (1, 8, 1, 7), (1, 32, 8, 3), (1, 96, 1, 12)],
)
def test_the_workers_follow_the_cores(monkeypatch, gpus, cores, ranks, workers):
    monkeypatch.setattr("drffn_arch.network.hardware.cores", lambda: cores)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    train_set = {"num_worker_per_gpu": "auto"}
    choose_loader_options(Run({"num_gpu": gpus, "datasets": {"train": train_set}}, {}, 0, [], None))
    assert train_set["num_worker_per_gpu"] == workers
