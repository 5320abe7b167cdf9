"""Small networks as PyTorch exports them, so that ONNX Runtime's tools find their patterns."""

import numpy as np

from harness import RangedGraph


def ints(*values):
    return np.array(values, np.int64)


class Network(RangedGraph):
    def conv(self, x, inputs, outputs, taps=1, group=1, **attributes):
        depth = inputs // group
        weights = self.normal(outputs, depth, taps, taps, scale=(depth * taps * taps) ** -0.5)
        attributes |= {"group": group, "kernel_shape": [taps] * 2, "pads": [taps // 2] * 4}
        return self.Conv(x, weights, self.normal(outputs, scale=0.2), **attributes)

    def linear(self, x, inputs, outputs):
        product = self.MatMul(x, self.normal(inputs, outputs, scale=inputs**-0.5))
        return self.Add(product, self.normal(outputs, scale=0.2))

    def affine(self, *shape):
        return 1 + self.normal(*shape, scale=0.1), self.normal(*shape, scale=0.1)

    def layer_norm(self, x, width):
        return self.LayerNormalization(x, *self.affine(width), axis=-1, epsilon=1e-5)

    def gelu(self, x):
        error = self.Erf(self.Div(x, np.float32(2**0.5)))
        return self.Mul(self.Mul(x, self.Add(error, np.float32(1))), np.float32(0.5))

    def silu(self, x):
        return self.Mul(x, self.Sigmoid(x))

    def group_norm(self, x, channels, groups=4):
        rows = self.Reshape(x, ints(0, groups, -1))
        ones = np.ones(groups, np.float32)
        normal = self.InstanceNormalization(rows, ones, ones - 1, epsilon=1e-5)
        scale, shift = self.affine(channels, 1, 1)
        return self.Add(self.Mul(self.Reshape(normal, self.Shape(x)), scale), shift)


def cnn():
    """Has channels that fill no whole block, and each kind of layer that is stored in blocks."""
    g = Network(height=range(12, 25, 4), width=range(12, 21, 4))
    x = g.Relu(g.conv(g.input([1, 3, "height", "width"]), 3, 32, 3))
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.Relu(g.Add(g.conv(x, 32, 32, 3), x))
    x = g.Clip(g.conv(x, 32, 32, 3, group=32), np.float32(0), np.float32(6))
    x = g.Mul(x, g.HardSigmoid(g.conv(g.GlobalAveragePool(x), 32, 32), alpha=0.3))
    small = g.LeakyRelu(g.conv(x, 32, 32, 3, group=2, strides=[2, 2]), alpha=0.1)
    scales = np.array([1, 1, 2, 2], np.float32)
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    x = g.Add(x, g.Resize(small, None, scales, **nearest))
    x = g.Concat(x, g.Resize(g.Tanh(g.conv(small, 32, 16)), None, scales, mode="linear"), axis=1)
    x = g.silu(g.conv(g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), 48, 20))
    x = g.BatchNormalization(x, *g.affine(20), *g.affine(20)[::-1], epsilon=1e-3)
    x = g.HardSwish(g.conv(g.Softplus(x), 20, 40))
    g.output(g.Transpose(g.Sigmoid(g.conv(x, 40, 6)), perm=[0, 2, 3, 1]))
    x = g.Flatten(g.GlobalMaxPool(x))
    x = g.Relu(g.Gemm(x, g.normal(24, 40, scale=0.2), g.normal(24), transB=1))
    g.output(g.Softmax(g.Gemm(x, g.normal(24, 10, scale=0.2), g.normal(10))))
    return g


def bert(width=64, heads=4):
    g = Network(batch=range(1, 3), length=range(2, 17))

    def below(limit):
        return g.input(["batch", "length"], values=lambda shape: g.random.integers(0, limit, shape))

    def three_tokens_or_all(shape):
        return (np.arange(shape[1]) < [[shape[1]], [3]]).astype(np.int64)

    ids, segments = below(50), below(2)
    mask = g.input(["batch", "length"], values=three_tokens_or_all)
    length = g.Unsqueeze(g.Gather(g.Shape(ids), np.int64(1)), ints(0))
    positions = g.Slice(ints(*range(16))[None], ints(0), length, ints(1), ints(1))
    x = g.Add(g.Gather(g.normal(50, width), ids), g.Gather(g.normal(2, width), segments))
    x = g.layer_norm(g.Add(x, g.Gather(g.normal(16, width), positions)), width)

    def project(*order):
        split = g.Reshape(g.linear(x, width, width), ints(0, 0, heads, width // heads))
        return g.Transpose(split, perm=order)

    mask = g.Cast(g.Unsqueeze(g.Unsqueeze(mask, ints(1)), ints(2)), to=1)
    penalties = g.Mul(g.Sub(np.float32(1), mask), np.float32(-10000))
    scores = g.MatMul(project(0, 2, 1, 3), project(0, 2, 3, 1))
    scores = g.Add(g.Div(scores, np.float32((width // heads) ** 0.5)), penalties)
    mixed = g.MatMul(g.Softmax(scores, axis=3), project(0, 2, 1, 3))
    mixed = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), ints(0, 0, width))
    x = g.layer_norm(g.Add(g.linear(mixed, width, width), x), width)
    wide = g.gelu(g.linear(x, width, 2 * width))
    g.output(g.layer_norm(g.Add(g.linear(wide, 2 * width, width), x), width))
    return g


def unet(width=32):
    """A residual block and a gated feed-forward block of a diffusion model."""
    g = Network(batch=range(1, 3), height=range(4, 9))
    x = g.conv(g.input(["batch", 4, "height", 8]), 4, width, 3)
    time = g.Gemm(g.input(["batch", 16]), g.normal(width, 16, scale=0.2), transB=1)
    inner = g.conv(g.silu(g.group_norm(x, width)), width, width, 3)
    inner = g.Add(inner, g.Unsqueeze(g.Unsqueeze(time, ints(2)), ints(3)))
    x = g.Add(x, g.conv(g.silu(g.group_norm(inner, width)), width, width, 3))

    pixels = g.Transpose(g.group_norm(x, width), perm=[0, 2, 3, 1])
    tokens = g.Reshape(pixels, ints(0, -1, width))
    tokens = g.Add(g.linear(tokens, width, width), tokens)
    both = g.linear(g.layer_norm(tokens, width), width, 4 * width)
    half = g.Div(g.Add(g.Gather(g.Shape(both), ints(-1)), ints(1)), ints(2))
    middle, end = g.Mul(half, ints(1)), g.Mul(half, ints(2))
    value, gate = g.Slice(both, ints(0), middle, ints(-1)), g.Slice(both, middle, end, ints(-1))
    g.output(g.Add(g.linear(g.Mul(value, g.gelu(gate)), 2 * width, width), tokens))
    return g


def rnn(hidden=32):
    g = Network(steps=range(1, 7), batch=range(1, 3))

    def weights(directions, gates, inputs):
        shapes = [gates * hidden, inputs], [gates * hidden, hidden], [2 * gates * hidden]
        return [g.normal(directions, *shape, scale=0.2) for shape in shapes]

    x = g.input(["steps", "batch", 24])
    x = g.LSTM(x, *weights(2, 4, 24), hidden_size=hidden, direction="bidirectional")
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3]), ints(0, 0, 2 * hidden))
    x = g.GRU(x, *weights(1, 3, 2 * hidden), hidden_size=hidden, linear_before_reset=1)
    g.output(g.linear(g.Squeeze(x, ints(1)), hidden, 16))
    return g
