"""What the random graphs have found, each as the smallest model of its kind."""

import numpy as np
import pytest

from harness import TARGETS, Graph, builds, check_against_reference


def test_an_epilogue_without_vector_form_on_a_single_lane(build, cpu_target):
    g = Graph()
    for channels in (1, 9):
        y = g.Conv(g.input([1, 3, 4, 12]), g.normal(channels, 3, 3, 3), pads=[1] * 4)
        g.output(g.Softplus(y))
    check_against_reference(build(g, builds.quick(cpu_target)), g)


def test_a_reduction_of_padded_rows_in_ragged_strips(build, cpu_target):
    g = Graph()
    padded = g.Pad(g.input([5, 133]), np.int64([1, 0, 2, 0]), np.float32(0.5))
    g.output(g.ReduceMax(padded, axes=[0]))
    check_against_reference(build(g, builds.quick(cpu_target)), g)


def test_padded_convolutions_of_bytes_on_maps_one_pixel_thin(build, target):
    g = Graph()
    for sides, pads in (([6, 1], [1, 1, 1, 2]), ([1, 6], [2, 1, 1, 1]), ([1, 1], [2] * 4)):
        x = g.input(g.random.integers(0, 256, [2, 16, *sides], np.uint8))
        for groups in (1, 16):
            weights = g.random.integers(0, 256, [16, 16 // groups, 3, 3], np.uint8)
            g.output(g.ConvInteger(x, weights, np.uint8(8), pads=pads, group=groups))
    check_against_reference(build(g, builds.quick(target)), g)


def test_neighbouring_layers_whose_weights_each_run_packs(build):
    g = Graph()
    x = g.Conv(g.input([1, 2, 40, 20]), g.normal(3, 2, 1, 1))
    x = g.Conv(x, g.normal(3, 1, 3, 3), group=3, pads=[1] * 4)
    g.output(g.Conv(x, g.normal(5, 3, 1, 1)))
    check_against_reference(build(g, builds.quick(TARGETS["generic"]), "--optimize", "size"), g)


@pytest.mark.skipif("x86-avx512" not in TARGETS, reason="only wide vectors make frames this large")
def test_long_kernels_fit_a_small_stack_under_clang(build):
    g = Graph()
    g.output(g.Conv(g.input([1, 9, 37, 56]), g.normal(8, 9, 3, 3), g.normal(8), pads=[1] * 4))
    window = {"kernel_shape": [6, 36], "pads": [3, 18, 5, 35], "strides": [2, 2]}
    g.output(g.AveragePool(g.input([1, 40, 7, 56]), count_include_pad=1, **window))
    bundle = build(g, builds.quick(TARGETS["x86-avx512"]), "--conv-algorithm", "winograd-f6x3")
    check_against_reference(bundle, g, tolerance=2e-4)
