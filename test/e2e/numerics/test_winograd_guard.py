"""Under Winograd's algorithm too, an output depends only on its own window."""

import numpy as np
import pytest

from harness import Graph, assert_close, reference

NO_DATA = [np.nan, np.inf, -1e9, 1e37]
VARIANTS = ["f2x3", "f4x3", "f6x3", "f2x5", "f4x5"]
OPENCL_VARIANTS = VARIANTS[:2]
TOLERANCE = 2e-4


def add_layer(g, name, channels, outputs, side, taps):
    """A convolution with each kind of no-data in its input, and which outputs read none."""
    image = g.normal(2, channels, side, side + 3)
    is_read = np.zeros([2, 1, side, side + 3], bool)
    places = [(0, 0, 0), (0, side // 2, side), (1, side - 1, 4), (1, 3, side // 2)]
    for fill, (batch, y, x) in zip(NO_DATA, places, strict=True):
        image[batch, g.random.integers(channels), y, x] = fill
        reach = taps // 2
        is_read[batch, 0, max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = 1
    weights = g.normal(outputs, channels, taps, taps, scale=0.1).astype(np.float16).astype("f4")
    g.output(g.Conv(g.input(image), weights, pads=[taps // 2] * 4, name=name))
    return np.broadcast_to(~is_read, [2, outputs, side, side + 3])


def check_layers(bundle, g, unspoiled, tolerance=TOLERANCE):
    for got, want, clean in zip(
        bundle.run(g.feed, threads=3), reference(g), unspoiled, strict=True
    ):
        assert_close(got[clean], want[clean], tolerance, "what reads no no-data")
        huge = ~clean & np.isfinite(want)
        np.testing.assert_allclose(got[huge], want[huge], 2e-2)
        np.testing.assert_array_equal(got[~np.isfinite(want)], want[~np.isfinite(want)])


def test_no_data_spoils_only_the_outputs_that_read_it(build, target):
    for variant in OPENCL_VARIANTS if target.name == "opencl" else VARIANTS:
        g, taps = Graph(), int(variant[-1])
        # On a CPU the second layer transforms its patches in a kernel of their own.
        unspoiled = [add_layer(g, "wide", 5, 19, 26, taps), add_layer(g, "deep", 70, 45, 9, taps)]
        bundle = build(g, target, "--conv-algorithm", f"winograd-{variant}")
        assert bundle.algorithms["wide"] == bundle.algorithms["deep"] == f"winograd-{variant}"
        check_layers(bundle, g, unspoiled)


def test_no_data_with_filters_that_are_transformed_at_run_time(build, cpu_target):
    g = Graph()
    unspoiled = [add_layer(g, "conv", 24, 40, 20, 3)]
    bundle = build(g, cpu_target, "--conv-algorithm", "winograd", "--precision", "fp16")
    assert bundle.algorithms["conv"].startswith("winograd")
    check_layers(bundle, g, unspoiled, 2e-3)


@pytest.mark.parametrize("quiet", [0, 1e-4])
def test_a_quiet_region_beside_a_loud_one_keeps_its_digits(build, target, quiet):
    g = Graph()
    image = g.normal(1, 16, 24, 24)
    image[..., 7:17, 9:20] *= quiet
    g.output(g.Conv(g.input(image), g.normal(16, 16, 3, 3), pads=[1] * 4, name="conv"))
    bundle = build(g, target, "--conv-algorithm", "winograd-f4x3")
    assert bundle.algorithms["conv"] == "winograd-f4x3"
    inside = np.s_[..., 8:16, 10:19]
    assert_close(bundle.run(g.feed)[0][inside], reference(g)[0][inside], TOLERANCE)
