"""Quantised layers on OpenCL: int8 kernels, exact sums, and int8 tensors between the layers."""

import pytest

from cases.int8 import Int8Gemms, draw_gemms
from cases.qdq import ALGORITHMS, TYPES, small_network
from harness import TARGETS, assert_close, check_against_reference

OPENCL = TARGETS["opencl"]


def check(gemms, bundle):
    results = bundle.run(gemms.graph.feed)
    for got, (name, _, want) in zip(results, gemms.expected, strict=True):
        assert bundle.algorithms[name].startswith("int8-"), name
        assert_close(got, want, what=name)


def test_gemms_by_packs_and_by_single_elements(build):
    gemms = Int8Gemms(seed=2)
    gemms.matmul([3, 4112], [4112, 7])  # vectors of packs, with split-K
    gemms.conv("int8-direct", channels=(2, 12, 5))  # single packs, and padding
    gemms.matmul([2, 9, 13], [2, 13, 8], constant=(False, False, True))
    bundle = build(gemms.graph, OPENCL)
    check(gemms, bundle)


@pytest.mark.full
@pytest.mark.parametrize("profile", ["desktop", "mobile"])
@pytest.mark.parametrize("seed", range(8))
def test_random_gemms(build, profile, seed):
    gemms = draw_gemms(seed)
    check(gemms, build(gemms.graph, OPENCL, "--device-profile", profile))


def test_layers_compute_in_int8(build, full):
    for activations, weights in TYPES if full else TYPES[:1]:
        g = small_network(activations, weights)
        bundle = build(g, OPENCL)
        check_against_reference(bundle, g, tolerance=0)
        assert all(bundle.algorithms[name].startswith("int8-") for name in ALGORITHMS)
