"""Compressed weights: 16-bit and quantised ones stay small, and give the floats' results."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import (
    NATIVE,
    Graph,
    RunError,
    assert_outputs_close,
    castnn,
    check_against_reference,
    reference,
    refusal,
)
from harness.builds import quick

INT4, UINT4, BFLOAT16 = map(
    helper.tensor_dtype_to_np_dtype, [TensorProto.INT4, TensorProto.UINT4, TensorProto.BFLOAT16]
)
RANGES = {np.int8: (-128, 128), np.uint8: (0, 256), INT4: (-8, 8), UINT4: (0, 16)}


def codes(g, dtype, *shape):
    return g.random.integers(*RANGES[dtype], shape).astype(dtype)


def scales(g, *shape):
    return np.asarray(g.random.uniform(0.005, 0.02, shape), np.float32)


def half_precision(g, *shape, dtype=np.float16):
    return g.Cast(g.normal(*shape, scale=0.1).astype(dtype), to=TensorProto.FLOAT)


def dequantized(g, dtype, shape, axis=None, block=0, zero_points=False):
    """Per tensor, along `axis`, or in blocks along it."""
    table = [] if axis is None else [shape[axis]]
    if block:
        table = list(shape)
        table[axis] = -(-shape[axis] // block)
    zeros = codes(g, dtype, *table) if zero_points else None
    weights = codes(g, dtype, *shape)
    return g.DequantizeLinear(weights, scales(g, *table), zeros, axis=axis or 0, block_size=block)


def matmul_nbits(g, x, depth, columns, bits, block, zero_points=False):
    blocks = -(-depth // block)
    packed = codes(g, np.uint8, columns, blocks, block * bits // 8)
    zeros = codes(g, np.uint8, columns, -(-blocks * bits // 8)) if zero_points else None
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.MatMulNBits(
        x, packed, scales(g, columns, blocks), zeros, domain="com.microsoft", **sizes
    )


def gather_blocks(g, table, blocks, zeros, indices, **attributes):
    return g.GatherBlockQuantized(
        table, indices, scales(g, *blocks), zeros, domain="com.microsoft", **attributes
    )


def test_matmuls_widen_every_form_of_weights(build, target):
    g = Graph(opset=21)
    # One row widens in registers, and many rows through scratch. No size is a whole tile or block.
    row, rows = g.input([1, 77]), g.input([29, 77])
    g.output(
        g.MatMul(row, half_precision(g, 77, 21)),
        g.MatMul(row, half_precision(g, 77, 70, dtype=BFLOAT16)),
        g.MatMul(row, dequantized(g, np.uint8, [77, 21], zero_points=True)),
        g.MatMul(row, dequantized(g, INT4, [77, 21], axis=0, block=16, zero_points=True)),
        g.MatMul(rows, dequantized(g, UINT4, [77, 40], axis=1, block=16)),
        g.Gemm(rows, dequantized(g, np.int8, [21, 77], axis=1), g.normal(21), transB=1),
        g.MatMul(g.Mul(g.Cast(codes(g, np.int8, 9, 29), to=1), scales(g, 9, 1)), rows),
        g.MatMul(g.input([2, 3, 10]), dequantized(g, np.int8, [2, 10, 9], axis=0)),
        matmul_nbits(g, rows, 77, 19, bits=4, block=32, zero_points=True),
        matmul_nbits(g, row, 77, 19, bits=2, block=16),
        matmul_nbits(g, g.input([14, 2400]), 2400, 35, bits=8, block=32),  # in several passes
    )
    check_against_reference(build(g, quick(target)), g)


def test_convolutions_widen_their_filters(build, target):
    g = Graph(opset=21)
    x, pads = g.input([1, 12, 7, 6]), [1] * 4
    norm = [g.normal(10), g.normal(10), g.normal(10), scales(g, 10) * 100]
    fast = g.Conv(x, dequantized(g, np.int8, [10, 12, 3, 3], axis=0), pads=pads, name="fast")
    g.output(
        g.BatchNormalization(fast, *norm),
        g.Conv(x, dequantized(g, INT4, [6, 6, 2, 2], axis=1, block=4), group=2, pads=pads),
        g.Conv(x, dequantized(g, np.uint8, [12, 1, 3, 3], axis=0, zero_points=True), group=12),
        g.ConvTranspose(x, half_precision(g, 12, 3, 3, 3), strides=[2, 2]),
        g.ConvTranspose(x, dequantized(g, np.int8, [12, 3, 2, 2], axis=1), strides=[2, 2]),
    )
    bundle = build(g, quick(target), "--conv-algorithm", "winograd")
    assert bundle.algorithms["fast"].startswith("winograd")
    check_against_reference(bundle, g, tolerance=3e-5)


def test_tasks_widen_for_themselves(build):
    """Layers that are too large to be widened once for each thread, and one that is not."""
    g = Graph(opset=21)
    x = g.input([1, 72, 22, 21])
    g.output(
        g.Conv(x, half_precision(g, 90, 72, 3, 3), pads=[1] * 4, name="3x3"),
        g.Conv(x, dequantized(g, INT4, [20, 72, 5, 5], axis=1, block=8), name="5x5"),
        g.Conv(x, dequantized(g, np.int8, [24, 72, 1, 1], axis=0)),
        g.MatMul(g.input([50, 700]), half_precision(g, 700, 300)),
    )
    bundle = build(g, quick(NATIVE), "--conv-algorithm", "winograd")
    assert all(bundle.algorithms[name].startswith("winograd") for name in ("3x3", "5x5"))
    assert_outputs_close(bundle.run(g.feed, threads=3), reference(g), 1e-4)


def test_look_ups_widen_only_their_rows(build):
    g = Graph(opset=21)
    tokens = g.input(np.array([[3, 99, -1]]), "tokens")
    tied = dequantized(g, INT4, [100, 48], axis=1, block=16)
    g.output(
        g.MatMul(g.Gather(tied, tokens), g.Transpose(tied)),
        g.Gather(half_precision(g, 100, 37), tokens),
        gather_blocks(g, codes(g, INT4, 100, 40), [100, 3], None, tokens, block_size=16),
        gather_blocks(
            g, codes(g, np.uint8, 100, 24), [100, 3], codes(g, np.uint8, 100, 2), tokens,
            block_size=16,
        ),
    )  # fmt: skip
    bundle = build(g, quick(NATIVE))
    assert bundle.manifest["arena_bytes"] < 1024
    check_against_reference(bundle, g)
    with pytest.raises(RunError, match="out of range"):
        bundle.run({"tokens": np.array([[3, 100, 0]])})


FORMS = {
    "fp16": half_precision,
    "bf16": lambda g, *shape: half_precision(g, *shape, dtype=BFLOAT16),
    "int8": lambda g, *shape: dequantized(g, np.int8, shape, axis=0),
    "int4": lambda g, *shape: dequantized(g, UINT4, shape, axis=1, block=32, zero_points=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_weights_stay_small_in_the_bundle_and_the_arena(build, target, form):
    g = Graph(opset=21)
    x = g.Conv(g.input([1, 256, 8, 8]), FORMS[form](g, 64, 256, 3, 3), pads=[1] * 4)
    x = g.Flatten(g.Conv(x, FORMS[form](g, 4, 64, 1, 1)))
    g.output(g.Gemm(x, FORMS[form](g, 512, 256), transB=1))
    g.output(g.Gather(FORMS[form](g, 500, 256), g.input(np.array([7]))))
    manifest = build(g, target, "--emit", "source").manifest
    assert manifest["weight_bytes"] < 1.05 * g.model().ByteSize()
    assert manifest["arena_bytes"] < 128 * 1024


def test_scales_cover_the_columns_that_fill_the_last_panel(tmp_path):
    """36 columns make five panels of eight on `generic`, and so ten blocks of four."""
    g = Graph(opset=21)
    g.output(g.MatMul(g.input([29, 77]), dequantized(g, np.int8, [77, 36], axis=1, block=4)))
    onnx.save(g.model(), model := tmp_path / "net.onnx")
    ir = castnn("compile", model, "-o", tmp_path, "--target", "generic", "--emit-ir", "kernels")
    assert re.findall(r"kernel.weights.*tensor<(\d+)xf32>", ir.stdout) == [str(77 * 10)]


def test_block_quantized_look_up_needs_a_scale_for_each_block(tmp_path):
    g = Graph(opset=21)
    table, tokens = codes(g, INT4, 10, 40), g.input(np.array([3]))
    g.output(gather_blocks(g, table, [10, 2], None, tokens, block_size=16))
    assert "the scales" in refusal(g, tmp_path / "net", target=NATIVE)
