import pytest
import torch

from drffn_arch.plugin.losses import RMSELoss


@pytest.mark.parametrize("channels", [1, 3])
def test_it_is_the_mean_of_each_images_own_error(channels):
    errors = torch.tensor([0.1, -0.5]).view(2, 1, 1, 1).expand(2, channels, 4, 4)
    assert RMSELoss(loss_weight=2)(errors, torch.zeros_like(errors)) == pytest.approx(0.6, abs=1e-3)


def test_an_error_of_colour_alone_counts_for_less():
    error = torch.tensor([0.587, -0.299, 0]).view(1, 3, 1, 1)
    weighted, even = (RMSELoss(luma=luma)(error, 0 * error).item() for luma in (0.75, 0))
    assert weighted == pytest.approx(even / 2, abs=1e-3)


def test_it_takes_the_reduction_that_option_files_state():
    assert RMSELoss(reduction="mean")(torch.ones(2, 1, 2, 2), torch.zeros(2, 1, 2, 2)) == pytest.approx(1, abs=1e-3)
    with pytest.raises(ValueError, match="only the reduction mean"):
        RMSELoss(reduction="sum")


def test_a_perfect_result_has_a_gradient_of_zero():
    x = torch.rand(1, 3, 4, 4, requires_grad=True)
    assert not torch.autograd.grad(RMSELoss()(x, x.detach()), x)[0].any()
