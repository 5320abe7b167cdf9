"""Steps that add one operator, with operands and attributes drawn at random."""

import math

import numpy as np
from onnx import TensorProto

from .builder import LARGE, require

IMAGES = range(3, 5)
AXES = range(1, 6)
UNARY = "Relu Sigmoid Tanh Neg Abs Exp Erf HardSwish HardSigmoid LeakyRelu Softplus Identity Floor"
REDUCTIONS = "ReduceSum ReduceMean ReduceMax ReduceMin ReduceL2 ReduceSumSquare"


def ints(*values):
    return np.array(values, np.int64)


def divisors(number):
    return [count for count in range(1, number + 1) if number % count == 0]


def unary(g, x=None):
    return getattr(g, g.choose(UNARY.split()))(x or g.pick())


def partner(g, x):
    """A tensor that broadcasts with `x`."""
    if g.chance(0.4):
        return g.like(x) if g.chance(0.7) else g.pick()
    shape = [size if g.chance(0.5) else 1 for size in g.shape(x)]
    return g.parameter(shape[g.between(0, len(shape)) :])


def binary(g, x=None):
    x = x or g.pick()
    op_type, y = g.choose(["Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min"]), partner(g, x)
    return getattr(g, op_type)(*([x, y] if g.chance(0.7) else [y, x]))


def select(g):
    x = g.pick()
    return g.Where(g.Greater(x, partner(g, x)), partner(g, x), x)


def integers(g):
    kind = g.choose([TensorProto.INT8, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL])
    x = g.Cast(g.Clip(g.Mul(g.pick(), 3.0), -99.5, 99.5), to=kind)
    return g.Cast(g.choose([transpose, reshape])(g, x), to=TensorProto.FLOAT)


def transpose(g, x=None):
    x = x or g.pick(range(2, 6))
    return g.Transpose(x, perm=g.random.permutation(len(g.shape(x))).tolist() or None)


def reshape(g, x=None):
    x = x or g.pick()
    shape = list(g.shape(x)[: g.between(0, 2)])
    rest = math.prod(g.shape(x)[len(shape) :])
    for _ in range(g.between(0, 3)):
        shape.append(g.choose([size for size in range(1, 65) if rest % size == 0]))
        rest //= shape[-1]
    return g.Reshape(x, ints(*shape, rest), allowzero=1)


def slice_(g, x=None):
    x = x or g.pick(AXES)
    axis, step = g.axis(x), g.choose([1, 1, 1, 2, 3, -1, -2])
    ends = sorted(g.between(0, g.shape(x)[axis]) for _ in range(2))
    begin, end = (ends[0], ends[1] + g.chance(0.9)) if step > 0 else (ends[1], ends[0] - 1)
    return g.Slice(x, ints(begin), ints(end if end >= 0 else -999), ints(axis), ints(step))


def split(g):
    x = g.pick(AXES)
    axis = g.axis(x)
    first = g.between(1, g.shape(x)[axis] - 1)
    parts = g.node("Split", 2, [x, ints(first, g.shape(x)[axis] - first)], {"axis": axis})
    return g.Concat(unary(g, parts[1]), parts[0], axis=axis) if g.chance(0.5) else parts[0]


def concat(g):
    x = g.pick(AXES)
    axis, shape = g.axis(x), list(g.shape(x))
    shape[axis] = g.between(0, 5)
    makers = [lambda: g.like(x), lambda: unary(g, x), lambda: g.parameter(shape)]
    pieces = [x] + [g.choose(makers)() for _ in range(g.between(1, 3))]
    return g.Concat(*g.random.permutation(pieces).tolist(), axis=axis)


def repeat(g):
    x = g.pick(AXES)
    if g.chance(0.5):
        return g.Tile(x, ints(*(g.choose([1, 1, 2]) for _ in g.shape(x))))
    return g.Expand(x, g.dims(*(g.between(1, 4) if size == 1 else size for size in g.shape(x))))


