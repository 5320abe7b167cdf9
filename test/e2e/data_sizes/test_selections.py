"""Sizes that depend on the data, and their way through the operators that follow them."""

import numpy as np
import pytest

from harness import NATIVE, Graph, RunError, check_against_reference
from harness.builds import quick


def ints(*values):
    return np.array(values, np.int64)


def rows_where(g, x, mask):
    """`x[mask]`, as PyTorch exports it."""
    return g.GatherND(x, g.Transpose(g.NonZero(mask)))


def check_thresholds(bundle, g, thresholds, tolerance=1e-5):
    for threshold in thresholds:
        check_against_reference(bundle, g, g.feed | {"t": np.array(threshold, "f4")}, tolerance)


def selected_rows(g):
    """Some of nine rows of three numbers: all of them if the input `t` is -9, and none if 9."""
    x, keys = g.input([9, 3]), g.input([9])
    return rows_where(g, x, g.Greater(keys, g.input([], "t")))


def test_shapes_follow_the_run_time_size(build):
    g = Graph(opset=18)
    rows = selected_rows(g)
    shape = g.Shape(rows)
    count = g.Gather(shape, np.int64(0))
    columns = g.Transpose(rows)
    g.output(rows, columns, shape, g.Size(rows), g.Flatten(columns, axis=0))
    g.output(g.Reshape(columns, ints(-1)), g.Reshape(rows, ints(3, -1)), g.Unsqueeze(rows, ints(0)))
    g.output(g.Add(g.ConstantOfShape(shape), rows), g.Range(np.int64(0), count, np.int64(2)))
    g.output(g.Expand(g.input([3]), shape), g.Tile(rows, ints(2, 2)))
    g.output(g.Concat(rows, g.input([2, 3]), rows, axis=0), g.Concat(rows, rows, axis=1))
    g.output(g.Concat(columns, columns, axis=1), *g.Split(rows, ints(1, 2), axis=1, outputs=2))
    for start, end, step in [(0, 4, 1), (1, 99, 2), (-2, 99, 1), (0, -1, 1), (-1, -99, -2)]:
        g.output(g.Slice(rows, ints(start), ints(end), ints(0), ints(step)))
    check_thresholds(build(g), g, [-9, 0, 0.9, 9])


def test_junk_past_the_run_time_size_does_not_count(build):
    g = Graph(opset=18)
    rows = selected_rows(g)
    for name in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceLogSumExp"]:
        g.output(g.node(name, rows, ints(0)))
    g.output(g.ArgMin(rows), g.Softmax(rows, axis=0), g.LogSoftmax(rows, axis=0))
    g.output(g.CumSum(rows, np.int64(0), reverse=1), g.Gather(rows, np.int64(-1)))
    g.output(g.Gemm(rows, g.normal(3, 5), g.normal(5)), g.LayerNormalization(rows, g.normal(3)))
    g.output(g.Conv(g.Unsqueeze(rows, ints(1)), g.normal(4, 1, 2)), g.NonZero(g.Relu(rows)))
    g.output(*g.Unique(g.Round(rows), outputs=4), *g.Unique(g.Sign(rows), axis=0, outputs=4))
    g.output(g.Compress(rows, np.array([True, False, True, True]), axis=0))
    places = g.Transpose(g.NonZero(g.Greater(g.input([9]), "t")))
    g.output(g.ScatterND(g.input([9]), places, g.Cast(g.Squeeze(places, ints(1)), to=1)))
    check_thresholds(build(g), g, [-9, -0.5, 0])


def test_a_detector_head(build, target):
    """Thresholds and sorts each class, joins the classes, and suppresses overlaps among them."""
    g = Graph(opset=18)
    corners = g.random.uniform(0, 10, [60, 2]).astype(np.float32)
    boxes = g.input(np.hstack([corners, corners + g.random.uniform(2, 6, [60, 2]).astype("f4")]))
    scores, threshold = g.input([60, 3]), g.input([], "t")
    found = []
    for label in range(3):
        own = g.Gather(scores, np.int64(label), axis=1)
        mask = g.Greater(own, threshold)
        own = rows_where(g, own, mask)
        k = g.ReduceMin(g.Concat(ints(12), g.Shape(own), axis=0))
        best, order = g.TopK(own, k, outputs=2)
        labels = g.Expand(np.int64(label), g.Shape(best))
        found.append([g.Gather(rows_where(g, boxes, mask), order), best, labels])
    all_boxes, best, labels = (g.Concat(*parts, axis=0) for parts in zip(*found, strict=True))
    batch = g.Unsqueeze(all_boxes, ints(0)), g.Unsqueeze(best, ints(0, 1))
    kept = g.NonMaxSuppression(*batch, ints(1 << 62), np.float32([0.3]))
    kept = g.Slice(g.Gather(kept, np.int64(2), axis=1), ints(0), ints(15))
    g.output(*[g.Gather(values, kept) for values in (all_boxes, best, labels)])
    bundle = build(g, target)
    assert bundle.manifest["outputs"][0]["shape"] == [15, 4]
    check_thresholds(bundle, g, [-9, 1, 1.8, 9])


def test_the_count_of_a_mask_is_a_bounded_size(build):
    """`x[mask] = v`, as PyTorch exports it."""
    g = Graph(opset=18)
    x = g.input([7, 11])
    mask = g.Greater(x, g.input([], "t"))
    count = g.ReduceSum(g.Reshape(g.Cast(mask, to=7), ints(-1)))
    values = g.Reshape(g.Expand(g.input([1]), g.Concat(count, ints(1), axis=0)), ints(-1))
    g.output(values, g.ScatterND(x, g.Transpose(g.NonZero(mask)), values))
    bundle = build(g, quick(NATIVE))
    assert bundle.manifest["outputs"][0]["shape"] == [77]
    check_thresholds(bundle, g, [-9, 0, 9])


def test_sorting_with_ties(build):
    g = Graph()
    x = g.input(g.random.integers(0, 9, [3, 70]).astype(np.float32))
    g.output(*g.TopK(x, ints(70), outputs=2), *g.TopK(x, ints(5), largest=0, outputs=2))
    g.output(*g.TopK(x, g.input(ints(2)), axis=0, outputs=2), *g.Unique(x, sorted=0, outputs=4))
    check_against_reference(build(g), g)


def test_run_time_sizes_that_disagree_give_a_status(build):
    g = Graph()
    x, y = g.input(np.float32([1, 2, 3, 0]), "x"), g.input(np.float32([0, 4, 5, 6]), "y")
    g.output(g.Add(g.NonZero(x), g.NonZero(y)))
    bundle = build(g)
    check_against_reference(bundle, g)
    check_against_reference(bundle, g, g.feed | {"y": np.float32([0, 0, 5, 0])})
    with pytest.raises(RunError):
        bundle.run(g.feed | {"y": np.float32([0, 0, 5, 6])})


def test_a_selection_among_constants_has_a_static_size(build):
    g = Graph()
    positions = g.Cast(g.NonZero(ints(1, 0, 1, 1)), to=1)
    g.output(g.Pad(g.Mul(g.input([1]), positions), ints(0, 1, 0, 1)))
    bundle = build(g)
    assert bundle.manifest["outputs"][0]["shape"] == [1, 5]
    check_against_reference(bundle, g)
