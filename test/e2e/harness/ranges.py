"""Models whose inputs have ranges of sizes."""

import itertools

import numpy as np

from .compare import assert_outputs_close, reference_session
from .graph import Graph


class RangedGraph(Graph):
    """`RangedGraph(n=range(1, 9))` has a size `n` that varies, which `input(["n", 3])` uses.

    `feed` has the inputs at their bounds, and `feed_at` cuts those down.
    """

    def __init__(self, opset=17, seed=0, **ranges):
        super().__init__(opset, seed)
        self.ranges, self._axes = ranges, {}

    def input(self, shape, name=None, values=None):
        """`values` makes the elements for a shape; by default they are random floats."""
        bounds = [self.ranges[size][-1] if isinstance(size, str) else size for size in shape]
        name = super().input(values(bounds) if values else bounds, name, declared=shape)
        self._axes[name] = shape
        return name

    @property
    def options(self):
        return [f"--dim={name}={r[0]}..{r[-1]}/{r.step}" for name, r in self.ranges.items()]

    def feed_at(self, **sizes):
        def cut(name):
            corner = tuple(slice(sizes.get(size, size)) for size in self._axes[name])
            return np.array(self.feed[name][corner], order="C")

        return {name: cut(name) for name in self.feed}

    def sizes_to_try(self, between=4):
        """Every corner of the ranges, and some sizes between."""
        corners = itertools.product(*[(r[0], r[-1]) for r in self.ranges.values()])
        random = np.random.default_rng(0)
        inner = [[int(random.choice(r)) for r in self.ranges.values()] for _ in range(between)]
        return [dict(zip(self.ranges, sizes, strict=True)) for sizes in [*corners, *inner]]


def check_ranges(build, graph, target, *options, sizes=None, tolerance=1e-5):
    """Compiles one bundle, holds it against ONNX Runtime at many sizes, and gives it."""
    bundle = build(graph, target, *graph.options, *options)
    session = reference_session(graph.model())
    for size in sizes or graph.sizes_to_try():
        feed = graph.feed_at(**size)
        names = [f"{output.name} at {size}" for output in graph.outputs]
        assert_outputs_close(bundle.run(feed), session.run(None, feed), tolerance, names)
    return bundle


def ops_at_bound(bundle):
    return [kernel["nodes"] for kernel in bundle.manifest["kernels"] if kernel.get("at_bound")]
