"""GridSample, RoiAlign and DeformConv, whose channels share their taps."""

import numpy as np
import pytest

from harness import NATIVE, Graph, RunError, check_against_reference
from harness.builds import quick


def test_grids_with_few_channels_and_with_many(build, target):
    g = Graph(opset=20)
    grid, solid = g.input([2, 3, 7, 2]), g.input([1, 2, 3, 3, 3])
    for channels in (7, 8, 21):
        g.output(g.GridSample(g.input([2, channels, 5, 6]), grid))
    x = g.input([2, 17, 5, 6])
    g.output(g.GridSample(x, grid, mode="nearest", padding_mode="border"))
    g.output(g.GridSample(x, grid, mode="cubic", padding_mode="reflection", align_corners=1))
    g.output(g.GridSample(g.input([1, 9, 3, 4, 5]), solid))
    # Too little of these is read for a transposed copy.
    large = g.input([2, 48, 30, 30])
    g.output(g.GridSample(large, grid), g.GridSample(g.Softmax(large), grid))
    check_against_reference(build(g, quick(target)), g, tolerance=1e-4)


def test_regions_of_many_channels(build, target):
    g = Graph()
    regions = np.float32([[0, 0, 15, 11], [-4, 2, 4, 30], [5, 5, 5.5, 5.2]])
    operands = g.input(regions), g.input(np.int64([1, 0, 1]))
    for channels, mode, ratio in [(19, "avg", 2), (19, "avg", 0), (8, "max", 3), (2, "max", 0)]:
        x = g.input([2, channels, 12, 16])
        shape = {"output_height": 3, "output_width": 5}
        g.output(g.RoiAlign(x, *operands, mode=mode, sampling_ratio=ratio, **shape))
    check_against_reference(build(g, quick(target)), g)


def test_maxima_of_regions(build):
    g = Graph()
    # Inside, across an edge, outside, and with halves to round.
    regions = [[1, 0, 0, 29, 21], [0, -9, 3, 8, 50], [1, 70, 70, 90, 90], [0, 5, 1, 9, 13]]
    x, regions = g.input([2, 11, 12, 16]), g.input(np.float32(regions))
    g.output(g.MaxRoiPool(x, regions, pooled_shape=[3, 2], spatial_scale=0.5))
    bundle = build(g, quick(NATIVE))
    check_against_reference(bundle, g)
    g.feed[regions][0, 0] = 2
    with pytest.raises(RunError):
        bundle.run(g.feed)


def test_deformed_windows_in_groups(build, target):
    g = Graph(opset=19)
    for channels, groups, offset_groups in [(18, 1, 1), (16, 2, 4), (6, 6, 2)]:
        x, weights = g.input([2, channels, 4, 6]), g.normal(6, channels // groups, 2, 3)
        offsets, mask = (g.input([2, offset_groups * count, 3, 3]) for count in (12, 6))
        window = {"pads": [0, 1, 0, 1], "strides": [1, 2]}
        grouping = {"group": groups, "offset_group": offset_groups}
        g.output(g.DeformConv(x, weights, offsets, g.normal(6), mask, **window, **grouping))
    check_against_reference(build(g, quick(target)), g)
