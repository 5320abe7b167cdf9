"""ONNX models that the benchmarks write themselves, and random inputs for any model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Network:
    """Collects nodes and seeded weights. The input is x, and the last node gives the output."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], output, **attributes))
        return output

    def constant(self, values: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def weight(self, *shape: int, scale: float = 1) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) * np.float32(scale))

    def save(self, shape: Sequence[int | str], path: Path) -> None:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        y = helper.make_tensor_value_info(self.nodes[-1].output[0], TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, path.stem, [x], [y], self.weights)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def random_array(random: np.random.Generator, dtype: Any, shape: list[int], integers: int) -> Any:
    """Normal floats, or integers below `integers`."""
    drawn = (
        random.normal(size=shape) if dtype.kind == "f" else random.integers(integers, size=shape)
    )
    return drawn.astype(dtype)


def random_feed(model: onnx.ModelProto, seed: int) -> dict[str, Any]:
    """For a model of fixed shapes, whose integers are tokens."""
    random, feed = np.random.default_rng(seed), {}
    for value in model.graph.input:
        kind = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        feed[value.name] = random_array(random, dtype, [d.dim_value for d in kind.shape.dim], 999)
    return feed
