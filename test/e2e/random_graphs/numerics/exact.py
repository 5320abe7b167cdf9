"""Steps in which exact arithmetic reaches an operator that a speck of rounding would upset."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from .. import operators as op
from ..blocks import square
from . import data
from .builder import NumericsBuilder


def image_shape(g: NumericsBuilder) -> list[int]:
    """At times large enough to get Winograd unasked."""
    if g.chance(0.3):
        return [1, g.choose([4, 8, 16, 20]), g.choose([19, 24, 32]), g.choose([28, 37])]
    return [g.choose([1, 1, 2]), g.choose([1, 1, 3, 8, 16]), g.between(7, 16), g.between(7, 20)]


def filter_with(g: NumericsBuilder, x: str, draw: data.Draw) -> tuple[str, int]:
    """A convolution, and the terms in each of its sums."""
    channels, taps = g.shape(x)[1], g.choose([3, 3, 3, 5, 7])
    groups = g.choose([1, 1, 1, channels])
    outputs = g.choose([1, 8, 16, 32]) if groups == 1 else channels
    weights = draw(g, [outputs, channels // groups, taps, taps])
    window: dict[str, Any] = square(taps, g.choose([1, 1, 1, 1, 2]))
    return g.Conv(x, weights, group=groups, **window), weights[0].size


def ones(_: object, shape: data.Shape) -> np.ndarray:
    return np.ones(shape, np.float32)


def detour(g: NumericsBuilder, x: str) -> str:
    """Exact operators, which the compiler must see through."""
    ways = [
        *(lambda x, move=move: move(g, x) for move in (op.transpose, op.reshape, op.pad)),
        lambda x: g.Concat(x, x, axis=0),
        lambda x: g.Add(x, g.choose([1.0, -3.0])),
        lambda x: g.Mul(x, g.choose([3.0, -1.0])),
        lambda x: g.Max(x, 1.0),
        g.Relu,
        g.Abs,
    ]
    return detour(g, g.choose(ways)(x)) if g.shape(x) and g.chance(0.3) else x


def jump(g: NumericsBuilder, x: str | None = None) -> str:
    x = detour(g, x or g.pick())
    match g.between(0, 3):
        case 0:
            return g.choose([g.Floor, g.Ceil, g.Floor, g.Round, g.Sign])(x)
        case 1:
            kind = g.choose([TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL])
            return g.Cast(g.Cast(x, to=kind), to=TensorProto.FLOAT)
        case 2:
            return g.choose([g.Floor, g.Ceil, g.Sqrt, g.Log, g.Reciprocal])(x)
    # A threshold that some of the elements lie on.
    threshold = float(np.nan_to_num(np.round(g.choose(g.values[x].ravel()))))
    relation = g.choose([g.Equal, g.Greater, g.GreaterOrEqual, g.Less, g.LessOrEqual])
    return g.Cast(relation(x, threshold), to=TensorProto.FLOAT)


def box_filter(g: NumericsBuilder) -> str:
    """Erosion, dilation and majority, by the share of a window that a mask covers."""
    x = g.input(image_shape(g), data.mask)
    if g.chance(0.25):
        window = square(g.choose([3, 5, 7]), g.choose([1, 1, 2]))
        return jump(g, g.AveragePool(x, count_include_pad=g.between(0, 1), **window))
    total, terms = filter_with(g, x, ones)
    return jump(g, g.Div(total, float(terms)) if g.chance(0.7) else total)


def partial_convolution(g: NumericsBuilder) -> str:
    shape = image_shape(g)
    x, valid = g.input(shape, data.normal), g.input(shape, data.mask)
    size, window = [g.choose([8, 16, 32]), shape[1], 3, 3], square(3)
    y = g.Conv(g.Mul(x, valid), g.normal(size, 0.1), **window)
    count = g.Conv(valid, ones(g, size), **window)
    terms = float(math.prod(size[1:]))
    if g.chance(0.5):
        return g.Where(g.Equal(count, 0.0), 0.0, g.Div(g.Mul(y, terms), count))
    return g.Mul(g.Mul(y, g.Div(terms, g.Add(count, 1e-8))), g.Clip(count, 0.0, 1.0))


def whole_number_sums(g: NumericsBuilder) -> str:
    """Digits, bins and fixed-point layers."""
    if g.chance(0.5):
        y, _ = filter_with(g, g.input(image_shape(g), data.whole), data.whole)
    else:
        y = g.input([g.choose([1, 5, 64]), g.choose([7, 32, 100])], data.whole)
        for _ in range(g.between(1, 2)):
            y = g.MatMul(y, data.whole(g, [g.shape(y)[1], g.size()]))
    y = g.Add(y, data.whole(g, g.shape(y)[-1:])) if g.chance(0.3) else y
    return jump(g, g.Div(y, g.choose([3.0, 6.0, 7.0, 10.0, 255.0])))


def mean_of_whole_numbers(g: NumericsBuilder) -> str:
    rows, length = g.choose([5, 33]), g.choose([7, 41, 49, 55, 110])
    x = g.given(np.broadcast_to(data.whole(g, [rows, 1]), [rows, length]))
    if g.chance(0.5):
        return jump(g, g.ReduceMean(x, op.ints(1)))
    return jump(g, g.Div(g.ReduceSum(x, op.ints(1)), float(length)))


def local_energy(g: NumericsBuilder) -> str:
    """A sum of squares is never negative, and is zero in a hole."""
    x = g.input(image_shape(g), data.with_holes)
    energy, _ = filter_with(g, g.Mul(x, x), data.positive)
    if g.chance(0.5):
        return g.Sqrt(energy)
    return g.choose([g.Log, g.Reciprocal, g.Sqrt])(g.Add(energy, 1e-12))


def difference_of_products(g: NumericsBuilder) -> str:
    """Equal products cancel only if both are rounded."""
    value = g.choose([data.normal, data.offset, data.flat])(g, [g.size(), g.size()])
    a, b = g.given(value), g.given(value)
    other = g.Mul(b, b) if g.chance(0.7) else g.given(value * value)
    return g.choose([g.Sqrt, g.Sqrt, g.Sign, g.Ceil])(g.Sub(g.Mul(a, a), other))


STEPS = [
    *[box_filter, whole_number_sums] * 2,
    *[partial_convolution, mean_of_whole_numbers, local_energy, difference_of_products],
]
