"""Grows a graph one node at a time, running each in ONNX Runtime as it comes.

Knowing every value, the builder needs no shape rules of its own, and can turn down a node whose
result rounding would decide. For that it keeps a twin of each value, to which it adds noise.
"""

import copy
import itertools
import math

import numpy as np
from onnx import helper

from harness import reference

from .case import Case, describe

MAX_ELEMENTS = 6000
MAX_MAGNITUDE = 1e3
NOISE = 1e-6
MAX_DRIFT = 1e-4
SIZES = [1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 8, 9, 12, 16, 17, 33]


class Rejected(Exception):
    """The nodes of this step are not valid, or not a fair test."""


def magnitude(value):
    """What an error in any element is measured against."""
    return np.abs(value) + np.sqrt(np.mean(np.square(value, dtype=np.float64))) + 0.1


class Builder:
    """`g.Conv(x, w, pads=...)` adds a node and gives its output; an array becomes a weight."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.names = (f"g{seed}_{number}" for number in itertools.count())
        self.nodes, self.visible = [], []
        self.values, self.twins, self.weights = {}, {}, set()

    def subgraph(self):
        """A builder whose nodes stay apart, and can use everything that is visible here."""
        inner = copy.copy(self)
        inner.nodes, inner.visible = [], list(self.visible)
        return inner

    def finish_subgraph(self, inputs, outputs):
        outputs = [self.Identity(name) for name in outputs]
        inputs, outputs = ([describe(n, self.values[n]) for n in ns] for ns in (inputs, outputs))
        return helper.make_graph(self.nodes, next(self.names), inputs, outputs)

    # Random choices

    def chance(self, probability):
        return self.random.random() < probability

    def choose(self, options):
        if not len(options):
            raise Rejected
        return options[self.random.integers(len(options))]

    def between(self, low, high):
        """Both are included."""
        return self.choose(range(low, high + 1))

    def size(self):
        return self.choose(SIZES)

    def normal(self, shape, scale=1.0):
        if math.prod(shape) > 4 * MAX_ELEMENTS:
            raise Rejected
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    # Tensors

    def shape(self, name):
        return self.values[name].shape

    def source(self, value):
        """An input of the graph, or of a subgraph."""
        name = next(self.names)
        self.values[name] = self.twins[name] = np.asarray(value)
        return name

    def input(self, shape):
        self.visible.append(self.source(self.normal(shape)))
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
        return self.input(shape)

    def axis(self, x):
        return self.between(0, len(self.shape(x)) - 1)

    def _is_float(self, name, shape=None):
        return self.values[name].dtype == np.float32 and shape in (None, self.shape(name))

    # Nodes

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *operands, **attributes: self.node(op_type, 1, operands, attributes)[0]

    def node(self, op_type, count, operands, attributes):
        inputs = [self._operand(operand) for operand in operands]
        if op_type == "ReduceMean" and self.values[inputs[0]].size == 0:
            raise Rejected  # the standard leaves the mean of nothing undefined
        outputs = [next(self.names) for _ in range(count)]
        node = helper.make_node(op_type, inputs, outputs, f"{op_type}_{outputs[0]}", **attributes)
        for name, value, twin in zip(outputs, *self._run(node), strict=True):
            self.values[name], self.twins[name] = value, self._with_noise(value, twin)
        self.nodes.append(node)
        self.visible += outputs
        return outputs

    def _operand(self, operand):
        if isinstance(operand, str):
            return operand
        return self.weight(np.float32(operand) if isinstance(operand, float) else operand)

    def _run(self, node):
        case = Case([node], list(node.output), self.weights, self.values)
        try:
            model, twins = case.model(), {name: self.twins[name] for name in case.feed}
            return reference(model, case.feed), reference(model, twins)
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise Rejected from error

    def _with_noise(self, value, twin):
        if value.size > MAX_ELEMENTS or value.shape != twin.shape:
            raise Rejected
        if value.dtype.kind != "f" or value.size == 0:
            if not np.array_equal(value, twin):
                raise Rejected
            return twin
        if not np.all(np.abs(value) < MAX_MAGNITUDE):
            raise Rejected
        if not np.all(np.abs(twin - value) <= MAX_DRIFT * magnitude(value)):
            raise Rejected
        noise = NOISE * magnitude(value) * self.normal(value.shape)
        return np.asarray(twin + noise, value.dtype)
