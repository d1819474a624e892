import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from skimage import data as photos
from tiny_models import VARIANTS, decibels, tiny_model

from drffn_arch import Upscaler
from drffn_arch.errors import UserError
from drffn_arch.evaluation.leaderboard.scoring import psnr_y
from drffn_arch.imaging import downscale, enlarge, find_images, mod_crop, read_image
from drffn_arch.inference.checkpoints import save_file
from drffn_arch.inference.loading import load_model
from drffn_arch.inference.names import SHIPPED


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_model_beats_bicubic(name):
    upscaler, truth = Upscaler(name), photos.astronaut()[40:184, 150:294]
    scale = int(name[-1])
    small = downscale(truth, scale)
    assert psnr_y(upscaler(small), truth, scale) > psnr_y(enlarge(small, scale), truth, scale) + 0.5


@pytest.mark.parametrize(("scale", "network"), [(None, 4), (1, 2), (2, 2), (2.5, 4), (6, 4)])
def test_the_default_model_is_the_smallest_that_reaches_the_scale(scale, network):
    assert Upscaler(scale=scale).engine.scale == network


@pytest.mark.parametrize("scale", [2, 4])
def test_the_default_model_beats_bicubic_on_a_jpeg_and_on_an_aliased_picture(scale):
    upscaler, truth = Upscaler(scale=scale), photos.astronaut()[40:184, 150:294]
    jpeg = cv2.imdecode(cv2.imencode(".jpg", downscale(truth, scale)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 1)
    for small in (jpeg[..., ::-1], cv2.resize(truth, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_CUBIC)):
        assert psnr_y(upscaler(small), truth, scale) > psnr_y(enlarge(small, scale), truth, scale) + 0.3


@pytest.mark.skipif("DRFFN_DATA" not in os.environ, reason="DRFFN_DATA does not name the benchmark data")
@pytest.mark.parametrize("name", ["drffn-x4", "drffn-l-x4"])
def test_the_default_settings_and_tiles_cost_under_a_hundredth_of_a_decibel_on_set5(name):
    upscalers = Upscaler(name, precision="fp32", tile=0), Upscaler(name), Upscaler(name, tile=48)
    scores = []
    for path in find_images(Path(os.environ["DRFFN_DATA"], "benchmarks/Set5/HR")):
        truth = mod_crop(read_image(path).pixels, 4)
        results = [upscaler(downscale(truth, 4)) for upscaler in upscalers]
        scores.append([psnr_y(result, truth, 0) for result in results])
        assert decibels(results[1], results[2]) > 60
    assert np.ptp(np.mean(scores, axis=0)) < 0.01


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_bare_state_dict_loads_by_its_path_alone(variant, tmp_path):
    model = tiny_model(**variant)
    torch.save({f"module.{key}": value for key, value in model.network.state_dict().items()}, tmp_path / "net.pth")
    x, random_state = torch.rand(1, model.channels, 6, 7), torch.get_rng_state()
    loaded = load_model(tmp_path / "net.pth")
    assert (loaded.scale, loaded.channels) == (model.scale, model.channels)
    assert torch.equal(loaded.network(x), model.network(x)) and torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize(
    "network",
    [
        {"type": "EDSR_Skip", "num_in_ch": 3, "num_out_ch": 3, "num_feat": 8, "num_block": 1, "upscale": 2},
        {"type": "SwinIR", "upscale": 2, "window_size": 4, "img_size": 8, "embed_dim": 8, "depths": [2]}
        | {"num_heads": [2], "upsampler": "pixelshuffledirect"},
    ],
    ids=lambda network: network["type"],
)
def test_other_registered_networks_load_and_take_any_size(network, tmp_path):
    from basicsr.archs import build_network

    trained = build_network(network).eval()
    save_file(tmp_path / "net.pth", {"params": trained.state_dict()}, {"network": network, "scale": 2})
    upscaler, x = Upscaler(tmp_path / "net.pth", device="cpu", precision="fp32"), torch.rand(1, 3, 8, 12)
    torch.testing.assert_close(upscaler(x), trained(x).clamp(0, 1))
    assert upscaler(x[..., :5, :7]).shape == (1, 3, 10, 14)


def test_unusable_checkpoints_are_refused(tmp_path):
    weights, other = tiny_model().network.state_dict(), {"conv.weight": torch.zeros(1)}
    save_file(tmp_path / "nan.pth", weights | {"fuse.bias": torch.full((8,), torch.nan)}, {})
    save_file(tmp_path / "misfit.pth", weights | other, {})
    save_file(tmp_path / "anonymous.pth", other, {})
    save_file(tmp_path / "foreign.pth", other, {"network": {"type": "Mine"}})
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED["drffn-l-x4"].read_bytes()[:-9])
    causes = {
        "nan.pth": "NaN",
        "misfit.pth": "do not fit",
        "anonymous.pth": "does not say which network",
        "foreign.pth": "is for Mine",
        "cut.safetensors": "damaged",
        "drffn-x5": "one of .*drffn-x4",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            load_model(tmp_path / name)
