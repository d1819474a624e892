import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from drffn_arch.network.fast import convs, winograd
from drffn_arch.network.fast.freezing import freeze

pytestmark = pytest.mark.skipif(
    not convs.PackedConv.serves(torch.device("cpu"), torch.float32), reason="needs oneDNN on x86"
)


def near(actual, expected):
    assert actual.shape == expected.shape
    assert (actual - expected).norm() <= 2e-5 * expected.norm()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(1, 5), st.integers(1, 23), st.integers(1, 23), st.sampled_from([16, 100, 8192]), st.booleans())
def test_values_and_gradients_are_the_direct_ones_however_the_bands_fall(images, height, width, band, bias):
    torch.manual_seed(0)
    plain = nn.Conv2d(32, 40, 3, padding=1, bias=bias)
    fast = copy.deepcopy(plain)
    winograd.use_winograd(fast)
    assert "_conv_forward" in vars(fast)
    x, direction = torch.randn(images, 32, height, width, requires_grad=True), torch.randn(images, 40, height, width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(winograd, "BAND", band)
        results = [(y := net(x), *torch.autograd.grad(y, [x, *net.parameters()], direction)) for net in (fast, plain)]
    for actual, expected in zip(*results, strict=True):
        near(actual, expected)


def test_a_frozen_conv_passes_its_gradient_on_through_an_activation_in_place():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.ELU(inplace=True)).requires_grad_(False)
    fast, x = copy.deepcopy(plain), torch.randn(1, 32, 6, 9, requires_grad=True)
    winograd.use_winograd(fast)
    near(*(torch.autograd.grad(net(x).sum(), x)[0] for net in (fast, plain)))


@pytest.mark.parametrize(
    "other",
    [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"padding_mode": "reflect"}, {"out_channels": 3}],
)
def test_other_convs_are_left_alone(other):
    conv = nn.Conv2d(**{"in_channels": 64, "out_channels": 64, "kernel_size": 3, "padding": 1} | other)
    winograd.use_winograd(conv)
    assert "_conv_forward" not in vars(conv)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.up = (nn.Conv2d(32, width, 3, padding=1) for width in (32, 32, 128))
        self.activation = nn.PReLU(32)

    def forward(self, x):
        return nn.functional.pixel_shuffle(self.up(x + self.second(self.activation(self.first(x)))), 2).relu()


@torch.no_grad()
def test_with_fixed_weights_each_band_gets_its_activation_and_its_addition(monkeypatch):
    monkeypatch.setattr(winograd, "BAND", 30)
    torch.manual_seed(0)
    network, x, made = Block(), torch.randn(2, 32, 19, 11), []
    expected = network(x)
    freeze(network, 32, torch.float32, lambda step: made.append(convs.WinogradConv.where_faster(step)) or made[-1])
    assert [type(conv) for conv in made] == [convs.WinogradConv] * 3
    near(network(x), expected)
