import copy
import pickle
import shutil

import pytest
import yaml
from harness import REPOSITORY, TINY_EDSR

from drffn_arch.errors import UserError
from drffn_arch.plugin.options import agreement, reading, schema, sizing, spelling
from drffn_arch.plugin.options.loading import load_options

SHIPPED = sorted((REPOSITORY / "options").glob("*.yml"))


def load(project, *overrides, changes=None, edit=lambda text: text):
    file = project.option_file("train", changes)
    file.write_bytes(edit(file.read_text()).encode())
    return load_options(file, list(overrides), project.root, is_train=True)[0]


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.name)
def test_the_shipped_files_are_sound_and_mean_the_same_to_plain_yaml(file):
    opt = reading.read_options(file)
    assert opt == yaml.safe_load(file.read_text())
    sizing.choose(opt, REPOSITORY, auto_resume=False)
    for check in (schema.check, agreement.check):
        check(opt, file.name.startswith("train"))
    assert all(m["crop_border"] == opt["scale"] and m["test_y_channel"] for m in opt["val"]["metrics"].values())


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("lr: 0.002", "lr: 2e-3").replace("total_iter: 12", "total_iter: 1.2e1"),
        lambda text: text.replace("total_iter: 12", "total_iter: !!float 12").replace("- 6", "- 6e0"),
        lambda text: text.replace("scale: 2", "scale: '2'").replace("num_feat: 8", 'num_feat: "8"'),
        lambda text: text.replace("crop_border: 2", "crop_border: '2'"),
        lambda text: "\ufeff# 图\r\n" + text.replace("\n", "\r\n"),
        lambda text: "y: &y\n  crop_border: 2\n" + text.replace("crop_border: 2", "<<: *y"),
    ],
    ids=["exponents", "floats for counts", "quoted numbers", "quoted required numbers", "BOM and CRLF", "merges"],
)
def test_a_file_as_people_write_it_equals_the_clean_one(project, edit):
    written = load(project, edit=edit)
    written.pop("_y", None)
    assert written == load(project)
    assert type(written["train"]["total_iter"]) is int


def test_null_removes_the_keys_of_a_type_that_was_replaced(project):
    changes = {"train:optim_g": {"type": "Muon", "lr": 1e-3, "adam_lr": 1e-4, "momentum": 0.9}}
    overrides = [f"train:optim_g:{each}" for each in ("type=Adam", "adam_lr=null", "momentum=null")]
    assert load(project, *overrides, changes=changes)["train"]["optim_g"] == {"type": "Adam", "lr": 1e-3}


def test_aliases_do_not_share_an_object(project):
    opt = load(
        project,
        "datasets:val_2:name=other",
        edit=lambda text: text.replace("  val:\n", "  val: &v\n", 1).replace("\ntrain:", "\n  val_2: *v\ntrain:"),
    )
    assert (opt["datasets"]["val"]["name"], opt["datasets"]["val_2"]["name"]) == ("val", "other")


