"""The parts of stock BasicSR that the benchmarks measure against."""

from basicsr.data import build_dataset
from basicsr.metrics import psnr_ssim
from basicsr.models.sr_model import SRModel
from basicsr.utils.lmdb_util import LmdbMaker
from basicsr.utils.registry import ARCH_REGISTRY, MODEL_REGISTRY

__all__ = ["ARCH_REGISTRY", "MODEL_REGISTRY", "LmdbMaker", "SRModel", "build_dataset", "psnr_ssim"]
