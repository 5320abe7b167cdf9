"""Reductions along any axes, at sizes on both sides of each kernel's thresholds."""

import numpy as np

from harness import Graph, assert_close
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
