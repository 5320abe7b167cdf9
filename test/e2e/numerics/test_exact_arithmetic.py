"""Where the model's own arithmetic is exact or in range, no rewrite or algorithm spoils that."""

import numpy as np
from onnx import TensorProto

from harness import Graph, assert_outputs_close, check_against_reference, reference
from harness.builds import quick


def mask_with_holes(g, channels, side):
    mask = np.ones([1, channels, side, side], np.float32)
    mask[..., 3:12, 5:16] = mask[..., -6:, :7] = 0
    mask[0, 0, g.random.integers(side), g.random.integers(side)] = 0
    return mask


def assert_same_as_reference(bundle, g):
    assert_outputs_close(bundle.run(g.feed), reference(g), tolerance=0)


def test_a_quotient_of_whole_numbers_stays_whole(build, target):
    g = Graph()
    mask, count = g.input(mask_with_holes(g, 1, 24)), np.float32(49)

    def share():
        return g.Div(g.Conv(mask, np.ones([1, 1, 7, 7], "f4"), pads=[3] * 4), count)

    g.output(g.Floor(share()), g.Equal(g.Transpose(share()), np.float32(1)))
    g.output(g.Cast(share(), to=TensorProto.INT32), g.Sqrt(g.Sub(np.float32(1), share())))
    g.output(g.Floor(g.AveragePool(mask, kernel_shape=[7, 7])))
    digits = g.input(g.random.integers(0, 2, [64, 49]).astype("f4") * 7)
    g.output(g.Floor(g.Div(g.MatMul(digits, np.full([49, 8], 7, "f4")), count)))
    g.output(g.Floor(g.ReduceMean(g.input(np.full([5, 49], 3, "f4")), axes=[1])))
    assert_same_as_reference(build(g, quick(target)), g)


def test_a_scale_stays_on_its_side_of_an_exact_matmul(build, target):
    g = Graph()
    thirds = g.Div(g.input(g.random.integers(0, 50, [9, 33]).astype("f4") * 49), np.float32(49))
    g.output(g.Floor(g.MatMul(thirds, g.input(g.random.integers(0, 3, [33, 8]).astype("f4")))))
    assert_same_as_reference(build(g, quick(target)), g)


def test_equal_scores_get_exact_shares(build, target):
    g = Graph()
    for length in (41, 47, 55):
        shares = g.Softmax(g.input(np.full([3, length], 2.5, "f4")))
        g.output(g.Equal(shares, np.float32(1) / np.float32(length)))
    assert all(got.all() for got in build(g, quick(target)).run(g.feed))


def test_partial_convolution_finds_its_holes(build, target):
    g = Graph()
    x, mask = g.input([1, 16, 32, 32]), g.input(mask_with_holes(g, 16, 32))
    y = g.Conv(g.Mul(x, mask), g.normal(32, 16, 3, 3, scale=0.1), pads=[1] * 4, name="image")
    count = g.Conv(mask, np.ones([32, 16, 3, 3], "f4"), pads=[1] * 4, name="count")
    zero = np.float32(0)
    g.output(g.Where(g.Equal(count, zero), zero, g.Div(g.Mul(y, np.float32(144)), count)))
    bundle = build(g, target, "--conv-algorithm", "winograd")
    assert bundle.algorithms["image"].startswith("winograd")
    assert not bundle.algorithms["count"].startswith("winograd")
    check_against_reference(bundle, g, tolerance=1e-4)


def test_a_sum_of_squares_is_never_negative(build, target):
    g = Graph()
    x = g.input(g.normal(1, 16, 32, 32, scale=50) * mask_with_holes(g, 16, 32))
    g.output(g.Sqrt(g.Conv(g.Mul(x, x), np.abs(g.normal(32, 16, 3, 3)), pads=[1] * 4)))
    check_against_reference(build(g, target), g)


def test_scales_that_would_take_weights_out_of_range(build, target):
    g = Graph()
    for power in (1, -1):
        x = g.input(g.normal(5, 16, scale=1e-18**power))
        y = g.MatMul(x, g.normal(16, 8, scale=1e19**power))
        g.output(g.Mul(g.Mul(y, np.float32(1e20**power)), np.float32(1e-3**power)))
    check_against_reference(build(g, quick(target)), g)


def test_a_large_bias_is_added_last(build, target):
    """Each product is under half a unit in the bias's last place."""
    g = Graph()
    bias = np.full(24, 6e6, np.float32)
    rows, weights = np.ones([7, 512], "f4"), np.full([512, 24], 0.125, "f4")
    g.output(g.Gemm(g.input(rows), weights, bias))
    image = g.input(np.ones([1, 64, 6, 6], "f4"))
    g.output(g.Conv(image, np.full([24, 64, 1, 1], 0.125, "f4"), bias))
    g.output(g.Conv(image, np.full([64, 1, 4, 4], 0.125, "f4"), np.resize(bias, 64), group=64))
    for got, total in zip(build(g, quick(target)).run(g.feed), [64, 8, 2], strict=True):
        np.testing.assert_array_equal(got, 6e6 + total)
