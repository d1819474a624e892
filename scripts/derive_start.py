"""Derive a start for the photo weights from trained ones, by fitting the convs that change with least squares."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drffn_arch.data.degradations import Bicubic, Degradation, Photo
from drffn_arch.data.pairing import require_images
from drffn_arch.errors import hide_tracebacks
from drffn_arch.evaluation.leaderboard.pairs import read_rgb
from drffn_arch.inference.checkpoints import save_file
from drffn_arch.inference.loading import load_model
from drffn_arch.network import DRFFN

SIDE = 128  # of the HR crops that the fits see


def pairs(files: list[Path], degradation: Degradation, scale: int) -> tuple[Tensor, Tensor]:
    hr = [read_rgb(file)[:SIDE, :SIDE] for file in files]
    lr = [degradation.of_image(each, scale) for each in hr]
    small, large = (torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255 for images in (lr, hr))
    return small, large


def fit(conv: Any, x: Tensor, wanted: Tensor, ridge: float = 1e-3) -> None:
    """Make `conv(x)` as near to `wanted` as it can be."""
    inputs = F.pad(F.unfold(x, conv.kernel_size, padding=conv.padding).mT.flatten(0, 1), [0, 1], value=1).double()
    gram = inputs.T @ inputs
    gram += ridge * gram.diag().mean() * torch.eye(len(gram))
    solution = torch.linalg.solve(gram, inputs.T @ wanted.permute(0, 2, 3, 1).flatten(0, 2).double())
    conv.weight.copy_(solution[:-1].T.view(conv.weight.shape))
    conv.bias.copy_(solution[-1])


def changed(network: Any, **arguments: object) -> Any:
    """With other arguments, and every weight that still fits."""
    new, trained = DRFFN(**network.arguments | arguments), dict(network.named_parameters())
    for name, weight in new.named_parameters():
        if weight.shape == trained[name].shape:
            weight.copy_(trained[name])
    return new


def shorten(network: Any, files: list[Path]) -> nn.Module:
    """One DRFFM of two units, whose fusions imitate those of the whole network."""
    short, g0 = (
        changed(network, num_drffm=1, num_unit=2, image_skip="bounded"),
        network.head(pairs(files, Bicubic(), 4)[0]),
    )
    new, old = short.body[0], network.body[0]
    fit(new.fuse_low, torch.cat(new.low(g0), 1), old.fuse_low(old.low(g0)))
    fit(new.fuse_high, torch.cat(new.high(g0), 1), old.fuse_high(old.high(g0)))
    fit(short.fuse, new(g0), network.fuse(network.body(g0)))
    return short


def halve(network: Any, files: list[Path]) -> nn.Module:
    """x2 from x4: the first stage of the upsampler stays, and the last conv follows it."""
    half, (lr, hr) = changed(network, upscale=2), pairs(files, Photo(), 2)
    g0 = half.head(lr)
    features = half.upsample(half.fuse(half.body(g0)) + g0)
    fit(half.conv_last, features, hr - F.interpolate(lr, scale_factor=2, mode="bicubic"), ridge=1e-4)
    return half


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("how", choices=["shorten", "halve"])
    parser.add_argument("model", help="a x4 DRFFN with the image skip")
    parser.add_argument("photos", type=Path, help="a folder, of which about 27 are used")
    parser.add_argument("out", type=Path, help="a new .safetensors file")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists: name a new file")
    hide_tracebacks()
    photos = require_images(args.photos)
    with torch.no_grad():
        derive = shorten if args.how == "shorten" else halve
        start = derive(load_model(args.model).network, photos[:: -(-len(photos) // 27)])
    save_file(args.out, start.state_dict(), {})
