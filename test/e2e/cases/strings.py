"""Graphs with strings, some of which the model knows."""

import numpy as np
from onnx import numpy_helper

from cases.classical_ml import MlGraph

KNOWN = ["red", "green", "blue", "", "grün", '*/ "\\n" ??/', "nul\0inside"]
UNKNOWN = ["Red", "re", "redd", "nul\0other", "nul", "雪"]


def strings(*texts):
    return np.array(texts, object)


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


class StringGraph(MlGraph):
    def __init__(self, ml_opset=4, rows=9):
        super().__init__(ml_opset, rows)
        self.opset = 21

    def choices(self, columns, values, dtype=object):
        """An input of rows whose elements are drawn from `values`."""
        options = np.array(values, dtype)
        return self.input(["n", columns], values=lambda shape: self.random.choice(options, shape))

    def words(self, columns):
        return self.choices(columns, KNOWN + UNKNOWN)


def text_model(signature, nodes, header=""):
    opsets = '"": 21, "ai.onnx.ml": 4, "com.microsoft": 1'
    return f"<ir_version: 10, opset_import: [{opsets}]{header}> g {signature} {{ {nodes} }}"
