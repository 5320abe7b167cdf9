"""Products, reductions, transforms and losses along axes whose sizes have ranges."""

import numpy as np
import pytest

from harness import NATIVE, RangedGraph, RunError, check_ranges, ops_at_bound
from harness.builds import quick


def check(build, g, target, tolerance=1e-4, **how):
    bundle = check_ranges(build, g, quick(target), tolerance=tolerance, **how)
    assert ops_at_bound(bundle) == []
    return bundle


def test_products(build, target):
    g = RangedGraph(b=range(1, 4), i=range(1, 14), j=range(1, 41), k=range(1, 36))
    left, right, matrix = g.input(["b", "i", "j"]), g.input(["b", "j", "k"]), g.input(["j", "k"])
    g.output(g.MatMul(left, right), g.MatMul(left, g.input(["j"])))
    g.output(g.Gemm(matrix, matrix, g.input(["k"]), transA=1, alpha=0.5))
    g.output(g.Einsum(left, matrix, equation="bij,jk->kbi"))
    g.output(g.Einsum(matrix, left, equation="jk,bij->bik"))
    g.output(g.Einsum(left, right, equation="bij,bjk->ik"))
    g.output(g.Einsum(left, g.input([1, "i", "j"]), equation="...j,...j->..."))
    g.output(g.Einsum(g.input(["b", "i", "i"]), equation="bii->b"))
    g.output(g.Trilu(left, np.int64(1)), g.PRelu(left, g.input(["i", 1])))
    check(build, g, target)


def test_reductions_and_running_totals(build, target):
    g = RangedGraph(17, rows=range(1, 12), length=range(1, 5001))
    x = g.input(["rows", 2, "length"])
    for axis in 0, 2:
        g.output(g.ReduceLogSumExp(x, axes=[axis], keepdims=0), g.ReduceMin(x, axes=[axis]))
        g.output(g.ArgMax(x, axis=axis), g.ArgMin(x, axis=axis, select_last_index=1))
        g.output(g.Softmax(x, axis=axis), g.LogSoftmax(x, axis=axis), g.Hardmax(x, axis=axis))
        g.output(g.CumSum(x, np.int64(axis), reverse=axis // 2, exclusive=axis // 2))
    g.output(g.ReduceL2(x), g.ReduceMean(g.Abs(x), axes=[0, 2]), g.CumSum(x, np.int64(2)))
    check(build, g, target)


def test_softmax_joins_axes_in_old_opsets(build):
    g = RangedGraph(11, height=range(1, 9), width=range(1, 20))
    x = g.input([2, "height", 3, "width"])
    g.output(g.Softmax(x), g.LogSoftmax(x, axis=2), g.Hardmax(x))
    check(build, g, NATIVE)


def test_an_empty_axis_has_no_greatest_element(build):
    g = RangedGraph(length=range(9))
    g.output(g.ArgMax(g.input(["length"])))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"length": 1}])
    with pytest.raises(RunError, match="the axis to search is empty"):
        bundle.run(g.feed_at(length=0))


def test_transforms_of_ranged_batches(build):
    g = RangedGraph(batch=range(1, 4), frames=range(1, 6), time=range(320, 1001))
    signal = g.input(["batch", "time", 1])
    g.output(g.STFT(signal, np.int64(90), g.normal(320)))
    g.output(g.DFT(g.input(["batch", "frames", 12, 2]), axis=2, inverse=1))
    g.output(g.DFT(signal, np.int64(512), onesided=1))
    check(build, g, NATIVE, tolerance=1e-3)


def test_transforms_of_ranged_lengths(build):
    g = RangedGraph(batch=range(1, 3), length=range(2, 71), signal=range(70, 100))
    x = g.input(["batch", "length", 2])
    length = g.Gather(g.Shape(x), np.int64(1))
    signal = g.input(["batch", "signal", 1])
    g.output(g.DFT(x, inverse=1), g.DFT(signal, onesided=1), g.DFT(x, g.Add(length, length)))
    g.output(g.DFT(x, inverse=1, onesided=1))
    g.output(g.STFT(signal, np.int64(9), g.HammingWindow(length)))
    check(build, g, NATIVE, tolerance=1e-3)


def test_losses_and_determinants(build):
    g = RangedGraph(batch=range(1, 6), classes=range(3, 12), length=range(1, 9))
    scores = g.input(["batch", "classes", "length"])
    labels = g.input(["batch", "length"], values=lambda shape: g.random.integers(0, 3, shape))
    weights = g.Abs(g.input(["classes"]))
    g.output(*g.SoftmaxCrossEntropyLoss(scores, labels, weights, outputs=2))
    g.output(g.NegativeLogLikelihoodLoss(scores, labels, ignore_index=1, reduction="none"))
    g.output(g.Det(g.input(["batch", "length", "length"])))
    bundle = check(build, g, NATIVE)
    feed = g.feed_at(batch=2, classes=5, length=3)
    feed[labels][1, 2] = 5
    with pytest.raises(RunError):
        bundle.run(feed)
