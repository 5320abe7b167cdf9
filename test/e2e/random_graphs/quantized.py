"""Steps that add quantised layers, in QDQ and QLinear form, and GEMMs of compressed weights.

A result halfway between two steps may round either way, and the difference would spread. So every
scale is an odd number of units, and a GEMM's sums are divided by an odd number, which keeps
results well away from ties; `quantize` turns down any that is near one all the same. Integers must
then be equal.
"""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from . import blocks
from . import operators as op
from .attention import head_size, length
from .builder import LARGE, MICROSOFT, require

UNIT = 1 / 101
TIE_MARGIN = 3e-4


@dataclass(frozen=True)
class Grid:
    scale: np.float32
    zero: np.integer

    def __iter__(self):
        return iter((self.scale, self.zero))


@dataclass(frozen=True)
class Codes:
    name: str
    grid: Grid

    def __iter__(self):
        """As the operands of a QLinear operator."""
        return iter((self.name, *self.grid))


def draw_grid(g, dtype):
    low = np.iinfo(dtype).min
    zero = low + g.choose([0, 128, 128, g.between(0, 255)])
    return Grid(np.float32(g.choose([1, 3, 3, 5]) * UNIT), dtype(zero))


def require_no_tie(steps):
    steps = steps[np.abs(steps) < 300].astype(np.float64)
    require(np.all(np.abs(steps - np.floor(steps) - 0.5) > TIE_MARGIN))


def quantize(g, x, grid):
    require_no_tie(g.values[x] / grid.scale)
    return Codes(g.QuantizeLinear(x, *grid), grid)


def dequantize(g, x):
    return g.DequantizeLinear(*x)


def off_grid(g, steps, scale):
    return g.source(np.float32((steps + g.random.uniform(-0.4, 0.4, steps.shape)) * scale))


def quantized_input(g, shape):
    grid = draw_grid(g, g.choose([np.uint8, np.int8]))
    steps = np.round(g.normal(shape, g.choose([20, 60, 200])))
    x = quantize(g, off_grid(g, steps, grid.scale), grid)
    if g.chance(0.7):
        return x
    g.nodes.pop()
    return Codes(g.source(g.values[x.name]), grid)


def layer(g, x, real, operator=None, grid=None):
    """`real()` between dequantising and quantising, or else what `operator(grid)` makes of it."""
    mark = g.mark()
    grid = grid or draw_grid(g, type(x.grid.zero))
    y = quantize(g, real(), grid)
    if not operator or g.chance(0.6):
        return y
    g.undo(mark)
    name = operator(grid)
    # ONNX Runtime's integer kernels saturate on some CPUs, and are then no reference.
    require(np.array_equal(g.values[name], g.values[y.name]))
    return Codes(name, grid)


def weight_codes(g, shape, dtype):
    """Of 7 or 8 bits; at times with many at the ends of the range, where pairs would saturate."""
    steps = np.round(g.normal(shape, g.choose([20, 20, 150])))
    steps = np.clip(steps, *g.choose([(-64, 63), (-128, 127)]))
    return (steps + (128 if dtype == np.uint8 else 0)).astype(dtype)


class Weights:
    """The weights and bias of a GEMM that takes `x` to `grid`; `axis` counts its outputs."""

    def __init__(self, g, x, grid, shape, axis):
        dtype = g.choose([np.int8, np.int8, type(x.grid.zero)])
        self.g, self.axis, self.codes = g, axis, weight_codes(g, shape, dtype)
        outputs = [shape[axis]] * g.chance(0.6)
        self.zero = np.full(outputs, 128 if dtype == np.uint8 else 0, dtype)
        self.zero += dtype(g.choose([0, 0, 0, 3]))
        spread = np.std(self.codes) * np.std(g.values[x.name]) + 1
        divisor = min(int(spread * math.sqrt(math.prod(shape) / shape[axis]) / 25), 700) | 1
        multiples = g.random.integers(1, 4, outputs)
        self.scale = np.asarray(multiples * grid.scale / x.grid.scale / divisor, np.float32)
        self.bias = g.random.integers(-9 * divisor, 9 * divisor, shape[axis], np.int32)
        self.bias_scale = self.scale * x.grid.scale

    def __iter__(self):
        return iter((self.codes, self.scale, self.zero))

    def real(self):
        given = self.g.source if self.g.chance(0.05) else self.g.weight
        return self.g.DequantizeLinear(given(self.codes), self.scale, self.zero, axis=self.axis)

    def real_bias(self):
        if self.g.chance(0.15):
            return np.float32(self.bias * self.bias_scale)
        return self.g.DequantizeLinear(self.bias, self.bias_scale, axis=0)


