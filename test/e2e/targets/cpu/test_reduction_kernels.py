"""Reductions along any axes, at sizes on both sides of each kernel's thresholds."""

import itertools

import numpy as np

from harness import NATIVE, Graph, assert_close
from harness.builds import quick

FUNCTIONS = {"ReduceSum": np.sum, "ReduceMax": np.max, "ReduceMin": np.min, "ReduceProd": np.prod}


def check(bundle, g, wanted):
    for number, (got, want) in enumerate(zip(bundle.run(g.feed), wanted, strict=True)):
        assert_close(got, want, 3e-6, f"output {number}")


def test_columns_of_large_matrices(build, cpu_target):
    g, wanted = Graph(opset=18), []
    for name, shape, axes in [
        ("ReduceSum", (131, 2101), (0,)),
        ("ReduceSum", (3, 1103, 5, 17), (1,)),
        ("ReduceSum", (301, 331, 3), (0, 1)),
        ("ReduceMax", (7, 5, 301, 29), (0, 2)),
        ("ReduceMin", (9, 30011), (0,)),
        ("ReduceProd", (8, 33001), (0,)),
    ]:
        x = g.normal(*shape)
        x.flat[[0, 5000, -1]] = np.nan, np.inf, -np.inf
        g.output(g.node(name, g.input(x), np.int64(axes), keepdims=0))
        with np.errstate(invalid="ignore"):
            wanted.append(FUNCTIONS[name](x.astype(np.float64), axes))
    check(build(g, quick(cpu_target)), g, wanted)


def test_number_types_and_short_rows(build, cpu_target):
    g, wanted = Graph(opset=20), []
    for dtype, names in [
        ("f4", ["ReduceSum", "ReduceMin"]),
        ("f8", ["ReduceSum", "ReduceMax"]),
        ("i4", ["ReduceProd", "ReduceMin"]),
        ("i8", ["ReduceSum", "ReduceMin"]),
        ("u4", ["ReduceMax"]),
        ("i1", ["ReduceMax"]),
        ("u1", ["ReduceMin"]),
        ("?", ["ReduceMin"]),
    ]:
        x = g.random.integers(-(2**31), 2**31, (37, 19, 3)).astype(dtype)
        x = g.random.random(x.shape) < 0.97 if dtype == "?" else x
        values = g.input(x)
        for name, axes in itertools.product(names, [(0,), (2,), (1, 2)]):
            g.output(g.node(name, values, np.int64(axes), keepdims=0))
            wanted.append(FUNCTIONS[name](x, axes).astype(dtype))
    check(build(g, quick(cpu_target)), g, wanted)


def test_positions_of_extremes(build):
    g, wanted = Graph(opset=18), []
    x = g.random.integers(-3, 4, (21, 45, 3)).astype("f4")
    x[g.random.random(x.shape) < 0.02] = np.nan
    for values in (x, np.nan_to_num(x).astype("i1")):
        given = g.input(values)
        for axis, name, last in [(0, "ArgMax", 0), (1, "ArgMin", 1), (2, "ArgMax", 1)]:
            function = getattr(np, name.lower())
            g.output(g.node(name, given, axis=axis, select_last_index=last, keepdims=0))
            from_end = values.shape[axis] - 1 - function(np.flip(values, axis), axis)
            wanted.append(from_end if last else function(values, axis))
        g.output(g.ArgMin(g.Flatten(given), axis=1, keepdims=0))
        wanted.append(values.reshape(len(x), -1).argmin(1))
    check(build(g, quick(NATIVE)), g, wanted)


def test_running_totals_across_rows(build, cpu_target):
    g, wanted = Graph(), []
    for shape, axis, dtype, backward in [
        ((70, 2101), 0, "f4", False),
        ((2, 33, 7, 9), 1, "f4", True),
        ((5, 50), 0, "f8", False),
        ((40, 67), 0, "i8", True),
        ((3, 40, 11), 1, "i4", False),
    ]:
        x = g.normal(*shape, scale=100).astype(dtype)
        g.output(g.CumSum(g.input(x), np.int64(axis), reverse=backward, exclusive=backward))
        exact = x.astype(np.float64)
        sums = np.flip(np.flip(exact, axis).cumsum(axis), axis) - exact
        wanted.append((sums if backward else exact.cumsum(axis)).astype(dtype))
    check(build(g, quick(cpu_target)), g, wanted)


def test_batches_of_dot_products(build):
    g, wanted = Graph(), []
    for batch in (7, 9):
        a, b = g.normal(batch, 45), g.normal(batch, 45)
        g.output(g.Einsum(g.input(a), g.input(b), equation="bd,bd->b"))
        wanted.append((a.astype(np.float64) * b).sum(1))
    check(build(g, quick(NATIVE)), g, wanted)


def test_log_softmax_does_not_underflow(build, target):
    g, wanted = Graph(), []
    for shape, axis in [((140, 1003), 1), ((9, 3), 1), ((21, 13), 0)]:
        x = g.normal(*shape, scale=300)
        x[0, 0], x[1, 1], x[2, 2] = -np.inf, np.nan, np.inf
        g.output(g.Neg(g.LogSoftmax(g.input(x), axis=axis)))
        with np.errstate(invalid="ignore"):
            shifted = x.astype(np.float64) - x.max(axis, keepdims=True)
        wanted.append(np.log(np.exp(shifted).sum(axis, keepdims=True)) - shifted)
    check(build(g, quick(target)), g, wanted)
