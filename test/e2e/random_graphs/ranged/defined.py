"""Where ONNX Runtime's answer is no reference, because the standard gives none or it errs."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, helper

from ..operators import UNARY

POOLS = ("MaxPool", "AveragePool", "LpPool")
# On an empty operand, ONNX Runtime's other operators may crash, or leave their result unwritten.
TAKE_NOTHING = f"""{UNARY} Add Sub Mul Div Max Min Pow Sqrt Reciprocal Clip Cast Where Greater Less
    LessOrEqual Equal Not Sin Gelu Shape Size Range ConstantOfShape Reshape Transpose Squeeze
    Unsqueeze Flatten Expand Tile Concat Split Slice Gather Softmax LogSoftmax ReduceSum CumSum
    MatMul QuantizeLinear DequantizeLinear""".split()
TAKE_NO_BATCH = ("Conv", "BatchNormalization", "GlobalAveragePool", *POOLS)


# Parts of its messages for what the standard allows, and it does not.
OWN_LIMITS = ("Invalid num_outputs value", "Pad reflect", "attn_mask")


def is_defined(node: NodeProto, shapes: Sequence[tuple[int, ...]]) -> bool:
    """`shapes` are those of the node's operands."""
    if any(0 in shape for shape in shapes) and node.op_type not in TAKE_NOTHING:
        others = [shapes[0][1:], *shapes[1:]]
        if node.op_type not in TAKE_NO_BATCH or any(0 in shape for shape in others):
            return False
    if node.op_type == "MatMul" and 0 in shapes[1][:-1]:
        return len(shapes[0]) == len(shapes[1]) == 2
    if node.op_type == "Concat" and any(0 in shape for shape in shapes):
        # ONNX Runtime does not look at the other sizes of an empty piece.
        axis = helper.get_node_attr_value(node, "axis")
        return len({tuple(np.delete(shape, axis)) for shape in shapes if shape}) == 1
    if node.op_type == "Einsum":
        return not _stretches_a_letter(node, shapes)
    return node.op_type not in POOLS or _window_fits(node, shapes[0][2:])


def _window_fits(node: NodeProto, sizes: tuple[int, ...]) -> bool:
    """ONNX Runtime lets a pool's window be larger than the padded input."""
    given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    if len(given["kernel_shape"]) != len(sizes):
        return False
    spans = np.subtract(given["kernel_shape"], 1) * given.get("dilations", 1) + 1
    pads = np.reshape(given.get("pads", [0, 0]), [2, -1]).sum(0)
    return given.get("auto_pad", b"").startswith(b"SAME") or bool(np.all(spans <= pads + sizes))


def _stretches_a_letter(node: NodeProto, shapes: Sequence[tuple[int, ...]]) -> bool:
    """The standard broadcasts only an ellipsis."""
    terms = helper.get_node_attr_value(node, "equation").decode().split("->")[0].split(",")
    sizes = set()
    for term, shape in zip(terms, shapes, strict=True):
        front, _, back = term.strip().partition("...")
        sizes |= {*zip(front, shape, strict=False), *zip(back[::-1], shape[::-1], strict=False)}
    return len(sizes) > len(dict(sizes))
