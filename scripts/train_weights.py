"""Train the shipped networks with `drffn train`, and export them in fp16. The same command continues a stop."""

import argparse
from pathlib import Path

import torch

from drffn_arch import processes
from drffn_arch.data.pairing import require_images
from drffn_arch.errors import UserError, hide_tracebacks
from drffn_arch.inference.export import export_safetensors
from drffn_arch.inference.loading import load_model
from drffn_arch.inference.names import SHIPPED
from drffn_arch.studies.training.conduct import ECHO

# Of the time, in the order of training. x2 and x3 start from their family's x4.
SHARES = {"drffn-x4": 11, "drffn-x3": 2, "drffn-x2": 2, "drffn-l-x4": 3, "drffn-l-x3": 1, "drffn-l-x2": 1}
SHARES |= {"drffn-photo-x4": 7, "drffn-photo-x2": 3}
OPTION_FILES = {
    "drffn": "train_DRFFN_x{}_fast.yml",
    "drffn-l": "train_DRFFN_L_x{}_fast.yml",
    "drffn-photo": "train_DRFFN_photo_x{}.yml",
}


def training_set(folder: Path) -> dict[str, object]:
    """Only HR is read: the LMDB in a set from `drffn prepare`, or else the folder's pictures."""
    lmdbs = list(folder.glob("*_train_HR_sub.lmdb"))
    if len(lmdbs) > 1:
        raise UserError(f"{folder} holds several *_train_HR_sub.lmdb: give each set a folder of its own")
    if not lmdbs:
        require_images(folder)
    root = lmdbs[0] if lmdbs else folder
    values = {"name": folder.absolute().name, "dataroot_gt": root.absolute(), "sample_by_area": True}
    return {f"datasets:train:{key}": value for key, value in values.items()}


def start_of(name: str, folder: Path, from_shipped: bool) -> Path | None:
    if from_shipped:
        return SHIPPED[name]
    if name.endswith("x4"):
        return None
    trained = folder / f"{name[:-1]}4.safetensors"
    return trained if trained.exists() else SHIPPED[trained.stem]


@torch.no_grad()
def average(trained: torch.nn.Module, start: torch.nn.Module) -> None:
    """Small batches add noise to well-trained weights. Going halfway back removes more noise than gain."""
    for name, weight in trained.named_parameters():
        weight.lerp_(start.get_parameter(name), 0.5)


def train(name: str, minutes: float, args: argparse.Namespace) -> None:
    scale, target = int(name[-1]), args.out / f"{name}.safetensors"
    if target.exists():
        print(f"{target} is finished")
        return
    start = start_of(name, args.out, args.from_shipped)
    print(f"{name}: {minutes:.3g} minutes, from {start or 'scratch'}", flush=True)
    overrides = training_set(args.data) | {"name": name, "train:total_minutes": minutes}
    if "photo" not in name:
        overrides["datasets:train:degradation"] = "bicubic"
    overrides |= processes.data_overrides("val", args.set5 / "HR", args.set5 / f"LR_bicubic/X{scale}", "Set5")
    if start:
        overrides["path:pretrain_network_g"] = start
    if args.patch:
        overrides["datasets:train:gt_size"] = args.patch * scale
    option_file = OPTION_FILES[name[:-3]].format(scale)
    command = processes.command("train", option_file, overrides, "--auto_resume", ranks=args.ranks)
    processes.run(command + args.force_yml, args.out, ECHO)
    model = load_model(args.out / f"experiments/{name}/models/net_g_latest.pth")
    if args.average:
        average(model.network, load_model(SHIPPED[name]).network)
    export_safetensors(model, target, torch.float16)
    print(f"Wrote {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder of pictures, or a prepared set such as datasets/DIV2K")
    add("--set5", type=Path, default="datasets/Set5", metavar="FOLDER", help="to validate on (default: %(default)s)")
    add("--hours", type=float, default=6, help="for all the runs together (default: %(default)s)")
    add("--only", nargs="+", choices=SHARES, default=SHARES, metavar="NAME", help="such as drffn-x4")
    add("--from-shipped", action="store_true", help="go on from the weights in the package")
    add("--average", action="store_true", help="with --from-shipped, export the mean of those and the new weights")
    add("--patch", type=int, metavar="PIXELS", help="the side of the LR patches, at every scale")
    add("--ranks", type=int, default=1, metavar="N", help="train with torchrun on N processes")
    add("--force_yml", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="options for every run")
    add("-o", "--out", type=Path, default="experiments/weights", metavar="FOLDER", help="default: %(default)s")
    args = parser.parse_args()
    if args.average and not args.from_shipped:
        parser.error("--average needs --from-shipped")
    hide_tracebacks()
    shares = {name: share for name, share in SHARES.items() if name in args.only}
    args.out = args.out.absolute()
    args.out.mkdir(parents=True, exist_ok=True)
    for name, share in shares.items():
        train(name, 60 * args.hours * share / sum(shares.values()), args)


if __name__ == "__main__":
    main()
