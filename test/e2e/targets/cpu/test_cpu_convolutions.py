"""CPU convolutions at their edges: single lanes, partial Winograd tiles and infinite weights."""

import numpy as np
import pytest

from cases.cnn import conv
from harness import (
    NATIVE,
    Graph,
    builds,
    check_against_reference,
)


def test_an_epilogue_without_vector_form_on_a_single_lane(build, cpu_target):
    g = Graph()
    for channels in (1, 9):
        y = g.Conv(g.input([1, 3, 4, 12]), g.normal(channels, 3, 3, 3), pads=[1] * 4)
        g.output(g.Softplus(y))
    check_against_reference(build(g, builds.quick(cpu_target)), g)


def test_an_infinity_in_a_filter_that_is_an_input(build, cpu_target):
    g = Graph()
    weights = np.abs(g.normal(1, 37, 3, 3))
    weights[0, -1, 1, 1] = np.inf
    g.output(g.Conv(g.input(np.abs(g.normal(1, 37, 9, 14))), g.input(weights), name="layer"))
    bundle = build(g, builds.quick(cpu_target), "--conv-algorithm", "dot")
    assert bundle.algorithms["layer"] == "dot"
    assert np.isposinf(bundle.run(g.feed)[0]).all()


@pytest.mark.parametrize("algorithm", ["auto", "winograd"])
def test_maps_that_do_not_fill_winograd_tiles(build, algorithm):
    g = Graph()
    for height, width in [(1, 1), (1, 9), (3, 2)]:
        g.output(conv(g, g.input([1, 32, height, width]), 32, 32, pads=[1] * 4))
    x = g.input([1, 19, 13, 11])
    for inputs, outputs, pad in [(19, 35, 1), (35, 17, 0), (17, 33, 1)]:
        x = g.Relu(conv(g, x, inputs, outputs, pads=[pad] * 4))
    g.output(x)
    check_against_reference(build(g, NATIVE, "--conv-algorithm", algorithm), g, tolerance=2e-4)
