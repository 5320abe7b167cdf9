"""Gathers, scatters and selections over ranges of sizes."""

import numpy as np
import pytest

from harness import NATIVE, RangedGraph, check_ranges, ops_at_bound
from harness.builds import quick
from harness.shapes import ints, size_of


def indices_below(g, shape, limit):
    """Integers from the data, as far from 0 as the one number in `limit` allows."""
    return g.Mod(g.input(shape, values=lambda bounds: g.random.integers(0, 99, bounds)), limit)


def test_gathers_and_scatters(build):
    g = RangedGraph(opset=18, batch=range(1, 5), n=range(3, 12), m=range(1, 4))
    x = g.Neg(g.input(["batch", "n", 3]))
    n = size_of(g, x, 1)
    g.output(g.Gather(x, np.int64(0), axis=1, name="first"), g.Gather(x, np.int64(-1), axis=1))
    g.output(g.Gather(x, ints(2, -3, 0, -1), axis=1), g.Gather(x, g.Sub(n, ints(2)), axis=1))
    elements, updates = indices_below(g, ["batch", "m", 2], n), g.input(["batch", "m", 2])
    g.output(g.GatherElements(x, elements, axis=1))
    g.output(g.GatherElements(x, indices_below(g, ["batch", "m", 2], ints(3)), axis=2))
    g.output(g.ScatterElements(x, elements, updates, axis=1, reduction="add"))
    g.output(g.GatherND(x, indices_below(g, ["batch", "m", 1], n), batch_dims=1))
    rows = indices_below(g, ["m", 1], size_of(g, x, 0))
    g.output(g.ScatterND(x, rows, g.input(["m", "n", 3]), reduction="max"))
    lengths = g.Add(indices_below(g, ["batch"], n), ints(1))
    g.output(g.ReverseSequence(x, lengths, batch_axis=0, time_axis=1))
    bundle = check_ranges(build, g, quick(NATIVE))
    assert ops_at_bound(bundle) == []
    assert "first" not in bundle.algorithms


@pytest.mark.full
def test_writing_into_a_cache(build):
    g = RangedGraph(opset=24, batch=range(1, 4), n=range(5, 12), m=range(1, 4))
    cache, updates = g.input(["batch", "n", 2]), g.input(["batch", "m", 2])
    g.output(g.TensorScatter(cache, updates, indices_below(g, ["batch"], ints(3))))
    g.output(g.TensorScatter(cache, updates, indices_below(g, ["batch"], ints(9)), mode="circular"))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


def test_top_k(build):
    g = RangedGraph(batch=range(1, 5), n=range(3, 20))
    x = g.Neg(g.input(["batch", "n"]))
    g.output(*g.TopK(x, ints(3), outputs=2), *g.TopK(x, size_of(g, x, 1), largest=0, outputs=2))
    g.output(*g.TopK(x, g.Min(size_of(g, x, 0), ints(2)), axis=0, outputs=2))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


def test_selections_by_the_data(build):
    g = RangedGraph(n=range(1, 9), m=range(1, 4))
    x = g.input(["n", "m"], values=lambda shape: g.random.integers(0, 2, shape).astype("f4"))
    keeps = g.Greater(g.input(["n"]), np.float32(-0.5))
    g.output(g.NonZero(x), g.Compress(x, keeps, axis=0), g.Compress(x, keeps))
    g.output(*g.Unique(x, outputs=4), *g.Unique(x, axis=0, sorted=0, outputs=4))
    check_ranges(build, g, quick(NATIVE))


def test_non_max_suppression(build):
    g = RangedGraph(batch=range(1, 4), classes=range(1, 4), n=range(1, 20))
    boxes, scores = g.input(["batch", "n", 4]), g.input(["batch", "classes", "n"])
    g.output(g.NonMaxSuppression(boxes, scores, ints(4), np.float32([0.1]), np.float32([-0.5])))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []
