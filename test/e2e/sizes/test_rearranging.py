"""Operators that pad, cut, join and regroup tensors whose sizes vary, and shape arithmetic."""

import numpy as np
import pytest
from onnx import numpy_helper

from harness import NATIVE, RangedGraph, check_ranges, ops_at_bound
from harness.builds import quick
from harness.shapes import assert_mismatch, data_dependent_outputs, ints, size_of

END = np.iinfo(np.int64).max


def check_all(build, g, target=NATIVE, **options):
    bundle = check_ranges(build, g, quick(target), **options)
    assert ops_at_bound(bundle) == []
    assert data_dependent_outputs(bundle) == []
    return bundle


def test_pad(build):
    g = RangedGraph(opset=19, n=range(4, 12), m=range(0, 4))
    x, extra = g.Neg(g.input(["n", "n"])), size_of(g, g.input(["m"]), 0)
    symbolic = g.Concat(extra, ints(0, 1), extra, axis=0)
    for mode in ("constant", "edge", "reflect", "wrap"):
        g.output(g.Pad(x, ints(1, 2, 3, 0), mode=mode), g.Pad(x, symbolic, mode=mode))
    g.output(g.Pad(x, ints(-1, 2, 1, -2), np.float32(3)), g.Pad(x, ints(-1, 0, 1, 0), mode="edge"))
    g.output(g.Pad(x, ints(0, 9, 0, 13), mode="wrap"), g.Pad(x, g.Neg(symbolic)))
    g.output(g.Pad(g.input([3, 2]), symbolic, g.input([])))
    g.output(g.CenterCropPad(x, ints(7, 6)), g.CenterCropPad(x, g.Add(extra, ints(5)), axes=[1]))
    check_all(build, g)


def test_a_convolution_absorbs_zero_padding(build, target):
    g = RangedGraph(height=range(2, 12), width=range(2, 20))
    x = g.Neg(g.input([1, 4, "height", "width"]))
    odd = g.Mod(size_of(g, x, 3), ints(2))
    to_even = g.Concat(ints(0, 0, 0, 0, 0, 0, 0), odd, axis=0)
    for pads, own in [(ints(0, 0, 1, 2, 0, 0, 1, 0), 0), (ints(0, 0, 0, 0, 0, 0, 1, 1), 1)]:
        padded = g.Pad(x, pads, name=f"pad {own}")
        g.output(g.Conv(padded, g.normal(8, 4, 3, 3), strides=[2, 1], pads=[own] * 4))
    g.output(g.Conv(g.Pad(x, to_even, name="pad 2"), g.normal(8, 4, 2, 2), strides=[2, 2]))
    bundle = check_all(build, g, target)
    for kernel in bundle.manifest["kernels"]:
        if any(node.startswith("pad") for node in kernel["nodes"]):
            assert any(node.startswith("Conv") for node in kernel["nodes"])


def test_slice(build):
    g = RangedGraph(n=range(0, 10), m=range(0, 13))
    x, other = g.Neg(g.input([2, "n"])), size_of(g, g.input(["m"]), 0)
    limits = [(1, END, 1), (0, -1, 1), (-3, END, 1), (2, 5, 1), (-4, -1, 2), (1, END, 3)]
    limits += [(-1, -END, -1), (5, 1, -2), (-2, 0, -1), (20, END, 1)]
    for start, end, step in limits:
        g.output(g.Slice(x, ints(start), ints(end), ints(1), ints(step)))
    shifted = g.Sub(other, ints(5))
    for start, end in [(ints(0), other), (other, ints(END)), (g.Neg(other), ints(END))]:
        g.output(g.Slice(x, start, end, ints(1)))
    g.output(g.Slice(x, shifted, other, ints(1)), g.Slice(x, other, shifted, ints(1), ints(-1)))
    g.output(g.Slice(g.normal(30, 2), other, g.Add(other, size_of(g, x, 1))))
    check_all(build, g, sizes=g.sizes_to_try(between=20))


def test_split_join_and_repeat(build):
    g = RangedGraph(opset=18, n=range(5, 12), m=range(1, 5))
    x, y = g.Neg(g.input(["n", 3])), g.input(["m", 3])
    n, m = size_of(g, x, 0), size_of(g, y, 0)
    g.output(*g.Split(x, num_outputs=2, outputs=2))
    parts = g.Concat(m, ints(1), g.Sub(g.Sub(n, m), ints(1)), axis=0)
    g.output(*g.Split(x, parts, outputs=3))
    g.output(g.Concat(x, y, x, axis=0), g.Concat(g.normal(2, 3), y, axis=0), g.Concat(x, x, axis=1))
    g.output(g.Tile(y, ints(2, 2)), g.Tile(x, g.Concat(ints(1), m, axis=0)))
    g.output(g.Expand(g.Unsqueeze(y, ints(1)), g.Concat(ints(1), n, ints(1), axis=0)))
    columns = g.Transpose(x)
    g.output(g.Flatten(columns, axis=0), g.Reshape(columns, ints(-1, 3)), g.Squeeze(x))
    pieces = g.SequenceInsert(g.SplitToSequence(x, parts), y)
    g.output(g.ConcatFromSequence(g.SequenceErase(pieces, np.int64(1)), axis=0))
    g.output(g.ConcatFromSequence(g.SplitToSequence(x, axis=1, keepdims=0), axis=0, new_axis=1))
    check_all(build, g)


def test_blocks_of_pixels(build):
    g = RangedGraph(batch=range(1, 3), channels=range(4, 13, 4), side=range(2, 9, 2))
    for channels in ("channels", 8):
        x = g.Neg(g.input(["batch", channels, "side", "side"]))
        g.output(*[g.DepthToSpace(x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")])
        g.output(g.SpaceToDepth(x, blocksize=2))
    check_all(build, g)


def test_tensors_made_from_sizes(build):
    g = RangedGraph(n=range(1, 12), m=range(1, 5))
    x = g.input(["n", "m"])
    n, m = (g.Gather(g.Shape(x), np.int64(axis)) for axis in (0, 1))
    zero, real = np.int64(0), g.Cast(n, to=1)
    g.output(g.Range(zero, n, np.int64(1)), g.Range(n, m, np.int64(-2)), g.Range(zero, n, m))
    g.output(g.Range(np.float32(0), real, np.float32(1)))
    g.output(g.Range(real, np.float32(0.5), np.float32(-1.5)))
    g.output(g.ConstantOfShape(g.Shape(x)), g.EyeLike(x, k=1))
    g.output(g.OneHot(g.Range(np.int64(-2), m, np.int64(1)), n, np.float32([2, 5])))
    check_all(build, g)


def test_shape_arithmetic_stays_symbolic(build):
    g = RangedGraph(n=range(1, 41), m=range(1, 7))
    shape = g.Shape(g.input(["n", "m"]))
    n, real = g.Gather(shape, ints(0)), g.Cast(shape, to=1)
    reals = [g.Floor(g.Mul(real, np.float32(0.6))), g.Ceil(g.Div(real, np.float32(3)))]
    reals += [
        g.Mul(real, np.float32(1.5)),
        g.Floor(g.Div(g.Add(real, np.float32(1)), np.float32(2))),
    ]
    reals += [g.Mul(g.Ceil(g.Div(real, np.float32(7))), np.float32(7))]
    sizes = [g.Cast(value, to=7) for value in reals]
    wanted = g.Concat(n, ints(-1), axis=0)
    sizes += [g.Where(g.Equal(wanted, ints(-1)), ints(1), wanted), g.ReduceProd(shape)]
    sizes += [g.Mod(g.Sub(ints(7), g.Mod(n, ints(7))), ints(7)), g.Mod(g.Neg(n), ints(4))]
    sizes += [g.Div(n, g.Gather(shape, ints(1))), g.Mod(n, g.Gather(shape, ints(1)))]
    sizes += [g.Min(shape, ints(3)), g.Clip(shape, np.int64(2), np.int64(5)), g.ReduceMax(shape)]
    sizes += [g.Cast(g.Cast(shape, to=6), to=7), g.Where(g.Less(n, ints(9)), ints(2), n)]
    g.output(*[g.ConstantOfShape(size) for size in sizes])
    check_all(build, g, sizes=g.sizes_to_try(between=20))


@pytest.mark.parametrize(
    ("make", "valid", "invalid", "reason"),
    [
        (lambda g, x: g.Squeeze(x, ints(2)), 1, 2, "does not have size 1"),
        (lambda g, x: g.SpaceToDepth(x, blocksize=2), 4, 3, "whole blocks"),
        (lambda g, x: g.Split(x, ints(2, 3), axis=2, outputs=2)[1], 5, 6, "do not add up"),
        (lambda g, x: g.Pad(x, ints(0, 0, -3, 0, 0, 0, 0, 0)), 4, 2, "negative"),
        (lambda g, x: g.Gather(x, np.int64(-4), axis=2), 4, 3, "out of range"),
        (lambda g, x: g.TopK(x, ints(3), axis=2, outputs=2)[0], 3, 2, "k is larger"),
        (lambda g, x: g.Conv(x, g.normal(1, 2, 3, 1)), 3, 2, "does not fit"),
    ],
)
def test_a_size_that_the_model_cannot_take(build, make, valid, invalid, reason):
    g = RangedGraph(n=range(1, 7))
    g.output(make(g, g.input([1, 2, "n", 2])))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"n": valid}])
    assert_mismatch(bundle, g.feed_at(n=invalid), reason)


