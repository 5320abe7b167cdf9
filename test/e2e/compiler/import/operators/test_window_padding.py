"""The padding of convolutions and pools: SAME, unequal pads, ceil_mode, and a Pad before them."""

import itertools

import numpy as np

from cases.cnn import check_branches, conv
from harness import Graph, assert_outputs_close


def average_pool_divisor(g):
    """With ceil_mode the last window may overhang the pads, and the overhang never counts."""
    x = g.input([1, 5, 8, 6])
    for counts_pads, pads in itertools.product([0, 1], [[1, 1, 1, 1], [0, 1, 1, 0]]):
        window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": pads}
        yield g.AveragePool(x, ceil_mode=1, count_include_pad=counts_pads, **window)


def same_padding_side(g):
    """SAME rounds the size up; the odd pad goes last for UPPER and first for LOWER."""
    x = g.input([1, 3, 7, 10])
    for side in ["SAME_UPPER", "SAME_LOWER"]:
        window = {"auto_pad": side, "strides": [2, 3]}
        yield g.MaxPool(x, kernel_shape=[2, 4], **window)
        yield g.AveragePool(x, kernel_shape=[4, 3], **window)
        yield conv(g, x, 3, 4, (2, 4), **window)


def pad_before_window(g):
    """A Pad may merge into the next node only if that node pads with the same value."""
    negative = g.input(-1 - g.normal(1, 3, 6, 6) ** 2)
    pads = np.array([0, 0, 1, 2, 0, 0, 2, 1])
    yield g.MaxPool(g.Pad(negative, pads), kernel_shape=[3, 3], strides=[2, 2])
    yield g.AveragePool(g.Pad(negative, pads), kernel_shape=[3, 3], pads=[1] * 4)
    yield conv(g, g.Pad(negative, pads), 3, 4, pads=[1, 0, 0, 1])
    yield conv(g, g.Pad(negative, pads, np.float32(2)), 3, 4)
    yield conv(g, g.Pad(negative, pads, mode="reflect"), 3, 4)


def unequal_pads(g):
    x = g.input([2, 3, 6, 7])
    yield conv(g, x, 3, 5, pads=[0, 1, 2, 3])
    yield conv(g, x, 3, 5, (3, 2), pads=[4, 0, 1, 2], strides=[2, 1])
    yield g.MaxPool(x, kernel_shape=[4, 4], pads=[3, 2, 1, 0])


def test_padded_windows(build, target):
    check_branches(
        build, target, average_pool_divisor, same_padding_side, pad_before_window, unequal_pads
    )


def test_same_padding_counts_the_dilation(build):
    # ONNX Runtime refuses this pairing, so the reference is the same layer with its pads written.
    g = Graph()
    x, weights = g.input([1, 2, 9, 8]), g.weight(g.normal(3, 2, 3, 2))
    window = {"dilations": [2, 3], "strides": [1, 2]}
    for side, pads in [("SAME_UPPER", [2, 1, 2, 1]), ("SAME_LOWER", [2, 1, 2, 1])]:
        g.output(g.Conv(x, weights, auto_pad=side, **window))
        g.output(g.Conv(x, weights, pads=pads, **window))
    for side, pads in [("SAME_UPPER", [2, 1, 2, 2]), ("SAME_LOWER", [2, 2, 2, 1])]:
        g.output(g.Conv(x, weights, auto_pad=side, dilations=[2, 3]))
        g.output(g.Conv(x, weights, pads=pads, dilations=[2, 3]))
    results = build(g).run(g.feed)
    assert [result.shape for result in results] == [(1, 3, 9, 4)] * 4 + [(1, 3, 9, 8)] * 4
    assert_outputs_close(results[0::2], results[1::2])
