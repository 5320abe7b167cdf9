"""Operators that the importer decomposes keep exact values exact, and long sums accurate."""

import numpy as np

from harness import Graph
from harness.builds import quick

LEVELS = np.float32([1, 255, 0.1, -7.3, 1234.567, 3e6 + 0.25])


def flat_channels(height, width, levels=LEVELS):
    return np.ones([1, len(levels), height, width], np.float32) * levels[:, None, None]


def test_resize_keeps_a_flat_region(build, target):
    g = Graph(opset=18)
    levels = np.float32([1, 3, 255, -77, 12345, 65535])
    x = g.input(flat_channels(23, 19, levels))
    g.output(g.Resize(x, None, np.float32([1, 1, 4, 8]), mode="linear"))
    for mode in ["linear", "cubic"]:
        g.output(g.Resize(x, None, None, np.int64([1, 6, 37, 41]), mode=mode))
        g.output(g.Resize(x, None, None, np.int64([1, 6, 7, 5]), mode=mode, antialias=1))
    for got in build(g, quick(target)).run(g.feed):
        np.testing.assert_array_equal(got, flat_channels(*got.shape[2:], levels))


def test_moments_of_equal_elements_are_exact(build, target):
    g = Graph()
    x, ones = g.input(flat_channels(7, 49)), np.ones_like(LEVELS)
    g.output(g.MeanVarianceNormalization(x))
    training = g.BatchNormalization(x, ones, ones * 0, ones, ones, training_mode=1, outputs=3)
    g.output(training[0], g.LayerNormalization(x, np.ones(49, "f4"), outputs=2)[1])
    normalized, trained, means = build(g, quick(target)).run(g.feed)
    assert not normalized.any()
    assert not trained.any()
    np.testing.assert_array_equal(means, flat_channels(7, 1))


def test_a_closed_gru_keeps_its_state(build):
    g = Graph()
    bias = np.zeros([1, 6], np.float32)
    bias[0, [0, 2]] = 100, 0.7
    zeros, state = np.zeros([1, 3, 1], np.float32), np.float32([[[1e-9], [0.1]]])
    operands = g.input([4, 2, 1]), zeros, zeros, bias, None, g.input(state)
    g.output(g.GRU(*operands, hidden_size=1, outputs=2)[1])
    np.testing.assert_array_equal(build(g).run(g.feed)[0], state)


def test_long_sums_do_not_drift(build, target):
    g = Graph(opset=18)
    length = 100_003
    terms = np.full([2, length], 0.1, np.float32)
    terms[1] = g.random.random(length) * (g.random.random(length) < 0.5)
    x, axis = g.input(terms), np.int64(1)
    g.output(g.CumSum(x, axis), g.CumSum(x, axis, reverse=1, exclusive=1))
    places = g.input(np.zeros([2, length], np.int64))
    g.output(g.ScatterElements(np.zeros([2, 1], "f4"), places, x, axis=1, reduction="add"))
    tuples = g.Unsqueeze(places, np.int64([2]))
    g.output(g.ScatterND(np.zeros(1, "f4"), tuples, x, reduction="add"))
    image = g.Expand(g.input(np.float32(0.1)), np.int64([1, 1, 700, 700]))
    g.output(g.RoiAlign(image, np.float32([[1, 1, 699, 699]]), np.int64([0])))
    forward, *others = build(g, quick(target)).run(g.feed)

    exact = terms.astype(np.float64)
    rest = np.pad(exact[:, :0:-1].cumsum(1)[:, ::-1], [(0, 0), (0, 1)])
    wanted = [exact.cumsum(1), rest, exact.sum(1, keepdims=True), [exact.sum()], [[[[0.1]]]]]
    for got, want in zip([forward, *others], wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)
    assert (np.diff(forward) >= 0).all()


def test_counts_go_on_past_the_last_odd_float(build, target):
    """A sum that starts at 2^24 stands for one of that many ones. An infinity stays one."""
    g = Graph(opset=18)
    terms = np.ones([2, 1001], np.float32)
    terms[:, 0] = 2**24, np.inf
    x, places = g.input(terms), g.input(np.zeros(terms.shape, np.int64))
    g.output(g.CumSum(x, np.int64(1)))
    g.output(g.ScatterElements(np.zeros([2, 1], "f4"), places, x, axis=1, reduction="add"))
    running, scattered = build(g, quick(target)).run(g.feed)
    np.testing.assert_allclose(running[:, -1], [2**24 + 1000, np.inf], rtol=2e-6)
    np.testing.assert_array_equal(scattered[:, 0], [2**24 + 1000, np.inf])
