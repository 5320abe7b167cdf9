"""Normalisations along axes whose sizes have ranges."""

import numpy as np

from harness import NATIVE, RangedGraph, check_ranges, ops_at_bound
from harness.builds import quick
from harness.shapes import assert_mismatch


def test_norms_of_an_image(build, target):
    g = RangedGraph(21, batch=range(1, 4), height=range(2, 20), width=range(2, 41))
    image = g.input(["batch", 12, "height", "width"])
    # A convolution's result is stored with its channels last.
    for x in image, g.Conv(image, g.normal(12, 12, 1, 1)):
        g.output(g.InstanceNormalization(x, g.normal(12), g.normal(12)))
        g.output(g.GroupNormalization(x, g.normal(12), g.normal(12), num_groups=3))
    stored = [g.normal(12), g.normal(12), g.normal(12), np.abs(g.normal(12))]
    g.output(g.BatchNormalization(image, *stored))
    g.output(*g.BatchNormalization(image, *stored, training_mode=1, outputs=3))
    g.output(g.MeanVarianceNormalization(image))
    assert ops_at_bound(check_ranges(build, g, quick(target), tolerance=1e-4)) == []


def test_norms_of_rows_and_of_ranged_channels(build):
    g = RangedGraph(23, rows=range(1, 7), length=range(2, 701, 2))
    x, scale = g.input([2, "rows", "length"]), g.input(["length"])
    g.output(*g.LayerNormalization(x, scale, scale, outputs=3, epsilon=0.1))
    g.output(g.RMSNormalization(x, g.input(["rows", "length"]), axis=1))
    g.output(g.LpNormalization(x, axis=1, p=1), g.LpNormalization(x))
    channels = g.input(["rows", "length", 9])
    g.output(g.InstanceNormalization(channels, scale, scale))
    g.output(g.GroupNormalization(channels, scale, scale, num_groups=2))
    g.output(g.BatchNormalization(channels, scale, scale, scale, g.Abs(scale)))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE), tolerance=1e-4)) == []


def test_a_constant_row_gives_exactly_zero(build):
    g = RangedGraph(21, length=range(1, 3001))
    x = g.input([1, 6, "length"], values=lambda shape: np.full(shape, 1234.567, np.float32))
    affine = np.ones(6, np.float32), np.zeros(6, np.float32)
    g.output(g.InstanceNormalization(x, *affine), g.GroupNormalization(x, *affine, num_groups=2))
    bundle = build(g, quick(NATIVE), *g.options)
    for length in 1, 77, 2999:
        for result in bundle.run(g.feed_at(length=length)):
            assert np.array_equal(result, np.zeros((1, 6, length)))


def test_a_fused_norm_does_not_stretch_its_scale(build):
    g = RangedGraph(width=range(1, 8), scales=range(1, 8))
    x = g.input([2, 3, "width"])
    g.output(g.SkipSimplifiedLayerNormalization(x, x, g.input(["scales"]), domain="com.microsoft"))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"width": 5, "scales": 5}])
    assert_mismatch(bundle, g.feed_at(width=5, scales=1), "must be equal")
