"""Steps that add an operator which few layers use, so that it too meets every fusion and layout."""

import numpy as np
from onnx import TensorProto

from . import operators as op
from .builder import require
from .operators import AXES, IMAGES, ints

FUNCTIONS = "Elu Selu Celu Mish Softsign Sin Cos Atan Asinh Gelu Sign Round Ceil Shrink"


def filled(g, ranks):
    """ONNX Runtime's rarer operators crash or err on empty tensors."""
    x = g.pick(ranks)
    require(g.values[x].size)
    return x


def function(g):
    x = g.pick()
    match g.between(0, 4):
        case 0:
            return g.choose([g.Log, g.Sqrt, g.Reciprocal])(g.Add(g.Abs(x), 0.5))
        case 1:
            return g.Pow(g.Add(g.Abs(x), 0.1), g.choose([0.5, 1.5, 2.0, 3.0, -1.0]))
        case 2:
            return g.PRelu(x, g.parameter(g.shape(x)[g.between(0, len(g.shape(x))) :]))
        case 3:
            return g.choose([g.Sum, g.Mean, g.Max])(x, g.like(x), op.partner(g, x))
    return getattr(g, g.choose(FUNCTIONS.split()))(x)


def other_types(g):
    x = g.pick(AXES)
    kind = g.choose(["DOUBLE", "INT64", "INT32", "INT16", "UINT8"])
    to = getattr(TensorProto, kind)
    y = g.Cast(x if kind == "DOUBLE" else g.Clip(g.Mul(x, 3.0), 0.0, 9.5), to=to)
    other = g.random.integers(1, 5, g.shape(x)[-1:]).astype(g.values[y].dtype)
    y = g.choose([g.Add, g.Sub, g.Mul, g.Div, g.Max, g.Mod])(y, g.source(other))
    steps = [op.transpose, op.slice_, lambda g, y: g.Concat(y, y, axis=g.axis(y))]
    steps += [lambda g, y: g.choose([g.ReduceSum, g.ReduceMax])(y, ints(g.axis(y)))]
    return g.Cast(g.choose(steps)(g, y), to=TensorProto.FLOAT)


def logic(g):
    x = g.pick()
    tests = [g.choose([g.Less, g.GreaterOrEqual])(x, op.partner(g, x)) for _ in range(2)]
    return g.Where(g.choose([g.And, g.Or, g.Xor])(g.Not(tests[0]), tests[1]), x, 0.5)


def resize(g):
    x = filled(g, IMAGES)
    rank = len(g.shape(x)) - 2
    if g.chance(0.5):
        scales = np.float32([1, 1, *(g.choose([1, 2, 2, 3]) for _ in range(rank))])
        ways = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.Resize(x, None, scales, **ways)
    sizes = ints(*g.shape(x)[:2], *(g.between(2, 12) for _ in range(rank)))
    way = g.choose(["half_pixel", "align_corners", "asymmetric"])
    mode = g.choose(["linear", "linear", "cubic"])
    return g.Resize(x, None, None, sizes, mode=mode, coordinate_transformation_mode=way)


def move_blocks(g):
    x = filled(g, range(4, 5))
    if g.chance(0.3):
        return g.SpaceToDepth(x, blocksize=2)
    y = op.conv(g, x, 1, outputs=4 * g.between(1, 9))
    return g.DepthToSpace(y, blocksize=2, mode=g.choose(["DCR", "CRD"]))


def unit_axes(g):
    x = g.pick(AXES)
    if 1 in g.shape(x) and g.chance(0.5):
        return g.Squeeze(x, ints(g.shape(x).index(1)))
    return g.Unsqueeze(x, ints(g.between(0, len(g.shape(x)))))


def normalize(g):
    x = filled(g, IMAGES)
    channels = g.shape(x)[1]
    match g.between(0, 3):
        case 0:
            return g.LRN(x, size=g.choose([1, 3, 5]), alpha=0.5)
        case 1:
            return g.LpNormalization(x, axis=g.axis(x), p=g.between(1, 2))
        case 2:
            return g.RMSNormalization(x, g.parameter(g.shape(x)[-1:]))
    scale, bias = (g.parameter([channels]) for _ in range(2))
    return g.GroupNormalization(x, scale, bias, num_groups=g.choose(op.divisors(channels)))


