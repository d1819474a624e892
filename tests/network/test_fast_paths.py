import copy

import pytest
import torch
from torch import nn

from drffn_arch.network import DRFFN
from drffn_arch.network.fast.cpu_kernels import CpuPReLU, SummedAverage, use_cpu_kernels
from drffn_arch.network.fast.folding import fold_tail
from drffn_arch.network.fast.guard import apply_checked


@pytest.mark.parametrize("upscale", [2, 3, 4, 8])
@pytest.mark.parametrize("size", [(1, 1), (13, 18)])
@pytest.mark.parametrize("arguments", [{}, {"separable": True, "aggregation": "sum", "attention": "mean"}])
def test_values_and_gradients_are_the_plain_ones_borders_included(upscale, size, arguments):
    torch.manual_seed(0)
    plain = DRFFN(num_feat=8, num_drffm=2, num_unit=2, upscale=upscale, **arguments).double()
    for parameter in plain.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    fast = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    fold_tail(fast)
    use_cpu_kernels(fast)
    image = torch.rand(2, 3, *size, dtype=torch.float64)
    outputs = [plain(image), fast(image.contiguous(memory_format=torch.channels_last))]
    direction = torch.randn_like(outputs[0])
    for output in outputs:
        output.backward(direction)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*({name: p.grad for name, p in net.named_parameters()} for net in (plain, fast)))
    torch.testing.assert_close(plain.state_dict(), fast.state_dict(), check_stride=False)


def test_a_pooled_gate_keeps_its_values_and_gradients():
    gate = nn.Sequential(nn.Conv2d(3, 4, 1), nn.AdaptiveAvgPool2d(1), nn.Sigmoid())
    assert apply_checked(gate, torch.rand(2, 3, 5, 7), {"kernels": use_cpu_kernels}) == ["kernels"]
    assert type(gate[1]) is SummedAverage


def noisy_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.PReLU(4), nn.Conv2d(4, 3, 1))


def another_value(network):
    network[3].__class__ = nn.Identity


def another_gradient(network):
    network[4].forward = lambda x: nn.Conv2d.forward(network[4], 0.5 * (x + x.detach()))


def an_error(network):
    network[2] = nn.Identity()
    network.to(memory_format=torch.channels_last)
    raise AttributeError("torch has no such function")


@pytest.mark.parametrize(
    ("wrong", "cause"), [(another_value, "output"), (another_gradient, "gradient of 0.weight"), (an_error, "no such")]
)
def test_the_guard_undoes_what_differs_keeps_the_rest_and_leaves_no_trace(wrong, cause, caplog):
    network, untouched, x = noisy_network().eval(), noisy_network().eval(), torch.rand(2, 3, 6, 7)
    random_state = torch.get_rng_state()
    assert apply_checked(network, x, {"wrong": wrong, "right": use_cpu_kernels}) == ["right"]
    assert [cause in line and "without wrong" in line for line in caplog.messages] == [True]
    assert torch.equal(torch.get_rng_state(), random_state) and not any(layer.training for layer in network.modules())
    assert all(weight.grad is None for weight in network.parameters()) and type(network[3]) is CpuPReLU
    torch.testing.assert_close(network.state_dict(), untouched.state_dict(), atol=0, rtol=0, check_stride=True)
    torch.testing.assert_close(*(torch.autograd.grad(net(x).sum(), net[0].weight) for net in (network, untouched)))


@pytest.mark.parametrize(
    ("layer", "cause"), [(nn.ReLU(), "holds a ReLU"), (nn.Conv2d(8, 8, 3, padding=2, dilation=2), "output differs")]
)
def test_a_layer_added_to_the_upsampler_is_not_folded_away(layer, cause, caplog):
    network = DRFFN(num_feat=8, num_drffm=1, num_unit=1)
    network.upsample.append(layer)
    assert not apply_checked(network, torch.rand(1, 3, 6, 7), {"its tail folded": fold_tail}) and cause in caplog.text
