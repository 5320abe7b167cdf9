"""A NaN or an infinity reaches only the outputs that read it."""

import numpy as np

from harness import Graph, assert_outputs_close, check_against_reference
from harness.builds import quick


def with_holes(x):
    x.flat[x.size // 2], x.flat[0] = np.nan, np.inf
    return x


def test_transposed_convolutions(build, target):
    g = Graph()
    for kernel, attributes in [
        ([3, 3], {"strides": [2, 2]}),
        ([3, 3], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1], "group": 4}),
        ([1, 2], {"strides": [2, 3], "group": 2}),
        ([7], {"strides": [4], "pads": [5, 2]}),
        ([4], {"strides": [3], "dilations": [2]}),
        ([5], {"strides": [6], "dilations": [4], "pads": [7, 0]}),
        ([2, 3], {"strides": [2, 1], "dilations": [2, 2]}),
    ]:
        x = g.input(with_holes(g.normal(1, 4, *[5] * len(kernel))))
        bias = g.normal(2 * attributes.get("group", 1))
        g.output(g.ConvTranspose(x, g.normal(4, 2, *kernel), bias, **attributes))
    check_against_reference(build(g, quick(target)), g)


def test_resize_leaves_out_taps_without_weight(build, target):
    """Enlarged by 3, every third output lies on an input. Antialiasing has a zero at each end."""
    g = Graph(opset=18)
    row = with_holes(g.normal(9))
    x = g.input(np.tile(row[:, None], 16))
    for mode in ["linear", "cubic"]:
        corners = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
        larger = g.Resize(x, None, None, np.int64([25, 16]), **corners)
        g.output(g.Slice(larger, *np.int64([[0], [25], [0], [3]])))
    shrunk = {"mode": "linear", "antialias": 1, "coordinate_transformation_mode": "asymmetric"}
    g.output(g.Resize(x, None, np.float32([0.25, 1]), **shrunk))
    *enlarged, smaller = build(g, quick(target)).run(g.feed)
    assert_outputs_close(enlarged, [g.feed[x]] * 2, tolerance=0)
    np.testing.assert_array_equal(smaller[:, 0], [np.inf, np.nan])
