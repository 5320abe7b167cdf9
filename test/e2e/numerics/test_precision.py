"""`--precision`: what each target rounds to 16 bits, and that accumulators stay fp32."""

import sys

import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import CASTNN, ROOT, Graph, assert_close, call, castnn, reference
from harness.builds import quick

# A few times the rounding error of one number.
TOLERANCES = {"fp16": 3e-3, "bf16": 2.5e-2}


def network():
    """Branches that are concatenated, a residual, a window between GEMMs, and a table."""
    g = Graph()

    def conv(x, *shape, **window):
        return g.Conv(x, g.normal(*shape, scale=np.prod(shape[1:]) ** -0.5), **window)

    x = g.Relu(conv(g.input([1, 3, 9, 7]), 18, 3, 2, 2))
    x = g.Concat(conv(x, 19, 18, 1, 1), conv(x, 17, 18, 3, 1, pads=[1, 0, 1, 0]), axis=1)
    y = conv(g.Relu(conv(x, 36, 1, 3, 3, group=36, pads=[1] * 4)), 36, 36, 1, 1)
    rows = g.Reshape(g.MaxPool(g.Add(x, y), kernel_shape=[2, 1]), np.array([36, 42]))
    g.output(g.MatMul(rows, g.normal(42, 21)))
    g.output(g.Gather(g.normal(90, 21), g.input(np.array([5, 89]))))
    return g


@pytest.mark.parametrize("precision", TOLERANCES)
def test_weights_take_half_the_room_and_results_stay_close(build, target, precision):
    g = network()
    bundle = build(g, quick(target), "--precision", precision)
    exact = build(g, target, "--emit", "source").manifest
    assert (exact["precision"], bundle.manifest["precision"]) == ("fp32", precision)
    assert bundle.manifest["weight_bytes"] < 0.55 * exact["weight_bytes"]
    uses_dot = (target.name, precision) == ("x86-avx512", "bf16")
    assert ("avx512bf16" in bundle.manifest["cpu_features"]) == uses_dot or target.name == "x86-amx"
    if target.name == "opencl":
        assert bundle.manifest["arena_bytes"] < 0.7 * exact["arena_bytes"]
    for got, want in zip(bundle.run(g.feed), reference(g), strict=True):
        assert_close(got, want, TOLERANCES[precision])
        assert not np.allclose(got, want, rtol=1e-5)


def test_fp16_accumulates_in_fp32_and_keeps_weights_that_it_cannot_hold(build, target):
    g = Graph()
    x = g.input(np.full([2, 1000], 30, np.float32))
    weights = [
        np.full([1000, 4], 7, np.float32),
        *(g.normal(1000, 4, scale=s) for s in (1e6, 1e-9)),
    ]
    g.output(*(g.MatMul(x, w) for w in weights))
    results = build(g, quick(target), "--precision", "fp16").run(g.feed)
    assert (results[0] == 210_000).all()
    for got, want in zip(results, reference(g), strict=True):
        assert_close(got, want, 1e-4)


@pytest.mark.parametrize("dtype", ["FLOAT16", "BFLOAT16"])
def test_vectors_convert_every_16_bit_float_and_round_ties_to_even(build, target, dtype):
    code = getattr(TensorProto, dtype)
    every = np.arange(2**16, dtype=np.uint16).view(helper.tensor_dtype_to_np_dtype(code))
    with np.errstate(all="ignore"):
        wide = every.astype(np.float32)
        ties = wide[:-1] / 2 + wide[1:] / 2
        floats = np.concatenate([wide[1:], ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        floats[np.abs(floats) < 2.0**-126] = 0  # a run flushes denormals
        rounded = floats.astype(every.dtype).astype(np.float32)
    g = Graph()
    g.output(g.Cast(g.input(every), to=TensorProto.FLOAT), g.Cast(g.input(floats), to=code))
    got = build(g, quick(target)).run(g.feed)
    np.testing.assert_array_equal(got[0], wide)
    np.testing.assert_array_equal(got[1].astype(np.float32), rounded)


def test_precision_needs_the_optimiser(tmp_path):
    options = ["--precision", "fp16", "--optimize", "none"]
    assert (
        "--optimize none" in castnn("compile", "m.onnx", "-o", tmp_path, *options, status=2).stderr
    )


@pytest.mark.full
def test_trained_models_are_as_close_once_quantised_as_under_onnx_runtime(tmp_path):
    env = {"CASTNN": CASTNN, "CASTNN_CACHE": tmp_path / "cache"}
    script = ROOT / "test/trained/quantized.py"
    assert call(sys.executable, script, "--folder", tmp_path, env=env).stdout.count("as close") == 3
