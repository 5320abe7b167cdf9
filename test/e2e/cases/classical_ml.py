"""Graphs of `ai.onnx.ml` operators, with a batch that varies."""

import numpy as np

from harness import RangedGraph

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]


class MlGraph(RangedGraph):
    """`g.ml("Scaler", x, scale=[2.0])` adds a node, and makes its results outputs."""

    def __init__(self, ml_opset=3, rows=37):
        super().__init__(n=range(1, rows + 1))
        self.ml_opset = ml_opset

    def rows(self, features, dtype=np.float32, scale=1.0):
        return self.input(
            ["n", features], values=lambda shape: self.normal(*shape, scale=scale).astype(dtype)
        )

    def floats(self, *shape, scale=1.0):
        return self.normal(*shape, scale=scale).ravel().tolist()

    def ml(self, op_type, *operands, **attributes):
        count = 2 if op_type.endswith("Classifier") else 1
        results = self.node(op_type, *operands, outputs=count, domain="ai.onnx.ml", **attributes)
        self.output(*results)
        return results

    def sizes_to_try(self, between=1):
        return super().sizes_to_try(between)

    def model(self):
        model = super().model()
        for opset in model.opset_import:
            if opset.domain == "ai.onnx.ml":
                opset.version = self.ml_opset
        return model
