"""What to train: the networks that we name, and any other from its signature."""

from dataclasses import dataclass, field

from basicsr.utils.registry import ARCH_REGISTRY

from drffn_arch.errors import UserError
from drffn_arch.plugin import registries
from drffn_arch.plugin.generator.recipes import (
    BASICSR,
    FAST,
    FAST_SEPARABLE,
    FAST_STACK,
    MSRRESNET,
    PAPER,
    PHOTO,
    SWINIR,
    Recipe,
)
from drffn_arch.plugin.options import Options, signatures
from drffn_arch.plugin.options.spelling import nearest

RGB = {"num_in_ch": 3, "num_out_ch": 3}


@dataclass(frozen=True)
class Network:
    type: str
    arguments: Options
    recipe: Recipe = PAPER  # its published one
    fast: Recipe = FAST
    fast_arguments: Options = field(default_factory=dict)
    channels: Options = field(default_factory=lambda: RGB)
    scale_key: str | None = "upscale"
    defaults: Options = field(default_factory=dict)  # written out, to be edited
    shipped: str = ""  # the family of weights that fine-tuning starts from

    def options(self, scale: int) -> Options:
        """The `network_g` options that every recipe has."""
        scale_argument = {self.scale_key: scale} if self.scale_key else {}
        return {"type": self.type} | self.channels | scale_argument | self.arguments


def _drffn(num_drffm: int, num_unit: int = 3, share_weights: bool = True) -> Options:
    return {"num_feat": 64, "num_drffm": num_drffm, "num_unit": num_unit, "share_weights": share_weights}


NETWORKS = {
    "DRFFN": Network("DRFFN", {}, defaults=_drffn(3), shipped="drffn"),
    "DRFFN_L": Network("DRFFN_L", {}, fast=FAST_SEPARABLE, defaults=_drffn(2), shipped="drffn-l"),
    "DRFFN_unshared": Network("DRFFN", _drffn(3, share_weights=False)),
    # The network of the shipped photo weights: a quarter of DRFFN's work, and unshared, which costs no time.
    "DRFFN_photo": Network(
        "DRFFN", {}, PHOTO, PHOTO, {"image_skip": "bounded"}, defaults=_drffn(1, 2, False), shipped="drffn-photo"
    ),
    "EDSR_baseline": Network("EDSR", {"num_feat": 64, "num_block": 16, "res_scale": 1}, BASICSR),
    "EDSR": Network("EDSR", {"num_feat": 256, "num_block": 32, "res_scale": 0.1}, BASICSR),
    "RCAN": Network(
        "RCAN",
        {"num_feat": 64, "num_group": 10, "num_block": 20, "squeeze_factor": 16},
        BASICSR,
        fast_arguments={"res_scale": 0.1},
    ),
    "MSRResNet": Network("MSRResNet", {"num_feat": 64, "num_block": 16}, MSRRESNET),
    "RRDBNet": Network("RRDBNet", {"num_feat": 64, "num_block": 23}, MSRRESNET, scale_key="scale"),
    "SRVGGNetCompact": Network("SRVGGNetCompact", {"num_feat": 64, "num_conv": 16}, MSRRESNET, FAST_STACK),
    **{
        title: Network(
            "SwinIR",
            {"embed_dim": width, "depths": [6] * groups, "num_heads": [6] * groups, "upsampler": upsampler}
            | {"img_size": 48, "window_size": 8, "mlp_ratio": 2},
            SWINIR,
            channels={"in_chans": 3},
        )
        for title, width, groups, upsampler in (
            ("SwinIR", 180, 6, "pixelshuffle"),
            ("SwinIR_light", 60, 4, "pixelshuffledirect"),
        )
    },
}


def find_network(name: str) -> tuple[str, Network]:
    """A title and a network. A type that the user's own code has registered comes before a title of ours."""
    title = nearest(name.replace("-", "_"), NETWORKS, cutoff=1)
    if title and not registries.imports_for({"type": name}):
        return title, NETWORKS[title]
    name = registries.full_name(name)
    kind = registries.find(ARCH_REGISTRY, name)
    if not kind:
        meant = nearest(name, [*NETWORKS, *ARCH_REGISTRY.keys(), *registries.spandrel_networks()], 0.7)
        hint = f"; the nearest is '{meant}'" * bool(meant)
        raise UserError(f"no network is called '{name}'{hint}; {registries.remedy(name, [])}")
    parameters, scale_key = signatures.parameters(kind)[0], signatures.scale_argument(kind)
    channels = {key: 3 for key in RGB if key in parameters}
    defaults = {key: value for key, value in signatures.network_arguments({"type": name}).items() if key in parameters}
    defaults = {key: value for key, value in defaults.items() if key not in (*channels, scale_key)}
    network = Network(name, {}, channels=channels, scale_key=scale_key, defaults=defaults)
    return name.removeprefix(registries.SPANDREL), network
