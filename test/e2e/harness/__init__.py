"""Builds small ONNX models, compiles them with castnn, runs them and checks the results.

def test_relu(build, target):
    graph = Graph()
    graph.output(graph.Relu(graph.input([2, 3])))
    check_against_reference(build(graph, target), graph)
"""

from .bundle import Bundle, RunError, compile_model, refusal
from .compare import assert_close, assert_outputs_close, check_against_reference, reference
from .graph import Graph
from .programs import CASTNN, ROOT, call, castnn
from .ranges import RangedGraph, check_ranges, ops_at_bound
from .targets import NATIVE, TARGETS, Target

__all__ = [
    "CASTNN",
    "NATIVE",
    "ROOT",
    "TARGETS",
    "Bundle",
    "Graph",
    "RangedGraph",
    "RunError",
    "Target",
    "assert_close",
    "assert_outputs_close",
    "call",
    "castnn",
    "check_against_reference",
    "check_ranges",
    "compile_model",
    "ops_at_bound",
    "reference",
    "refusal",
]
