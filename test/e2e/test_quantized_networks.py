"""Networks in QDQ form keep their activations as bytes, and give ONNX Runtime's results."""

import numpy as np

from harness import Graph, assert_close, check_against_reference
from harness.builds import quick


class Network(Graph):
    """Its scales are powers of two, so every step is exact and each tie must fall the same way."""

    def __init__(self, activations, weights):
        super().__init__()
        self.activation_type, self.weight_type = activations, weights

    def quantized(self, x, exponent, zero=None):
        """`x` after a round trip through bytes; `zero` counts from the least byte."""
        zero = self.random.integers(90, 160) if zero is None else zero
        least = np.iinfo(self.activation_type).min
        how = np.float32(2.0**exponent), self.activation_type(least + zero)
        return self.DequantizeLinear(self.QuantizeLinear(x, *how), *how)

    def filter(self, *shape, axis=0):
        """Signed weights have a scale for each channel, and unsigned ones a zero point."""
        limits = np.iinfo(self.weight_type)
        codes = self.random.integers(limits.min, limits.max + 1, shape).astype(self.weight_type)
        if limits.min == 0:
            return self.DequantizeLinear(codes, np.float32(2**-9), np.uint8(121))
        scales = np.exp2(self.random.integers(-10, -8, shape[axis])).astype(np.float32)
        return self.DequantizeLinear(codes, scales, np.zeros(shape[axis], np.int8), axis=axis)

    def bias(self, channels):
        steps = self.random.integers(-999, 999, channels, np.int32)
        return self.DequantizeLinear(steps, np.float32(2**-12))

    def layer(self, x, outputs, inputs, side, **attributes):
        weights, pads = self.filter(outputs, inputs, side, side), [side // 2] * 4
        return self.Conv(x, weights, self.bias(outputs), pads=pads, **attributes)


def small_network(activations, weights):
    g = Network(activations, weights)
    x = g.quantized(g.input([1, 3, 14, 12]), -5)
    x = g.quantized(g.Relu(g.layer(x, 20, 3, 3, name="stem")), -6, zero=3)
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, name="max")
    x = g.quantized(x, -6, zero=3)
    y = g.layer(x, 20, 1, 3, group=20, name="depthwise")
    y = g.quantized(g.Clip(y, np.float32(0), np.float32(0.7)), -7, zero=0)
    y = g.quantized(g.layer(y, 20, 20, 1, name="project"), -8)
    y = g.quantized(g.Relu(g.Add(y, x, name="residual")), -6)
    both = g.quantized(g.Concat(x, y, axis=1), -6, zero=3)
    mean = g.quantized(g.AveragePool(both, kernel_shape=[2, 2], strides=[2, 2], name="mean"), -6)
    flat = g.quantized(g.Flatten(mean), -6)
    g.output(g.Gemm(flat, g.filter(10, 360), g.bias(10), transB=1, name="classes"))
    rows = g.quantized(g.Reshape(y, np.int64([4, 5, 42])), -5)
    scores = g.MatMul(rows, g.Transpose(rows, perm=[0, 2, 1]), name="scores")
    g.output(g.quantized(scores, -1, zero=0), both)
    return g


ALGORITHMS = {
    "stem": "int8-direct",
    "max": "int8-window",
    "depthwise": "int8-depthwise",
    "project": "int8-pointwise",
    "residual": "int8-pointwise",
    "mean": "int8-window",
    "classes": "int8-tiled",
    "scores": "int8-tiled",
}
TYPES = [(np.uint8, np.int8), (np.int8, np.int8), (np.uint8, np.uint8)]


def test_layers_compute_on_bytes(build, cpu_target, full):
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


def test_weights_and_activations_stay_bytes(build):
    g = Network(np.uint8, np.int8)
    x = g.quantized(g.input([1, 4, 32, 32]), -5)
    for inputs, side in [(4, 1), (64, 3), (64, 1)]:
        x = g.quantized(g.Relu(g.layer(x, 64, inputs, side)), -4, zero=0)
    g.output(g.GlobalAveragePool(x))
    bundle = build(g)
    check_against_reference(bundle, g)
    assert bundle.manifest["weight_bytes"] < 1.1 * 64 * (4 + 64 * 9 + 64)
    assert bundle.manifest["arena_bytes"] <= 2 * 64 * 32 * 32


def test_sums_that_bytes_cannot_give_stay_in_float(build):
    g = Network(np.uint8, np.int8)
    x = g.quantized(g.input([3, 24]), -5)
    g.output(g.MatMul(x, g.filter(24, 8, axis=0), name="scaled along the sum"))
    # Each product is 255 * 255, so 32 bits would overflow.
    deep = g.quantized(g.input(np.full([1, 40_000], 255, np.float32)), 0, zero=0)
    g.output(g.MatMul(deep, g.Transpose(deep), name="too deep"))
    bundle = build(g)
    check_against_reference(bundle, g, tolerance=1e-3)
    assert not any(algorithm.startswith("int8") for algorithm in bundle.algorithms.values())
