"""A builder for graphs that error bounds judge, so it need not turn down what rounding decides."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.compare import reference_session

from ..bounds import has_bounds
from ..builder import Builder, Rejected, require
from ..case import Case
from . import data

MAX_TERMS = 6_000_000
"""In all the sums of one node. The bounds take several float64 copies of them."""


class NumericsBuilder(Builder):
    def __init__(self, seed: int, max_elements: int) -> None:
        super().__init__(seed, max_elements, np.float32, np.float32)

    def given(self, value: np.ndarray) -> str:
        """An input with these values."""
        require(0 < np.size(value) <= self.max_elements)
        self.visible.append(self.source(np.asarray(value, np.float32)))
        return self.visible[-1]

    def input(self, shape: Sequence[int], draw: data.Draw | None = None) -> str:
        require(0 < math.prod(shape) <= self.max_elements)
        return self.given((draw or self.choose(data.KINDS))(self, shape))

    def parameter(self, shape: Sequence[int], scale: float = 1.0) -> str:
        require(0 < math.prod(shape) <= self.max_elements)
        draw = self.choose([data.normal, data.normal, data.positive, data.whole])
        value = draw(self, shape) * np.float32(1 if draw is data.whole else scale)
        return (self.source if self.chance(0.1) else self.weight)(value)

    def node(
        self, op_type: str, count: int, operands: Sequence[Any], attributes: dict[str, Any]
    ) -> list[str]:
        require(has_bounds(op_type, attributes))
        node = self._make_node(op_type, count, operands, attributes)
        case = Case([node], list(node.output), self.weights, self.values)
        try:
            (value,) = reference_session(case.model()).run(None, case.feed)
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise Rejected from error
        require(0 < value.size <= self.max_elements)
        if "kernel_shape" in attributes:
            pixels = math.prod(value.shape[2:]) * math.prod(self.shape(node.input[0])[:2])
            require(pixels * math.prod(attributes["kernel_shape"]) <= MAX_TERMS)
        self.values[node.output[0]] = value
        self.nodes.append(node)
        self.visible += node.output
        return list(node.output)