def pad(g, x=None, first_axis=0):
    x = x or g.pick(AXES)
    axes = [*range(len(g.shape(x)))] * 2
    pads = ints(*(g.choose([0, 0, 1, 1, 2, 3, -1]) * (axis >= first_axis) for axis in axes))
    if pads.min() >= 0 and g.chance(0.2):
        return g.Pad(x, pads, mode=g.choose(["edge", "reflect"]))
    return g.Pad(x, pads, g.choose([0.0, 0.0, 0.0, 1.5]))


def gather(g):
    x = g.pick(AXES)
    axis = g.axis(x)
    size = g.shape(x)[axis]
    taps = g.between(1, size)
    indices = np.add.outer(np.arange(taps), np.arange(0, size - taps + 1, g.between(1, 3)))
    if g.chance(0.5):
        indices[-1, -1] = g.between(-size, size - 1)
    return g.Gather(x, g.source(indices) if g.chance(0.3) else indices, axis=axis)


def scatter(g, x=None):
    """An assignment to a slice, as exporters write it."""
    x = x or g.pick(AXES)
    shape = g.shape(x)
    ranges = []
    for size in shape[: g.between(1, len(shape))]:
        begin = g.between(0, size - 1) if g.chance(0.5) else 0
        end = g.between(begin + 1, size) if g.chance(0.5) else size
        ranges.append(np.arange(begin, end, g.choose([1, 1, 1, 1, 2]))[:: g.choose([1, 1, 1, -1])])
    indices = np.stack(np.meshgrid(*ranges, indexing="ij"), -1)
    updates = unary(g, g.input(indices.shape[:-1] + shape[len(ranges) :]))
    indices = g.source(indices) if g.chance(0.3) else indices
    y = g.ScatterND(x, indices, updates, reduction=g.choose(["none", "none", "none", "add"]))
    return scatter(g, y) if g.chance(0.3) else y


def reduce(g):
    x = g.pick(AXES)
    axes = ints(*{g.axis(x) for _ in range(g.between(1, 3))})
    return getattr(g, g.choose(REDUCTIONS.split()))(x, axes, keepdims=g.between(0, 1))


def along_axis(g):
    x = g.pick(AXES)
    axis = g.axis(x)
    match g.between(0, 4):
        case 0:
            return g.CumSum(x, np.int64(axis))
        case 1:
            return g.Cast(g.ArgMax(x, axis=axis), to=TensorProto.FLOAT)
        case 2:
            scale, bias = (g.parameter(g.shape(x)[axis:]) for _ in range(2))
            return g.LayerNormalization(x, scale, bias, axis=axis)
    return g.choose([g.Softmax, g.Softmax, g.LogSoftmax])(x, axis=axis)


def channel_norm(g, x=None):
    x = x or g.pick(IMAGES)
    scale, bias, mean = (g.parameter(g.shape(x)[1:2]) for _ in range(3))
    if g.chance(0.2):
        return g.InstanceNormalization(x, scale, bias)
    return g.BatchNormalization(x, scale, bias, mean, 0.5 + np.abs(g.normal(g.shape(x)[1:2])))


