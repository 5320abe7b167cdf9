"""Every family of CPU kernels under the sanitizers, on a small stack, and at any thread count."""

import numpy as np
import pytest
from onnx import TensorProto

from cases.bundles import uses_threads
from cases.kernel_families import every_kernel_family
from harness import (
    TARGETS,
    Graph,
    assert_outputs_close,
    builds,
    check_against_reference,
    reference,
)

WINOGRAD = ["winograd-f4x3", "winograd-f2x3", "winograd-f6x3", "winograd-f2x5", "winograd-f4x5"]
OTHER_ALGORITHMS = {
    *["plain", "pointwise", "direct", "depthwise", "grouped", "dot", "window", "tiled", "rows"],
    *["pointwise+depthwise+pointwise", "pointwise+depthwise+reduce", "direct+window", "attention"],
    *[
        "int8-pointwise",
        "int8-direct",
        "int8-depthwise",
        "int8-grouped",
        "int8-window",
        "int8-tiled",
    ],
}
FULL = pytest.mark.full


def check_families(build, target, winograd=WINOGRAD[0], threads=(1, 3)):
    graph = every_kernel_family()
    bundle = build(graph, target, "--conv-algorithm", winograd)
    assert not {winograd, *OTHER_ALGORITHMS} - {k["algorithm"] for k in bundle.manifest["kernels"]}
    assert uses_threads(bundle)
    first, *others = (bundle.run(graph.feed, count) for count in threads)
    names = [entry["name"] for entry in bundle.manifest["outputs"]]
    assert_outputs_close(first, reference(graph), 2e-4, names)
    for count, outputs in zip(threads[1:], others, strict=True):
        for name, got, want in zip(names, outputs, first, strict=True):
            assert got.tobytes() == want.tobytes(), f"{name} differs with {count} threads"


@pytest.mark.parametrize(
    "winograd", [WINOGRAD[0], *(pytest.param(name, marks=FULL) for name in WINOGRAD[1:])]
)
def test_clean_under_address_and_undefined_behavior_sanitizers(build, cpu_target, winograd):
    check_families(build, builds.sanitized(cpu_target), winograd)


def check_small_stack(build, target):
    check_families(build, builds.unoptimized(target), "winograd-f6x3", threads=[1])


def test_the_widest_vectors_fit_a_small_stack_unoptimized(build):
    check_small_stack(build, TARGETS.get("x86-avx512", TARGETS["arm-neon"]))


@FULL
def test_every_target_fits_a_small_stack_unoptimized(build, cpu_target):
    check_small_stack(build, cpu_target)


def test_tasks_do_not_race_and_give_the_same_bits(build):
    check_families(build, builds.thread_sanitized(TARGETS["generic"]), threads=(1, 2, 3, 7, 32))


@FULL
def test_the_usual_build_gives_the_same_bits(build, cpu_target):
    check_families(build, cpu_target, threads=(1, 2, 3, 7, 32))


def test_extreme_values_are_not_undefined_behavior(build):
    """C leaves these undefined. ONNX does too, so only the sanitizer's silence is checked."""
    g = Graph(opset=21)
    reals = g.input(np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**63, 2.0**31, -1, 1e-42]))
    for name in ["INT8", "UINT8", "INT32", "UINT32", "INT64", "UINT64", "INT4", "FLOAT16"]:
        g.output(g.Cast(reals, to=getattr(TensorProto, name)))
    g.output(g.QuantizeLinear(reals, np.float32(0.1)), g.Exp(reals), g.ArgMax(reals))
    for dtype in (np.int8, np.int32, np.int64):
        ends = np.array([np.iinfo(dtype).min, -1, 0, 70, np.iinfo(dtype).max], dtype)
        x, y = g.input(ends[:, None]), g.input(ends)
        g.output(*(g.node(name, x, y) for name in ["Add", "Sub", "Mul", "Div", "Mod"]))
        g.output(g.Mod(x, y, fmod=1), g.Neg(x), g.Abs(x), g.Sign(x))
    g.output(
        g.Pow(x, y), g.Pow(x, reals), g.MatMul(y, x), g.ReduceProd(y), g.CumSum(y, np.int64(0))
    )
    g.output(g.Slice(reals, *(g.input(np.int64([end])) for end in (-(2**63), 2**63 - 1))))
    counts = g.input(np.uint64([0, 63, 64, 2**64 - 1]))
    g.output(*(g.BitShift(counts, counts, direction=way) for way in ("LEFT", "RIGHT")))
    picture = g.input([1, 1, 3, 3])
    points = g.Reshape(g.Concat(reals, reals, axis=0), np.int64([1, 3, 3, 2]))
    for padding in ("zeros", "border", "reflection"):
        g.output(g.GridSample(picture, points, padding_mode=padding))
    outputs = build(g, builds.sanitized(TARGETS["generic"])).run(g.feed)
    assert len(outputs) == len(g.outputs)


@pytest.mark.skipif(
    "x86-avx512" not in TARGETS, reason="only wide vectors make stack frames this large"
)
def test_long_kernels_fit_a_small_stack_under_clang(build):
    g = Graph()
    # Less than a vector of channels; one and a tail; a loop of them and a tail.
    for channels in (9, 17, 67):
        x = g.input([1, channels, 37, 56])
        g.output(g.Conv(x, g.normal(8, channels, 3, 3), g.normal(8), pads=[1] * 4))
    window = {"kernel_shape": [6, 36], "pads": [3, 18, 5, 35], "strides": [2, 2]}
    g.output(g.AveragePool(g.input([1, 40, 7, 56]), count_include_pad=1, **window))
    bundle = build(g, builds.quick(TARGETS["x86-avx512"]), "--conv-algorithm", "winograd-f6x3")
    check_against_reference(bundle, g, tolerance=2e-4)
