"""Grows a graph one node at a time, running each in ONNX Runtime as it comes.

Knowing every value, the builder needs no shape rules of its own, and can turn down a node whose
result rounding would decide. For that it keeps a twin of each value, to which it adds noise.
"""

import copy
import itertools
import math

import numpy as np
from onnx import TensorProto, helper

from harness.compare import reference_session

from .case import Case, describe

SMALL, LARGE = 6000, 400_000
"""The most elements in a tensor: mostly few, at times enough for several tasks or fused groups."""
MAX_MULTIPLICATIONS = 20_000_000
MAX_MAGNITUDE = 1e3
# For each precision: the noise of each node, and the most that it may grow to.
NOISE = {np.float32: 1e-6, np.float16: 3e-4}
MAX_DRIFT = {np.float32: 1e-4, np.float16: 6e-3}
JUMPS = "Floor Ceil Round Sign Shrink Greater GreaterOrEqual Less ArgMax ArgMin Hardmax TopK Cast"
JUMPS += " Mod QuantizeLinear"
SIZES = [1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 8, 9, 12, 16, 17, 33]
LONG_SIZES = [*SIZES, 64, 100, 127, 257, 640, 1024, 2051, 5003]
"""For graphs with rows, depths and channels that need several blocks or tasks."""
THIN_SIZES = [1, 1, 1, 1, 2, 2, 3, 16]
"""For graphs in which loops vanish, strides coincide and windows meet mostly padding."""
MICROSOFT = {"domain": "com.microsoft"}


class Rejected(Exception):
    """The nodes of this step are not valid, or not a fair test."""


def require(condition):
    if not condition:
        raise Rejected


def magnitude(value):
    """What an error in any element is measured against."""
    size = np.abs(value)
    ordinary = np.where(size < MAX_MAGNITUDE, size, 0)
    return size + np.sqrt(np.mean(np.square(ordinary, dtype=np.float64))) + 0.1