def reduce(g):
    x = filled(g, AXES)
    reductions = [g.ReduceL1, g.ReduceLogSumExp, g.ReduceProd]
    return g.choose(reductions)(x, ints(g.axis(x)), keepdims=g.between(0, 1))


def volume(g):
    x = g.input([g.between(1, 2), g.size(), *(g.between(1, 6) for _ in range(3))])
    return g.choose([op.conv, op.conv, op.pool, op.conv_transpose])(g, x)


def automatic_padding(g):
    x = filled(g, IMAGES)
    window = op.window(g, x) | {"auto_pad": g.choose(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    del window["pads"]
    return op.conv(g, x, attributes=window)


def einsum(g):
    x = filled(g, range(1, 5))
    own = "abcd"[: len(g.shape(x))]
    sizes = dict(zip(own, g.shape(x), strict=True)) | {"z": g.size()}
    other = [letter for letter in g.random.permutation(list(sizes)) if g.chance(0.6)]
    result = [k for k in g.random.permutation(sorted({*own, *other})) if g.chance(0.7)]
    y = g.parameter([sizes[letter] for letter in other], 0.5)
    return g.Einsum(x, y, equation=f"{own},{''.join(other)}->{''.join(result)}")


def matmul_of_results(g):
    x = filled(g, range(2, 5))
    rank = len(g.shape(x))
    y = g.Transpose(g.like(x), perm=[*range(rank - 2), rank - 1, rank - 2])
    return g.MatMul(x, y) if g.chance(0.5) else g.MatMul(y, x)


def rank_along_axis(g):
    x = filled(g, AXES)
    axis = g.axis(x)
    count = ints(g.between(1, g.shape(x)[axis]))
    values, indices = g.node("TopK", 2, [x, count], {"axis": axis, "largest": g.between(0, 1)})
    return g.GatherElements(g.like(x), indices, axis=axis) if g.chance(0.5) else values


def by_indices(g):
    x = filled(g, AXES)
    axis, shape, given = g.axis(x), g.shape(x), g.choose([g.weight, g.source])
    if g.chance(0.3):
        depth = g.between(1, len(shape))
        return g.GatherND(x, given(g.random.integers(0, shape[:depth], [g.size(), depth])))
    indices = given(g.random.integers(-shape[axis], shape[axis], shape))
    if g.chance(0.5):
        return g.GatherElements(x, indices, axis=axis)
    return g.ScatterElements(x, indices, g.like(x), axis=axis, reduction=g.choose(["add", "max"]))


def triangle(g):
    return g.Trilu(filled(g, range(2, 6)), np.int64(g.between(-2, 2)), upper=g.between(0, 1))


def running_sum(g):
    x = filled(g, AXES)
    return g.CumSum(x, np.int64(g.axis(x)), exclusive=g.between(0, 1), reverse=g.between(0, 1))


def bounded_size(g):
    """Works on as many elements as the data decides, and ends in a size that is fixed again."""
    x, mark = filled(g, AXES), g.mark()
    axis = g.axis(x)
    if g.chance(0.5):
        y = g.Compress(x, g.source(g.random.random(g.shape(x)[axis]) < 0.6), axis=axis)
    else:
        y, axis = g.GatherND(x, g.Transpose(g.NonZero(g.Greater(x, 0.1)))), 0
    require(g.values[y].size)
    y = g.choose([op.unary, lambda g, y: g.Softmax(y, axis=axis)])(g, y)
    y = g.choose([g.ReduceSum, g.ReduceMax, g.ReduceMean])(y, ints(axis))
    g.hide_bounded(mark)
    return y


def computed_shape(g):
    x = filled(g, AXES)
    head = g.Shape(x, end=g.between(1, len(g.shape(x))))
    return g.Reshape(x, g.Concat(head, ints(-1), axis=0))


STEPS = [
    *[function, function, other_types, logic, resize, resize, move_blocks, unit_axes, normalize],
    *[reduce, volume, automatic_padding, einsum, matmul_of_results, rank_along_axis, by_indices],
    *[triangle, running_sum, bounded_size, computed_shape],
]
