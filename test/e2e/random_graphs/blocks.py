"""Steps that add a block of a convolutional network, which may become one kernel, or a near miss.

In a large graph the maps are big enough for depth-first fusion and several tasks.
"""

from . import operators as op
from .builder import LARGE
from .patterns import activation

CHANNELS = [1, 3, 4, 8, 12, 16, 16, 20, 24, 32, 40, 67]
SIDES = [7, 10, 14, 19, 28, 28, 37, 56, 64]


def image_shape(g):
    if g.max_elements < LARGE:
        n, c, h, w = g.choose([1, 1, 2]), g.size(), min(g.size(), 9), min(g.size(), 9)
    else:
        n, c, h, w = g.choose([1, 1, 1, 2]), g.choose(CHANNELS), g.choose(SIDES), g.choose(SIDES)
    return [g.extent("batch", n), c, g.extent("height", h), g.extent("width", w)]


def image(g):
    """The latest result if that is an image, or else a new input."""
    return g.latest(rank=4) or g.input(image_shape(g))


def square(taps, stride=1):
    return {"kernel_shape": [taps] * 2, "strides": [stride] * 2, "pads": [taps // 2] * 4}


def usual_window(g, x, taps=(3, 3, 5)):
    """As networks have it; now and then one that is lopsided or dilated."""
    if g.chance(0.3):
        return op.window(g, x) | {"dilations": [g.choose([1, 1, 2]), g.choose([1, 1, 2])]}
    return square(g.choose(taps), g.choose([1, 1, 2]))


def pointwise(g, x, outputs):
    return op.conv(g, x, 1, square(1, 2 if g.chance(0.05) else 1), outputs)


def finish(g, x):
    """What follows a convolution."""
    x = op.channel_norm(g, x) if g.chance(0.15) else x
    if g.chance(0.1):
        return g.choose([op.binary, op.unary])(g, x)
    rectifiers = [g.Relu, g.HardSwish, lambda x: g.Clip(x, 0.0, 6.0), lambda x: activation(g, x)]
    return g.choose(rectifiers)(x) if g.chance(0.8) else x


def squeeze_and_excite(g, x=None):
    x = x or image(g)
    source = g.like(x) if g.chance(0.1) else x
    if g.chance(0.5):
        means = (g.GlobalMaxPool if g.chance(0.1) else g.GlobalAveragePool)(source)
    else:
        means = g.ReduceMean(source, op.ints(2, 3) if g.chance(0.9) else op.ints(2))
    gates = pointwise(g, g.Relu(pointwise(g, means, g.size())), g.shape(x)[1])
    gates = g.choose([g.Sigmoid, g.HardSigmoid])(gates)
    return g.Mul(x, gates) if g.chance(0.7) else g.Mul(gates, x)


def depthwise(g, x):
    channels = g.shape(x)[1]
    members = g.choose(op.divisors(channels)[:5]) if g.chance(0.25) else 1
    return op.conv(
        g, x, channels // members, usual_window(g, x), channels * g.choose([1, 1, 1, 1, 2, 3])
    )


def shrinking_pool(g, x):
    taps = g.between(2, min(3, *g.shape(x)[2:]))
    window = square(taps, g.choose([2, taps])) | {"pads": [g.between(0, taps // 3)] * 4}
    return g.choose([g.MaxPool, g.MaxPool, g.AveragePool])(x, ceil_mode=g.between(0, 1), **window)


def inverted_residual(g):
    x = y = image(g)
    channels = g.shape(x)[1]
    if g.chance(0.7):
        y = finish(g, pointwise(g, y, channels * g.choose([1, 2, 3, 4, 6])))
    elif g.chance(0.5):
        y = finish(g, op.conv(g, y, 1, usual_window(g, y), g.choose(CHANNELS)))
    y = finish(g, depthwise(g, y))
    if g.chance(0.25):
        return shrinking_pool(g, y)
    y = squeeze_and_excite(g, y) if g.chance(0.3) else y
    if g.chance(0.9):
        y = pointwise(g, y, channels if g.chance(0.6) else g.choose(CHANNELS))
    return g.Add(y, x if g.shape(x) == g.shape(y) else g.like(y)) if g.chance(0.6) else y


def conv_then_pool(g):
    x = image(g)
    y = finish(g, op.conv(g, x, 1, usual_window(g, x, (1, 3, 3, 3, 5, 7)), g.choose(CHANNELS)))
    return op.pool(g, y) if g.chance(0.3) else shrinking_pool(g, y)


def fire(g):
    x = g.Relu(pointwise(g, image(g), g.size()))
    sides = [finish(g, op.conv(g, x, 1, square(taps), g.choose(CHANNELS))) for taps in (1, 3)]
    y = g.Concat(*sides, axis=1)
    return op.pool(g, y) if g.chance(0.5) else y


def upsample(g):
    x = image(g)
    taps, stride = g.choose([(2, 2), (4, 2), (3, 2), (3, 1), (5, 3), (1, 2)])
    window = square(taps, stride) | {"pads": [(taps - 1) // 2] * 4}
    return finish(g, op.conv_transpose(g, x, window))


STEPS = [*[inverted_residual] * 5, squeeze_and_excite, *[conv_then_pool] * 2, fire, upsample]
