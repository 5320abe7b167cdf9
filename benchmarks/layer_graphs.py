"""Small graphs, written as nested calls, with seeded inputs and weights."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


@dataclass(frozen=True, eq=False)
class Random:
    """Uniform numbers, which are an input of the model unless they are a weight."""

    shape: tuple[int, ...]
    dtype: str
    low: float
    high: float
    is_weight: bool = False
    are_boxes: bool = False

    def draw(self, random: np.random.Generator) -> Any:
        numbers = random.uniform(self.low, self.high, self.shape)
        if self.are_boxes:
            numbers[..., 2:] = numbers[..., :2] + numbers[..., 2:] / 5
        return numbers > 0 if self.dtype == "bool" else numbers.astype(self.dtype)

    def __str__(self) -> str:
        return "x".join(map(str, self.shape)) + f" {self.dtype}" * (self.dtype != "float32")


def x(*shape: int, dtype: str = "float32", low: float = -3, high: float = 3) -> Random:
    return Random(shape, dtype, low, high)


def integers(*shape: int, below: int = 100, dtype: str = "int64") -> Random:
    return Random(shape, dtype, 0, below)


def boxes(*shape: int, side: int) -> Random:
    return Random((*shape, 4), "float32", 0, side, are_boxes=True)


def w(*shape: int, dtype: str = "float32") -> Random:
    limit = 60 if dtype == "int8" else math.prod(shape[1:]) ** -0.5
    return Random(shape, dtype, -limit, limit, is_weight=True)


class Node:
    """An operand is a node, a `Random`, None, or a constant: Python's floats become fp32."""

    def __init__(self, op_type: str, *operands: Any, outputs: int = 1, **attributes: Any) -> None:
        self.op_type, self.operands, self.attributes = op_type, operands, attributes
        self.outputs = outputs

    def __str__(self) -> str:
        parts = [str(operand) for operand in self.operands if operand is not None]
        parts += [f"{name}={value}" for name, value in self.attributes.items()]
        return f"{self.op_type}({', '.join(parts)})"


def build(last: Node) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The model, and its inputs."""
    random, graph = np.random.default_rng(0), onnx.GraphProto(name="layer")
    feed: dict[str, Any] = {}
    names = {id(None): ""}

    def name_of(value: Any) -> str:
        if id(value) in names:
            return names[id(value)]
        name = names[id(value)] = f"v{len(names)}"
        if isinstance(value, Node):
            inputs = [name_of(operand) for operand in value.operands]
            outputs = [name + "_" * number for number in range(value.outputs)]
            graph.node.append(helper.make_node(value.op_type, inputs, outputs, **value.attributes))
        elif isinstance(value, Random) and not value.is_weight:
            feed[name] = value.draw(random)
            kind = helper.np_dtype_to_tensor_dtype(feed[name].dtype)
            graph.input.append(helper.make_tensor_value_info(name, kind, value.shape))
        else:
            array = value.draw(random) if isinstance(value, Random) else np.asarray(value)
            if array.dtype == float and isinstance(value, float | list):
                array = array.astype(np.float32)
            graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    name_of(last)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in graph.node[-1].output)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model), feed
