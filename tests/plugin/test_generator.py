import pytest
from harness import REPOSITORY, Job, metric_values

from drffn_arch.cli import options
from drffn_arch.errors import UserError
from drffn_arch.plugin.generator.files import shipped_files
from drffn_arch.plugin.options import agreement, reading, schema, sizing
from drffn_arch.plugin.options.loading import load_options

SMALL = {
    "SwinIR-light": "embed_dim=12 depths=[1] num_heads=[2]",
    "MSRResNet": "num_block=1",
    "RRDBNet": "num_feat=8 num_block=1 num_grow_ch=4",
    "srvggnetcompact": "num_conv=1",
    "SAFMN": "dim=8 n_blocks=1",
}


@pytest.fixture
def printed(capsys):
    def run(arguments):
        options.main(arguments.split())
        return capsys.readouterr().out

    return run


def tiny_run(project, text, scale, *more, **how):
    (project.root / "made.yml").write_text(text)
    data = {"train:dataroot_gt": project.data / "train_hr", "val:dataroot_gt": project.data / "val/HR"}
    data |= {"train:degradation": "bicubic", "val:degradation": "bicubic", "train:gt_size": 8 * scale}
    data |= {"train:total_batch_size": 2, "train:num_worker_per_gpu": 0}
    forced = ["name=run", "train:total_iter=2", "logger:use_tb_logger=false", "logger:print_freq=1", *more]
    forced += [f"datasets:{key}={value}" for key, value in data.items()]
    return Job("train", project.root, ["-opt", "made.yml", "--force_yml", *forced], **how).succeeds()


def test_the_shipped_files_are_current(printed):
    assert {file.name: file.read_text() for file in REPOSITORY.glob("options/*.yml")} == shipped_files()
    assert printed("DRFFN_L --scale 3") == shipped_files()["train_DRFFN_L_x3_fast.yml"]


@pytest.mark.parametrize("network", SMALL)
def test_other_networks_start_from_an_enlargement_under_the_fast_recipe(project, printed, network):
    log = tiny_run(project, printed(f"{network} --scale 2 {SMALL[network]}"), 2, "train:optim_g:adam_lr=1e-5")
    assert metric_values(log)[-1] > 22


@pytest.mark.parametrize("recipe", options.RECIPES)
@pytest.mark.parametrize("test", ["", "--test"])
def test_every_recipe_gives_a_sound_file(tmp_path, printed, recipe, test):
    (tmp_path / "made.yml").write_text(printed(f"SAFMN dim=8 --scale 3 --recipe {recipe} {test}"))
    opt = reading.read_options(tmp_path / "made.yml")
    sizing.choose(opt, tmp_path, auto_resume=False)
    for check in (schema.check, agreement.check):
        check(opt, not test)
    assert {"type": "spandrel.SAFMN", "upscaling_factor": 3, "dim": 8}.items() <= opt["network_g"].items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("SwinRI", "nearest is 'SwinIR'"),
        ("SAFMN", "dim is missing"),
        ("DRFFN num_feats=3", "'num_feat'"),
        ("RRDBNet num_block=1 --scale 3", "enlarges 4 times"),
        ("VGGStyleDiscriminator num_feat=2", "does not give an image"),
    ],
)
def test_a_file_that_could_not_train_is_not_printed(printed, arguments, message):
    with pytest.raises(UserError, match=message):
        printed(arguments)


def test_fine_tuning_keeps_the_shipped_weights_and_takes_own_lr_images(project, printed):
    before = project.test({"network_g": {"type": "DRFFN_L", "upscale": 2}, "path:pretrain_network_g": "drffn-l-x2"})
    after = tiny_run(project, printed("DRFFN_L --scale 2 --recipe finetune"), 2)
    assert metric_values(after)[-1] == pytest.approx(metric_values(before.succeeds())[-1], abs=0.1)
    own = [
        f"datasets:train:dataroot_{side}={project.data}/val/{name}"
        for side, name in [("gt", "HR"), ("lq", "LR_bicubic/X2")]
    ]
    train_set = load_options(project.root / "made.yml", own, project.root, is_train=True)[0]["datasets"]["train"]
    assert "degradation" not in train_set and train_set["dataroot_lq"].endswith("X2")


def test_the_gan_file_trains_from_the_shipped_weights_with_a_random_vgg(project):
    random_vgg = """
import types, torchvision.models.vgg as vgg
vgg.vgg19 = lambda **_: types.SimpleNamespace(features=vgg.make_layers([n if n == "M" else 4 for n in vgg.cfgs["E"]]))
"""
    text = shipped_files()["train_DRFFN_x4_gan.yml"]
    log = tiny_run(project, text, 4, "network_d:num_feat=4", "val=null", before=random_vgg)
    assert all(words in log for words in ("drffn-x4.safetensors", "l_g_percep", "l_g_gan", "l_d_fake"))
