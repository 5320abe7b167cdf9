"""Arithmetic on sizes in the forms that exporters write, and steps that use it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from .. import operators as op
from ..builder import require
from ..operators import AXES, ints

END = 2**63 - 1


def scalar_size(g: Any, x: str, axis: int) -> str:
    axis -= len(g.shape(x)) * g.chance(0.2)
    return g.unbounded("Gather", g.unbounded("Shape", x), np.int64(axis))


def size_of(g: Any, x: str, axis: int) -> str:
    """As a list of one."""
    match g.between(0, 3):
        case 0:
            return g.unbounded("Shape", x, start=axis, end=axis + 1)
        case 1:
            return g.unbounded("Slice", g.unbounded("Shape", x), ints(axis), ints(axis + 1))
        case 2:
            return g.unbounded("Gather", g.unbounded("Shape", x), ints(axis))
    return g.unbounded("Unsqueeze", scalar_size(g, x, axis), ints(0))


def computed_shape(g: Any, sizes: Sequence[Any]) -> str | np.ndarray:
    """Each size is a number, a size that varies, or the name of a list."""
    if not any(isinstance(size, str) or g.varies(size) for size in sizes):
        return ints(*sizes)
    require(all(size.origin for size in sizes if g.varies(size)))
    pieces = [size_of(g, *size.origin) if g.varies(size) else size for size in sizes]
    pieces = [piece if isinstance(piece, str) else ints(piece) for piece in pieces]
    return g.unbounded("Concat", *pieces, axis=0) if len(pieces) > 1 else pieces[0]


def ranged_axis(g: Any, ranks: range = AXES) -> tuple[str, int]:
    """A tensor, and an axis of it whose size varies."""
    x = g.pick(ranks)
    return x, g.choose([axis for axis, size in enumerate(g.shape(x)) if g.varies(size)])


def reshape_axes(g: Any, x: str, axes: range, sizes: list[Any]) -> str:
    """Replaces the axes. Those in front may be written as 0."""
    shape = g.shape(x)
    front = [0] * axes.start if g.chance(0.5) else shape[: axes.start]
    return g.Reshape(x, g.dims(*front, *sizes, *shape[axes.stop :]))


def merge_axes(g: Any) -> str:
    """At times works on the merged axis, and parts it again."""
    x = g.pick(range(2, 6))
    axis = g.between(0, len(g.shape(x)) - 2)
    size = -1 if g.chance(0.5) else g.unbounded("Mul", *(size_of(g, x, axis + k) for k in (0, 1)))
    y = reshape_axes(g, x, range(axis, axis + 2), [size])
    if g.chance(0.4):
        return y
    y = g.choose([op.unary, op.binary, lambda g, y: g.Softmax(y, axis=axis)])(g, y)
    return g.Reshape(y, g.unbounded("Shape", x))


def part_axis(g: Any, x: str | None = None, axis: int = 0, factor: int = 0) -> str:
    if not x:
        x = g.pick(range(1, 5))
        axis = g.axis(x)
        factor = g.choose(op.divisors(g.shape(x)[axis])[1:4])
    rest = -1 if g.chance(0.5) else g.unbounded("Div", size_of(g, x, axis), ints(factor))
    return reshape_axes(g, x, range(axis, axis + 1), [rest, factor][:: g.choose([1, 1, -1])])


def pad_to_multiple(g: Any) -> str:
    """As windowed attention does, which then parts the axis and at last crops it."""
    x, axis = ranged_axis(g, range(1, 5))
    size, factor = size_of(g, x, axis), ints(g.choose([2, 3, 4, 7, 8]))
    if g.chance(0.5):
        rest = g.unbounded("Sub", factor, g.unbounded("Mod", size, factor))
        extra = g.unbounded("Mod", rest, factor)
    else:
        count = g.unbounded("Div", g.unbounded("Add", size, factor - 1), factor)
        extra = g.unbounded("Sub", g.unbounded("Mul", count, factor), size)
    y = g.Pad(x, g.dims(0, extra), g.choose([0.0, 0.0, 1.5]), ints(axis))
    if g.chance(0.3):
        return y
    windows = g.Softmax(part_axis(g, y, axis, int(factor[0])), axis=axis + 1)
    return g.Slice(g.Reshape(windows, g.unbounded("Shape", y)), ints(0), size, ints(axis))


def pad_axis(g: Any) -> str:
    x, axis = ranged_axis(g)
    pads, mode = ints(g.between(0, 3), g.between(0, 3)), g.choose(["edge", "reflect", "wrap"])
    return g.Pad(x, pads, None, ints(axis), mode=mode if g.chance(0.6) else "constant")


def slice_axis(g: Any) -> str:
    x, axis = ranged_axis(g)
    near = g.between(1, 4)
    if g.chance(0.5):
        ways = [(near, END, 1), (0, -near, 1), (1, -1, 1), (-near, END, 1), (0, 3 * near, 1)]
        ways += [(0, END, 2), (1, END, 2), (near, END, 3), (-1, -END, -1), (-near, -END, -2)]
        begin, end, step = map(ints, g.choose(ways))
    else:
        place = g.unbounded(g.choose(["Div", "Sub"]), size_of(g, x, axis), ints(near))
        (begin, end), step = g.choose([(ints(0), place), (place, ints(END))]), ints(1)
    return g.Slice(x, begin, end, ints(axis), step)


def roll(g: Any) -> str:
    x, axis = ranged_axis(g)
    shift = ints(g.choose([-3, -1, 1, 2]))
    tail, head = (g.Slice(x, *ends, ints(axis)) for ends in ((shift, ints(END)), (ints(0), shift)))
    return op.binary(g, g.Concat(tail, head, axis=axis))


def split_axis(g: Any) -> str:
    x, axis = ranged_axis(g)
    if g.chance(0.4):
        return g.node("Split", 2, [x], {"axis": axis, "num_outputs": 2})[1]
    size = size_of(g, x, axis)
    first = g.unbounded("Div", size, ints(g.between(2, 3)))
    return g.node("Split", 2, [x, g.dims(first, g.unbounded("Sub", size, first))], {"axis": axis})[
        1
    ]


def concat_on_axis(g: Any) -> str:
    """With a piece of a size of its own, as a class token or a cache is."""
    x, axis = ranged_axis(g)
    shape = list(g.shape(x))
    shape[axis] = g.extent("length", 3) if g.chance(0.6) else g.between(1, 3)
    if g.varies(shape[axis]) or g.chance(0.5):
        other = g.parameter(shape)
    else:
        token = g.parameter([1 if g.varies(size) else size for size in shape])
        other = g.Expand(token, g.dims(*shape))
    pieces = [x, other, *[op.unary(g, x) for _ in range(g.chance(0.3))]]
    return g.Concat(*g.random.permutation(pieces).tolist(), axis=axis)


def expand(g: Any) -> str:
    """PyTorch writes -1 for a size that stays, and then replaces it."""
    x, axis = ranged_axis(g, range(1, 5))
    y = g.ReduceSum(x, ints(axis)) if g.chance(0.5) else op.partner(g, x)
    if g.chance(0.3):
        counts = [size_of(g, x, axis) if size == 1 else 1 for size in g.shape(y)]
        return g.Tile(y, g.dims(*counts))
    shape = g.dims(*(size if k == axis else -1 for k, size in enumerate(g.shape(x))))
    ones = np.ones(len(g.shape(x)), np.int64)
    return g.Expand(y, g.unbounded("Where", g.unbounded("Equal", shape, -ones), ones, shape))


def count_along(g: Any, x: str, axis: int) -> str:
    return g.unbounded("Range", np.int64(0), scalar_size(g, x, axis), np.int64(1))


def add_positions(g: Any) -> str:
    x, axis = ranged_axis(g)
    places, behind = count_along(g, x, axis), g.shape(x)[axis + 1 :]
    if g.chance(0.5):
        return g.Add(x, g.Gather(g.parameter([g.shape(x)[axis] + 1, *behind]), places))
    angles = g.Mul(g.unbounded("Cast", places, to=TensorProto.FLOAT), 0.1)
    return g.Mul(x, g.Reshape(g.Sin(angles), g.dims(g.shape(x)[axis], *[1] * len(behind))))


def gather_by_size(g: Any) -> str:
    """The last element, the middle one, or all of them backward or with a stride."""
    x, axis = ranged_axis(g)
    size = scalar_size(g, x, axis)
    last = g.unbounded("Sub", size, np.int64(1))
    makers = [
        lambda: last,
        lambda: np.int64(-1),
        lambda: g.unbounded("Div", size, np.int64(2)),
        lambda: g.unbounded("Range", last, np.int64(-1), np.int64(-1)),
        lambda: g.unbounded("Range", np.int64(0), size, np.int64(g.between(2, 3))),
    ]
    return g.Gather(x, g.choose(makers)(), axis=axis)


def filled_like(g: Any, shape: Any, value: float) -> str:
    return g.unbounded("ConstantOfShape", shape, value=numpy_helper.from_array(g.real([value])))


def use_size_as_number(g: Any) -> str:
    x, axis = ranged_axis(g)
    if g.chance(0.3):
        return g.Add(x, g.CumSum(filled_like(g, g.unbounded("Shape", x), 0.25), np.int64(axis)))
    size = g.unbounded("Size", x) if g.chance(0.2) else size_of(g, x, axis)
    return g.Div(g.ReduceSum(x, ints(axis)), g.unbounded("Cast", size, to=TensorProto.FLOAT))


STEPS = [
    *[merge_axes, slice_axis, concat_on_axis] * 2,
    *[part_axis, pad_to_multiple, pad_axis, roll, split_axis, expand, add_positions],
    *[gather_by_size, use_size_as_number],
]
