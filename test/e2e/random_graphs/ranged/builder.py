"""A builder that also runs each node at a few sizes below the bounds, called probes.

It turns down a node that is not valid at all of them, so a step that knows nothing of ranges
can be used as it is. The probes also tell which sizes vary, and which are equal.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto

from harness.compare import reference_session

from ..builder import LARGE, MAX_MAGNITUDE, Builder, Rejected, require
from ..case import Case, describe
from .defined import is_defined
from .shapes import computed_shape
from .sizes import Symbol, cut

PROBES = 4
MAX_WORK = 5_000_000
"""Roughly, the multiplications of a graph at its bounds."""
# For each role of an axis: how often it varies, and its bounds in small and in large graphs.
ROLES = {
    "batch": (0.45, [2, 3, 4, 5, 9], [2, 3, 4]),
    "channels": (0.25, [5, 9, 17, 20, 35], [9, 17, 35, 70]),
    "height": (0.8, [6, 9, 10, 13, 17], [13, 17, 24, 30, 33, 40, 66]),
    "width": (0.85, [7, 9, 12, 18, 25], [14, 18, 25, 34, 48, 67]),
    "length": (0.9, [7, 9, 13, 17, 33, 40], [20, 33, 50, 65, 70, 130, 260]),
    "depth": (0.5, [5, 8, 17, 33, 66], [17, 40, 65, 130, 300, 1030]),
}
ROLES_BY_RANK = {
    1: ["length"],
    2: ["length", "depth"],
    3: ["batch", "channels", "length"],
    4: ["batch", "channels", "height", "width"],
    5: ["batch", "channels", "depth", "height", "width"],
}


class Varying(int):
    """A size that varies. As a number it is its bound."""

    probes: tuple[int, ...]
    origin: tuple[str, int] | None
    """A tensor and its axis that have this size."""

    def __new__(cls, bound: int, probes: Sequence[int], origin: Any = None) -> Self:
        size = super().__new__(cls, bound)
        size.probes, size.origin = tuple(probes), origin
        return size


def trace(size: int) -> tuple[int, ...]:
    """At the bounds and at each probe."""
    return (int(size), *getattr(size, "probes", [size] * PROBES))


class RangedBuilder(Builder):
    def __init__(self, seed: int, max_elements: int, precision: type) -> None:
        super().__init__(seed, max_elements, np.float32, precision)
        self.probes: dict[str, list[np.ndarray]] = {}
        """The values at the probes, of each tensor that has other ones there."""
        self.symbols: dict[str, Symbol] = {}
        self.extents: dict[str, Varying] = {}
        self.declared: dict[str, tuple[int | str | None, ...]] = {}
        self.exact: set[str] = set()
        self.work: dict[str, int] = {}
        self.starts_at_zero = self.chance(0.2)

    # Sizes

    def extent(self, role: str, size: int) -> int:
        if not self.chance(ROLES[role][0]):
            return size
        name = role + self.choose(["", "", "2"] if role in ("length", "depth") else [""])
        if name not in self.extents:
            self._add_symbol(name, ROLES[role][2 if self.max_elements == LARGE else 1])
        return self.extents[name]

    def _add_symbol(self, name: str, bounds: list[int]) -> None:
        bound = self.choose(bounds)
        step = self.choose(
            [s for s in (1, 1, 1, 1, 1, 2, 2, 3, 4, 8, 32) if s == 1 or 2 * s < bound]
        )
        bound -= bound % step
        while bound in self.extents.values():  # `source` tells symbols apart by their bounds
            bound += step
        low = self.choose([low for low in (1, 1, 1, 2, 3, 5, 8, bound // 2) if low <= bound // 2])
        low = 0 if self.starts_at_zero and self.chance(0.6) else -(-low // step) * step
        sizes = range(low, bound + 1, step)
        probes = [low, self.choose([low, bound]), self.choose(sizes), self.choose(sizes)]
        self.symbols[name], self.extents[name] = Symbol(sizes), Varying(bound, probes)

    def _with_extents(self, shape: list[int]) -> list[int]:
        roles = ROLES_BY_RANK.get(len(shape), [])
        if len(shape) == 3 and self.chance(0.5):
            roles = ["batch", "length", "depth"]
        return [self.extent(role, max(size, 1)) for role, size in zip(roles, shape, strict=True)]

    def dims(self, *sizes: int) -> str | np.ndarray:
        return computed_shape(self, sizes)

    def varies(self, size: int) -> bool:
        return isinstance(size, Varying)

    def shape(self, name: str) -> tuple[int, ...]:
        shapes = [value.shape for value in (self.values[name], *self.probes.get(name, []))]
        return tuple(
            Varying(bound, probes, (name, axis)) if set(probes) - {bound} else bound
            for axis, (bound, *probes) in enumerate(zip(*shapes, strict=True))
        )

    def axes(self, shape: Sequence[int]) -> tuple[int | str | None, ...]:
        """As a model declares them. None is a size that varies and is no symbol's."""
        names = {trace(size): name for name, size in self.extents.items()}
        return tuple(names.get(trace(size)) if self.varies(size) else size for size in shape)

    def _is_float(self, name: str, shape: Sequence[int] | None = None) -> bool:
        if not super()._is_float(name, shape):
            return False
        return shape is None or list(map(trace, shape)) == list(map(trace, self.shape(name)))

    def finish_subgraph(self, inputs: list[str], outputs: list[str]) -> GraphProto:
        # ONNX Runtime would refuse a size for the sake of a node that nothing needs.
        self.nodes = Case(self.nodes, outputs, self.weights, self.values).pruned().nodes
        return super().finish_subgraph(inputs, outputs)

    def _describe(self, name: str) -> ValueInfoProto:
        axes = [None if self.varies(size) else size for size in self.shape(name)]
        return describe(name, self.values[name], axes)

    # Tensors

    def weight(self, value: np.ndarray) -> str:
        name = super().source(value)
        self.weights.add(name)
        return name

    def source(self, value: np.ndarray, shape: Sequence[int] | None = None) -> str:
        """Without a `shape`, an axis varies if its size is a symbol's bound."""
        original = next((name for name in self.probes if self.values.get(name) is value), None)
        if shape is None:
            by_bound = {int(size): size for size in self.extents.values()}
            guess = [by_bound.get(size, size) for size in np.shape(value)]
            shape = self.shape(original) if original else guess
        name = super().source(value)
        if any(map(self.varies, shape)):
            shapes = list(zip(*map(trace, shape), strict=True))[1:]
            self.probes[name] = [cut(value, list(sizes)) for sizes in shapes]
            self.declared[name] = tuple(map(self._now_and_then_renamed, self.axes(shape)))
        return name

    def _now_and_then_renamed(self, axis: int | str | None) -> int | str | None:
        is_in_use = any(axis in axes for axes in self.declared.values())
        if not isinstance(axis, str) or not is_in_use or not self.chance(0.1):
            return axis
        sizes = self.symbols[axis].sizes
        with_one = range(min(sizes[0], 1), sizes[-1] + 1)
        self.symbols.setdefault(f"other_{axis}", Symbol(self.choose([sizes, with_one]), axis))
        return f"other_{axis}"

    def input(self, shape: Sequence[int]) -> str:
        if None in self.axes(shape):
            return self._corner_of_weight(shape, 1.0)
        require(math.prod(shape) <= self.max_elements)
        self.visible.append(self.source(self.normal(shape), shape))
        return self.visible[-1]

    def parameter(self, shape: Sequence[int], scale: float = 1.0) -> str:
        """Where its sizes vary, an input or a part of a weight."""
        varying = [size for size in shape if isinstance(size, Varying)]
        if not varying and self.chance(0.92):
            return self.weight(self.normal(shape, scale))
        can_slice = varying and all(size.origin for size in varying)
        if None in self.axes(shape) or (can_slice and self.chance(0.25)):
            return self._corner_of_weight(shape, scale)
        return self.source(self.normal(shape, scale), shape)

    def _corner_of_weight(self, shape: Sequence[int], scale: float) -> str:
        axes = [axis for axis, size in enumerate(shape) if self.varies(size)]
        ends = self.dims(*(shape[axis] for axis in axes))
        table = self.normal([size + 2 * self.varies(size) for size in shape], scale)
        return self.Slice(table, np.zeros(len(axes), np.int64), ends, np.int64(axes))

    # Nodes

    def unbounded(self, op_type: str, *operands: Any, **attributes: Any) -> str:
        name = super().unbounded(op_type, *operands, **attributes)
        self.exact.add(name)
        return name

    def node(self, op_type: str, count: int, operands: Any, attributes: Any) -> list[str]:
        names = super().node(op_type, count, operands, attributes)
        for value in (value for name in names for value in self.probes.get(name, [])):
            require(value.dtype.kind != "f" or np.all(np.abs(value) < MAX_MAGNITUDE))
        return names

    def total_work(self, nodes: Sequence[NodeProto]) -> int:
        return sum(self.work[node.name] for node in nodes)

    def _run(self, node: NodeProto) -> tuple[list[np.ndarray], list[np.ndarray]]:
        require(is_defined(node, [self.values[name].shape for name in node.input if name]))
        # Probes keep twin symbols equal, so they miss branches whose sizes the data then chooses.
        require(node.op_type != "If" or not any(name.startswith("other_") for name in self.symbols))
        probes = self._run_probes(node)
        values, twins = super()._run(node)
        self.work[node.name] = self._work(node, values[0])
        require(self.total_work([*self.nodes, node]) <= MAX_WORK)
        for k, name in enumerate(node.output if probes else []):
            results = [outputs[k] for outputs in probes]
            require(all(result.ndim == values[k].ndim for result in results))
            self.probes[name] = results
        return values, twins

    def _run_probes(self, node: NodeProto) -> list[list[np.ndarray]]:
        case = Case([node], list(node.output), self.weights, self.values)
        fixed = case.feed
        varying = [name for name in fixed if name in self.probes]
        case.axes.update({name: [None] * fixed[name].ndim for name in varying})
        feeds = [fixed | {name: self.probes[name][k] for name in varying} for k in range(PROBES)]
        for feed in feeds:
            operands = [feed.get(name, self.values[name]) for name in node.input if name]
            require(is_defined(node, [operand.shape for operand in operands]))
        if not varying:
            return []
        try:
            session = reference_session(case.model())
            return [session.run(None, feed) for feed in feeds]
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise Rejected from error

    def _work(self, node: NodeProto, result: np.ndarray) -> int:
        shapes = [self.values[name].shape for name in node.input if name]
        depth = 0
        if "Conv" in node.op_type:
            depth = math.prod(shapes[3 if node.op_type == "QLinearConv" else 1][1:])
        elif "MatMul" in node.op_type or "Gemm" in node.op_type:
            depth = shapes[0][-1]
        elif node.op_type in ("LSTM", "GRU", "RNN"):
            depth = 4 * (shapes[1][-1] + shapes[2][-1])
        elif node.op_type.endswith("Attention"):
            depth = 2 * max(shapes[1])
        return result.size * (depth + 8)
