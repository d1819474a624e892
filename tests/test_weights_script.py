import runpy
import sys

import harness
import pytest
import torch

from drffn_arch import processes
from drffn_arch.errors import UserError
from drffn_arch.inference.checkpoints import read_checkpoint
from drffn_arch.inference.loading import load_model
from drffn_arch.inference.names import SHIPPED


@pytest.fixture
def script(project, monkeypatch):
    """Runs the script on the tiny data, and returns the logs of the trainers, which are forked."""

    def call(*flags):
        logs = []

        def run(arguments, folder, echo):
            logs.append(harness.Job("train", folder, arguments[arguments.index("-opt") :]).succeeds())

        monkeypatch.setattr(processes, "run", run)
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        common = [project.data / "photos", "--set5", project.data / "val", "-o", project.root, "--hours", "1e-4"]
        monkeypatch.setattr(sys, "argv", ["train_weights.py", *map(str, common), "--patch", "8", *flags])
        runpy.run_path(str(harness.REPOSITORY / "scripts/train_weights.py"), run_name="__main__")
        return logs

    return call


@pytest.mark.parametrize(("flags", "start"), [([], "drffn-l-x4"), (["--from-shipped"], "drffn-l-x2")])
def test_a_network_is_warm_started_exported_in_fp16_and_not_trained_twice(script, project, flags, start):
    flags = [*flags, "--only", "drffn-l-x2", "--force_yml", "datasets:train:num_worker_per_gpu=0"]
    (log,) = script(*flags)
    assert f"Loaded DRFFN_L from {SHIPPED[start]}" in log
    file = project.root / "drffn-l-x2.safetensors"
    assert load_model(file).scale == 2 and read_checkpoint(file).weights["conv_last.weight"].dtype == torch.float16
    assert script(*flags) == []


def test_the_average_lies_halfway_between_the_shipped_and_the_trained_weights(script, project):
    script("--from-shipped", "--average", "--only", "drffn-l-x2", "--force_yml", "datasets:train:num_worker_per_gpu=0")
    names = ["drffn-l-x2", project.root / "experiments/drffn-l-x2", project.root / "drffn-l-x2.safetensors"]
    start, trained, mean = (load_model(name).network.conv_last.weight for name in names)
    assert (mean - (start + trained) / 2).norm() < 0.1 * (trained - start).norm()


def test_a_folder_of_two_sets_is_refused(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}_train_HR_sub.lmdb").mkdir()
    with pytest.raises(UserError, match="several"):
        runpy.run_path(str(harness.REPOSITORY / "scripts/train_weights.py"))["training_set"](tmp_path)
