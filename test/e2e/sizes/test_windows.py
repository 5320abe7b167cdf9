"""Convolutions, pools and the operators that sample pictures, over ranges of sizes."""

import numpy as np
import pytest

from harness import NATIVE, RangedGraph, check_ranges, ops_at_bound
from harness.builds import quick
from harness.shapes import ints, size_of


def check_all(build, g):
    bundle = check_ranges(build, g, quick(NATIVE), sizes=g.sizes_to_try(between=8), tolerance=1e-4)
    assert ops_at_bound(bundle) == []


@pytest.mark.parametrize(
    "axes",
    [["n"], ["n", "m"], pytest.param(["m", 4, "n"], marks=pytest.mark.full)],
    ids=lambda axes: f"{len(axes)}-D",
)
def test_convolutions_and_pools(build, axes):
    ranges = {"n": range(3, 13), "m": range(3, 9), "batch": range(1, 3)}
    g = RangedGraph(opset=19, **{k: r for k, r in ranges.items() if k in [*axes, "batch"]})
    x, rank = g.Neg(g.input(["batch", 2, *axes])), len(axes)
    window = {"kernel_shape": [3] * rank, "strides": [2] * rank}
    weights = g.normal(2, 2, *[3] * rank)
    for padding in ("SAME_UPPER", "SAME_LOWER"):
        g.output(g.Conv(x, weights, auto_pad=padding, **window))
        g.output(*g.MaxPool(x, auto_pad=padding, outputs=2, **window))
    g.output(g.ConvTranspose(x, weights, auto_pad="SAME_UPPER", **window))
    overhanging = {"ceil_mode": 1, "pads": [1] * rank + [0] * rank, **window}
    g.output(*g.MaxPool(x, storage_order=1, outputs=2, **overhanging), g.LpPool(x, **overhanging))
    for counts in (0, 1):
        g.output(g.AveragePool(x, count_include_pad=counts, **overhanging))
        g.output(g.AveragePool(x, count_include_pad=counts, auto_pad="SAME_UPPER", **window))
    check_all(build, g)


def test_grids(build):
    g = RangedGraph(opset=20, batch=range(1, 3), n=range(2, 9), m=range(2, 7))
    x, theta = g.Neg(g.input(["batch", 2, "n", "m"])), g.input(["batch", 2, 3])
    sizes = g.Shape(g.Transpose(x, perm=[0, 1, 3, 2]))
    for mode, padding, corners in [
        ("linear", "zeros", 0),
        ("nearest", "border", 1),
        ("linear", "reflection", 1),
        ("cubic", "reflection", 0),
    ]:
        grid = g.AffineGrid(theta, sizes, align_corners=corners)
        g.output(g.GridSample(x, grid, mode=mode, padding_mode=padding, align_corners=corners))
    check_all(build, g)


def test_regions_and_deformed_windows(build):
    g = RangedGraph(opset=19, batch=range(1, 3), n=range(2, 9), m=range(2, 7))
    x = g.Neg(g.input(["batch", 2, "n", "m"]))
    corners = g.input(["m", 4], values=lambda s: np.sort(g.random.uniform(0, 8, s)).astype("f4"))
    numbers = g.input(["m"], values=lambda shape: g.random.integers(0, 9, shape))
    images = g.Mod(numbers, size_of(g, x, 0))
    g.output(g.RoiAlign(x, corners, images, output_height=2, output_width=3))
    offsets, mask = g.input(["batch", 18, "n", "m"]), g.input(["batch", 9, "n", "m"])
    g.output(g.DeformConv(x, g.normal(3, 2, 3, 3), offsets, g.normal(3), mask, pads=[1] * 4))
    check_all(build, g)


def test_neighbours_and_inverses_of_windows(build):
    g = RangedGraph(opset=19, channels=range(1, 6), n=range(2, 9, 2), m=range(2, 7, 2))
    g.output(g.LRN(g.Neg(g.input([2, "channels", "n", "m"])), size=3, alpha=0.5))
    x = g.Neg(g.input(["channels", 3, "n", "m"]))
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    maxima, places = g.MaxPool(x, outputs=2, **window)
    g.output(g.MaxUnpool(maxima, places, **window))
    g.output(g.MaxUnpool(maxima, places, g.Shape(x), **window))
    columns = g.Reshape(g.Tile(x, ints(1, 6, 1, 1)), ints(0, 0, -1))
    g.output(
        g.Col2Im(columns, g.Add(g.Shape(x, start=2), ints(1, 0)), ints(2, 3), pads=[0, 1, 0, 1])
    )
    check_all(build, g)


def test_weights_whose_sizes_vary(build):
    g = RangedGraph(
        n=range(5, 10),
        taps=range(1, 4),
        inputs=range(1, 4),
        outputs=range(2, 7, 2),
        c=range(2, 7, 2),
    )
    x, bias = g.input([2, "inputs", "n"]), g.input(["outputs"])
    weights = g.input(["outputs", "inputs", "taps"])
    g.output(g.Conv(x, weights, bias, pads=[1, 2], dilations=[2]))
    g.output(
        g.Conv(g.Concat(x, g.Neg(x), axis=1), weights, group=2, strides=[2], auto_pad="SAME_LOWER")
    )
    wide, transposed = g.input([2, "c", "n"]), g.input(["c", "outputs", "taps"])
    g.output(g.ConvTranspose(wide, transposed, bias, strides=[2], pads=[1, 0]))
    g.output(g.ConvTranspose(wide, transposed, group=2, strides=[3], dilations=[2]))
    g.output(g.ConvInteger(*(g.QuantizeLinear(v, np.float32(0.1)) for v in (x, weights))))
    check_all(build, g)


def test_a_transposed_convolution_with_one_output_shape(build):
    g = RangedGraph(n=range(6, 10))
    g.output(
        g.ConvTranspose(g.input([1, 2, "n"]), g.normal(2, 3, 3), strides=[2], output_shape=[13])
    )
    check_all(build, g)


def test_a_pool_over_channels_that_vary_is_listed_at_its_bound(build):
    g = RangedGraph(channels=range(1, 20), n=range(2, 6))
    g.output(g.MaxPool(g.input([2, "channels", "n"]), kernel_shape=[2]))
    assert [g.nodes[0].name] in ops_at_bound(check_ranges(build, g, quick(NATIVE)))
