"""Steps with values at the ends of float32's range, or far from their neighbours."""

import numpy as np

from .. import blocks
from .. import operators as op
from . import data
from .builder import NumericsBuilder
from .exact import filter_with, image_shape, jump


def filtered_no_data(g: NumericsBuilder) -> str:
    x = g.input(image_shape(g), data.no_data)
    match g.between(0, 4):
        case 0:
            taps, stride = g.choose([(3, 2), (3, 2), (4, 2), (5, 2), (5, 3), (1, 2), (3, 1)])
            return op.conv_transpose(g, x, blocks.square(taps, stride))
        case 1:
            return blocks.shrinking_pool(g, blocks.depthwise(g, blocks.pointwise(g, x, g.size())))
    return filter_with(g, x, data.normal)[0]


def entropy(g: NumericsBuilder) -> str:
    p = g.input([g.size(), g.size()], g.choose([data.mask, data.tiny]))
    y = g.Mul(p, g.Log(g.Add(p, g.choose([1e-38, 1e-40, 1e-45]))))
    return g.ReduceSum(y, op.ints(1)) if g.chance(0.5) else y


def log_of_softmax(g: NumericsBuilder) -> str:
    """Logits so far apart that some probabilities are denormal."""
    logits = g.random.uniform(-100, -80, [g.size(), g.choose([3, 10, 33, 100])])
    logits[:, 0] = 0
    x = g.given(logits + g.choose([0, 50]))
    return g.Log(g.Softmax(x, axis=1) if g.chance(0.7) else g.Softmax(g.Transpose(x), axis=0))


def small_exponentials(g: NumericsBuilder) -> str:
    y = g.Exp(g.given(g.random.uniform(g.choose([-103, -87.3]), -86, [g.size(), 17])))
    return g.Log(y) if g.chance(0.3) else y


def denormals(g: NumericsBuilder) -> str:
    x = g.input([g.size(), g.size()], data.tiny)
    x = g.choose([g.Add, g.Mul])(x, x) if g.chance(0.5) else x
    x = g.ReduceSum(x, op.ints(g.axis(x))) if g.chance(0.2) else x
    return g.Div(x, g.Add(x, 1e-39)) if g.chance(0.3) else jump(g, x)


def layer(g: NumericsBuilder, input_scale: float, weight_scale: float, depth: int) -> str:
    """A GEMM whose channels lie on axis 1."""
    outputs = g.choose([8, 17, 32])
    if g.chance(0.6):
        x = g.given(g.normal([g.size(), depth], input_scale))
        return g.MatMul(x, g.normal([depth, outputs], weight_scale))
    x = g.given(g.normal([1, depth, 5, 6], input_scale))
    return g.Conv(x, g.normal([outputs, depth, 1, 1], weight_scale), **blocks.square(1))


def extreme_scale(g: NumericsBuilder) -> str:
    """Every value of the model is a normal float, but a weight times the scale is not."""
    power = g.choose([-1, 1])
    y = layer(g, 1e-18**power, 1e19**power, 16)
    return g.Mul(y, 1e20**power) if g.chance(0.7) else g.Div(y, 1e-20**power)


def large_bias(g: NumericsBuilder) -> str:
    y = layer(g, 1, g.choose([0.02, 0.2]), g.choose([256, 512]))
    shape = [g.shape(y)[1]] + [1] * (len(g.shape(y)) - 2)
    bias = g.normal(shape, 10) + np.float32(g.choose([1e6, 3e6, 6.3e6]))
    return g.Add(y, bias if g.chance(0.8) else g.given(np.broadcast_to(bias, g.shape(y))))


def norm_of_constant_rows(g: NumericsBuilder) -> str:
    rows, length = g.choose([3, 8, 17]), g.choose([7, 49, 100, 768])
    x = g.given(np.repeat([[data.level(g)] for _ in range(rows)], length, 1))
    epsilon = g.choose([1e-12, 1e-5])
    if g.chance(0.6):
        return g.LayerNormalization(x, g.normal([length]), g.normal([length]), epsilon=epsilon)
    x = g.Reshape(x, op.ints(1, rows, 1, length))
    return g.InstanceNormalization(x, g.normal([rows]), g.normal([rows]), epsilon=epsilon)


STEPS = [
    *[filtered_no_data] * 3,
    *[entropy, log_of_softmax, small_exponentials, denormals],
    *[extreme_scale, large_bias, norm_of_constant_rows],
]
