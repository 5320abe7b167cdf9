"""One model that has a kernel of every family, with ragged sizes and work for several tasks.

Images come and go as NHWC, so that no copy stands between a kernel and the guard pages.
"""

import math

import numpy as np
from onnx import TensorProto

from harness import Graph

MICROSOFT = "com.microsoft"
SAME = {"pads": [1] * 4}


def image(g, height, width, channels, dtype=np.float32):
    shape = [1, height, width, channels]
    x = g.normal(*shape) if dtype == np.float32 else g.random.integers(0, 256, shape).astype(dtype)
    return g.Transpose(g.input(x), perm=[0, 3, 1, 2])


def output_image(g, x):
    g.output(g.Transpose(x, perm=[0, 2, 3, 1]))


def weights(g, *shape):
    return g.normal(*shape, scale=math.prod(shape[1:]) ** -0.5)


def convolutions(g):
    for x, shape, window in [
        (image(g, 19, 13, 21), [19, 21, 1, 1], {}),
        (image(g, 23, 17, 10), [6, 5, 2, 3], {"group": 2, "strides": [2, 1], **SAME}),
        (g.input([1, 3, 33, 29]), [9, 3, 3, 3], {"strides": [2, 2], **SAME}),
        (image(g, 31, 22, 19), [19, 1, 3, 3], {"group": 19, **SAME}),
        (image(g, 9, 14, 24), [24, 4, 3, 3], {"group": 6, "strides": [2, 2], **SAME}),
        (image(g, 9, 14, 37), [1, 37, 3, 3], {"strides": [2, 2], **SAME}),
        (image(g, 21, 18, 11), [13, 11, 3, 3], SAME),
        (image(g, 13, 11, 5), [7, 5, 5, 5], {"pads": [2] * 4}),
    ]:
        output_image(g, g.Relu(g.Conv(x, weights(g, *shape), g.normal(shape[0]), **window)))
    output_image(g, g.ConvTranspose(image(g, 9, 11, 7), weights(g, 7, 5, 2, 2), strides=[2, 2]))
    output_image(g, g.MaxPool(image(g, 45, 39, 19), kernel_shape=[3, 3], strides=[2, 2], **SAME))


def fused_groups(g):
    def conv(x, *shape, **window):
        return g.Relu(g.Conv(x, weights(g, *shape), **window))

    wide = conv(conv(image(g, 29, 24, 5), 43, 5, 1, 1), 43, 1, 3, 3, group=43, **SAME)
    output_image(g, conv(wide, 7, 43, 1, 1))
    deep = conv(conv(image(g, 7, 5, 6), 139, 6, 1, 1), 139, 1, 3, 3, group=139, **SAME)
    output_image(g, g.Mul(deep, g.GlobalAveragePool(deep)))
    stem = conv(image(g, 41, 37, 3), 19, 3, 2, 2)
    output_image(g, g.MaxPool(stem, kernel_shape=[3, 3], strides=[2, 2], **SAME))


def gemms(g):
    g.output(g.MatMul(g.input([1, 301]), weights(g, 301, 211)))
    g.output(g.MatMul(g.input([2, 37, 45]), g.input([2, 45, 27])))


def rows_and_maps(g):
    x = g.input([7, 41, 77])
    g.output(g.Softmax(x), g.LayerNormalization(x, g.normal(77)), g.Mul(g.Tanh(x), g.normal(77)))
    g.output(g.ReduceMax(x, np.int64([2])), g.ReduceMean(x, np.int64([1])), g.Transpose(x))


def routines(g):
    x, indices = g.input([150, 37]), g.input(g.random.integers(-37, 37, [150, 37]))
    g.output(*g.TopK(x, np.int64([5]), outputs=2), g.CumSum(x, np.int64(1)), g.NonZero(indices))
    g.output(g.GatherElements(x, indices, axis=1))
    g.output(g.ScatterElements(x, indices, x, axis=1, reduction="add"))


def sequences(g):
    w, r = (g.normal(1, 4 * 11, size, scale=0.3) for size in (7, 11))
    g.output(g.LSTM(g.input([5, 2, 7]), w, r, hidden_size=11))
    q, k, v = (g.input([1, 3, length, 20]) for length in (45, 37, 37))
    g.output(g.Attention(q, k, v))


def int8_layers(g):
    """Scales are powers of two, which keeps every step exact."""

    def codes(*shape):
        return g.random.integers(-64, 64, shape, np.int8)

    grid, fine = [np.float32(2**-4), np.uint8(120)], [np.float32(2**-8), np.int8(0)]
    dense = [([13, 11, 3, 3], 1), ([7, 6, 2, 2], 1), ([13, 22, 1, 1], 1)]
    for shape, groups in [*dense, ([21, 1, 3, 3], 21), ([18, 2, 3, 3], 9)]:
        x, pads = image(g, 17, 14, shape[1] * groups, np.uint8), [shape[2] // 2] * 4
        y = g.QLinearConv(x, *grid, codes(*shape), *fine, *grid, group=groups, pads=pads)
        output_image(g, y)
    output_image(g, g.MaxPool(image(g, 17, 14, 21, np.uint8), kernel_shape=[2, 2], strides=[2, 2]))
    rows = g.input(g.random.integers(0, 256, [23, 67], np.uint8))
    g.output(g.MatMulInteger(rows, codes(67, 35), np.uint8(3)))


def compressed_weights(g):
    x, codes = g.input([3, 130]), g.random.integers(-128, 128, [130, 77], np.int8)
    g.output(g.MatMul(x, g.DequantizeLinear(codes, np.float32(0.01))))
    g.output(g.MatMul(x, g.Cast(g.normal(130, 77).astype(np.float16), to=TensorProto.FLOAT)))
    packed, sizes = g.random.integers(0, 256, [21, 5, 16], np.uint8), {"K": 130, "N": 21}
    g.output(g.MatMulNBits(x, packed, g.normal(21, 5), block_size=32, domain=MICROSOFT, **sizes))
    fp16 = g.Cast(weights(g, 13, 11, 3, 3).astype(np.float16), to=TensorProto.FLOAT)
    output_image(g, g.Conv(image(g, 9, 7, 11), fp16, **SAME))


def every_kernel_family():
    g = Graph(opset=23)
    for add in [
        convolutions,
        fused_groups,
        gemms,
        rows_and_maps,
        routines,
        sequences,
        int8_layers,
        compressed_weights,
    ]:
        add(g)
    return g
