import re
import shlex
import shutil

import pytest
from harness import REPOSITORY, Job

from drffn_arch import own_code
from drffn_arch.data import prepare_training_set
from drffn_arch.errors import UserError
from drffn_arch.imaging import read_image

PAGE = (REPOSITORY / "docs/own_network.md").read_text()
BRIEFLY = "--force_yml datasets:train:gt_size=16 datasets:train:total_batch_size=1 datasets:train:num_worker_per_gpu=0"
SHORTENED = {
    "train": f"{BRIEFLY} train:total_minutes=null train:total_iter=2 logger:use_tb_logger=false",
    "study": f"{BRIEFLY} val=null logger:use_tb_logger=false --iterations 1 --seeds 0 --size 8x8 --only DRFFN VCANet",
}
TYPES = """
import torch
from basicsr.utils.registry import DATASET_REGISTRY, LOSS_REGISTRY, METRIC_REGISTRY

@DATASET_REGISTRY.register()
class Flat(torch.utils.data.Dataset):
    def __init__(self, opt): self.opt = opt
    def __len__(self): return 2
    def __getitem__(self, index):
        level = METRIC_REGISTRY.get("answer")() / 100  # which another import registers
        return {"lq": torch.full((3, 4, 4), level), "gt": torch.full((3, 8, 8), level)}

@LOSS_REGISTRY.register()
class Huber(torch.nn.HuberLoss): pass
"""
METRIC = """
from basicsr.utils.registry import METRIC_REGISTRY

@METRIC_REGISTRY.register()
def answer(img=None, img2=None): return 42
"""
OWN = {"datasets:train": {"name": "flat", "type": "Flat", "batch_size_per_gpu": 1}, "train:total_iter": 2}
OWN |= {"train:pixel_opt": {"type": "Huber"}, "val:metrics": {"mine": {"type": "answer"}}}


def drffn(folder, line):
    """One command as it is typed, in a process that has done the slow imports."""
    command, _, target = line.partition(" > ")
    code = f"import sys; from drffn_arch.cli import main; sys.argv = {shlex.split(command)!r}\n"
    code += f"sys.stdout = open({target!r}, 'w')\n" * bool(target) + "main(); sys.stdout.flush(); sys.exit()"
    return Job("train", folder, [], before=code)


def test_the_commands_of_the_manuals_page(tmp_path, tiny_data):
    prepare_training_set([tiny_data / "train_hr"], tmp_path / "datasets/DIV2K", [4])
    shutil.copytree(tiny_data / "val", tmp_path / "datasets/Set5")
    shutil.copy(tiny_data / "val/HR/0.png", tmp_path / "photo.png")
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text)
    for line in "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        drffn(tmp_path, f"{line} {SHORTENED.get(line.split()[1], '')}".strip()).succeeds()
    assert read_image(tmp_path / "by_vcanet.png").pixels.shape == (192, 288, 3)
    assert re.search(r"\| DRFFN \|.*\n\| VCANet \|", (tmp_path / "experiments/compare/table.md").read_text())
    for line in ("train -opt train_VCANet.yml", "export experiments/VCANet_x4_fast"):
        assert "add --import vca_net.py" in drffn(tmp_path, f"drffn {line}").refusal()


@pytest.fixture
def own(project):
    (project.root / "lab").mkdir()
    (project.root / "lab/__init__.py").write_text("from . import kinds")
    (project.root / "lab/kinds.py").write_text(TYPES)
    (project.root / "my metric.py").write_text(METRIC)
    return project


def test_datasets_losses_and_metrics_reach_spawned_workers_and_are_recorded(own):
    spawn = "import multiprocessing; multiprocessing.set_start_method('spawn', force=True)"
    flags = ["--import", "lab", "--import", "my metric.py"]
    assert "# mine: 42" in own.train(OWN | {"datasets:train:num_worker_per_gpu": 1}, *flags, before=spawn).succeeds()
    refusal = Job("train", own.root, ["-opt", str(own.experiment / "resolved.yml"), "--auto_resume"]).refusal()
    assert "--import lab" in refusal and "--import 'my metric.py'" in refusal


def test_an_installed_package_needs_no_flag(own):
    (own.root / "answers.py").write_text(METRIC)
    info = own.root / "lab-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[drffn.plugins]\nlab = lab.kinds\nanswers = answers\n")
    installed = f"import sys; sys.path.append({str(own.root)!r})"
    assert "# mine: 42" in own.train(OWN, before=installed, ranks=2).succeeds()


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("gone.py", None, "no such file"),
        ("no_such_module", None, "No module named 'no_such_module'"),
        ("broken.py", "x = 1\nx.y\n", r"broken.py, line 2: AttributeError"),
        ("unclosed.py", "x = (\n", r"SyntaxError.*unclosed.py, line 1"),
        ("random.py", "", "rename random.py"),
        ("net.v2.py", "", "no other dot"),
    ],
)
def test_a_bad_import_gets_one_line(tmp_path, monkeypatch, name, code, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "restored afterwards")
    if code is not None:
        (tmp_path / name).write_text(code)
    with pytest.raises(UserError, match=message):
        own_code.load([name])