def window(g, x):
    rank = len(g.shape(x)) - 2
    require(rank > 0)
    taps = [g.choose([1, 1, 2, 3, 3, 5])] * rank
    if g.chance(0.2):
        taps = [g.between(1, max(size, 1)) for size in g.shape(x)[2:]]
    return {
        "kernel_shape": taps,
        "strides": [g.choose([1, 1, 1, 2])] * rank,
        "pads": [g.choose([0, size // 2, size // 2, size - 1]) for size in taps * 2],
    }


def conv(g, x=None, groups=None, attributes=None, outputs=None):
    x = x or g.pick(IMAGES)
    channels = g.shape(x)[1]
    groups = groups or g.choose([1, 1, 1, channels, g.choose(divisors(channels))])
    outputs = outputs or g.choose([channels, g.size() if groups == 1 else 2 * groups])
    dilations = [g.choose([1, 1, 1, 2])] * (len(g.shape(x)) - 2)
    attributes = attributes or window(g, x) | {"dilations": dilations}
    shape = [outputs, channels // groups, *attributes["kernel_shape"]]
    weights = g.parameter(shape, (math.prod(shape[1:]) + 1) ** -0.5)
    bias = [g.parameter([outputs])] * g.between(0, 1)
    return g.Conv(x, weights, *bias, group=groups, **attributes)


def conv_transpose(g, x=None, attributes=None):
    x = x or g.pick(IMAGES)
    attributes = attributes or window(g, x)
    channels = g.shape(x)[1]
    groups = g.choose([1, 1, channels, g.choose(divisors(channels))])
    shape = [channels, g.size() if groups == 1 else g.between(1, 3), *attributes["kernel_shape"]]
    weights = g.parameter(shape, (channels // groups * math.prod(shape[2:])) ** -0.5)
    bias = [g.parameter([groups * shape[1]])] * g.between(0, 1)
    extra = [g.between(0, stride - 1) for stride in attributes["strides"]]
    return g.ConvTranspose(x, weights, *bias, group=groups, output_padding=extra, **attributes)


def pool(g, x=None):
    x = x or g.pick(IMAGES)
    if g.chance(0.2):
        return g.choose([g.GlobalAveragePool, g.GlobalMaxPool])(x)
    attributes = window(g, x)
    # ONNX Runtime lets a window be larger than the padded input, which the standard does not.
    attributes["kernel_shape"] = np.minimum(attributes["kernel_shape"], g.shape(x)[2:]).tolist()
    attributes["ceil_mode"] = int(g.chance(0.2))
    if g.chance(0.6):
        return g.MaxPool(x, **attributes)
    return g.AveragePool(x, count_include_pad=g.between(0, 1), **attributes)


def matmul(g, x=None):
    x = x or g.pick(AXES)
    *batch, depth = g.shape(x)
    columns, scale = g.choose([g.size(), min(depth, 40)]), (depth + 1) ** -0.5
    if len(batch) == 1 and g.chance(0.5):
        weights = g.parameter([columns, depth], scale)
        return g.Gemm(x, weights, g.parameter([columns]), transB=1, alpha=g.choose([1.0, 0.5]))
    batch = [size if g.chance(0.6) else 1 for size in batch[:-1]] * g.chance(0.3)
    return g.MatMul(x, g.parameter([*batch, depth, columns], scale))


def recurrent(g):
    x = g.pick(range(3, 4))
    op_type, gates = g.choose([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    direction, count = g.choose([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    hidden = g.choose([130, 270]) if g.max_elements == LARGE else g.size()
    require(g.values[x].size)  # ONNX Runtime cannot take an empty sequence
    steps, batch, width = g.shape(x)
    weights = [g.parameter([count, gates * hidden, n], (n + 9) ** -0.5) for n in (width, hidden)]
    states = 2 if op_type == "LSTM" else 1
    optional = [
        g.parameter([count, 2 * gates * hidden]),
        g.source(g.random.integers(1, steps + 1, batch, np.int32)),
        *(g.parameter([count, batch, hidden]) for _ in range(states)),
    ]
    operands = [x, *weights, *(name if g.chance(0.4) else None for name in optional)]
    attributes = {"hidden_size": hidden, "direction": direction}
    if op_type == "GRU":
        attributes["linear_before_reset"] = g.between(0, 1)
    return g.node(op_type, 1 + states, operands, attributes)[0]


STEPS = [
    *[unary, binary, binary, transpose, reshape, concat, conv, matmul] * 2,
    *[select, integers, slice_, split, repeat, pad, gather, scatter, reduce, along_axis],
    *[channel_norm, conv_transpose, pool, recurrent],
]
