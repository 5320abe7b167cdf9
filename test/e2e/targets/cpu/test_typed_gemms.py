"""Matmuls of float64, int32 and int64."""

import numpy as np
import pytest

from harness import Graph, assert_outputs_close
from harness.builds import quick
from harness.ranges import RangedGraph, check_ranges
from harness.targets import NATIVE


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
def test_every_way_to_the_panels(build, cpu_target, dtype):
    g, expected, algorithms = Graph(), [], {}

    def numbers(*shape):
        """Integers are so large that their sums wrap."""
        if dtype is np.float64:
            return g.random.standard_normal(shape)
        return g.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)

    def add(algorithm, lhs, rhs, is_constant):
        a, b = numbers(*lhs), numbers(*rhs)
        name = f"matmul{len(expected)}"
        g.output(g.MatMul(g.input(a), b if is_constant else g.input(b), name=name))
        expected.append(a @ b)
        algorithms[name] = algorithm

    add("tiled", (1, 70), (70, 127), True)
    add("tiled", (2, 37), (37, 150), False)
    add("tiled", (205, 530), (530, 35), False)
    add("tiled", (2, 3, 13, 9), (3, 9, 31), True)
    add("tiled", (7, 5), (5, 2), True)
    add("plain", (7, 50), (50, 1), False)
    a, b, c = numbers(19, 14), numbers(21, 19), numbers(21)
    g.output(g.Gemm(g.input(a), g.input(b), c, transA=1, transB=1))
    expected.append(a.T @ b.T + c)

    bundle = build(g, quick(cpu_target))
    assert algorithms.items() <= bundle.algorithms.items()
    assert_outputs_close(bundle.run(g.feed), expected, 1e-13)


def test_sizes_that_vary(build):
    g = RangedGraph(n=range(1, 4), m=range(1, 15), k=range(1, 301), c=range(1, 28))

    def doubles(*shape):
        return g.input(shape, values=g.random.standard_normal)

    x = doubles("n", "m", "k")
    g.output(g.MatMul(x, doubles("k", "c")), g.MatMul(x, doubles("n", "k", 9)))
    g.output(g.MatMul(doubles("n", "m", 5), g.random.standard_normal((5, 16))))
    bundle = check_ranges(build, g, quick(NATIVE), tolerance=1e-13)
    assert "tiled" in bundle.algorithms.values()
