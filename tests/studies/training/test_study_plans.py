from pathlib import Path

import pytest
import yaml

from drffn_arch import processes
from drffn_arch.errors import UserError
from drffn_arch.network import hardware
from drffn_arch.studies.training.definition import read_study
from drffn_arch.studies.training.planning import plan


@pytest.fixture
def planned(project):
    """The runs of a study, on the tiny data."""
    sets = project.options["train"]["datasets"]
    forced = [
        f"{key}={value}"
        for phase, each in sets.items()
        for key, value in processes.data_overrides(
            phase, Path(each["dataroot_gt"]), Path(each["dataroot_lq"]), phase
        ).items()
    ]
    return lambda name, recipe=None, **changes: plan(read_study(name, recipe=recipe).changed(**changes), forced, Path())


def test_ablation_has_the_columns_of_table_1_and_mean_pooling(planned):
    networks = [run.options["network_g"] for run in planned("ablation", seeds=[0])]
    assert [each["skip_connections"] for each in networks] == [1, 0, 1, 0, 1, 0, 1, 1]
    assert [each["aggregation"] == "concat" for each in networks] == [0, 1, 1, 0, 0, 1, 1, 1]
    assert [each["attention"] for each in networks] == ["none"] * 3 + ["variance"] * 4 + ["mean"]


def test_depths_names_say_what_is_built(planned):
    for run in planned("depth", seeds=[0]):
        network = run.options["network_g"]
        assert run.variant == f"D{network['num_drffm']}N{network['num_unit']}" + "-unshared" * (
            not network["share_weights"]
        )


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_baselines_share_the_budget_and_the_seeds(planned, recipe):
    options = [run.options for run in planned("baselines", recipe, minutes=7, seeds=[5, 6])]
    assert [each["network_g"]["type"] for each in options] == ["DRFFN", "DRFFN_L", "EDSR", "RCAN"] * 2
    assert {each["network_g"].get("image_skip", False) for each in options} == {recipe == "fast"}
    assert [each["manual_seed"] for each in options] == [5] * 4 + [6] * 4
    assert {each["train"]["total_minutes"] for each in options} == {7}


def test_a_file_as_people_write_it(here, project, planned):
    text = f"""\ufeffoptions: {project.option_file()}
iterations: 2e3
seeds: [7]
baseline: 16
overrides: &all
  train:optim_g:lr: 1e-3
variants:
  8:
  16: {{network_g: {{num_feat: 16}}, "train:scheduler": {{type: WarmupDecayLR, milestones: ~, gamma: ~}}}}
"""
    Path("mine.yml").write_bytes(text.replace("\n", "\r\n").encode())
    narrow, wide = (run.options for run in planned("mine.yml"))
    assert (narrow["network_g"]["num_feat"], wide["network_g"]["num_feat"]) == (8, 16)
    assert wide["train"]["scheduler"] == {"type": "WarmupDecayLR"}
    assert (wide["name"], wide["train"]["total_iter"], wide["train"]["optim_g"]["lr"]) == ("16_seed7", 2000, 1e-3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"iteration": 5}, "unknown key 'iteration'; the nearest valid one is 'iterations'"),
        ({"minutes": 5}, "one budget"),
        ({"iterations": None}, "one budget"),
        ({"iterations": "many"}, "iterations"),
        ({"seeds": 3}, "must be a list"),
        ({"variants": {}}, "at least one variant"),
        ({"baseline": "ful"}, "nearest valid one is 'full'"),
        ({"name": "../up"}, "one folder"),
        ({"variants": {"a b": None, "a/b": None}}, "share a folder"),
        ({"variants": {"a": None, "b": {"network_g:num_faet": 4}}}, "variant 'b'.*nearest valid one is 'num_feat'"),
        ({"variants": {"a": {"train": {"total_iter": 99}}}}, "the study's to set"),
    ],
)
def test_mistakes_are_named_before_any_training(write_study, planned, fields, message):
    with pytest.raises(UserError, match=message):
        planned(write_study(**fields))


def test_a_flag_that_would_do_nothing_is_refused(write_study):
    with pytest.raises(UserError, match="--scale 3 has no effect"):
        read_study(write_study(), scale=3)


def test_a_study_that_has_begun_keeps_its_sizes_on_another_device(here, planned, monkeypatch):
    def first():
        return planned("baselines", only=["DRFFN"], seeds=[0])[0]

    monkeypatch.setattr(hardware, "gpu_count", lambda: 1)
    trial = first()
    for file in (trial.option_file, trial.experiment / "training_states/1.state"):
        file.parent.mkdir(parents=True)
        file.write_text(yaml.safe_dump(trial.options))
    monkeypatch.setattr(hardware, "gpu_count", lambda: 0)
    assert first().options["datasets"]["train"]["total_batch_size"] == 32
