"""Quantised layers and compressed weights, where sizes have ranges."""

import numpy as np
import pytest

from cases.qdq import Network
from harness import NATIVE, RangedGraph, check_ranges, ops_at_bound
from harness.builds import quick

MICROSOFT = {"domain": "com.microsoft"}


class RangedNetwork(Network, RangedGraph):
    def __init__(self, **ranges):
        super().__init__(np.uint8, np.int8)
        self.ranges = ranges


def codes(g, *shape):
    """Unsigned, since ONNX Runtime's sums of signed products may saturate."""
    return g.random.integers(0, 256, shape).astype(np.uint8)


def input_of_codes(g, *shape):
    return g.input(shape, values=lambda bounds: codes(g, *bounds))


def check_int8(build, g, target, algorithms, *options, **how):
    bundle = check_ranges(build, g, quick(target), *options, **how)
    assert {name: bundle.algorithms[name] for name in algorithms} == algorithms
    assert ops_at_bound(bundle) == []


def test_a_qdq_network(build, cpu_target):
    g = RangedNetwork(batch=range(1, 4), height=range(3, 31), width=range(3, 38))
    x = g.quantized(g.input(["batch", 3, "height", "width"]), -5)
    x = g.quantized(g.Relu(g.layer(x, 20, 3, 3, name="stem")), -6, zero=3)
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, name="max")
    x = g.quantized(x, -6, zero=3)
    y = g.quantized(g.Relu(g.layer(x, 20, 1, 3, group=20, name="depthwise")), -7, zero=0)
    # Wide enough for the instruction that saturates.
    y = g.quantized(g.Relu(g.layer(y, 64, 20, 1, name="expand")), -6, zero=0)
    y = g.quantized(g.layer(y, 64, 64, 1, name="wide"), -6)
    mean = g.AveragePool(y, kernel_shape=[2, 2], strides=[2, 2], name="mean")
    same = g.Conv(x, g.filter(8, 20, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER", name="same")
    g.output(g.quantized(mean, -6), g.quantized(same, -5))
    algorithms = {
        "stem": "int8-direct",
        "max": "int8-window",
        "depthwise": "int8-depthwise",
        "expand": "int8-pointwise",
        "wide": "int8-pointwise",
        "mean": "int8-window",
        "same": "int8-direct",
    }
    check_int8(build, g, cpu_target, algorithms, "--conv-algorithm=direct")


def test_integer_convolutions(build, cpu_target):
    g = RangedGraph(batch=range(1, 3), height=range(1, 27), width=range(1, 34))
    x, pads = input_of_codes(g, "batch", 16, "height", "width"), [1] * 4
    known, given = np.uint8(99), g.input([], values=lambda _: np.array(77, np.uint8))
    weights = codes(g, 24, 16, 3, 3)
    g.output(g.ConvInteger(x, weights, np.uint8(3), np.uint8(128), pads=pads, name="winograd"))
    strided = {"strides": [2, 2], "auto_pad": "SAME_UPPER"}
    g.output(g.ConvInteger(x, weights, given, np.uint8(120), **strided, name="given"))
    g.output(
        g.ConvInteger(x, codes(g, 16, 2, 3, 3), np.uint8(5), pads=pads, group=8, name="grouped")
    )
    real = [np.float32(2**-4), known]
    filter_and_result = [codes(g, 9, 16, 1, 1), *real, np.float32(4), known]
    g.output(g.QLinearConv(x, *real, *filter_and_result, strides=[2, 1], name="linear"))
    window = {"kernel_shape": [1, 1], "strides": [2, 2]}
    g.output(g.QLinearAveragePool(x, *real, *real, **window, **MICROSOFT))
    multiplies_int16 = cpu_target.name.startswith(("x86-avx", "wasm"))
    algorithms = {
        "winograd": "int8-winograd" if multiplies_int16 else "int8-direct",
        "given": "int8-direct",
        "grouped": "int8-grouped",
        "linear": "int8-pointwise",
    }
    check_int8(build, g, cpu_target, algorithms, "--conv-algorithm=winograd")


def test_integer_matmuls(build, cpu_target):
    g = RangedGraph(batch=range(1, 4), rows=range(1, 31), depth=range(1, 151), columns=range(1, 71))
    known, given = np.uint8(99), g.input([], values=lambda _: np.array(77, np.uint8))
    fixed = input_of_codes(g, "batch", "rows", 37)
    left = input_of_codes(g, "batch", "rows", "depth")
    right = input_of_codes(g, "batch", "depth", "columns")
    sliced = g.Slice(codes(g, 150, 20), np.int64([0]), g.Shape(left, start=2))
    operands = {
        "rows": [fixed, codes(g, 37, 20), known, np.uint8(128)],
        "columns": [fixed, input_of_codes(g, "batch", 37, "columns"), known, known],
        "depth": [left, right, known, np.uint8(128)],
        "zero points": [left, right, given, given],
        "constant": [left, sliced, given, known],
    }
    for name, four in operands.items():
        g.output(g.MatMulInteger(*four, name=name))
    real = [np.float32(2**-4), known]
    g.output(g.QLinearMatMul(left, *real, right, *real, np.float32(4), known, name="linear"))
    check_int8(build, g, cpu_target, dict.fromkeys([*operands, "linear"], "int8-tiled"))


def test_scales_and_dynamic_quantisation(build):
    g = RangedGraph(21, batch=range(1, 4), length=range(2, 46))
    x = g.input(["batch", "length", 32])
    # Only junk could be far from these elements.
    g.output(*g.DynamicQuantizeLinear(g.Abs(x), outputs=3))
    real = [np.float32(0.01), np.uint8(120)]
    g.output(g.DynamicQuantizeMatMul(x, codes(g, 32, 20), *real, **MICROSOFT))
    scales = g.input(["length"], values=lambda shape: g.random.uniform(0.02, 1, shape).astype("f"))
    zeros = input_of_codes(g, "length")
    g.output(g.DequantizeLinear(g.QuantizeLinear(x, scales, zeros), scales, zeros))
    blocks = g.Slice(x, *(np.int64([number]) for number in (0, 99, 1, 4)))
    g.output(g.DequantizeLinear(input_of_codes(g, "batch", "length", 32), blocks, block_size=4))
    packed = {"K": 32, "N": 20, "block_size": 16}
    g.output(g.MatMulNBits(x, codes(g, 20, 2, 8), g.normal(40), **packed, **MICROSOFT))
    ids = g.input(["batch", "length"], values=lambda shape: g.random.integers(0, 50, shape))
    table = [codes(g, 50, 16), ids, g.normal(50, 2)]
    g.output(g.GatherBlockQuantized(*table, block_size=16, **MICROSOFT))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


@pytest.mark.parametrize(
    ("option", "tolerance"),
    [
        ("--precision=bf16", 3e-2),
        pytest.param("--precision=fp16", 4e-3, marks=pytest.mark.full),
        pytest.param("--optimize=size", 1e-4, marks=pytest.mark.full),
    ],
)
def test_compressed_weights(build, target, option, tolerance):
    g = RangedGraph(batch=range(1, 3), height=range(1, 14), width=range(1, 25))
    x = g.input(["batch", 18, "height", "width"])
    x = g.Relu(g.Conv(x, g.normal(36, 18, 3, 3, scale=0.1), pads=[1] * 4))
    x = g.Conv(x, g.normal(36, 1, 3, 3, scale=0.3), group=36, pads=[1] * 4)
    x = g.Conv(x, g.normal(32, 36, 1, 1, scale=0.2))
    rows = g.MatMul(g.Transpose(x, perm=[0, 2, 3, 1]), g.normal(32, 21))
    cut = g.Slice(g.normal(24, 24), np.int64([0]), g.Shape(x, start=3))
    g.output(rows, g.MatMul(x, cut))
    if target.name == "opencl":
        tolerance *= 2  # It rounds the activations too.
    assert ops_at_bound(check_ranges(build, g, quick(target), option, tolerance=tolerance)) == []
