"""The int8 kernels of CPUs, on seeded random shapes, against exact arithmetic."""

import re

import numpy as np
import onnx
import pytest

from cases.int8 import Int8Gemms, draw_gemms
from harness import NATIVE, TARGETS, Graph, castnn
from harness.builds import quick, with_flags


def test_random_gemms(build, cpu_target, full):
    """Each target draws its own shapes."""
    first = 100 * len(cpu_target.name) + sum(cpu_target.name.encode())
    for seed in range(first, first + (25 if full else 1)):
        gemms = draw_gemms(seed)
        built = cpu_target if full and seed == first else quick(cpu_target)
        bundle = build(gemms.graph, built, "--conv-algorithm", "direct")
        gemms.check(bundle)
        if cpu_target.name == "arm-neon" and cpu_target.emulator:
            without_sdot = [*bundle.target.emulator, "-cpu", "cortex-a53"]
            gemms.check(bundle, launcher=without_sdot)


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="int8 Winograd needs x86's vpmaddwd")
@pytest.mark.parametrize("name", ["x86-avx2", "x86-avx512"])
def test_winograd_is_exact(build, full, name):
    for seed in range(10 if full else 1):
        gemms = Int8Gemms(seed)
        for _ in range(3):
            gemms.conv("int8-winograd")
        gemms.conv("int8-winograd", channels=(1, 80, 40), sides=[70, 45])
        # The largest sum that is left after the transforms' factor of 64, and one beyond it.
        for channels, algorithm in [(114, "int8-winograd"), (115, "int8-direct")]:
            x = gemms.graph.input(np.full([1, channels, 6, 6], 255, np.uint8))
            weights = np.full([2, channels, 3, 3], -128, np.int8)
            weights[1] = 127
            want = 255 * weights.sum((1, 2, 3)).reshape(1, 2, 1, 1) * np.ones([4, 4], int)
            gemms.expect("ConvInteger", [x, weights], want, algorithm)
        target = quick(TARGETS[name])
        gemms.check(build(gemms.graph, target, "--conv-algorithm", "winograd"), threads=2)


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="only AVX2's vpmaddubsw saturates")
def test_large_pairs_are_multiplied_apart(build):
    gemms = Int8Gemms(seed=2)
    for sizes in [(50, 64, 64), (13, 100, 70), (200, 2048, 136), (2, 72, 200)]:
        gemms.matmul_of_small_weights(*sizes)
    gemms.conv_of_small_weights([64, 23, 21], [70, 3, 3], strides=[2, 2], pads=[1] * 4)
    gemms.conv_of_small_weights([72, 7, 16], [96, 2, 3], dilations=[1, 2], pads=[0] * 4, group=2)
    gemms.conv_of_small_weights([32, 700], [64, 5], pads=[2, 1])
    gemms.conv_of_small_weights([32, 3, 4, 5], [48, 2, 3, 2], pads=[1] * 6)
    target = with_flags(quick(TARGETS["x86-avx2"]), "-DCASTNN_NO_EXTENSIONS")
    bundle = build(gemms.graph, target)
    sources = "".join(path.read_text() for path in bundle.folder.glob("*kernels*.cpp"))
    assert "vi_dot_uint8_saturating" in sources and "vi_madd_int16" not in sources
    for threads in [1, 3]:
        gemms.check(bundle, threads=threads)


def test_narrow_groups_are_joined(build, cpu_target):
    gemms = Int8Gemms(seed=5)
    for channels in [(32, 3, 2), (16, 1, 2), (2, 5, 3), (12, 2, 3)]:
        gemms.conv("int8-direct", channels=channels)
    gemms.conv("int8-grouped", channels=(23, 3, 2))
    gemms.check(build(gemms.graph, quick(cpu_target)))


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="only AVX2 quantises vectors in pairs")
def test_pairs_of_vectors_are_quantised_as_single_ones(build):
    g, expected = Graph(), []
    special = [np.nan, np.inf, -np.inf, 3e9, -3e9, 4e4, -4e4, 0.5, 1.5, -2.5, 255.5, -128.5]
    rows = g.input(np.float32([[x, 0, 0] for x in [*special, 7, -7, 90, 200]]))
    weights = np.float32([[1, -1, 0.5, 2] * 10, [0] * 40, [0] * 40])
    with np.errstate(invalid="ignore"):
        values = g.feed[rows] @ weights
    for zero in [np.uint8(0), np.uint8(200), np.int8(-128), np.int8(5)]:
        weights, values = np.roll(weights, 1, 1), np.roll(values, 1, 1)
        g.output(g.QuantizeLinear(g.MatMul(rows, weights), np.float32(1), zero))
        limits = np.iinfo(zero.dtype)
        clipped = np.clip(np.rint(values) + int(zero), limits.min, limits.max)
        expected.append(np.nan_to_num(clipped, nan=limits.min).astype(zero.dtype))
    bundle = build(g, quick(TARGETS["x86-avx2"]))
    assert "vb_store_pair" in "".join(p.read_text() for p in bundle.folder.glob("*kernels*.cpp"))
    for got, want in zip(bundle.run(g.feed), expected, strict=True):
        np.testing.assert_array_equal(got, want)


def test_gemms_that_are_cut_into_passes_blocks_and_tasks(build):
    gemms = Int8Gemms(seed=1)
    gemms.matmul([13, 9216], [9216, 70])
    gemms.matmul([1, 2051], [2051, 300])
    gemms.conv("int8-direct", channels=(1, 3, 24), sides=[60, 50])
    gemms.conv("int8-direct", channels=(1, 96, 200), sides=[12, 11])
    gemms.conv("int8-pointwise", channels=(1, 1024, 136), sides=[9, 9])
    bundle = build(gemms.graph, NATIVE, "--conv-algorithm", "direct")
    for threads in [1, 3]:
        gemms.check(bundle, threads=threads)


@pytest.mark.full
def test_baseline_instructions_alone(build, cpu_target):
    target = with_flags(quick(cpu_target), "-DCASTNN_NO_EXTENSIONS")
    for seed in range(4):
        gemms = draw_gemms(seed)
        gemms.check(build(gemms.graph, target, "--conv-algorithm", "direct"))


def test_a_large_dilation_takes_tasks_of_several_lines(build, tmp_path):
    """Each task copies the lines between the taps too."""
    gemms = Int8Gemms(seed=3)
    gemms.conv_of_small_weights([128, 33, 36], [64, 3, 3], pads=[12] * 4, dilations=[12, 12])
    onnx.save(gemms.graph.model(), model := tmp_path / "model.onnx")
    ir = castnn("compile", model, "--target", "x86-avx512", "--emit-ir", "selected").stdout
    assert re.findall(r"line_tasks = (\d+)", ir) == ["8"]
    for name in ("x86-avx2", "x86-avx512"):
        gemms.check(build(gemms.graph, TARGETS[name]))
