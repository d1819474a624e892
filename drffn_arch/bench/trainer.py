"""A timed run of the real trainer, in a process of its own, where the baselines' types are registered too."""

import importlib.util
import json
import logging
import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drffn_arch import processes
from drffn_arch.bench.plain import PlainDRFFN
from drffn_arch.plugin import stock
from drffn_arch.plugin.launch import launch
from drffn_arch.plugin.training.optimizers import OPTIMIZERS

HAS_PEER = importlib.util.find_spec("pytorch_optimizer") is not None
# Stands for traiNNer-redux, tuned by hand. These change a file of the fast recipe.
PEER: dict[str, object] = {
    "model_type": "AutocastSRModel",
    "tuning": "~",
    "network_g:image_skip": False,
    "datasets:train:crop_candidates": 1,
    "train:optim_g": "{type: SOAP, lr: 2e-3}",
    "train:ema_decay": 0.98,
    "train:grad_clip": "~",
}


class Timed(NamedTuple):
    marks: list[float]  # when each line of losses was logged. Reading a loss waits for the device
    peak: float  # GiB of memory, or 0 where that is not known
    psnr: list[float]  # of each validation


def timed(folder: Path, option_file: str, overrides: dict[str, object]) -> Timed:
    arguments = processes.command("train", option_file, overrides)
    output = processes.run([sys.executable, "-m", __name__, *arguments[arguments.index("-opt") :]], folder)
    result = json.loads(output[output.rindex('{"marks"') :].splitlines()[0])
    return Timed(result["marks"], result["peak"] / 2**30, list(map(float, re.findall(r"# psnr: ([\d.]+)", output))))


class AutocastSRModel(stock.SRModel):
    """Trains in bf16 and channels_last, as faster forks do."""

    def model_to_device(self, net: nn.Module) -> nn.Module:
        plain = nn.utils.convert_conv2d_weight_memory_format(net, torch.channels_last).forward

        def forward(x: Tensor) -> Tensor:
            with torch.autocast(x.device.type, torch.bfloat16, enabled=net.training):
                return plain(x.contiguous(memory_format=torch.channels_last)).float()

        net.forward = forward
        return super().model_to_device(net)


def _soap(params: Iterable[Tensor], lr: float) -> torch.optim.Optimizer:
    return importlib.import_module("pytorch_optimizer").SOAP(params, lr, betas=(0.95, 0.95))


def _run() -> None:
    marks: list[float] = []

    def mark(record: logging.LogRecord) -> bool:
        marks.extend([time.perf_counter()] * ("_pix:" in record.getMessage()))
        return True

    stock.ARCH_REGISTRY.register(PlainDRFFN)
    stock.MODEL_REGISTRY.register(AutocastSRModel)
    OPTIMIZERS["SOAP"] = _soap
    logging.getLogger("basicsr").addFilter(mark)
    launch("train", Path.cwd(), sys.argv[1:])
    peak = torch.cuda.max_memory_reserved()
    if not peak and sys.platform != "win32":  # Windows has no `resource`, and so no row for a CPU's memory
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"marks": marks, "peak": peak}))


if __name__ == "__main__":
    _run()
