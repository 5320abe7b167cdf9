"""Steps that add layers in the forms that models with varying sizes have."""

import numpy as np
from onnx import TensorProto

from .. import attention, blocks
from .. import operators as op
from ..operators import IMAGES, ints
from .builder import RangedBuilder
from .shapes import count_along, filled_like, ranged_axis, size_of


def picture_or_sound(g: RangedBuilder) -> str:
    if g.chance(0.75):
        return blocks.image(g)
    return g.input([g.extent("batch", 1), g.choose(blocks.CHANNELS), attention.length(g)])


def convolve(g: RangedBuilder) -> str:
    """Most often what Winograd's algorithm takes."""
    x = blocks.image(g)
    window = blocks.square(g.choose([3, 3, 3, 5])) | ({"pads": [0] * 4} if g.chance(0.15) else {})
    y = blocks.finish(g, op.conv(g, x, 1, window, g.choose(blocks.CHANNELS)))
    return g.Add(y, g.like(y)) if g.chance(0.2) else y


def slide_window(g: RangedBuilder) -> str:
    """Each axis has taps, a stride and a dilation of its own, or the padding follows the size."""
    x = picture_or_sound(g)
    taps = [g.choose([1, 2, 3, 3, 4, 5, 7]) for _ in g.shape(x)[2:]]
    window = {"kernel_shape": taps, "strides": [g.choose([1, 1, 2, 2, 3]) for _ in taps]}
    layer = g.choose(["Conv", "Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"])
    # Where the stride is longer than the window, ONNX Runtime's SAME pads a negative amount.
    if g.chance(0.4) and np.all(np.less_equal(window["strides"], taps)):
        window["auto_pad"] = g.choose(["SAME_UPPER", "SAME_LOWER"])
    else:
        dilations = [g.choose([1, 1, 2, 3]) if "Conv" in layer else 1 for _ in taps]
        pads = (np.subtract(taps, 1) * dilations + [[0], [1]]) // 2
        window |= {"dilations": dilations, "pads": pads.ravel().tolist()}
    if layer == "Conv":
        return blocks.finish(g, op.conv(g, x, attributes=window))
    if layer == "ConvTranspose" and "pads" in window:
        return op.conv_transpose(g, x, window)
    if layer == "MaxPool":
        return g.MaxPool(x, ceil_mode=int("pads" in window and g.chance(0.4)), **window)
    window.pop("dilations", None)
    return g.AveragePool(x, count_include_pad=g.between(0, 1), **window)


