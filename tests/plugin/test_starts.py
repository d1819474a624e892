import pytest
import torch
from basicsr.archs import build_network
from harness import TINY_EDSR, TINY_RCAN

from drffn_arch.plugin import registration  # noqa: F401


@pytest.mark.parametrize(
    ("network", "passing"),
    [
        ({"type": "SRVGGNetCompact", "num_feat": 16, "num_conv": 8}, [f"body.{2 * i}" for i in range(1, 9)]),
        ({"type": "MSRResNet", "num_feat": 16, "num_block": 2}, ["conv_hr"]),
        (TINY_EDSR, []),
        (TINY_RCAN, []),
    ],
)
def test_only_convs_that_a_fading_image_must_cross_start_as_pass_throughs(network, passing):
    built = []
    for image_skip in (False, True):
        torch.manual_seed(0)
        built.append(dict(build_network(network | {"image_skip": image_skip}).named_parameters()))
    raised = [name for name, weight in built[1].items() if (weight - built[0][name]).max() > 0.99]
    assert raised == [f"{name}.weight" for name in passing]
