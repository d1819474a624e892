import pytest
from harness import REPOSITORY, assert_same_weights

from drffn_arch.errors import UserError
from drffn_arch.network import hardware
from drffn_arch.plugin.options import reading, sizing
from drffn_arch.plugin.options.loading import load_options

BY_DEVICE = {"datasets:train:batch_size_per_gpu": {"cpu": 2, "gpu": 3}, "train:total_iter": {"cpu": 4, "gpu": 8}}


@pytest.fixture
def with_gpu(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 1)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], (32, 256, 15000)),
        (["num_gpu=0"], (8, 128, 20000)),
        (["sized_for=cpu"], (8, 128, 20000)),
        (["train:total_iter=7", "datasets:train:gt_size:gpu=192"], (32, 192, 7)),
    ],
)
def test_the_fast_file_on_a_gpu(with_gpu, tmp_path, overrides, expected):
    opt = reading.read_options(REPOSITORY / "options/train_DRFFN_x4_fast.yml")
    for override in overrides:
        reading.apply_override(opt, override)
    sizing.choose(opt, tmp_path, auto_resume=True)
    train_set = opt["datasets"]["train"]
    assert (train_set["total_batch_size"], train_set["gt_size"], opt["train"]["total_iter"]) == expected


def test_another_device_name_is_refused(project):
    with pytest.raises(UserError, match="sized_for must be cpu or gpu, not 'cuda'"):
        load_options(project.option_file("train", BY_DEVICE), ["sized_for=cuda"], project.root, is_train=True)


@pytest.mark.parametrize("how", [["--auto_resume"], ["--force_yml", "path:resume_state={}/training_states/4.state"]])
def test_a_resumed_run_keeps_its_choice_on_another_device(project, how):
    project.train(BY_DEVICE | {"sized_for": "gpu"}).succeeds()
    whole = project.checkpoint()
    project.forget_after(4)
    log = project.train(BY_DEVICE, *(word.format(project.experiment) for word in how)).succeeds()
    assert "total batch: 3" in log and "iter: 4." in log
    assert_same_weights(whole, project.checkpoint())
    assert "total batch: 2" in project.train(BY_DEVICE).succeeds()


def test_a_run_from_before_the_choice_keeps_the_cpus_values(project, with_gpu):
    project.train({"train:total_iter": 4}).succeeds()
    file = project.option_file("train", BY_DEVICE | {"num_gpu": 1})
    lengths = [
        load_options(file, [], project.root, True, resumes)[0]["train"]["total_iter"] for resumes in (True, False)
    ]
    assert lengths == [4, 8]
