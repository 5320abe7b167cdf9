"""Finds ONNX's self-contained backend tests, and reads their models and data."""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from .node_tests import node_tests

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = "pytorch-converted", "pytorch-operator", "simple"

# ONNX's tests pass even shapes and axes as inputs, which a static compiler must know. These are
# the operators that have such an operand at each position; the reductions join the second.
_SHAPING = {
    0: "BlackmanWindow ConstantOfShape HammingWindow HannWindow Loop MelWeightMatrix Range",
    1: "AffineGrid CenterCropPad Col2Im CumProd CumSum DFT Expand MelWeightMatrix OneHot Pad Range "
    "Reshape Resize Slice Split SplitToSequence Squeeze STFT Tile TopK Unsqueeze Upsample",
    2: "Col2Im DFT MaxUnpool Range Resize SequenceInsert Slice",
    3: "Pad Resize Slice STFT",
    4: "Slice",
}
# How many operands have values that matter, where the others only give a size or a type.
_OPERANDS_READ = {"CastLike": 1, "SequenceLength": 0, "Shape": 0, "Size": 0}


def _decides_a_shape(op_type, position):
    if op_type.startswith("Reduce"):
        return position == 1
    return op_type in _SHAPING.get(position, "").split()


def _add_shaping_values(graph, names):
    """Walks backward, so that it meets each node after all that use it."""
    for node in reversed(graph.node):
        matters = not names.isdisjoint(node.output)
        for attribute in node.attribute:
            names.update(output.name for output in attribute.g.output if matters)
            _add_shaping_values(attribute.g, names)
        read = _OPERANDS_READ.get(node.op_type, len(node.input))
        if matters:
            names.update(filter(None, node.input[:read]))
        names.update(x for k, x in enumerate(node.input) if x and _decides_a_shape(node.op_type, k))
    return names


class Case:
    """One model with one set of data."""

    def __init__(self, data):
        self.data = data
        self.name = data.parent.name
        self.path = data.parent / "model.onnx"

    @cached_property
    def model(self):
        return onnx.load(self.path)

    @property
    def has_only_tensors(self):
        graph = self.model.graph
        return all(x.type.HasField("tensor_type") for x in [*graph.input, *graph.output])

    @cached_property
    def inputs(self):
        """TensorProtos by name; a list of arrays for a sequence, and None for an empty optional."""
        weights = {weight.name for weight in self.model.graph.initializer}
        declared = [x for x in self.model.graph.input if x.name not in weights]
        return {x.name: self._value(f"input_{k}", x.type) for k, x in enumerate(declared)}

    @cached_property
    def fixed(self):
        """The names of the inputs that become constants."""
        return _add_shaping_values(self.model.graph, set()) & self.inputs.keys()

    def mismatch(self, outputs):
        """How `outputs` differ from the expected ones, by ONNX's own tolerance; empty if not."""
        settings = self.path.with_name("data.json")
        tolerance = {"rtol": 1e-3, "atol": 1e-7}
        if settings.exists():
            tolerance |= {
                k: v for k, v in json.loads(settings.read_text()).items() if k in tolerance
            }
        for k, (got, declared) in enumerate(zip(outputs, self.model.graph.output, strict=True)):
            want = to_arrays(self._value(f"output_{k}", declared.type))
            if problem := _difference(got, want, **tolerance):
                return f"output {k} {problem}"
        return ""

    def _value(self, stem, kind):
        content = (self.data / f"{stem}.pb").read_bytes()
        if kind.HasField("sequence_type"):
            return numpy_helper.to_list(onnx.SequenceProto.FromString(content))
        if kind.HasField("optional_type"):
            return numpy_helper.to_optional(onnx.OptionalProto.FromString(content))
        return onnx.TensorProto.FromString(content)


def to_arrays(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _structure(value):
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return "absent" if value is None else "a tensor"


def _difference(got, want, rtol, atol):
    if _structure(got) != _structure(want):
        return f"is {_structure(got)}, not {_structure(want)}"
    if not isinstance(want, np.ndarray):
        problems = (
            _difference(*pair, rtol, atol) for pair in zip(got or [], want or [], strict=True)
        )
        return next(filter(None, problems), "")
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if "float" in want.dtype.name:
        rtol = max(rtol, 2**-6) if want.dtype.name == "bfloat16" else rtol
        close = np.isclose(got.astype(float), want.astype(float), rtol, atol, equal_nan=True)
    else:
        close = got == want
    wrong = np.flatnonzero(~close)
    if wrong.size == 0:
        return ""
    return f"has {got.flat[wrong[0]]} at {wrong[0]}, not {want.flat[wrong[0]]}"


@cache
def all_cases():
    suites = [node_tests(), *(DATA / name for name in SUITES)]
    return [Case(data) for suite in suites for data in sorted(suite.glob("*/test_data_set_*"))]
