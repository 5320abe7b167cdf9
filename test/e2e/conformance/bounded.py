"""Turns a backend test into one whose first operand has a size that the data decides."""

from functools import cached_property

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .cases import Case

JUNK_ROWS = 2


class BoundedCase(Case):
    """The operand gets rows of junk, and a Slice with a run-time end takes them off again."""

    def __init__(self, case):
        super().__init__(case.data)
        self.original = case
        self.operand = case.model.graph.node[0].input[0]

    @staticmethod
    def suits(case):
        """Slice has taken its limits as operands since opset 10."""
        graph = case.model.graph
        if len(graph.node) != 1 or not graph.node[0].input or not case.has_only_tensors:
            return False
        operand = graph.node[0].input[0]
        is_free = operand in case.inputs and operand not in case.fixed
        is_recent = case.model.opset_import[0].version >= 10
        return is_free and is_recent and len(case.inputs[operand].dims) > 0

    @property
    def fixed(self):
        return self.original.fixed | {"first_row"}

    @cached_property
    def inputs(self):
        inputs = dict(self.original.inputs)
        rows = numpy_helper.to_array(inputs.pop(self.operand))
        filler = {"f": np.nan, "O": "junk"}.get(rows.dtype.kind, 99)
        junk = np.full((JUNK_ROWS, *rows.shape[1:]), filler)
        added = {
            "with_junk": np.concatenate([rows, junk.astype(rows.dtype)]),
            "first_row": np.int64([0]),
            "row_count": np.int64([len(rows)]),
        }
        return inputs | {name: numpy_helper.from_array(x) for name, x in added.items()}

    @cached_property
    def model(self):
        model = onnx.load(self.path)
        cut = helper.make_node("Slice", ["with_junk", "first_row", "row_count"], [self.operand])
        model.graph.node.insert(0, cut)
        return model
