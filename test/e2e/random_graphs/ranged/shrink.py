"""Smaller graphs that keep their ranges."""

from collections.abc import Iterator
from dataclasses import replace

from onnx import NodeProto

from ..shrink import smaller_cases as with_fewer_nodes
from .case import RangedCase


def smaller_cases(case: RangedCase) -> Iterator[RangedCase]:
    """A result can become an input only if its sizes are fixed or symbols, and it is no size."""
    for other in with_fewer_nodes(case):
        new = set(other.feed) - set(case.feed)
        axes = {
            axis for name in new for axis in case.axes.get(name, ()) if not isinstance(axis, int)
        }
        if axes <= set(case.symbols) and not new & case.exact and other.used_symbols():
            yield other
    for node in reversed(case.nodes):
        if _keeps_shape(case, node) and not set(node.output) & set(case.outputs):
            yield _bypassed(case, node)


def _keeps_shape(case: RangedCase, node: NodeProto) -> bool:
    if len(node.output) > 1 or node.output[0] in case.exact or not node.input[0]:
        return False
    given, made = (case.values[names[0]] for names in (node.input, node.output))
    return (given.shape, given.dtype) == (made.shape, made.dtype) and node.op_type != "Identity"


def _bypassed(case: RangedCase, node: NodeProto) -> RangedCase:
    identity = NodeProto(op_type="Identity", input=node.input[:1], output=node.output[:1])
    nodes = [identity if other is node else other for other in case.nodes]
    return replace(case, nodes=nodes).pruned()
