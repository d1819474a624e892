"""Our types in BasicSR's registries."""

from basicsr.utils import color_util, matlab_functions
from basicsr.utils.registry import ARCH_REGISTRY, DATASET_REGISTRY, LOSS_REGISTRY, MODEL_REGISTRY, Registry

from drffn_arch.network import DRFFM, DRFFN, DRFFN_L, HFM, LFM, VCA
from drffn_arch.plugin import image_skip, launch
from drffn_arch.plugin.dataset import FastPairedDataset
from drffn_arch.plugin.image_skip import EDSR_Skip, RCAN_Skip
from drffn_arch.plugin.losses import RMSELoss
from drffn_arch.plugin.training.tuned_model import TunedSRModel

TYPES: list[tuple[Registry, list[type]]] = [
    (ARCH_REGISTRY, [DRFFN, DRFFN_L, DRFFM, LFM, HFM, VCA, EDSR_Skip, RCAN_Skip]),
    (MODEL_REGISTRY, [TunedSRModel]),
    (DATASET_REGISTRY, [FastPairedDataset]),
    (LOSS_REGISTRY, [RMSELoss]),
]


def register() -> None:
    """A name that the user's own BasicSR has taken stays theirs."""
    names = set()
    for registry, types in TYPES:
        for kind in types:
            if kind.__name__ not in registry:
                registry.register(kind)
                names.add(kind.__name__)
    for name in ("rgb2ycbcr", "bgr2ycbcr", "ycbcr2rgb", "ycbcr2bgr"):  # where code for BasicSR 1.3, as HAT's, looks
        vars(matlab_functions).setdefault(name, getattr(color_util, name))
    image_skip.install()
    launch.intercept(names)
