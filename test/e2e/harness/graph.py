"""A terse way to write ONNX models in tests."""

import itertools

import numpy as np
from onnx import helper, numpy_helper


class Graph:
    """Collects nodes, and a seeded random value for each input in `feed`.

    `graph.Conv(x, w, pads=[1] * 4)` adds a node and gives its output's name. An operand is such a
    name, a NumPy array (which becomes a weight) or None (left out). `outputs=N` gives a list of N
    names, and `name` names the node.
    """

    def __init__(self, opset=17, seed=0):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.feed = {}
        self.nodes, self.inputs, self.outputs, self.weights = [], [], [], []
        self._numbers = itertools.count()

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def input(self, shape_or_value, name=None, declared=None):
        """An input fed with the given array, or with random floats of the given shape.

        `declared` is the shape that the model states, where that has unknown sizes.
        """
        given = isinstance(shape_or_value, np.ndarray | np.generic)
        value = np.asarray(shape_or_value) if given else self.normal(*shape_or_value)
        name = name or self._fresh("input")
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, dtype, declared or value.shape))
        self.feed[name] = value
        return name

    def weight(self, value, name=None):
        name = name or self._fresh("weight")
        self.weights.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def output(self, *names):
        self.outputs += [helper.make_empty_tensor_value_info(name) for name in names]

    def node(self, op_type, *operands, outputs=None, name=None, domain=None, **attributes):
        """`outputs` is a count or a list of names."""
        name = name or self._fresh(op_type)
        if isinstance(outputs, list):
            results = outputs
        else:
            results = [self._fresh(op_type.lower()) for _ in range(outputs or 1)]
        names = [self._operand(operand) for operand in operands]
        self.nodes.append(
            helper.make_node(op_type, names, results, name=name, domain=domain, **attributes)
        )
        return results if outputs else results[0]

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return lambda *operands, **attributes: self.node(op_type, *operands, **attributes)

    def model(self):
        graph = helper.make_graph(self.nodes, "test", self.inputs, self.outputs, self.weights)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(domain, 1) for domain in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _operand(self, operand):
        if operand is None:
            return ""
        return operand if isinstance(operand, str) else self.weight(operand)

    def _fresh(self, stem):
        return f"{stem}_{next(self._numbers)}"
