"""The network against a plain transcription of the paper's Equations 1-23, which shares only its weights."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from drffn_arch.network import DRFFN, DRFFN_L


def transcription(weights, image, a):
    skip = 1 if a["skip_connections"] else 0

    def conv(name, x, stride=1):
        if f"{name}.weight" not in weights:  # depthwise, then pointwise
            x = F.conv2d(x, weights[f"{name}.0.weight"], weights[f"{name}.0.bias"], stride, 1, groups=x.shape[1])
            return conv(f"{name}.1", x)
        kernel = weights[f"{name}.weight"]
        return F.conv2d(x, kernel, weights[f"{name}.bias"], stride, kernel.shape[-1] // 2)

    def prelu(name, x):
        slope = weights[f"{name}.weight"].view(1, -1, *[1] * (x.ndim - 2))
        return torch.where(x > 0, x, slope * x)

    def f_1x1(name, maps):
        return conv(name, torch.cat(maps, 1) if a["aggregation"] == "concat" else torch.stack(maps).sum(0))

    def f_ca(name, t, low):
        if a["attention"] == "none":
            return t
        s = t.var((2, 3), correction=0) if a["attention"] == "variance" else t.mean((2, 3))  # 21
        s = prelu(f"{name}.activation", s @ weights[f"{name}.squeeze.weight"].T + weights[f"{name}.squeeze.bias"])
        sigma = torch.sigmoid(s @ weights[f"{name}.excite.weight"].T + weights[f"{name}.excite.bias"])[..., None, None]
        return t * (1 - sigma) if low else t * sigma  # 23, 22

    def f_gc(name, x):
        for layer in range(a["group_depth"]):
            x = prelu(f"{name}.{2 * layer + 1}", conv(f"{name}.{2 * layer}", x))
        return x

    def f_l(name, d):
        first = f_gc(f"{name}.groups.0", d)
        second = f_gc(f"{name}.groups.1", first)
        third = f_gc(f"{name}.groups.2", second)
        b = f_1x1(f"{name}.fuse", [first, second, third]) + skip * d  # 15
        return f_ca(f"{name}.vca", b, low=True) + skip * d  # 16

    def f_du(name, x):
        down = prelu(f"{name}.down.1", conv(f"{name}.down.0", x, stride=2))
        up = prelu(f"{name}.up.2", F.pixel_shuffle(conv(f"{name}.up.0", down), 2))
        return up[..., : x.shape[2], : x.shape[3]]

    def f_h(name, d):
        c1 = f_du(f"{name}.errors.0", d) - d  # 17
        c2 = f_du(f"{name}.errors.1", c1) - c1  # 18
        c3 = f_du(f"{name}.errors.2", c2) - c2
        return f_ca(f"{name}.vca", f_1x1(f"{name}.fuse", [c1, c2, c3]), low=False)  # 19, 20

    def recurse(f, name, x, times):
        outputs = []
        for i in range(times):
            outputs.append(f(f"{name}.{0 if a['share_weights'] else i}", outputs[-1] if outputs else x))
        return outputs

    def f_rir(name, g):
        d_l = f_1x1(f"{name}.fuse_low", recurse(f_l, f"{name}.low", g, a["num_unit"]))  # 10, 12
        d_h = f_1x1(f"{name}.fuse_high", recurse(f_h, f"{name}.high", g, a["num_unit"]))  # 11, 13
        return conv(f"{name}.conv", d_l + d_h)  # 14

    g0 = prelu("head.3", conv("head.2", prelu("head.1", conv("head.0", image))))  # 1
    g = f_1x1("fuse", recurse(f_rir, "body", g0, a["num_drffm"])) + skip * g0  # 2-6
    for stage, factor in enumerate([3] if a["upscale"] == 3 else [2] * (a["upscale"].bit_length() - 1)):
        g = F.pixel_shuffle(conv(f"upsample.{2 * stage}", g), factor)  # 7
    result = conv("conv_last", g)  # 8
    return result + F.interpolate(image, result.shape[2:], mode="bicubic") if a["image_skip"] else result


def assert_follows_the_equations(net, height, width):
    net = net.double()
    with torch.no_grad():
        for parameter in net.parameters():  # no zero bias or equal slope may hide a mistake
            parameter.add_(0.02 * torch.randn_like(parameter))
        image = torch.rand(2, net.arguments["num_in_ch"], height, width, dtype=torch.float64)
        output = net(image)
        assert output.shape[2:] == (height * net.upscale, width * net.upscale)
        torch.testing.assert_close(output, transcription(net.state_dict(), image, net.arguments))


@pytest.mark.parametrize("kind", [DRFFN, DRFFN_L])
def test_the_default_networks(kind):
    torch.manual_seed(0)
    assert_follows_the_equations(kind(), 7, 10)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.fixed_dictionaries(
        {name: st.booleans() for name in ("share_weights", "image_skip", "skip_connections", "separable")}
        | {name: st.integers(1, 3) for name in ("num_drffm", "num_unit", "group_depth")}
        | {"upscale": st.sampled_from([2, 3, 4, 8]), "aggregation": st.sampled_from(["concat", "sum"])}
        | {"attention": st.sampled_from(["variance", "mean", "none"])}
    ),
    st.sampled_from([1, 3]),
    st.integers(1, 9),
    st.integers(1, 9),
)
def test_every_switch_at_any_size(arguments, channels, height, width):
    torch.manual_seed(0)
    assert_follows_the_equations(DRFFN(channels, channels, num_feat=8, **arguments), height, width)


def test_the_sizes():
    sizes = [sum(p.numel() for p in net.parameters()) for net in (DRFFN(), DRFFN(share_weights=False), DRFFN_L())]
    assert sizes == [1_215_235, 7_780_483, 205_571]
    assert round(sizes[1] / 1e6) == 8


@pytest.mark.parametrize(("upscale", "depth"), [(2, 74), (3, 74), (4, 75)])
def test_the_longest_path_has_the_papers_depth(upscale, depth):
    depths = {}

    def convs_before(node):
        if node not in depths:
            deepest = max((convs_before(parent) for parent, _ in node.next_functions if parent), default=0)
            depths[node] = deepest + node.name().startswith("Convolution")
        return depths[node]

    assert convs_before(DRFFN(num_feat=4, upscale=upscale)(torch.rand(1, 3, 4, 4)).grad_fn) == depth


@pytest.mark.parametrize(
    ("skip_connections", "aggregation", "attention", "separable", "share_weights"),
    list(itertools.product([True, False], ["concat", "sum"], ["variance", "none"], [False, True], [True, False])),
)
def test_every_configuration_starts_near_the_identity(
    skip_connections, aggregation, attention, separable, share_weights
):
    """He's initialisation everywhere gives outputs in the thousands."""
    torch.manual_seed(0)
    switches = {"skip_connections": skip_connections, "aggregation": aggregation, "attention": attention}
    net = DRFFN(num_feat=32, separable=separable, share_weights=share_weights, **switches)
    with torch.no_grad():
        image = torch.rand(1, 3, 12, 12)
        g0 = net.head(image)
        outputs = net.body(g0)
        assert F.cosine_similarity(outputs[0].flatten(), g0.flatten(), dim=0) > 0.5
        assert 0.3 < outputs[-1].norm() / g0.norm() < 5
        assert net(image).std() < 1


