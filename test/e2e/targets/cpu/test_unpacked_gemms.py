"""Matmuls by a matrix that the run gives: read in place for few rows, and else packed."""

import numpy as np
import onnx

from harness import NATIVE, Graph, RangedGraph, castnn, check_against_reference, check_ranges
from harness.builds import quick, sanitized

# Rows, depth and columns; whether the right operand is transposed; whether it stays unpacked.
GEMMS = [
    (1, 37, 1100, False, True),
    (3, 70, 301, False, True),
    (13, 75, 2100, False, True),
    (20, 5300, 19, False, True),
    (1, 2101, 37, True, True),
    (7, 100, 1003, True, True),
    (65, 40, 33, False, False),
    (30, 43, 37, True, False),
]


def gemms():
    g = Graph()
    for rows, depth, columns, is_transposed, _ in GEMMS:
        lhs = g.input([rows, depth])
        rhs = g.Transpose(g.input([columns, depth])) if is_transposed else g.input([depth, columns])
        g.output(g.Relu(g.Add(g.MatMul(lhs, rhs), g.normal(columns))))
    return g


def test_results(build, cpu_target):
    g = gemms()
    check_against_reference(build(g, sanitized(cpu_target)), g)


def test_which_stay_unpacked(cpu_target, tmp_path):
    onnx.save(gemms().model(), tmp_path / "m.onnx")
    options = "--emit-ir", "selected", "--target", cpu_target.name
    ir = castnn("compile", tmp_path / "m.onnx", *options).stdout
    matmuls = [line for line in ir.splitlines() if "graph.matmul" in line]
    assert ["unpacked_gemm" in line for line in matmuls] == [gemm[-1] for gemm in GEMMS]
    assert "depth_parts" in matmuls[3]


def test_threads_give_the_same_bits(build):
    g = gemms()
    bundle = build(g, quick(NATIVE))
    for alone, shared in zip(bundle.run(g.feed), bundle.run(g.feed, threads=3), strict=True):
        np.testing.assert_array_equal(alone, shared)


def test_batches_and_columns_that_vary(build):
    g = RangedGraph(batch=range(1, 4), count=range(1, 700))
    queries, table = g.input(["batch", 2, 600], "queries"), g.input(["count", 600], "table")
    g.output(g.MatMul(queries, g.Transpose(table)))
    g.output(g.MatMul(queries, g.input(["batch", 600, "count"], "columns")))
    check_ranges(build, g, sanitized(NATIVE))
