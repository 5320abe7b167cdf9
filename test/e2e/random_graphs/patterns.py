"""Steps that add what a pass looks for, or something just different enough that it must not."""

import math

import numpy as np
from onnx import TensorProto

from . import operators as op
from .operators import AXES, IMAGES, ints


def activation(g, x=None):
    x = x or g.pick()
    other = g.like(x) if g.chance(0.15) else x
    match g.between(0, 3):
        case 0:
            return g.Mul(other, g.Sigmoid(x))
        case 1:
            return g.Mul(g.Mul(other, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0)), 0.5)
        case 2:
            return g.Div(g.Mul(other, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0)
    return g.Relu(x)


def residual_block(g):
    x = g.pick(IMAGES)
    y = op.conv(g, op.pad(g, x, g.choose([2, 2, 2, 1])) if g.chance(0.3) else x)
    for _ in range(g.between(0, 2)):
        y = g.choose([op.channel_norm, op.binary])(g, y)
    return activation(g, g.Add(y, g.like(y)) if g.chance(0.5) else y)


def flatten_then_dense(g):
    y = op.matmul(g, g.Flatten(g.choose([op.conv, op.pool, op.transpose])(g), axis=g.between(1, 2)))
    return op.binary(g, op.binary(g, y))


def row_axes(g, x):
    """Gives the axes to reduce, each time that it is called; now and then other ones."""
    rank = len(g.shape(x))
    axes = g.choose([[rank - 1], [rank - 1], [g.axis(x)], range(g.axis(x), rank)])
    return lambda: ints(*axes) if g.chance(0.9) else ints(g.axis(x))


def decomposed_norm(g):
    x = g.pick(AXES)
    axes = row_axes(g, x)
    if g.chance(0.7):
        x = g.Sub(x, g.ReduceMean(g.like(x) if g.chance(0.1) else x, axes()))
    squares = g.Pow(x, 2.0) if g.chance(0.5) else g.Mul(x, g.like(x) if g.chance(0.1) else x)
    total = (g.ReduceSum if g.chance(0.1) else g.ReduceMean)(squares, axes())
    deviation = g.Sqrt(g.Add(total, g.choose([1e-5, 0.5])))
    y = g.Div(x, deviation) if g.chance(0.5) else g.Mul(g.Reciprocal(deviation), x)
    return op.binary(g, y)


def decomposed_softmax(g):
    x = g.pick(AXES)
    axes = row_axes(g, x)
    weights = g.Exp(g.Sub(x, (g.ReduceMin if g.chance(0.1) else g.ReduceMax)(x, axes())))
    return g.Div(weights, g.ReduceSum(g.like(x) if g.chance(0.1) else weights, axes()))


def siblings(g):
    x = g.pick(IMAGES)
    window, rectifies, convolves = op.window(g, x), g.chance(0.5), g.chance(0.5)
    for _ in range(g.between(2, 3)):
        y = op.conv(g, x, 1, window) if convolves else op.binary(g, op.matmul(g, x))
        y = g.Relu(y) if rectifies != g.chance(0.1) else y
        y = g.choose([op.conv, op.pool, op.matmul])(g, y)
    return y


def channel_shuffle(g):
    x = op.conv(g)
    batch, channels, *rest = g.shape(x)
    groups = g.choose(op.divisors(channels)[1:-1])
    y = g.Reshape(x, g.dims(batch, groups, -1, *rest))
    y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, *range(3, 3 + len(rest))]), g.dims(*g.shape(x)))
    if g.chance(0.6):
        y = op.channel_norm(g, op.conv(g, y, channels)) if g.chance(0.7) else op.pool(g, y)
    return op.conv(g, y)


def function_then_pool(g):
    y = op.conv(g)
    for _ in range(g.between(1, 2)):
        y = op.unary(g, y) if g.chance(0.7) else g.Mul(y, g.choose([2.0, -2.0]))
    return op.pool(g, y)


def dense_block(g):
    features = [g.pick(IMAGES)]
    window = {"kernel_shape": [1] * (len(g.shape(features[0])) - 2)}
    for _ in range(g.between(2, 3)):
        features.append(op.conv(g, g.Relu(g.Concat(*features, axis=1)), 1, window))
    return g.Concat(*(features if g.chance(0.8) else features[::-1]), axis=1)


def one_hot_matmul(g):
    depth = g.size()
    labels = g.source(g.random.integers(-1, depth + 1, [g.size(), 1]))
    columns = np.arange(depth)[:: g.choose([1, 1, 1, -1])]
    return op.matmul(g, g.Cast(g.Equal(labels, columns), to=TensorProto.FLOAT))


def grow_body(body, shaped_like):
    """Adds a few steps to a subgraph, and gives results in the shapes of the given tensors."""
    keeps_shape = [op.unary, op.binary, op.scatter, activation]
    for _ in range(body.between(0, 3)):
        if body.chance(0.6):
            body.choose(keeps_shape)(body, body.like(body.choose(shaped_like)))
        else:
            body.choose([*op.STEPS, branch, loop])(body)
    recent = [n for n in body.visible[-6:] if body.values[n].dtype == body.real]
    results = []
    for x in shaped_like:
        fitting = [name for name in recent if body.shape(name) == body.shape(x)]
        y = body.choose(fitting) if fitting else body.like(x)
        if body.shape(y) and body.chance(0.2):
            y = body.Reshape(op.transpose(body, y), body.dims(*body.shape(x)), allowzero=1)
        results.append(y)
    return results


def branch(g):
    models = [g.pick() for _ in range(g.between(1, 2))]
    sides = {}
    for side in ("then_branch", "else_branch"):
        body = g.subgraph()
        sides[side] = body.finish_subgraph([], grow_body(body, models))
    condition = (g.weight if g.chance(0.2) else g.source)(np.bool_(g.chance(0.5)))
    return g.node("If", len(models), [condition], sides)[0]


def loop(g):
    x = g.pick()
    inits = [x] + [g.like(x) for _ in range(g.between(0, 2))]
    body = g.subgraph()
    counter, flag = body.source(np.int64(0)), body.source(np.bool_(True))
    carried = [body.source(g.values[init]) for init in inits]
    body.visible += carried
    stops_early = g.chance(0.3)
    proceeds = body.Less(counter, g.source(np.int64(g.between(0, 3)))) if stops_early else flag
    results = grow_body(body, carried + [x] * (not stops_early and g.chance(0.5)))
    attributes = {"body": body.finish_subgraph([counter, flag, *carried], [proceeds, *results])}
    trips = np.int64(g.between(0 if len(results) == len(inits) else 1, 5))
    return g.node("Loop", len(results), [trips, np.bool_(True), *inits], attributes)[0]


STEPS = [
    *[activation, residual_block, residual_block, flatten_then_dense, decomposed_norm],
    *[decomposed_softmax, siblings, channel_shuffle, function_then_pool, dense_block],
    *[one_hot_matmul, branch, loop, loop],
]
