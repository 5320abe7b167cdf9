"""Networks in QDQ form keep their activations in int8, and give ONNX Runtime's results."""

import numpy as np

from cases.qdq import ALGORITHMS, TYPES, Network, small_network
from harness import Graph, assert_close, check_against_reference
from harness.builds import quick


def test_layers_compute_in_int8(build, cpu_target, full):
    """By default the targets share the three kinds of model out."""
    for activations, weights in TYPES if full else [TYPES[len(cpu_target.name) % 3]]:
        g = small_network(activations, weights)
        bundle = build(g, cpu_target if full else quick(cpu_target))
        check_against_reference(bundle, g, tolerance=0)
        assert {name: bundle.algorithms[name] for name in ALGORITHMS} == ALGORITHMS


def test_rounding_and_saturation_in_vectors(build, cpu_target):
    halves = np.arange(-600, 601, dtype=np.float32) / 2
    beside = [np.nextafter(halves, np.float32(toward)) for toward in [-np.inf, np.inf]]
    x = np.concatenate([halves, *beside, np.float32([np.inf, -np.inf, 3e9, -3e38, np.nan])])
    g, expected = Graph(), []
    given = g.input(x)
    for zero in [np.uint8(0), np.uint8(201), np.int8(-7)]:
        limits = np.iinfo(zero.dtype)
        g.output(g.QuantizeLinear(given, np.float32(1), zero))
        g.output(g.QuantizeLinear(given, g.input(np.float32(1)), g.input(zero)))
        steps = np.nan_to_num(np.rint(x).astype(np.float64) + zero, nan=-np.inf)
        expected += [np.clip(steps, limits.min, limits.max).astype(zero.dtype)] * 2
    for got, want in zip(build(g, quick(cpu_target)).run(g.feed), expected, strict=True):
        assert_close(got, want)


def test_weights_and_activations_stay_int8(build):
    g = Network(np.uint8, np.int8)
    x = g.quantized(g.input([1, 4, 32, 32]), -5)
    for inputs, side in [(4, 1), (64, 3), (64, 1)]:
        x = g.quantized(g.Relu(g.layer(x, 64, inputs, side)), -4, zero=0)
    g.output(g.GlobalAveragePool(x))
    bundle = build(g)
    check_against_reference(bundle, g)
    assert bundle.manifest["weight_bytes"] < 1.1 * 64 * (4 + 64 * 9 + 64)
    assert bundle.manifest["arena_bytes"] <= 2 * 64 * 32 * 32


def test_gemms_that_int8_cannot_compute_stay_in_float(build):
    g = Network(np.uint8, np.int8)
    x = g.quantized(g.input([3, 24]), -5)
    g.output(g.MatMul(x, g.filter(24, 8, axis=0), name="scaled along the sum"))
    # Each product is 255 * 255, so 32 bits would overflow.
    deep = g.quantized(g.input(np.full([1, 40_000], 255, np.float32)), 0, zero=0)
    g.output(g.MatMul(deep, g.Transpose(deep), name="too deep"))
    bundle = build(g)
    check_against_reference(bundle, g, tolerance=1e-3)
    assert not any(algorithm.startswith("int8") for algorithm in bundle.algorithms.values())
