"""Quantised layers on OpenCL: integer kernels, exact sums, and bytes between the layers."""

import pytest

from harness import TARGETS, assert_close, check_against_reference
from test_integer_kernels import Products, draw_products
from test_quantized_networks import ALGORITHMS, TYPES, small_network

OPENCL = TARGETS["opencl"]


def check(products, bundle):
    results = bundle.run(products.graph.feed)
    for got, (name, _, want) in zip(results, products.expected, strict=True):
        assert bundle.algorithms[name].startswith("int8-"), name
        assert_close(got, want, what=name)


def test_products_by_words_and_by_bytes(build):
    products = Products(seed=2)
    products.matmul([3, 4112], [4112, 7])  # vectors of words, in split sums
    products.conv("int8-direct", channels=(2, 12, 5))  # single words, and padding
    products.matmul([2, 9, 13], [2, 13, 8], constant=(False, False, True))
    bundle = build(products.graph, OPENCL)
    check(products, bundle)


@pytest.mark.full
@pytest.mark.parametrize("profile", ["desktop", "mobile"])
@pytest.mark.parametrize("seed", range(8))
def test_random_products(build, profile, seed):
    products = draw_products(seed)
    check(products, build(products.graph, OPENCL, "--device-profile", profile))


def test_layers_compute_on_bytes(build, full):
    for activations, weights in TYPES if full else TYPES[:1]:
        g = small_network(activations, weights)
        bundle = build(g, OPENCL)
        check_against_reference(bundle, g, tolerance=0)
        assert all(bundle.algorithms[name].startswith("int8-") for name in ALGORITHMS)
