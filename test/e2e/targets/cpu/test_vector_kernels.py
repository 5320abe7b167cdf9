"""The vector kernels beside convolution: elementary functions, GEMMs, rows and reductions."""

import itertools
import math

import numpy as np
from onnx import TensorProto

from harness import (
    TARGETS,
    Graph,
    assert_close,
    check_against_reference,
)
from harness.builds import quick


def test_elementary_functions_are_accurate_and_reach_their_limits(build, cpu_target):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 1500), np.linspace(0.01, 88.7, 3000)])
    x = np.concatenate([sizes, -sizes, [0, np.inf, -np.inf, np.nan]]).astype(np.float32)
    functions = {"Exp": np.exp, "Log": np.log, "Tanh": np.tanh, "Erf": np.vectorize(math.erf)}
    functions["Sigmoid"] = lambda x: 1 / (1 + np.exp(-x))
    g = Graph()
    argument = g.input(x)
    g.output(*(g.node(name, argument) for name in functions))

    for (name, function), got in zip(
        functions.items(), build(g, cpu_target).run(g.feed), strict=True
    ):
        with np.errstate(all="ignore"):
            want = function(x.astype(np.float64)).astype(np.float32)
        rtol, atol = 6e-7, 2.0**-125
        if name == "Sigmoid":
            # Down the tail the error grows as that of a rounded argument would.
            rtol, atol = 7e-7 + 8e-8 * np.clip(np.nan_to_num(-x), 0, 90), 2.0**-123
            assert (got[x > 20] == 1).all()
            assert (got[x < -89] == 0).all()
        wrong = ~np.isclose(got, want, rtol, atol, equal_nan=True)
        assert not wrong.any(), f"{name} of {x[wrong]} is {got[wrong]}, not {want[wrong]}"
        if name in ("Tanh", "Erf"):
            far = np.abs(x) > 10
            assert (got[far] == np.sign(x[far])).all(), name


def test_gelu_in_the_forms_of_exporters(build):
    x = np.concatenate([np.linspace(-12, 12, 4001), [1e30, -1e30, np.inf, np.nan]])
    x, one, half = x.astype(np.float32), np.float32(1), np.float32(0.5)
    g = Graph(opset=20)
    argument = g.input(x)
    divided = g.Add(g.Erf(g.Div(argument, np.float32(2**0.5))), one)
    multiplied = g.Add(one, g.Erf(g.Mul(np.float32(0.5**0.5), argument)))
    g.output(g.Gelu(argument), g.Mul(g.Mul(argument, divided), half))
    g.output(g.Mul(g.Mul(half, argument), multiplied), g.Gelu(argument, approximate="tanh"))
    *exact, approximate = build(g).run(g.feed)

    x = x.astype(np.float64)
    for got in exact:
        want = x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5))
        assert np.allclose(got, want, 6e-7, 1.5e-6, equal_nan=True)
    want = x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))
    assert np.allclose(approximate, want, 6e-7, 2e-7, equal_nan=True)


def test_gemms_of_every_tiling(build, cpu_target):
    g = Graph()
    # One row; tall and short tiles with a ragged strip; several passes of depth; a prime depth.
    for rows, depth, columns in [(1, 700, 300), (13, 9, 85), (50, 2304, 70), (8, 4099, 5)]:
        g.output(g.MatMul(g.input([rows, depth]), g.normal(depth, columns)))
    transposed = g.Transpose(g.input([2, 1, 19, 11]), perm=[0, 1, 3, 2])
    g.output(g.Sigmoid(g.MatMul(g.input([2, 3, 7, 11]), transposed)))
    check_against_reference(build(g, cpu_target), g)


def test_rows_and_reductions_with_tails(build, cpu_target):
    g = Graph()
    for length in (3, 77):
        x = g.input([5, 6, length])
        g.output(g.Softmax(x), g.LayerNormalization(x, g.normal(length), g.normal(length)))
        g.output(g.ReduceMin(x, axes=[2]), g.ReduceMean(x, axes=[1]), g.ReduceL2(x, axes=[1, 2]))
    check_against_reference(build(g, cpu_target), g)


def test_integers_become_16_bit_floats(build, target):
    g = Graph()
    for dtype in (np.int8, np.uint8, np.int32):
        limits = np.iinfo(dtype)
        x = g.input(g.random.integers(max(limits.min, -70000), min(limits.max, 70000), 37, dtype))
        floats = g.Cast(x, to=TensorProto.FLOAT)
        g.output(g.Cast(x, to=TensorProto.FLOAT16), g.Cast(floats, to=TensorProto.BFLOAT16))
    results = iter(build(g, quick(target)).run(g.feed))
    for x in g.feed.values():
        for got in itertools.islice(results, 2):
            with np.errstate(over="ignore"):
                assert got.tobytes() == x.astype(np.float32).astype(got.dtype).tobytes()


def test_a_softmax_longer_than_the_caches_takes_no_workspace(build):
    g = Graph()
    x = g.normal(2_200_003)
    g.output(g.Softmax(g.input(x)))
    bundle = build(g, quick(TARGETS["generic"]))
    assert bundle.manifest["workspace_bytes"] < 1 << 20
    powers = np.exp(x.astype(np.float64))
    assert_close(bundle.run(g.feed)[0], powers / powers.sum(), 1e-3)


def test_a_reduction_of_padded_rows_in_ragged_strips(build, cpu_target):
    g = Graph()
    padded = g.Pad(g.input([5, 133]), np.int64([1, 0, 2, 0]), np.float32(0.5))
    g.output(g.ReduceMax(padded, axes=[0]))
    check_against_reference(build(g, quick(cpu_target)), g)