def test_ranges_from_zero(build):
    g = RangedGraph(opset=19, n=range(0, 6), m=range(0, 4))
    x, y = g.Neg(g.input(["n", 2])), g.input(["m", 2])
    g.output(g.Pad(x, ints(1, 0, 2, 1)), g.Concat(x, y, axis=0), g.Tile(x, ints(2, 1)))
    g.output(g.Resize(x, None, np.float32([2, 1])), g.Resize(x, None, np.float32([1, 2.5])))
    g.output(g.Pad(x, ints(0, 1, 0, 1), mode="edge"), g.NonZero(x))
    g.output(g.Range(*[g.Gather(g.Shape(z), np.int64(0)) for z in (y, x)], np.int64(1)))
    check_ranges(build, g, quick(NATIVE))


def test_a_sequence_follows_a_range(build):
    g = RangedGraph(n=range(1, 7))
    g.output(g.SequenceLength(g.SplitToSequence(g.input(["n", 2]))))
    check_ranges(build, g, quick(NATIVE))


def test_powers_of_sizes_and_the_range_of_old_exporters(build):
    g = RangedGraph(n=range(1, 8))
    x = g.input(["n", "n"])
    g.output(g.Reshape(x, g.Pow(size_of(g, x, 0), np.int64(2))))
    ones = g.ConstantOfShape(g.Shape(x), value=numpy_helper.from_array(ints(1)))
    g.output(g.Einsum(g.Cast(g.NonZero(ones), to=1), equation="ij->j"))
    bundle = check_ranges(build, g, quick(NATIVE))
    assert ops_at_bound(bundle) == data_dependent_outputs(bundle) == []


def test_an_inferred_size_cancels_sizes_that_are_empty_where_the_model_is_invalid(build):
    g = RangedGraph(batch=range(1, 3), n=range(1, 600), m=range(1, 600))
    x = g.MaxPool(g.input(["batch", 2, "n", "m"]), kernel_shape=[2, 2], strides=[2, 2])
    tokens = g.Reshape(x, ints(0, 0, -1))
    g.output(g.Reshape(tokens, g.Concat(ints(0, -1), g.Shape(x, start=2), axis=0)))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"batch": 2, "n": 5, "m": 7}])
    assert bundle.manifest["outputs"][0]["shape"] == [2, 2, 299, 299]


def test_sizes_divide_each_other_where_the_range_starts_with_invalid_ones(build):
    g = RangedGraph(batch=range(1, 4), n=range(1, 30), m=range(1, 30))
    x = g.MaxPool(g.input(["batch", 1, "n", "m"]), kernel_shape=[4, 4], strides=[4, 4])
    windows = g.Mul(size_of(g, x, 2), size_of(g, x, 3))
    flat = g.Reshape(x, ints(-1))
    g.output(g.Reshape(flat, g.Concat(g.Div(g.Shape(flat), windows), windows, axis=0)))
    sizes = [{"batch": 3, "n": 4, "m": 29}, {"batch": 2, "n": 13, "m": 4}]
    bundle = check_ranges(build, g, quick(NATIVE), sizes=sizes)
    assert bundle.manifest["outputs"][0]["shape"] == [3, 49]
    assert_mismatch(bundle, g.feed_at(batch=1, n=9, m=3), "does not fit the input")
