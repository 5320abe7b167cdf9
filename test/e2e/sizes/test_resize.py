"""Resize and Upsample over ranges of sizes."""

import numpy as np
import pytest

from harness import NATIVE, RangedGraph, assert_outputs_close, check_ranges, ops_at_bound
from harness.builds import quick
from harness.shapes import ints

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
COORDINATES += ["asymmetric"]
ROUNDINGS = ["round_prefer_ceil", "round_prefer_floor", "floor", "ceil"]


def resize(g, x, scales=None, sizes=None, coordinates="half_pixel", region=None, **attributes):
    scales = None if scales is None else np.float32(scales)
    attributes["coordinate_transformation_mode"] = coordinates
    return g.Resize(x, region, scales, sizes, **attributes)


def test_to_the_size_of_another_tensor(build):
    g = RangedGraph(opset=19, n=range(1, 14), m=range(1, 12))
    x, sizes = g.input([2, "n"]), g.Shape(g.input([2, "m"]))
    for coordinates in COORDINATES:
        for rounding in ROUNDINGS[coordinates == "asymmetric" :]:  # see the test of ties
            g.output(resize(g, x, None, sizes, coordinates, nearest_mode=rounding))
        for mode in ("linear", "cubic"):
            g.output(resize(g, x, None, sizes, coordinates, mode=mode))
    g.output(resize(g, x, None, sizes, mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5))
    g.output(resize(g, x, None, ints(2, 5), mode="linear"))
    g.output(resize(g, g.input([2, 6]), None, sizes, mode="linear"))
    crop = {"region": np.float32([0, -0.23, 1, 0.87]), "extrapolation_value": 7.0}
    cropped = resize(g, x, None, ints(2, 14), "tf_crop_and_resize", mode="linear", **crop)
    g.output(cropped)
    bundle = check_ranges(build, g, quick(NATIVE), sizes=g.sizes_to_try(between=40))
    assert ops_at_bound(bundle) == []


def test_by_scales(build):
    g = RangedGraph(opset=19, n=range(4, 21))
    x = g.input([2, "n"])
    for coordinates in COORDINATES:
        for scale in (0.5, 0.7, 2, 2.3):
            g.output(resize(g, x, [1, scale], None, coordinates))
        for scale, mode in [(2, "linear"), (0.7, "linear"), (1.5, "cubic")]:
            g.output(resize(g, x, [1, scale], None, coordinates, mode=mode))
    g.output(resize(g, x, [1, 1.5], mode="cubic", exclude_outside=1))
    bundle = check_ranges(
        build, g, quick(NATIVE), sizes=[{"n": n} for n in g.ranges["n"] if n != 14]
    )
    assert ops_at_bound(bundle) == []


@pytest.mark.full
def test_ties_go_as_at_a_fixed_size(build):
    """These positions are within a rounding of a half, and ONNX Runtime rounds otherwise."""
    g = RangedGraph(opset=19, n=range(1, 10), m=range(2, 21))
    g.output(resize(g, g.input(["n"]), None, ints(8), "asymmetric", nearest_mode=ROUNDINGS[0]))
    g.output(resize(g, g.input(["m"]), [0.7], None, "half_pixel_symmetric"))
    feed = g.feed_at(n=7, m=14)
    fixed = build(g, quick(NATIVE), "--dim=n=7", "--dim=m=14")
    assert_outputs_close(build(g, quick(NATIVE), *g.options).run(feed), fixed.run(feed))


def test_pictures(build, target):
    g = RangedGraph(opset=19, batch=range(1, 3), height=range(4, 20), width=range(4, 23))
    x = g.input(["batch", 3, "height", "width"])
    small = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    g.output(g.Add(x, resize(g, small, None, g.Shape(x), mode="linear")))
    for mode in ("linear", "cubic"):
        smooth = {"mode": mode, "antialias": 1, "exclude_outside": 1, "axes": [2, 3]}
        g.output(resize(g, x, None, ints(5, 3), **smooth), resize(g, x, [0.5, 0.3], **smooth))
    assert ops_at_bound(check_ranges(build, g, quick(target))) == []


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_keeping_the_aspect_ratio(build, policy):
    g = RangedGraph(opset=19, height=range(4, 15), width=range(4, 13))
    x = g.input([1, 2, "height", "width"])
    g.output(
        resize(g, x, None, ints(9, 7), mode="linear", axes=[2, 3], keep_aspect_ratio_policy=policy)
    )
    check_ranges(build, g, quick(NATIVE))


def test_repeating_elements_takes_no_table(build):
    g = RangedGraph(opset=19, height=range(1, 9), width=range(1, 12))
    x = g.Relu(g.input([1, 2, "height", "width"]))
    doubled = g.Mul(g.Shape(x), ints(1, 1, 2, 2))
    for coordinates in COORDINATES:
        g.output(resize(g, x, [1, 1, 2, 2], None, coordinates, name=f"scales {coordinates}"))
        g.output(resize(g, x, None, doubled, coordinates, name=f"sizes {coordinates}"))
    bundle = check_ranges(build, g, quick(NATIVE))
    assert [node for node in bundle.algorithms if node.startswith(("scales", "sizes"))] == []


def test_upsample(build):
    g = RangedGraph(opset=9, height=range(1, 9), width=range(2, 12))
    x = g.input([1, 2, "height", "width"])
    for mode in ("nearest", "linear"):
        g.output(g.Upsample(x, np.float32([1, 1, 2, 2.5]), mode=mode))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


def upsampled_to(g, x, sizes):
    """As PyTorch wrote it before opset 11."""
    scales = g.Div(g.Cast(sizes, to=1), g.Cast(g.Shape(x), to=1))
    return g.Upsample(x, scales)


def test_scales_that_are_quotients_of_sizes(build):
    g = RangedGraph(opset=9, height=range(1, 9), width=range(2, 12, 2))
    x = g.input([1, 2, "height", "width"])
    g.output(upsampled_to(g, x, g.Div(g.Mul(g.Shape(x), ints(2, 2, 4, 3)), ints(2))))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []
    g.output(upsampled_to(g, x, ints(1, 2, 16, 16)))
    check_ranges(build, g, quick(NATIVE))