def interpolation(g: RangedBuilder) -> dict[str, str]:
    if g.chance(0.35):
        return {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    way = g.choose(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
    return {"mode": g.choose(["linear"] * 3 + ["cubic"]), "coordinate_transformation_mode": way}


def resize(g: RangedBuilder) -> str:
    x, ways = picture_or_sound(g), interpolation(g)
    spatial = range(2, len(g.shape(x)))
    if g.chance(0.5):
        scales = [g.choose([0.5, 1, 1.5, 2, 2, 3, 4]) for _ in spatial]
        return g.Resize(x, None, np.float32([1, 1, *scales]), **ways)
    if g.chance(0.3):
        sizes = g.weight(ints(*(g.between(2, 12) for _ in spatial)))
    else:
        sizes = g.unbounded("Cast", g.unbounded("Shape", x, start=2), to=TensorProto.FLOAT)
        sizes = g.unbounded("Floor", g.unbounded("Mul", sizes, g.choose([0.5, 0.7, 1.5, 2.0])))
        sizes = g.unbounded("Cast", sizes, to=TensorProto.INT64)
    return g.Resize(x, None, None, g.dims(g.unbounded("Shape", x, end=2), sizes), **ways)


def down_and_up(g: RangedBuilder) -> str:
    """A level of a U-Net or of a feature pyramid."""
    x = blocks.image(g)
    y = g.Relu(op.conv(g, x, 1, blocks.square(3, 2), g.shape(x)[1]))
    if g.chance(0.5):
        y = g.Resize(y, None, None, g.unbounded("Shape", x), **interpolation(g))
    else:
        y = g.Resize(y, None, np.float32([1, 1, 2, 2]), **interpolation(g))
        if g.chance(0.6):
            y = g.Slice(y, ints(0, 0), g.unbounded("Shape", x, start=2), ints(2, 3))
    return g.Add(x, y) if g.chance(0.5) else blocks.pointwise(g, g.Concat(x, y, axis=1), g.size())


def pixels_as_tokens(g: RangedBuilder) -> str:
    x = blocks.image(g)
    y = g.Transpose(g.Reshape(x, ints(0, 0, -1)), perm=[0, 2, 1])
    y = g.LayerNormalization(y, g.parameter(g.shape(x)[1:2]))
    y = attention.dense(g, y, g.shape(x)[1])
    return (
        g.Reshape(g.Transpose(y, perm=[0, 2, 1]), g.unbounded("Shape", x)) if g.chance(0.6) else y
    )


def normalize_image(g: RangedBuilder) -> str:
    x = g.pick(IMAGES)
    channels = g.shape(x)[1]
    groups = g.choose(op.divisors(channels))
    if g.chance(0.5):
        return g.InstanceNormalization(x, g.parameter([channels]), g.parameter([channels]))
    y = g.Reshape(x, ints(0, groups, -1))
    y = g.InstanceNormalization(y, np.ones(groups, np.float32), np.zeros(groups, np.float32))
    return op.binary(g, g.Reshape(y, g.unbounded("Shape", x)))


def multiply(g: RangedBuilder) -> str:
    """Any of the batch, the rows, the depth and the columns may vary."""
    batch = g.choose([[], [g.extent("batch", 2)], [g.extent("batch", 1), g.between(1, 3)]])
    rows, depth = attention.length(g), g.extent("depth", g.size())
    columns = g.extent(g.choose(["length", "depth"]), g.size())
    x, flips = op.unary(g, g.input([*batch, rows, depth])), g.chance(0.4)
    batch = [size if g.chance(0.7) else 1 for size in batch] * g.chance(0.7)
    w = g.parameter([*batch, *[depth, columns][:: -1 if flips else 1]], depth**-0.5)
    if len(g.shape(x)) == 2 and g.chance(0.5):
        return g.Gemm(x, w, g.parameter([columns]), transB=int(flips))
    order = [*range(len(batch)), len(batch) + 1, len(batch)]
    y = g.MatMul(x, g.Transpose(w, perm=order) if flips else w)
    return op.binary(g, y) if g.chance(0.5) else y


def reduce_ranged_axis(g: RangedBuilder) -> str:
    x, axis = ranged_axis(g)
    if g.chance(0.4):
        return g.choose([g.Softmax, g.Softmax, g.LogSoftmax])(x, axis=axis)
    y = getattr(g, g.choose(op.REDUCTIONS.split()))(x, ints(axis))
    return g.Sub(x, y) if g.chance(0.4) else y


def masked_by_sizes(g: RangedBuilder, scores: str) -> str:
    """A tokenizer's mask of keys, or a causal one that is made from the sizes."""
    batch, _, queries, keys = g.shape(scores)
    lowest = np.finfo(np.float32).min
    if g.chance(0.5):
        keeps = np.int64(g.random.random([batch, keys]) < 0.7)
        keeps[:, 0] = 1
        mask = g.unbounded("Unsqueeze", g.source(keeps, [batch, keys]), ints(1, 2))
        if g.chance(0.5):
            mask = g.unbounded("Expand", mask, g.dims(batch, 1, queries, keys))
        hides = g.unbounded("Sub", 1.0, g.unbounded("Cast", mask, to=TensorProto.FLOAT))
        return g.unbounded("Add", scores, g.unbounded("Mul", hides, g.choose([lowest, -1e4])))
    if g.chance(0.5):
        mask = g.unbounded("Trilu", filled_like(g, g.dims(queries, keys), lowest), np.int64(1))
        return g.unbounded("Add", scores, mask)
    rows = g.unbounded("Unsqueeze", count_along(g, scores, 2), ints(1))
    keeps = g.unbounded("LessOrEqual", count_along(g, scores, 3), rows)
    return g.unbounded("Where", keeps, scores, g.choose([lowest, -np.inf]))


def attend(g: RangedBuilder) -> str:
    """To the same tokens, or to others with a length of their own."""
    x, heads, size = attention.tokens(g), g.between(1, 3), attention.head_size(g)
    other = x if g.chance(0.7) else g.input([g.shape(x)[0], attention.length(g), g.size()])

    def project(tokens: str, order: list[int]) -> str:
        y = attention.dense(g, tokens, heads * size)
        front = g.shape(y)[:2] if g.chance(0.3) else [0, 0]
        return g.Transpose(g.Reshape(y, g.dims(*front, heads, size)), perm=order)

    scores = g.MatMul(project(x, [0, 2, 1, 3]), project(other, [0, 2, 3, 1]))
    scores = g.Mul(scores, size**-0.5)
    weights = g.Softmax(masked_by_sizes(g, scores) if g.chance(0.75) else scores)
    y = g.Transpose(g.MatMul(weights, project(other, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return g.Reshape(y, ints(0, 0, heads * size))


def recur(g: RangedBuilder) -> str:
    """With a first state of zeros for each of the batch, and lengths that fit the run's steps."""
    x = g.Transpose(attention.tokens(g), perm=[1, 0, 2])
    steps, batch, width = g.shape(x)
    op_type, gates = g.choose([("LSTM", 4), ("LSTM", 4), ("GRU", 3), ("GRU", 3), ("RNN", 1)])
    direction, count = g.choose([("forward", 1), ("reverse", 1), ("bidirectional", 2)])
    hidden, states, lengths = g.size(), 2 if op_type == "LSTM" else 1, None
    weights = [g.parameter([count, gates * hidden, n], (n + 9) ** -0.5) for n in (width, hidden)]
    if g.chance(0.3):
        lengths = g.source(g.random.integers(1, steps + 1, [batch]), [batch])
        lengths = g.unbounded("Min", lengths, size_of(g, x, 0))
        lengths = g.unbounded("Cast", lengths, to=TensorProto.INT32)
    first = filled_like(g, g.dims(count, batch, hidden), 0) if g.chance(0.5) else None
    operands = [x, *weights, g.parameter([count, 2 * gates * hidden]), lengths, *[first] * states]
    attributes = {"hidden_size": hidden, "direction": direction}
    if op_type == "GRU":
        attributes["linear_before_reset"] = g.between(0, 1)
    y = g.node(op_type, 1 + states, operands, attributes)[0]
    return g.Reshape(g.Transpose(y, perm=[2, 0, 1, 3]), ints(0, 0, -1))


IMAGE_STEPS = [
    *[convolve, slide_window] * 3,
    *[resize, resize, down_and_up, pixels_as_tokens, normalize_image],
]
SEQUENCE_STEPS = [*[multiply, attend, recur] * 2, reduce_ranged_axis]
