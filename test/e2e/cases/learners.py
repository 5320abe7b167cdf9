"""Models that scikit-learn, XGBoost and LightGBM have fitted, as their exporters write them."""

import numpy as np
import onnx
from onnx import compose, helper

OPSETS = {"": 18, "ai.onnx.ml": 3}


def table(rows=240, features=6):
    """Features on several scales, and a number that follows from them."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, features))
    y = x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] + 0.3 * random.standard_normal(rows)
    return (x * np.linspace(0.5, 2, features) + 0.25).astype(np.float32), y


def classes_of(y, count):
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def side_by_side(models):
    """One model with the outputs of all, which are named after their keys. They share input X."""
    nodes, weights, outputs, functions, opsets = [], [], [], [], dict(OPSETS)
    for name, model in models.items():
        graph = compose.add_prefix(model, f"{name}.", rename_functions=False).graph
        functions += model.functions
        nodes += [helper.make_node("Identity", ["X"], [graph.input[0].name]), *graph.node]
        weights += graph.initializer
        outputs += [helper.make_empty_tensor_value_info(output.name) for output in graph.output]
        opsets = {opset.domain: opset.version for opset in model.opset_import} | opsets
    x = onnx.ValueInfoProto(name="X", type=graph.input[0].type)
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    graph = helper.make_graph(nodes, "learners", [x], outputs, weights)
    return helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=10)
