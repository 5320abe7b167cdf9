"""Steps that add the operators of detectors and of other networks that sample an image."""

import math

import numpy as np

from . import operators as op
from .operators import IMAGES, ints
from .rare_operators import filled

PLANES = range(4, 5)


def lopsided_window(g, x):
    """Each axis has taps, a stride and a dilation of its own."""
    taps = [g.between(1, min(size, 4)) for size in g.shape(x)[2:]]
    return {
        "kernel_shape": taps,
        "strides": [g.between(1, 4) for _ in taps],
        "dilations": [g.between(1, 3) for _ in taps],
        "pads": [g.between(0, size - 1) for size in taps * 2],
    }


def fitting_window(g, x):
    """Without padding or dilation, so that every window lies inside the input."""
    window = lopsided_window(g, x)
    return {name: window[name] for name in ("kernel_shape", "strides")}


def lopsided_layer(g):
    x = filled(g, IMAGES)
    return g.choose([op.conv, op.conv, op.conv_transpose])(g, x, attributes=lopsided_window(g, x))


def dilated_pool(g):
    x = filled(g, IMAGES)
    window = lopsided_window(g, x)
    for axis, size in enumerate(g.shape(x)[2:]):
        if (window["kernel_shape"][axis] - 1) * window["dilations"][axis] >= size:
            window["dilations"][axis] = 1
    # With padding too, a dilated window might meet no element, and the standard gives no result.
    if max(window["dilations"]) > 1:
        del window["pads"]
    if g.chance(0.3):
        return g.LpPool(x, p=g.between(1, 3), **window)
    return g.choose([g.MaxPool, g.AveragePool])(x, **window)


def pool_and_unpool(g):
    x = filled(g, IMAGES)
    window = fitting_window(g, x)
    window["strides"] = window["kernel_shape"]  # the standard leaves repeated indices open
    values, indices = g.node("MaxPool", 2, [x], window)
    return g.MaxUnpool(op.unary(g, values), indices, **window)


def sample_grid(g):
    x = filled(g, PLANES)
    batch, sizes, corners = g.shape(x)[0], [g.between(2, 9) for _ in range(2)], g.between(0, 1)
    if g.chance(0.3):
        theta = g.parameter([batch, 2, 3], 0.6)
        grid = g.AffineGrid(theta, ints(batch, 1, *sizes), align_corners=corners)
    else:
        grid = g.parameter([batch, *sizes, 2], 0.7)
    padding = g.choose(["zeros", "border", "reflection"])
    return g.GridSample(x, grid, padding_mode=padding, align_corners=corners)


def suppress(g):
    """Sums the boxes that remain, so that the size is fixed again."""
    count, mark = g.between(1, 40), g.mark()
    corners = g.random.uniform(0, 6, [1, count, 2])
    places = g.source(g.real(np.dstack([corners, corners + g.random.uniform(1, 4, corners.shape)])))
    scores = g.Sigmoid(g.source(g.normal([1, g.between(1, 3), count])))
    limits = ints(g.between(1, 9)), np.float32([g.choose([0.1, 0.4])]), np.float32([0.3])
    kept = g.Gather(g.NonMaxSuppression(places, scores, *limits), np.int64(2), axis=1)
    total = g.ReduceSum(g.Gather(places, kept, axis=1), ints(1))
    g.hide_bounded(mark)
    return total


def deform(g):
    x = filled(g, PLANES)
    window = lopsided_window(g, x)
    batch, channels = g.shape(x)[:2]
    shape = [g.size(), channels, *window["kernel_shape"]]
    weights, taps = g.parameter(shape, math.prod(shape[1:]) ** -0.5), math.prod(shape[2:])
    sizes = g.shape(g.Conv(x, weights, **window))[2:]
    offsets, mask = g.parameter([batch, 2 * taps, *sizes]), g.parameter([batch, taps, *sizes])
    return g.DeformConv(x, weights, offsets, None, mask if g.chance(0.5) else None, **window)


def fold_columns(g):
    sizes, block = ([g.between(*ends) for _ in range(2)] for ends in ((3, 9), (1, 3)))
    stride = g.between(1, 2)
    places = math.prod((size - taps) // stride + 1 for size, taps in zip(sizes, block, strict=True))
    x = op.unary(g, g.input([g.between(1, 2), g.between(1, 5) * math.prod(block), places]))
    return g.Col2Im(x, ints(*sizes), ints(*block), strides=[stride] * 2)


def shrink_smoothly(g):
    x = filled(g, PLANES)
    sizes = ints(*g.shape(x)[:2], *(g.between(min(size, 2), size) for size in g.shape(x)[2:]))
    return g.Resize(x, None, None, sizes, mode=g.choose(["linear", "cubic"]), antialias=1)


def frame(g):
    x = filled(g, IMAGES)
    if g.chance(0.5):
        return g.CenterCropPad(x, ints(g.size()), axes=[g.axis(x)])
    pads = [g.between(0, size) for size in g.shape(x)[2:] * 2]
    return g.Pad(x, ints(*pads), None, ints(*range(2, len(g.shape(x)))), mode="wrap")


STEPS = [
    *[lopsided_layer, lopsided_layer, dilated_pool, pool_and_unpool, sample_grid],
    *[suppress, deform, fold_columns, shrink_smoothly, frame],
]