@pytest.mark.parametrize("level", [0.0, 0.5])
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (400, 1)])
def test_flat_images_give_finite_gradients(level, size):
    net = DRFFN(num_feat=8)
    net(torch.full((2, 3, *size), level)).sub(0.3).abs().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in net.parameters())


def test_a_variance_beyond_fp16_gives_a_finite_gate():
    attention = DRFFN(num_feat=8).body[0].low[0].vca.half()
    assert attention(torch.randn(1, 8, 6, 6).half() * 1000).isfinite().all()


def test_weights_of_another_switch_are_refused():
    with pytest.raises(ValueError, match="image_skip=True"):
        DRFFN(num_feat=8).load_state_dict(DRFFN(num_feat=8, image_skip=True).state_dict())


def test_the_bounded_skip_keeps_flat_colour_and_leaves_detail_alone():
    torch.manual_seed(0)
    free, bounded = (DRFFN(num_feat=8, num_drffm=1, num_unit=1, image_skip=kind) for kind in (True, "bounded"))
    bounded.load_state_dict(dict(free.named_parameters()), strict=False)
    x = torch.tensor([1.0, 0, 0.5]).view(1, 3, 1, 1).repeat(1, 1, 12, 24)
    x[..., 12:] = torch.rand(3, 12, 12)
    flat, busy = slice(0, 4 * 9), slice(4 * 12, None)
    colour = x[..., :1, :1].expand(1, 3, 48, 36)
    assert not torch.allclose(free(x)[..., flat], colour, atol=1 / 255)
    torch.testing.assert_close(bounded(x)[..., flat], colour)
    torch.testing.assert_close(bounded(x)[..., busy], free(x)[..., busy])
