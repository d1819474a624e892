"""Any network with its weights fixed, which lets each pass over memory do more. Gradients are given up.

It holds no equation of any network. It traces the network's own `forward`, and merges what follows each conv into it.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F
from torch.nn.modules.utils import _pair

from drffn_arch.network.fast.convs import Conv, Step
from drffn_arch.network.fast.folding import fold_image_skip
from drffn_arch.network.fast.tracing import Trace

Kind = Callable[[Step], Conv]
Steps = dict[fx.Node, Step]  # a step's node has its input, and then its `plus` if it has one, as arguments


@torch.no_grad()
def freeze(network: nn.Module, channels: int, dtype: torch.dtype, kind: Kind, exact_ends: bool = False) -> None:
    """For fp32 images. The first conv, the gates and what comes after the last conv stay in fp32.

    With `exact_ends`, so do the last conv and a long skip to it, which carry the picture if no image skip does.
    """
    trace = Trace(network)
    fold_image_skip(trace, channels)
    for node in trace.calls(operator.mul):
        if type(node.args[1]) in (int, float) and node.args[1] == 1:
            trace.replace(node, node.args[0])
    steps = _find_steps(trace, dtype, exact_ends)
    for node, step in steps.items():
        while len(node.users) == 1 and _absorbs(step, user := next(iter(node.users)), trace):
            trace.replace(user, node)
    for node in trace.calls(operator.add):
        _merge_addition(node, steps, trace)
    for node in trace.calls(operator.mul):
        _gate_in_place(node, steps, trace)
    for node in trace.calls(F.prelu):
        trace.replace(node, trace.call_before(node, _prelu, *node.args))
    _place(steps, kind, trace)
    network.forward = trace.finish().forward


def _find_steps(trace: Trace, dtype: torch.dtype, exact_ends: bool) -> Steps:
    def step_of(
        _: Any, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
    ) -> Step:
        return Step(trace.value(weight), trace.value(bias), _pair(stride), _pair(padding), _pair(dilation), groups)

    found = {node: step_of(*node.args, **node.kwargs) for node in trace.calls(F.conv2d)}  # type: ignore[arg-type]
    steps = {
        node: step
        for node, step in found.items()
        if isinstance(step.weight, Tensor) and all(type(side) is int for side in step.padding)
    }

    def beyond_a_conv(nodes: Iterable[fx.Node], neighbours: str) -> set[fx.Node]:
        """The size of a map does not count as coming from it."""
        reached: set[fx.Node] = set()
        for node in nodes:
            if node.target is not getattr and any(n in steps or n in reached for n in getattr(node, neighbours)):
                reached.add(node)
        return reached

    later, earlier = (
        beyond_a_conv(trace.graph.nodes, "all_input_nodes"),
        beyond_a_conv(reversed(trace.graph.nodes), "users"),
    )
    for node, step in steps.items():
        node.args, node.kwargs = node.args[:1], {}
        step.dtype, step.result_dtype = (dtype if node in inner else torch.float32 for inner in (later, earlier))
        if exact_ends and not (node in later and node in earlier):
            step.dtype = step.result_dtype = torch.float32
    return steps


def _absorbs(step: Step, user: fx.Node, trace: Trace) -> bool:
    """Make the one function that reads the step's result a part of it, if it can be."""
    other = user.args[1] if len(user.args) > 1 else None
    if user.target is F.pixel_shuffle and type(other) is int and step.shuffle == step.groups == 1:
        if isinstance(step.slope, Tensor):
            return False
        step.shuffle = other
    elif step.slope is not None:
        return False
    elif user.target is operator.mul and isinstance(other, int | float):
        step.weight, step.bias = step.weight * other, None if step.bias is None else step.bias * other
    elif user.target in (F.relu, F.leaky_relu):
        step.slope = float(user.kwargs.get("negative_slope", 0))  # type: ignore[arg-type]
    elif user.target is F.prelu and isinstance(trace.value(other), Tensor):
        step.slope = trace.value(other)
    else:
        return False
    return True


def _merge_addition(addition: fx.Node, steps: Steps, trace: Trace) -> None:
    """The other term becomes the `plus` of a step, or of the first in a sum of steps."""

    def is_private(node: Any) -> bool:
        return isinstance(node, fx.Node) and node in steps and len(node.users) == 1

    for term, other in (addition.args[::-1], addition.args):
        chain: list[Any] = [term]
        while is_private(chain[-1]) and len(chain[-1].args) == 2:
            chain.append(chain[-1].args[1])
        if is_private(chain[-1]) and isinstance(other, fx.Node) and other is not term:
            steps[chain[-1]].owns_plus = is_private(other)
            for node in reversed(chain):
                addition.prepend(node)
            chain[-1].args += (other,)
            trace.replace(addition, chain[0])
            return


def _gate_in_place(product: fx.Node, steps: Steps, trace: Trace) -> None:
    """A step's result that has only been pooled is overwritten by `result * gate`, or by `result * gate + plus`."""
    maps, gate = product.args
    if not (isinstance(maps, fx.Node) and maps in steps and isinstance(gate, fx.Node)):
        return
    readers = [user for user in maps.users if user is not product and user.target is not getattr]
    if not all(getattr(trace.value(user), "opaque", False) and user < product for user in readers):
        return
    [last, *others] = product.users or [product]
    if not others and last.target is operator.add and last.args[0] is product and last.args[1] is not product:
        trace.replace(last, trace.call_before(last, _gated, maps, gate, last.args[1]))
        trace.graph.erase_node(product)
    else:
        trace.replace(product, trace.call_before(product, _gated, maps, gate))


def _gated(maps: Tensor, gate: Any, plus: Any = None) -> Tensor:
    def fits(other: Any, shape: tuple[int, ...]) -> bool:
        return isinstance(other, Tensor) and other.dtype == maps.dtype and other.shape[1:] == shape

    if fits(gate, (maps.shape[1], 1, 1)) and plus is None:
        return maps.mul_(gate)
    if fits(gate, (maps.shape[1], 1, 1)) and fits(plus, maps.shape[1:]):
        return torch.addcmul(plus, maps, gate, out=maps)
    return maps * gate if plus is None else maps * gate + plus


def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    return F.prelu(x, slope.to(x.dtype))


def _place(steps: Steps, kind: Kind, trace: Trace) -> None:
    """Steps that share weights share a layer. A 1x1 conv runs while its input is in the cache, which is then freed."""
    layers: dict[tuple[Any, ...], str] = {}
    for node in [node for node in trace.graph.nodes if node in steps]:
        step = steps[node]
        key = tuple((v.data_ptr(), v.shape, v.stride()) if isinstance(v, Tensor) else v for v in vars(step).values())
        if key not in layers:
            layers[key] = trace.keep(kind(step))
        with trace.graph.inserting_after(max(node.all_input_nodes) if step.weight.shape[2:] == (1, 1) else node):
            trace.replace(node, trace.graph.call_module(layers[key], node.args))
