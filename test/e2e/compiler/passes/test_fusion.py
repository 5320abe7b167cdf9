"""Fusion and folding keep values that others read, shared weights, NaNs and infinities."""

import numpy as np

from cases.cnn import check_branches, conv

INF, NAN = np.float32("inf"), np.float32("nan")


def batch_norm(g, x, channels):
    scale, bias, mean, spread = g.normal(4, channels)
    return g.BatchNormalization(x, scale, bias, mean, 0.5 + spread**2)


def value_inside_a_chain_is_needed(g):
    """Fusing a chain must keep a link that is an output, or that another node reads."""
    first = conv(g, g.input([1, 4, 6, 6]), 4, 8, pads=[1] * 4)
    activated = g.Relu(first)
    yield from [first, activated, g.Add(g.Sigmoid(activated), first)]
    matmul = g.MatMul(g.input([3, 5]), g.normal(5, 19))
    yield from [g.Tanh(g.Add(matmul, g.normal(19))), g.Mul(matmul, matmul)]


def shared_weights(g):
    """Folding into one user of a weight must leave its other users alone."""
    x, weights, bias = g.input([1, 4, 5, 5]), g.weight(g.normal(6, 4, 3, 3)), g.weight(g.normal(6))
    yield batch_norm(g, g.Conv(x, weights, bias), 6)
    yield batch_norm(g, g.Conv(x, weights, bias, pads=[1] * 4), 6)
    plain = g.Conv(x, weights, strides=[2, 2])
    yield from [plain, batch_norm(g, plain, 6), g.Neg(weights)]


def nan_survives_activations(g):
    """In the vector body and in the tail, alone and fused into a GEMM."""
    for length in [3, 37]:
        values = g.normal(length)
        values[[0, length // 2, -1]] = NAN
        x = g.input(values)
        yield from [g.Relu(x), g.LeakyRelu(x), g.Clip(x, np.float32(0), np.float32(6))]
    image = g.normal(1, 3, 4, 5)
    image[0, 1, 2, 3] = NAN
    yield g.Relu(conv(g, g.input(image), 3, 21, (1, 1)))


def nonfinite_constants(g):
    """C has no literal for them, whether they are printed in the code or kept in the weights."""
    x = g.input([2, 5])
    yield g.Add(x, np.array([INF, -INF, NAN, -0.0, 1], np.float32))
    yield from (g.Mul(x, scalar) for scalar in [INF, -INF, NAN])
    yield g.Clip(x, -INF, INF)
    yield g.Softmax(g.Add(x, np.array([0, -INF, 0, -INF, 0], np.float32)))


def test_fusion_and_folding_keep_every_value(build, target):
    check_branches(
        build,
        target,
        value_inside_a_chain_is_needed,
        shared_weights,
        nan_survives_activations,
        nonfinite_constants,
    )
