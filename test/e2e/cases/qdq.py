"""Networks in QDQ form whose arithmetic is exact, and the int8 algorithm of each layer."""

import numpy as np

from harness import Graph


class Network(Graph):
    """Its scales are powers of two, so every step is exact and each tie must fall the same way."""

    def __init__(self, activations, weights):
        super().__init__()
        self.activation_type, self.weight_type = activations, weights

    def quantized(self, x, exponent, zero=None):
        """`x` after a round trip through 8 bits; `zero` counts from the type's minimum."""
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
