"""The model of an option file, to run on images that the file does not name."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from basicsr.models import build_model
from basicsr.models.base_model import BaseModel
from basicsr.utils import get_root_logger
from torch import Tensor, nn

from drffn_arch.errors import UserError
from drffn_arch.inference.checkpoints import read_checkpoint
from drffn_arch.plugin.options import agreement, locations, reading, schema
from drffn_arch.plugin.weights import load_weights


class OptionModel:
    """Calling it runs the model type's own `test`, with whatever padding that does, as test.py would."""

    def __init__(self, file: Path, overrides: list[str], device: str) -> None:
        file = reading.locate(str(file), Path.cwd())
        opt = self.opt = reading.read_options(file)
        for override in overrides:
            reading.apply_override(opt, override)
        schema.check(opt, is_train="train" in opt)
        agreement.check(opt, is_train="train" in opt)
        datasets = opt["datasets"].values()
        if not {"scale", "network_g"} <= opt.keys() or any(each.get("mean") or each.get("std") for each in datasets):
            raise UserError(f"{file} needs a scale, a network_g, and images in [0, 1], without mean or std")
        # A relative path may start from the root of the checkout that the option file lies in.
        given = opt["path"].get("pretrain_network_g", "")
        root = next((each for each in (Path.cwd(), *file.absolute().parents) if (each / given).is_file()), None)
        if not (root or Path(given).expanduser().is_file()):
            raise UserError(f"its checkpoint {given or 'is not set or'} does not exist: enter {file},weights=FILE")
        locations.locate_weights(opt, root or Path.cwd(), is_train=False, auto_resume=False)
        if opt["model_type"] == "TunedSRModel":  # every entry is timed as it is written
            opt["model_type"] = "SRModel"

        self.weights = Path(opt["path"]["pretrain_network_g"])
        self.channels = opt["network_g"].get("num_in_ch", 1 if any(d.get("color") == "y" for d in datasets) else 3)
        self.identity = repr([opt["model_type"], opt["network_g"], opt["path"]["param_key_g"], opt["val"]])
        with patch.object(BaseModel, "load_network", self._load), patch.object(get_root_logger(), "disabled", True):
            self.model = build_model(opt | {"is_train": False, "dist": False, "num_gpu": int(device == "cuda")})
        self.network: nn.Module = self.model.net_g

    def _load(self, net: nn.Module, path: str, strict: Any = True, param_key: str | None = "params") -> None:
        """In place of BasicSR's loader, which can run a pickle."""
        checkpoint = read_checkpoint(Path(path), param_key)
        self.key = checkpoint.key
        load_weights(net, checkpoint, Path(path), self.opt["network_g"], self.opt["scale"], "exact")

    def __call__(self, x: Tensor) -> Tensor:
        self.model.feed_data({"lq": x})
        self.model.test()
        return vars(self.model).pop("output")