def conv(g, x):
    channels, grid = g.shape(x.name)[1], draw_grid(g, type(x.grid.zero))
    groups = g.choose([1, 1, 1, channels, channels, g.choose(op.divisors(channels))])
    outputs = groups * (g.choose(blocks.CHANNELS) if groups == 1 else g.choose([1, 1, 1, 2]))
    window = blocks.usual_window(g, x.name, (1, 1, 3, 3, 5)) | {"group": groups}
    w = Weights(g, x, grid, [outputs, channels // groups, *window["kernel_shape"]], 0)
    has_bias, rectifies = g.chance(0.8), g.chance(0.2)

    def real():
        y = g.Conv(dequantize(g, x), w.real(), w.real_bias() if has_bias else None, **window)
        return g.Relu(y) if rectifies else y

    def operator(grid):
        return g.QLinearConv(*x, *w, *grid, *[w.bias] * has_bias, **window)

    return layer(g, x, real, None if rectifies else operator, grid)


def dense(g, x):
    *batch, depth = g.shape(x.name)
    grid, columns = draw_grid(g, type(x.grid.zero)), g.choose(blocks.CHANNELS)
    if len(batch) == 1 and g.chance(0.5):
        w = Weights(g, x, grid, [columns, depth], 0)
        return layer(
            g,
            x,
            lambda: g.Gemm(dequantize(g, x), w.real(), w.real_bias(), transB=1),
            lambda grid: g.QGemm(*x, *w, w.bias, *grid, transB=1, **MICROSOFT),
            grid,
        )
    w = Weights(g, x, grid, [depth, columns], 1)
    return layer(
        g,
        x,
        lambda: g.MatMul(dequantize(g, x), w.real()),
        lambda grid: g.QLinearMatMul(*x, *w, *grid),
        grid,
    )


def combine(g, x, earlier):
    alike = [y for y in earlier if g.shape(y.name) == g.shape(x.name)]
    y, op_type = g.choose(alike), g.choose(["Add", "Add", "Mul", "Concat"])
    if op_type == "Concat":
        return layer(
            g,
            x,
            lambda: g.Concat(dequantize(g, x), dequantize(g, y), axis=1),
            lambda grid: g.QLinearConcat(*grid, *x, *y, axis=1, **MICROSOFT),
        )
    return layer(
        g,
        x,
        lambda: getattr(g, op_type)(dequantize(g, x), dequantize(g, y)),
        lambda grid: getattr(g, "QLinear" + op_type)(*x, *y, *grid, **MICROSOFT),
    )


def function(g, x):
    op_type = g.choose(["Sigmoid", "LeakyRelu", "GlobalAveragePool", "GlobalAveragePool"])
    return layer(
        g,
        x,
        lambda: getattr(g, op_type)(dequantize(g, x)),
        lambda grid: getattr(g, "QLinear" + op_type)(*x, *grid, **MICROSOFT),
    )


def rearrange(g, x):
    """What quantisers leave on the same grid, or on the codes themselves."""
    window = blocks.square(3, 2)
    steps = [lambda y: g.MaxPool(y, **window), g.Flatten, lambda y: op.transpose(g, y)]
    if g.chance(0.3):
        return Codes(g.choose(steps)(x.name), x.grid)
    step = g.choose([*steps, g.Relu, g.HardSwish, lambda y: op.pool(g, y), lambda y: op.pad(g, y)])
    return layer(g, x, lambda: step(dequantize(g, x)), grid=x.grid if g.chance(0.8) else None)


def matrix_shape(g):
    depth = g.choose([32, 64, 100, 129, 384, 1030]) if g.max_elements == LARGE else g.size()
    return [*g.choose([[], [1], [g.extent("batch", 2)]]), g.choose([1, length(g)]), depth]


def quantized_layers(g):
    shape = blocks.image_shape(g) if g.chance(0.75) else matrix_shape(g)
    made = [quantized_input(g, shape)]
    for _ in range(g.between(1, 4)):
        x = made[-1]
        require(g.values[x.name].size)  # weights are scaled by its spread
        gemm = conv if len(g.shape(x.name)) == 4 else dense
        steps = [gemm, gemm, gemm, function, rearrange, lambda g, x: combine(g, x, made)]
        made.append(g.choose(steps)(g, x))
    return dequantize(g, made[-1]) if g.chance(0.7) else made[-1].name


def int8_gemm(g):
    """Its sums are the result."""
    convolves = g.chance(0.5)
    x = quantized_input(g, blocks.image_shape(g) if convolves else matrix_shape(g))
    shape, columns = g.shape(x.name), g.choose(blocks.CHANNELS)
    window = blocks.usual_window(g, x.name, (1, 3)) if convolves else {}
    sizes = [columns, shape[1], *window["kernel_shape"]] if convolves else [shape[-1], columns]
    # With any signed operand, ONNX Runtime is exact only for weights of 7 bits.
    is_unsigned = isinstance(x.grid.zero, np.uint8) and g.chance(0.7)
    low, high, dtype = (0, 256, np.uint8) if is_unsigned else (-64, 64, np.int8)
    w = g.choose([g.weight, g.weight, g.source])(g.random.integers(low, high, sizes, dtype))
    gemm = g.ConvInteger if convolves else g.MatMulInteger
    return gemm(x.name, w, x.grid.zero, dtype(g.between(low, high - 1)), **window)


def dynamic_matmul(g):
    shape, columns = matrix_shape(g), head_size(g)
    zero = g.between(1, 254)
    steps = np.clip(np.round(g.normal(shape, 40)), 1 - zero, 254 - zero)
    x = off_grid(g, steps, 0.02)
    require(steps.size > 1)
    g.values[x].flat[:2] = -zero * 0.02, (255 - zero) * 0.02  # these two decide the grid
    w = g.random.integers(-64, 64, [shape[-1], columns], np.int8)
    scale = np.float32(g.random.uniform(0.01, 0.03, [columns] * g.chance(0.5)) / shape[-1] ** 0.5)
    if g.chance(0.3):
        return g.DynamicQuantizeMatMul(x, w, scale, None, g.parameter([columns]), **MICROSOFT)
    codes, step, zero = g.node("DynamicQuantizeLinear", 3, [x], {})
    sums = g.unbounded("Cast", g.MatMulInteger(codes, w, zero, np.int8(0)), to=TensorProto.FLOAT)
    return g.Mul(sums, g.unbounded("Mul", step, scale))


def compressed_weights(g, shape, output_axis):
    """Weights that the model stores in 16, 8 or 4 bits."""
    size = (math.prod(shape) / shape[output_axis]) ** -0.5
    kind = g.choose(["FLOAT16", "FLOAT16", "BFLOAT16", "INT8", "INT8", "UINT8", "INT4", "UINT4"])
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind))
    if "FLOAT" in kind:
        return g.Cast(g.normal(shape, size).astype(dtype), to=TensorProto.FLOAT)
    count = 2 ** int(kind[-1])
    low = 0 if kind[0] == "U" else -count // 2
    axis = output_axis if g.chance(0.6) else g.between(0, len(shape) - 1)
    scales, attributes = [shape[axis]] * g.chance(0.8), {"axis": axis}
    if g.chance(0.4):
        attributes = {"axis": 1 - output_axis, "block_size": g.choose([2, 16, 32, 32, 128])}
        scales = list(shape)
        scales[1 - output_axis] = -(-shape[1 - output_axis] // attributes["block_size"])
    codes, zeros = (g.random.integers(low, low + count, s).astype(dtype) for s in (shape, scales))
    scale = np.asarray(g.random.uniform(1, 3, scales) * size / count, np.float32)
    return g.DequantizeLinear(codes, scale, zeros if g.chance(0.6) else None, **attributes)


def compressed_gemm(g):
    columns = g.choose(blocks.CHANNELS)
    if g.chance(0.3):
        x = blocks.image(g)
        groups, window = g.choose([1, 1, g.shape(x)[1]]), blocks.usual_window(g, x, (1, 1, 3))
        shape = [groups * columns if groups == 1 else groups, g.shape(x)[1] // groups]
        w = compressed_weights(g, shape + window["kernel_shape"], 0)
        return blocks.finish(g, g.Conv(x, w, group=groups, **window))
    x = g.latest(rank=g.between(2, 3)) or g.input(matrix_shape(g))
    depth = g.shape(x)[-1]
    if g.chance(0.6):
        w = compressed_weights(g, [depth, columns], 1)
    else:
        w = g.Transpose(compressed_weights(g, [columns, depth], 0))
    return op.binary(g, g.MatMul(x, w))


def block_quantized_matmul(g):
    x = g.latest(rank=g.between(2, 3)) or g.input(matrix_shape(g))
    depth, columns = g.shape(x)[-1], g.choose(blocks.CHANNELS)
    bits, block = g.choose([4, 4, 8]), g.choose([16, 32, 32, 128])
    count = -(-depth // block)
    packed = g.random.integers(0, 256, [columns, count, block * bits // 8], np.uint8)
    scales = g.normal([columns, count], 2.0 ** (1 - bits) * depth**-0.5)
    zeros = g.random.integers(0, 256, [columns, -(-count * bits // 8)], np.uint8)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.MatMulNBits(x, packed, scales, *[zeros] * g.chance(0.5), **sizes, **MICROSOFT)


STEPS = [
    *[quantized_layers] * 7,
    *[int8_gemm, dynamic_matmul, compressed_gemm, compressed_gemm, block_quantized_matmul],
]
