"""The losses that option files can name beside BasicSR's."""

from torch import Tensor, nn

LUMA = (0.299, 0.587, 0.114)  # BT.601


class RMSELoss(nn.Module):
    """The mean over the batch of each image's root mean square error.

    As PSNR does, it punishes large errors most, such as halos and wrongly guessed edges. Unlike `MSELoss`, it does not
    let the most damaged images of a batch decide the step.

    Args:
        luma: For RGB, the share of the squared error that is taken on brightness alone.
        reduction: Only "mean". BasicSR's option files state it, and so need no other edit than the loss's type.
    """

    def __init__(self, loss_weight: float = 1.0, luma: float = 0.7, reduction: str = "mean") -> None:
        super().__init__()
        if reduction != "mean":
            raise ValueError(f"RMSELoss has only the reduction mean, not {reduction}")
        if not 0 <= luma < 1:
            raise ValueError(f"luma must be at least 0 and below 1, not {luma}")
        self.loss_weight, self.luma = loss_weight, luma

    def forward(self, pred: Tensor, target: Tensor) -> Tensor:
        error = pred - target
        squared = error.square().mean((1, 2, 3))
        if error.shape[1] == len(LUMA):
            brightness = sum(share * error[:, channel] for channel, share in enumerate(LUMA))
            squared = squared.lerp(brightness.square().mean((1, 2)), self.luma)  # type: ignore[union-attr]
        return self.loss_weight * (squared + 1e-5).sqrt().mean()  # a root has no gradient at 0
