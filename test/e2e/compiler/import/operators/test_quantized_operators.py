"""Quantised operators against ONNX Runtime, and the low-bit types against NumPy's."""

from functools import partial

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from harness import (
    Graph,
    assert_close,
    check_against_reference,
    reference,
)
from harness.builds import quick

# Powers of two keep every step exact, so that ties fall the same way in any order of operations.
FINE, COARSE = np.float32(2**-5), np.float32(2**-1)


def codes(g, *shape, dtype=np.uint8):
    # ONNX Runtime's AVX2 kernels saturate on signed weights of more than 7 bits.
    low, high = (-64, 64) if dtype == np.int8 else (0, 256)
    return np.asarray(g.random.integers(low, high, shape), dtype)


def test_int8_gemms(build, target):
    g = Graph()
    x, zero = g.input(codes(g, 2, 4, 6, 5)), np.uint8(121)
    window = {"pads": [1, 0, 2, 1], "strides": [2, 1], "group": 2}
    g.output(g.ConvInteger(x, codes(g, 6, 2, 3, 3), zero, np.uint8(7), **window))
    scales = np.float32(2.0) ** -np.arange(4, 10, dtype=np.float32)
    weights = [codes(g, 6, 2, 3, 3, dtype=np.int8), scales, np.zeros(6, np.int8)]
    bias = g.random.integers(-999, 999, 6, np.int32)
    g.output(g.QLinearConv(x, FINE, zero, *weights, FINE, np.uint8(100), bias, **window))
    g.output(g.MatMulInteger(x, codes(g, 5, 3), zero, codes(g, 3)))
    # This sum is odd and past 2**24, so a float cannot hold it.
    long = np.full((1, 999), 255, np.uint8)
    g.output(g.MatMulInteger(g.input(long), long.T))
    g.output(*g.DynamicQuantizeLinear(g.input([3, 50]), outputs=3))
    check_against_reference(build(g, target), g)


def test_onnx_runtimes_layers(build):
    g = Graph()
    fused = partial(g.node, domain="com.microsoft")
    x = [g.input(codes(g, 2, 3, 4, 4)), FINE, np.uint8(120)]
    y = [g.input(codes(g, 2, 3, 4, 4)), np.float32(0.02), np.uint8(7)]
    out = [np.float32(0.0437), np.uint8(30)]
    g.output(fused("QLinearAdd", *x, *y, *out), fused("QLinearMul", *x, *y, *out))
    g.output(fused("QLinearSigmoid", *x, *out), fused("QLinearLeakyRelu", *x, *out, alpha=0.2))
    g.output(fused("QLinearGlobalAveragePool", *y, *out, channels_last=1))
    g.output(fused("QLinearAveragePool", *y, *out, kernel_shape=[2, 2]))
    g.output(fused("QLinearSoftmax", *x, np.float32(2**-8), np.uint8(0), axis=1, opset=13))
    g.output(fused("QLinearSoftmax", *x, np.float32(2**-8), np.uint8(0), opset=11))
    g.output(fused("QLinearConcat", *out, *x, *y, axis=1))
    g.output(fused("QLinearWhere", g.input(g.normal(4) > 0), *x, *y, *out))
    for got, want in zip(build(g).run(g.feed), reference(g), strict=True):
        assert got.shape == want.shape and got.dtype == want.dtype
        steps = np.abs(got.astype(int) - want)
        assert steps.max() <= 1 and steps.mean() < 0.05


def test_onnx_runtimes_matmuls(build):
    g = Graph()
    fused = partial(g.node, domain="com.microsoft")
    a, real = g.input(codes(g, 3, 40)), g.input([2, 3, 40])
    b, scales, zeros = codes(g, 40, 5, dtype=np.int8), np.full(5, FINE), np.zeros(5, np.int8)
    gemm = [a, FINE, np.uint8(128), b.T, scales, zeros, g.random.integers(-99, 99, 5, np.int32)]
    g.output(fused("QGemm", *gemm, transB=1, alpha=0.5))
    g.output(fused("QGemm", *gemm, COARSE, np.uint8(128), transB=1))
    g.output(fused("MatMulIntegerToFloat", a, b, COARSE, scales, np.uint8(9), zeros, g.normal(5)))
    g.output(fused("DynamicQuantizeMatMul", real, b, scales, zeros, g.normal(5)))
    for bits in [4, 8]:
        blocks = partial(fused, "MatMulNBits", real, K=40, N=5, bits=bits, block_size=16)
        packed, steps = codes(g, 5, 3, 2 * bits), g.normal(5, 3)
        g.output(blocks(packed, steps))
        g.output(blocks(packed, steps, codes(g, 5, (3 * bits + 7) // 8), None, g.normal(5)))
    check_against_reference(build(g), g)


def test_every_8_bit_float_and_every_tie_between_two(build, target):
    g, expected = Graph(opset=21), []
    for name in ["E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ"]:
        number = getattr(TensorProto, "FLOAT8" + name)
        dtype = helper.tensor_dtype_to_np_dtype(number)
        every = np.arange(256, dtype=np.uint8).view(dtype)
        values = every.astype(np.float32)
        ladder = np.unique(values[np.isfinite(values)])
        ties = (ladder[1:] + ladder[:-1]) / 2
        x = np.concatenate([values, ties, ties * 1.0001, ties * 0.9999, ladder * 1.1])
        given = g.input(x)
        g.output(g.Cast(g.input(every), to=TensorProto.FLOAT))
        g.output(g.Cast(given, to=number, saturate=0), g.Cast(given, to=number))
        expected += [values, x.astype(dtype), numpy_helper.saturate_cast(x, dtype)]
    for got, want in zip(build(g, target).run(g.feed), expected, strict=True):
        assert got.dtype == want.dtype
        assert_close(got, want, tolerance=0)


def test_packed_weights_stay_packed(build):
    g = Graph(opset=21)
    steps, scales = g.random.integers(-8, 8, (65, 127)), g.normal(5, 127)
    packed = steps.astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    g.output(g.MatMul(g.input([2, 65]), g.DequantizeLinear(packed, scales, axis=0, block_size=16)))
    bundle = build(g)
    check_against_reference(bundle, g)
    assert bundle.manifest["weight_bytes"] < steps.size


def test_padded_int8_convolutions_on_maps_one_pixel_thin(build, target):
    g = Graph()
    for sides, pads in (([6, 1], [1, 1, 1, 2]), ([1, 6], [2, 1, 1, 1]), ([1, 1], [2] * 4)):
        x = g.input(g.random.integers(0, 256, [2, 16, *sides], np.uint8))
        for groups in (1, 16):
            weights = g.random.integers(0, 256, [16, 16 // groups, 3, 3], np.uint8)
            g.output(g.ConvInteger(x, weights, np.uint8(8), pads=pads, group=groups))
    check_against_reference(build(g, quick(target)), g)