class Builder:
    """`g.Conv(x, w, pads=...)` adds a node and gives its output; an array becomes a weight."""

    def __init__(self, seed, max_elements, real, precision, sizes=SIZES):
        """Tensors have the type `real`, and results must stand rounding to `precision`."""
        self.max_elements, self.real, self.precision = max_elements, real, precision
        self.sizes = sizes
        self.random = np.random.default_rng(seed)
        self.names = (f"g{seed}_{number}" for number in itertools.count())
        self.nodes, self.visible = [], []
        self.values, self.twins, self.weights = {}, {}, set()
        self.bounded = set()
        """The tensors whose size the data decides."""

    def subgraph(self):
        """A builder whose nodes stay apart, and can use everything that is visible here."""
        inner = copy.copy(self)
        inner.nodes, inner.visible = [], list(self.visible)
        return inner

    def finish_subgraph(self, inputs, outputs):
        outputs = [self.Identity(name) for name in outputs]
        inputs, outputs = ([self._describe(name) for name in names] for names in (inputs, outputs))
        return helper.make_graph(self.nodes, next(self.names), inputs, outputs)

    def _describe(self, name):
        return describe(name, self.values[name])

    def mark(self):
        return len(self.nodes), len(self.visible)

    def undo(self, mark):
        """Takes back the nodes that came after the mark."""
        del self.nodes[mark[0] :], self.visible[mark[1] :]

    def hide_bounded(self, mark):
        """The results since the mark, all but the last, have sizes that the data decides."""
        self.bounded.update(self.visible[mark[1] : -1])
        del self.visible[mark[1] : -1]

    # Random choices

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, options):
        require(len(options))
        return options[self.random.integers(len(options))]

    def between(self, low, high):
        """Both are included."""
        return self.choose(range(low, high + 1))

    def size(self):
        return self.choose(self.sizes)

    def extent(self, role, size):
        """The size of a new input's axis, which in a graph with ranges may vary."""
        return size

    def dims(self, *sizes):
        """A shape as an operand, which a graph with ranges computes."""
        return np.array(sizes, np.int64)

    def normal(self, shape, scale=1.0):
        require(math.prod(shape) <= 4 * self.max_elements)
        return np.asarray(self.random.standard_normal(shape, np.float32) * scale, self.real)

    # Tensors

    def shape(self, name):
        return self.values[name].shape

    def source(self, value):
        """An input of the graph, or of a subgraph."""
        name = next(self.names)
        self.values[name] = self.twins[name] = np.asarray(value)
        return name

    def input(self, shape):
        """Now and then a weight, from which the compiler must compute what follows."""
        self.visible.append((self.weight if self.chance(0.07) else self.source)(self.normal(shape)))
        return self.visible[-1]

    def weight(self, value):
        name = self.source(value)
        self.weights.add(name)
        return name

    def parameter(self, shape, scale=1.0):
        """Mostly a new weight; at times one that is in use already, or an input."""
        alike = [name for name in sorted(self.weights) if self._is_float(name, tuple(shape))]
        if alike and self.chance(0.3):
            return self.choose(alike)
        return (self.source if self.chance(0.1) else self.weight)(self.normal(shape, scale))

    def like(self, x):
        return self.choose([name for name in self.visible if self._is_float(name, self.shape(x))])

    def pick(self, ranks=range(7)):
        """A float tensor, most often the latest."""
        fitting = [n for n in self.visible if self._is_float(n) and len(self.shape(n)) in ranks]
        if fitting and self.chance(0.95):
            return fitting[-1] if self.chance(0.7) else self.choose(fitting)
        shape = [self.size() for _ in range(self.choose(ranks[:5]))]
        if len(shape) > 2:
            shape[0] = self.choose([1, 1, 2])
        if shape and self.chance(0.03):
            shape[self.between(0, len(shape) - 1)] = 0
        return self.input(self._with_extents(shape))

    def _with_extents(self, shape):
        return shape

    def latest(self, rank):
        """Mostly the newest float tensor, if it has this rank and any elements; else None."""
        name = self.visible[-1] if self.visible and self.chance(0.8) else None
        fits = name and self._is_float(name) and len(self.shape(name)) == rank
        return name if fits and self.values[name].size else None

    def axis(self, x):
        return self.between(0, len(self.shape(x)) - 1)

    def _is_float(self, name, shape=None):
        return self.values[name].dtype == self.real and shape in (None, self.shape(name))

    # Nodes

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *operands, **attributes: self.node(op_type, 1, operands, attributes)[0]

    def node(self, op_type, count, operands, attributes):
        node = self._make_node(op_type, count, operands, attributes)
        values, twins = self._run(node)
        if op_type in ("Conv", "ConvTranspose", "MatMul"):
            weights = self.shape(node.input[1])
            depth = self.shape(node.input[0])[-1] if op_type == "MatMul" else math.prod(weights[1:])
            require(values[0].size * depth <= MAX_MULTIPLICATIONS)
        for name, value, twin in zip(node.output, values, twins, strict=True):
            self.values[name], self.twins[name] = value, self._with_noise(value, twin)
        self.nodes.append(node)
        self.visible += node.output
        return list(node.output)

    def unbounded(self, op_type, *operands, **attributes):
        """A node whose result may be tiny, huge or infinite, and so is hidden from later steps."""
        node = self._make_node(op_type, 1, operands, attributes)
        (name,) = node.output
        (self.values[name],), (self.twins[name],) = self._run(node)
        self.nodes.append(node)
        return name

    def _make_node(self, op_type, count, operands, attributes):
        inputs = [self._operand(operand) for operand in operands]
        # The standard leaves the mean of nothing undefined, and ONNX Runtime may crash on it.
        takes_mean = op_type in ("ReduceMean", "InstanceNormalization")
        require(not takes_mean or self.values[inputs[0]].size)
        # With 11 bits, rounding would too often decide the side of a jump.
        require(self.precision != np.float16 or op_type not in JUMPS.split())
        # What should be exactly 0 may be a speck of rounding in the reference and in its twin.
        if op_type == "Sign" or attributes.get("to") == TensorProto.BOOL:
            size = np.abs(self.values[inputs[0]])
            require(not np.any((size > 0) & (size < MAX_DRIFT[np.float32])))
        outputs = [next(self.names) for _ in range(count)]
        return helper.make_node(op_type, inputs, outputs, f"{op_type}_{outputs[0]}", **attributes)

    def _operand(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        return self.weight(self.real(operand) if isinstance(operand, float) else operand)

    def _run(self, node):
        case = Case([node], list(node.output), self.weights, self.values)
        feed = case.feed
        try:
            session = reference_session(case.model())
            values, twins = session.run(None, feed), session.run(None, self._twins_of(feed))
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise Rejected from error
        # A value next to a jump passes it only if its noise has the right sign, so both are tried.
        if node.op_type in JUMPS.split():
            mirrored = session.run(None, self._twins_of(feed, mirrored=True))
            for value, twin in zip(values, mirrored, strict=True):
                self._require_near(value, twin)
        return values, twins

    def _twins_of(self, feed, mirrored=False):
        twins = {name: self.twins[name] for name in feed}
        for name, value in feed.items():
            if mirrored and value.dtype.kind == "f" and twins[name] is not value:
                twins[name] = np.asarray(2 * value - twins[name], value.dtype)
        return twins

    def _require_near(self, value, twin):
        require(value.shape == twin.shape)
        if value.dtype.kind != "f" or value.size == 0:
            require(np.array_equal(value, twin))
        else:
            require(np.all(np.abs(twin - value) <= MAX_DRIFT[self.precision] * magnitude(value)))

    def _with_noise(self, value, twin):
        require(value.size <= self.max_elements)
        is_real = value.dtype.kind == "f" and value.size > 0
        require(not is_real or np.all(np.abs(value) < MAX_MAGNITUDE))
        self._require_near(value, twin)
        if not is_real:
            return twin
        noise = NOISE[self.precision] * magnitude(value) * self.normal(value.shape)
        return np.asarray(twin + noise, value.dtype)
