"""A graph together with the value that each of its tensors should take."""

from dataclasses import dataclass, field, replace

import numpy as np
from onnx import NodeProto, helper, numpy_helper, printer

OPSETS = {"": 23, "com.microsoft": 1}


def names_used(node):
    """The node's operands, and what its subgraphs take from outside."""
    used = [name for name in node.input if name]
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in body.input} | {n for i in body.node for n in i.output}
        used += [name for inner in body.node for name in names_used(inner) if name not in own]
    return list(dict.fromkeys(used))


def describe(name, value, axes=None):
    dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(name, dtype, axes or value.shape)


@dataclass(frozen=True)
class Case:
    """Whatever a node uses and no node gives is a weight if named in `weights`, else an input."""

    nodes: list[NodeProto] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    weights: set[str] = field(default_factory=set)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    """For an output, the input whose buffer it shares."""
    by_bounds: bool = False
    """Whether error bounds around float64 judge the outputs, and not `values`."""
    axes: dict[str, tuple] = field(default_factory=dict)
    """For a tensor whose sizes vary, its shape as a model would declare it."""

    def state_options(self):
        feed = self.feed
        pairs = [(self.states.get(name), name) for name in self.outputs]
        return [f"--state={given}={taken}" for given, taken in pairs if given in feed]

    def sources(self):
        made = {name for node in self.nodes for name in node.output}
        used = [name for node in self.nodes for name in names_used(node)]
        return [name for name in dict.fromkeys(used) if name not in made]

    @property
    def feed(self):
        return {name: self.values[name] for name in self.sources() if name not in self.weights}

    def model(self):
        weights = [name for name in self.sources() if name in self.weights]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [describe(name, value, self.axes.get(name)) for name, value in self.feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
            [numpy_helper.from_array(self.values[name], name) for name in weights],
        )
        opsets = [helper.make_opsetid(*entry) for entry in OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

    def __str__(self):
        shapes = {name: self.axes.get(name, self.values[name].shape) for name in self.sources()}
        lines = [f"{name}: {self.values[name].dtype}{list(s)}" for name, s in shapes.items()]
        lines += [printer.to_text(node).strip() for node in self.nodes]
        return "\n".join([*lines, "outputs: " + ", ".join(self.outputs), *self.state_options()])

    def save(self, folder):
        """As ONNX test data, which `castnn verify` takes."""
        data = folder / "test_data_set_0"
        data.mkdir(parents=True)
        (folder / "model.onnx").write_bytes(self.model().SerializeToString())
        for kind, names in (("input", self.feed), ("output", self.outputs)):
            for number, name in enumerate(names):
                tensor = numpy_helper.from_array(self.values[name], name)
                (data / f"{kind}_{number}.pb").write_bytes(tensor.SerializeToString())

    def with_outputs(self, outputs):
        return replace(self, outputs=outputs).pruned()

    def pruned(self):
        """Without the nodes that no output needs."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(names_used(node))
        return replace(self, nodes=kept[::-1])


def combine(cases):
    """One graph that holds all the cases side by side, so that one program serves them all."""
    return Case(
        [node for case in cases for node in case.nodes],
        [name for case in cases for name in case.outputs],
        {name for case in cases for name in case.weights},
        {name: value for case in cases for name, value in case.values.items()},
        {output: given for case in cases for output, given in case.states.items()},
        all(case.by_bounds for case in cases),
    )
