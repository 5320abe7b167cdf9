"""Estimates a whole graph, holding each node to what castnn promises for it."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, TensorProto, helper

from ..case import Case
from .estimate import Estimate, Rounding, exactly
from .operators import GEMMS, OPERATORS, REDUCTIONS, Step
from .sums import FLUSH_ERROR, last_place
from .windows import Attributes

JUMPS = "Equal Greater GreaterOrEqual Less LessOrEqual Floor Ceil Round Sign"
"""A speck of rounding in an operand can change their result by any amount."""
POLES = "Sqrt Log Reciprocal Div"
"""So can one in their last operand, where that comes near zero."""
LARGE_EPSILON = 2.0**-10
INEXACT = "Exp Tanh Sigmoid Softmax LogSoftmax"
INEXACT += " BatchNormalization InstanceNormalization LayerNormalization"
"""They round whatever they are given, so nothing ahead of them need be exact."""


def attributes_of(node: NodeProto) -> Attributes:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def has_bounds(op_type: str, attributes: Attributes) -> bool:
    return op_type in OPERATORS and not attributes.get("ceil_mode")


def is_cushioned(case: Case, name: str) -> bool:
    """Whether a sum or a maximum keeps the value away from zero."""
    is_shifted = any(n.op_type in ("Add", "Max") for n in case.nodes if name in n.output)
    return is_shifted and not (np.abs(case.values[name]) < LARGE_EPSILON).any()


def guarded_operands(case: Case, node: NodeProto, is_guarded: bool) -> Sequence[str]:
    is_lossy_cast = node.op_type == "Cast" and attributes_of(node)["to"] != TensorProto.FLOAT
    if node.op_type in JUMPS.split() or is_lossy_cast:
        return node.input
    has_fractions = node.op_type in GEMMS and last_place(case.values[node.input[1]]) < 1
    if is_guarded and node.op_type not in INEXACT.split() and not has_fractions:
        return node.input
    pole = node.input[-1]
    is_near_pole = node.op_type in POLES.split() and not is_cushioned(case, pole)
    return [pole] if is_near_pole else []


def guarded_values(case: Case) -> set[str]:
    """Those whose rounding would reach a sensitive operator, a cast to an integer or a divisor."""
    guarded: set[str] = set()
    for node in reversed(case.nodes):
        guarded.update(guarded_operands(case, node, node.output[0] in guarded))
    return guarded


def estimate_outputs(case: Case) -> list[Estimate]:
    estimates = {name: exactly(case.values[name]) for name in case.sources()}
    guarded, summed = guarded_values(case), set()
    for node in case.nodes:
        (name,) = node.output
        if node.op_type in GEMMS | REDUCTIONS or summed.intersection(node.input):
            summed.add(name)
        rounding = Rounding.KEEPS_EXACT if name in summed else Rounding.IEEE
        step = Step(node, attributes_of(node), rounding if name in guarded else Rounding.FREE)
        with np.errstate(all="ignore"):
            value, error = OPERATORS[node.op_type](step, *(estimates[x] for x in node.input))
        # What follows a sum may be part of its kernel, where denormals count as zero.
        if name in summed and name not in guarded:
            error = error + FLUSH_ERROR
        estimates[name] = Estimate(*np.broadcast_arrays(value, error))
    return [estimates[name] for name in case.outputs]
