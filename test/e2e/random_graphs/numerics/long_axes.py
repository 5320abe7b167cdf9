"""Steps that sum so many like terms that one float32 accumulator would drift."""

import numpy as np

from .. import operators as op
from . import data
from .builder import NumericsBuilder

MAX_ELEMENTS = 1_100_000


def long_rows(g: NumericsBuilder) -> np.ndarray:
    """The errors of equal terms add up, where those of normal ones cancel."""
    rows = g.choose([1, 2, 4, 8])
    shape = [rows, g.choose([1, 1, 2]) * MAX_ELEMENTS // 2 // rows // 256 * 256]
    value = np.full(shape, data.level(g), np.float32)
    return value + g.normal(shape, g.choose([0, 0, 0.03]) * value[0, 0])


def either_way(g: NumericsBuilder, rows: np.ndarray) -> tuple[str, int]:
    """An input, and its long axis. A kernel's lanes lie along that axis or across it."""
    rows = rows[:, g.between(0, 3) :]
    return (g.given(rows), 1) if g.chance(0.5) else (g.given(rows.T.copy()), 0)


def long_image(g: NumericsBuilder) -> str:
    rows = long_rows(g)
    image = rows.reshape(1, len(rows), -1, 256)
    if g.chance(0.5):
        return g.given(image)
    return g.Transpose(g.given(image.transpose(0, 2, 3, 1).copy()), perm=[0, 3, 1, 2])


def reduction(g: NumericsBuilder) -> str:
    x, axis = either_way(g, long_rows(g))
    reduce = g.choose([g.ReduceSum, g.ReduceMean, g.ReduceL2, g.ReduceSumSquare])
    return reduce(x, op.ints(axis) if g.chance(0.8) else op.ints(0, 1))


def softmax(g: NumericsBuilder) -> str:
    rows = long_rows(g)
    rows[:, -1] += 0.4
    x, axis = either_way(g, rows)
    return g.choose([g.Softmax, g.LogSoftmax])(x, axis=axis)


def norm(g: NumericsBuilder) -> str:
    x = long_image(g)
    if g.chance(0.3):
        return g.LayerNormalization(x, np.float32([2]), np.float32([0.5]), axis=2)
    return g.InstanceNormalization(x, *(g.normal(g.shape(x)[1:2]) for _ in range(2)))


def pool(g: NumericsBuilder) -> str:
    x = long_image(g)
    if g.chance(0.5):
        return g.GlobalAveragePool(x)
    window = [g.shape(x)[2], g.choose([128, 256])]
    return g.AveragePool(x, kernel_shape=window, strides=window)


def gemm(g: NumericsBuilder) -> str:
    rows = long_rows(g)[:, : 2**18]
    weights = np.full([g.choose([1, 3, 4]), rows.shape[1]], data.level(g), np.float32)
    if g.chance(0.6):
        return g.MatMul(g.given(rows), (g.given if g.chance(0.5) else g.weight)(weights.T.copy()))
    window = g.choose([[1, 1], [4, 4], [16, 16]])
    x, weights = (part.reshape(len(part), -1, *window) for part in (rows, weights))
    return g.Conv(g.given(x), weights, kernel_shape=window)


def attention(g: NumericsBuilder) -> str:
    length = MAX_ELEMENTS // 8
    keys = np.full([1, 4, length], 0.1, np.float32)
    keys[..., 0] = 0.3
    scores = g.MatMul(g.input([1, g.choose([1, 3]), 4], data.positive), g.given(keys))
    return g.MatMul(g.Softmax(scores), g.input([1, length, 4], data.flat))


STEPS = [reduction, reduction, softmax, norm, pool, gemm, gemm, attention]
