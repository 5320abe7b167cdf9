"""The kinds of values that an input or a weight can hold."""

from collections.abc import Callable, Sequence

import numpy as np

from ..builder import Builder

Shape = Sequence[int]
Draw = Callable[[Builder, Shape], np.ndarray]
NO_DATA = [np.nan, np.inf, -np.inf, -1e9, 1e37]


def normal(g: Builder, shape: Shape) -> np.ndarray:
    return g.normal(shape)


def positive(g: Builder, shape: Shape) -> np.ndarray:
    return np.abs(g.normal(shape))


def whole(g: Builder, shape: Shape) -> np.ndarray:
    low, high = g.choose([(0, 1), (0, 3), (0, 9), (-4, 4), (0, 255)])
    return np.asarray(g.random.integers(low, high + 1, shape), np.float32)


def region(g: Builder, shape: Shape) -> tuple[slice, ...]:
    """A box that is mostly cut along the last two axes alone, and so spans an image's channels."""
    box = []
    for axis, size in enumerate(shape):
        is_cut = g.chance(0.9 if axis >= len(shape) - 2 else 0.1)
        length = g.between(max(size // 5, 1), max(size // 2, 1)) if is_cut else size
        begin = g.between(0, size - length)
        box.append(slice(begin, begin + length))
    return tuple(box)


def painted(g: Builder, value: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    value = np.array(value, np.float32)
    for level in levels:
        value[region(g, value.shape)] = level
    return value


def level(g: Builder) -> float:
    return float(g.choose([0.1, 0.7, 0.957, 6.3, 100.7]) * g.random.uniform(0.9, 1))


def flat(g: Builder, shape: Shape) -> np.ndarray:
    levels = [level(g) * g.chance(0.7) for _ in range(g.between(0, 4))]
    return painted(g, np.full(shape, level(g)), levels)


def mask(g: Builder, shape: Shape) -> np.ndarray:
    return painted(g, g.random.random(shape) < g.choose([0.5, 0.97, 1]), [1, 0, 1, 0])


def with_holes(g: Builder, shape: Shape) -> np.ndarray:
    return painted(g, g.normal(shape, g.choose([1, 50])), [0, 0])


def offset(g: Builder, shape: Shape) -> np.ndarray:
    return g.normal(shape) + np.float32(g.choose([6, 300, -1e4, 6.3e6]))


def no_data(g: Builder, shape: Shape) -> np.ndarray:
    """A few pixels, in one channel or in all."""
    value, fill = g.normal(shape), g.choose(NO_DATA)
    for _ in range(g.between(1, 2)):
        pixel: list[int | slice] = [g.between(0, size - 1) for size in shape]
        if len(shape) > 2 and g.chance(0.5):
            pixel[1] = slice(None)
        value[tuple(pixel)] = fill
    return value


def tiny(g: Builder, shape: Shape) -> np.ndarray:
    """Denormals and the least normal values, or values whose squares are those."""
    return painted(g, positive(g, shape) * np.float32(g.choose([1e-41, 1e-38, 1e-20])), [0])


KINDS: list[Draw] = [normal, positive, whole, flat, mask, with_holes, offset, no_data, tiny]
