"""Makes a release's folder from generated images. Run it with that release installed, as `python make.py VERSION`.

The files record where they were made, so the work is done in PROJECT, which must not exist.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

PROJECT = Path("/tmp/project")
STOP, END = 4, 8
COMMON = f"""scale=2 num_gpu=0 network_g:upscale=2 tuning:precision=fp32 train:total_iter={END} val:val_freq={STOP}
    logger:save_checkpoint_freq={STOP} logger:print_freq=2 logger:use_tb_logger=false
    datasets:train:gt_size=24 datasets:train:total_batch_size=2 datasets:train:num_worker_per_gpu=0
    datasets:train:name=waves datasets:train:dataroot_gt=waves/waves_train_HR_sub.lmdb
    datasets:train:dataroot_lq=waves/waves_train_LR_bicubic_X2_sub.lmdb
    datasets:val:name=val datasets:val:dataroot_gt=val/HR datasets:val:dataroot_lq=val/LR_bicubic/X2"""
RUNS = {
    "adam": """train_DRFFN_x2.yml network_g:num_feat=4 network_g:num_drffm=1 network_g:num_unit=1 train:ema_decay=0.5
        train:optim_g:lr=2e-3 train:scheduler:milestones=[6]""",
    "muon": """train_DRFFN_L_x2_fast.yml network_g:num_feat=32 network_g:num_unit=1 network_g:group_depth=1
        datasets:train:use_shift=true datasets:train:channel_shuffle=0.5""",
    "edsr_skip": "train_EDSR_baseline_x2_fast.yml network_g:num_feat=4 network_g:num_block=1",
}


def drffn(arguments):
    subprocess.run([sys.executable, "-m", "drffn_arch", *arguments.split()], cwd=PROJECT, check=True)


def write_waves(folder, seeds):
    folder.mkdir(parents=True)
    y, x = np.mgrid[:32, :36, :3][:2]
    for seed in seeds:
        a, b, phase = np.random.default_rng(seed).uniform(-1, 1, (3, 3))
        wave = np.sin(a * x + b * y + 3 * phase) + np.sign(np.sin(b[0] * x / 2 - a[0] * y / 2))
        Image.fromarray((128 + 55 * wave).astype(np.uint8)).save(folder / f"{seed}.png")


def main(target):
    PROJECT.mkdir()
    write_waves(PROJECT / "images", range(3))
    write_waves(PROJECT / "val_images", range(3, 5))
    drffn("prepare train images -o waves --scale 2")
    drffn("prepare benchmark val_images -o val --scale 2")
    kept = ["images", "waves", "val", "adam.safetensors", "results/results.json"]
    for name, settings in RUNS.items():
        file, changes = settings.split(maxsplit=1)
        drffn(f"train -opt {file} --force_yml name={name} {COMMON} {changes}")
        files = ["resolved.yml", f"training_states/{STOP}.state", f"models/net_g_{STOP}.pth", f"models/net_g_{END}.pth"]
        kept += [f"experiments/{name}/{file}" for file in files]
    drffn(f"export experiments/adam/models/net_g_{END}.pth -o adam.safetensors")
    drffn(f"leaderboard val -o results --size 8x8 -e {' '.join(f'experiments/{name}' for name in RUNS)}")
    for name in kept:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(PROJECT / name, target / name)
    shutil.rmtree(PROJECT)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
