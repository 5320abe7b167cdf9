"""Sums of many like terms, where one fp32 accumulator would drift, against float64."""

import numpy as np
import pytest

from harness import Graph, assert_close
from harness.builds import quick

LEVEL = np.float32(0.957)
TOLERANCE = 1e-5
GOALS = pytest.mark.parametrize("goal", ["speed", "none"])


def nearly_flat(g, *shape):
    """The rounding errors of like terms add up, where those of normal values cancel."""
    return LEVEL + g.normal(*shape, scale=1e-3) * (g.random.random(shape) < 0.1)


def check(bundle, g, wanted, tolerance=TOLERANCE):
    for number, (got, want) in enumerate(zip(bundle.run(g.feed), wanted, strict=True)):
        assert_close(got, want, tolerance, f"output {number}")


@GOALS
def test_reductions_and_pools(build, target, goal):
    g = Graph(opset=18)
    page = nearly_flat(g, 1, 3, 601, 503)
    x, exact = g.input(page), page.astype(np.float64)
    nhwc = g.Transpose(g.input(page.transpose(0, 2, 3, 1).copy()), perm=[0, 3, 1, 2])
    mean = exact.mean((2, 3), keepdims=True)
    for image in (x, nhwc):
        g.output(g.ReduceMean(image, np.int64([2, 3])), g.GlobalAveragePool(image))
    g.output(g.ReduceL2(x, keepdims=0), g.AveragePool(x, kernel_shape=[600, 503]))
    windows = np.concatenate(
        [exact[:, :, k : k + 600].mean((2, 3), keepdims=True) for k in (0, 1)], 2
    )
    wanted = [*[mean] * 4, np.sqrt((exact**2).sum()), windows]
    check(build(g, quick(target), "--optimize", goal), g, wanted)


def test_a_count_goes_on_past_2_to_the_24(build, target):
    g = Graph(opset=18)
    g.output(g.ReduceSum(g.Expand(g.input(np.ones([1, 5000], "f4")), np.int64([5000, 5000]))))
    assert build(g, target).run(g.feed)[0].item() == 25_000_000


@GOALS
def test_softmax_and_norms(build, target, goal):
    g = Graph()
    rows = np.full([2, 300_007], LEVEL)
    rows[:, ::1000] = 2
    exact = rows.astype(np.float64)
    softmax = np.exp(exact) / np.exp(exact).sum(1, keepdims=True)
    centred = exact - exact.mean(1, keepdims=True)
    normalized = centred / np.sqrt(exact.var(1, keepdims=True) + 1e-5)
    x, columns = g.input(rows), g.input(rows.T.copy())
    g.output(g.Softmax(x), g.Softmax(columns, axis=0), g.LayerNormalization(x, np.ones(1, "f4")))
    nwc = g.Unsqueeze(g.Transpose(columns), np.int64([0]))
    g.output(g.InstanceNormalization(nwc, np.ones(2, "f4"), np.zeros(2, "f4")))
    wanted = [softmax, softmax.T, normalized, normalized[None]]
    check(build(g, quick(target), "--optimize", goal), g, wanted, 5e-5)


@GOALS
def test_a_norm_of_a_constant_row_is_zero(build, target, goal):
    g = Graph()
    for length in (7, 49, 768, 5003):
        x = g.input(np.repeat(np.float32([[0.1], [-7.3], [1234.567], [3e6 + 0.25]]), length, 1))
        g.output(g.LayerNormalization(x, g.normal(length), epsilon=1e-12))
    for got in build(g, quick(target), "--optimize", goal).run(g.feed):
        np.testing.assert_array_equal(got, 0)


def test_deep_gemms(build, target):
    g, wanted, depth = Graph(), [], 2**17
    for rows, columns, operand in [(1, 3, g.weight), (9, 5, g.weight), (2, 17, g.input)]:
        a, b = nearly_flat(g, rows, depth), nearly_flat(g, depth, columns)
        g.output(g.MatMul(g.input(a), operand(b)))
        wanted.append(a.astype(np.float64) @ b)
    image, weights = nearly_flat(g, 1, 512, 16, 17), nearly_flat(g, 5, 512, 16, 16)
    g.output(g.Conv(g.input(image), weights))
    windows = np.lib.stride_tricks.sliding_window_view(image.astype(np.float64), (16, 16), (2, 3))
    wanted.append(np.einsum("ncyxij,ocij->noyx", windows, weights))
    check(build(g, target), g, wanted, 2e-5)


@pytest.mark.parametrize("queries", [1, 7])
def test_attention_over_many_keys(build, target, queries):
    g, keys = Graph(), 200_003
    query, key = g.normal(1, 1, queries, 4), np.full([1, 1, 4, keys], 0.1, np.float32)
    key[..., 0] = 0.3
    value = nearly_flat(g, 1, 1, keys, 4)
    g.output(g.MatMul(g.Softmax(g.MatMul(g.input(query), g.input(key))), g.input(value)))
    powers = np.exp(query.astype(np.float64) @ key)
    check(build(g, target), g, [powers / powers.sum(-1, keepdims=True) @ value], 2e-5)
