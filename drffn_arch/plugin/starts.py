"""The weights that any network starts from under the image skip."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from drffn_arch.network.fast.guard import undisturbed

START = 0.05  # times the last layer's weights, so that training begins near the bicubic result
FADED = 0.01  # the share of the image that reaches the last layer, below which a network is slow to begin learning


class _Pass(NamedTuple):
    layers: list[Any]  # those that train, in the order of their calls
    signal: list[float]  # how much the input of each differs between two images
    output: Tensor


def _run(network: nn.Module, x: Tensor, silenced: nn.Module | None = None) -> _Pass:
    layers, signal = [], []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        layers.append(layer)
        signal.append(float((inputs[0][0] - inputs[0][-1]).abs().mean()))
        return output * 0 if layer is silenced else output

    linear = [m for m in network.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d | nn.Linear)]
    hooks = [m.register_forward_hook(note) for m in linear if m.weight.requires_grad]
    with undisturbed(network):
        output = network(x.clone())
    for hook in hooks:
        hook.remove()
    return _Pass(layers, signal, output)


@torch.no_grad()
def near_zero(network: nn.Module, x: Tensor) -> Tensor:
    """Shrink the last layer, and return what the network gives for the two images `x` without it.

    If the image fades on its way there, each conv that no skip connection bypasses also starts as a pass-through.
    """
    layers, signal, output = _run(network, x)
    if not layers:
        return output
    if signal[-1] < FADED * signal[0]:
        square = [
            m for m in dict.fromkeys(layers[1:-1]) if isinstance(m, nn.Conv2d) and m.in_channels == m.out_channels
        ]
        for conv in [m for m in square if _run(network, x, m).signal[-1] <= FADED * signal[-1]]:
            conv.weight.add_(nn.init.dirac_(torch.empty_like(conv.weight), conv.groups))
    for weight in layers[-1].parameters():
        weight.mul_(START)
    return _run(network, x, layers[-1]).output