def test_overrides_are_typed_and_names_stay_text(project):
    opt = load(
        project,
        "train:optim_g:lr=1e-4",
        "train:warmup_iter=-1",
        "name=1e4",
        "val:suffix=a=b #c",
        "train:optim_g:betas=[0.8, 9e-1]",
    )
    assert opt["train"]["optim_g"] == {"type": "Adam", "lr": 0.0001, "betas": [0.8, 0.9]}
    assert (opt["train"]["warmup_iter"], opt["name"], opt["val"]["suffix"]) == (-1, "1e4", "a=b #c")
    assert load(project, "network_g:attention=none")["network_g"]["attention"] == "none"
    assert load(project, edit=lambda text: text.replace("name: run", "name: 007"))["name"] == "007"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("val:metrics:psnr:test_y_chanel=true", "'val:metrics:psnr:test_y_chanel'.*'test_y_channel'"),
        ("train:total_itr=5", "nearest valid one is 'total_iter'"),
        ("train:optim_g:weight_dekay=null", "'weight_decay'"),
        ("train:weight_decay=null", "unknown key 'train:weight_decay'"),
        ("train:lr=1e-3", "unknown key 'train:lr'"),
        ("datasets:train:batch_size=4", "nearest valid one is '.*batch_size"),
        ("datasets:trian:gt_size=4", "nearest valid one is 'train'"),
        ("network_g:num_feats=4", "'num_feat'"),
        ("network_g:type=DRFN", "nearest is 'DRFFN'"),
        ("network_g:attention=max", "variance, mean, none"),
        ("logger:smoothing=1", "does not read it"),
        ("network_g:share_weights=flase", "true or false"),
        ("train:optim_g:weight_dekay=1", "'weight_decay'"),
        ("train:optim_g:lr=fast", "lr must be a number"),
        ("train:scheduler:gama=1", "'gamma'"),
        ("train:pixel_opt:loss_wieght=1", "'loss_weight'"),
        ("train:total_iter=2.5", "whole number"),
        ("tuning:precision=fp8", "auto or bf16 or fp16 or fp32"),
        ("scale=4", "scale is 4, but this DRFFN enlarges 2 times: set network_g:upscale=4"),
        ("datasets:train:gt_size=33", "not a multiple of scale 2"),
        ("train:scheduler={type: CosineAnnealingRestartLR, periods: [5]}", "short of train:total_iter"),
        ("train:total_iter", "has no value"),
        ("scale:x=1", "holds a value"),
        ("name=../elsewhere", "one folder"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(project, override, message):
    with pytest.raises(UserError, match=message):
        load(project, override)


def test_quoted_arguments_of_other_peoples_types_are_not_left_as_text(project):
    network = {
        "type": "SwinIR",
        "embed_dim": "6",
        "depths": [1],
        "upscale": 2,
        "patch_norm": "false",
        "img_size": [8, 8],
        "window_size": 4,
    }
    opt = load(
        project,
        changes={"network_g": network | {"upsampler": "pixelshuffledirect"}, "train:pixel_opt:loss_weight": "0.5"},
    )
    assert (network | {"embed_dim": 6, "patch_norm": False}).items() <= opt["network_g"].items()
    assert opt["train"]["pixel_opt"]["loss_weight"] == 0.5


def test_spaces_from_a_web_page_are_named(project):
    with pytest.raises(UserError, match="non-breaking spaces"):
        load(project, edit=lambda text: text.replace("name: run", "name:\xa0run"))


def test_a_duplicate_key_is_refused(project):
    with pytest.raises(UserError, match=r"line \d+ repeats the key 'scale'"):
        load(project, edit=lambda text: text + "scale: 2\n")


def test_nothing_is_executed(project):
    trap = project.root / "sprung"
    for overrides, edit in [
        ([], lambda text: text + f"suffix: !!python/object/apply:os.mkdir ['{trap}']\n"),
        ([f"train:scheduler:milestones=[__import__('os').mkdir('{trap}')]"], str),
        ([f"x\"];__import__('os').mkdir('{trap}');opt[\"y=1"], str),
    ]:
        with pytest.raises(UserError):
            load(project, *overrides, edit=edit)
    assert not trap.exists()


def test_missing_data_gets_one_message_with_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"drffn prepare div2k .*\n.*drffn prepare benchmarks Set5 -o datasets "):
        load_options(REPOSITORY / "options/train_DRFFN_x4.yml", [], tmp_path, is_train=True)
    with pytest.raises(UserError, match=r"drffn prepare benchmark FOLDER\w+ -o mine "):
        load_options(REPOSITORY / "options/train_DRFFN_x4.yml", ["datasets:val:dataroot_gt=mine/HR"], tmp_path, True)


def test_basicsrs_benchmark_layout_stands_in(project):
    for ours, theirs in (("HR", "GTmod12"), ("LR_bicubic/X2", "LRbicx2")):
        shutil.copytree(project.data / "val" / ours, project.root / "Set5" / theirs)
    opt = load(project, "datasets:val:dataroot_gt=Set5/HR", "datasets:val:dataroot_lq=Set5/LR_bicubic/X2")
    assert opt["datasets"]["val"]["dataroot_lq"] == str(project.root / "Set5/LRbicx2")


def test_a_refused_run_leaves_the_earlier_one_alone(project):
    project.experiment.mkdir(parents=True)
    assert "'total_iter'" in project.train({"train:total_itr": 1}).refusal()
    assert list(project.experiment.parent.iterdir()) == [project.experiment]


def test_other_model_types_keep_their_own_keys_and_resume(project):
    gan = {"model_type": "SRGANModel", "network_g": TINY_EDSR, "datasets:train:use_shuffle": True}
    gan |= {"network_d": {"type": "UNetDiscriminatorSN", "num_in_ch": 3, "num_feat": 4}, "path:strict_load_d": True}
    gan |= {"train:optim_d": {"type": "Adam", "lr": 0.001}, "train:net_d_iters": 1, "a_forks_own_key": 1}
    gan |= {"train:gan_opt": {"type": "GANLoss", "gan_type": "vanilla", "loss_weight": 0.1}}
    project.train(gan).succeeds()
    expected = project.checkpoint()["params"]
    project.forget_after(4)
    project.train(gan, "--auto_resume").succeeds()
    assert all(weight.equal(expected[name]) for name, weight in project.checkpoint()["params"].items())
    misspelt = {key.replace("net_d_iters", "net_d_iter"): value for key, value in gan.items()}
    assert "nearest valid one is 'net_d_iters'" in project.train(misspelt).refusal()
    lacking = {key.replace("optim_d", "optimizer_d"): value for key, value in gan.items()}
    assert "train:optim_d is missing, and SRGANModel needs it; is 'optimizer_d'" in project.train(lacking).refusal()


def test_keys_that_are_read_later_or_have_siblings_are_no_misspellings():
    block = {"tile": 1, "blur_sigma2": 1, "strict_load_d": 1, "use_vflip": 1}
    with spelling.watching("", block, ["strict_load_g", "use_hflip", "train"], "Theirs") as watched:
        assert watched.get("blur_sigma") is None and "use_vflip" in copy.deepcopy(watched)
    assert type(pickle.loads(pickle.dumps(watched))) is dict
    with pytest.raises(UserError, match="'ema_decay'"), spelling.watching("", {"ema_decy": 1}, ["ema_decay"], "Theirs"):
        pass
