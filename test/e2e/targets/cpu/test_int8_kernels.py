"""The int8 kernels of CPUs, on seeded random shapes, against exact arithmetic."""

import numpy as np
import pytest

from cases.int8 import Int8Gemms, draw_gemms
from harness import NATIVE, TARGETS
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


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="int8 Winograd needs AVX2's vpmaddwd")
def test_winograd_is_exact(build, full):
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
        target = quick(TARGETS["x86-avx2"])
        gemms.check(build(gemms.graph, target, "--conv-algorithm", "winograd"), threads=2)


@pytest.mark.skipif("x86-avx2" not in TARGETS, reason="only AVX2's vpmaddubsw saturates")
def test_large_pairs_are_multiplied_apart(build):
    gemms = Int8Gemms(seed=2)
    g = gemms.graph
    sizes = [(50, 64, 64, 0.02), (13, 100, 70, 1), (200, 2048, 136, 0.01), (2, 72, 200, 0.5)]
    for (rows, depth, columns, share), dtype in zip(sizes, [np.uint8, np.int8] * 2, strict=True):
        large = g.random.random([1, depth, rows]) < share
        values = np.where(large, 255, g.random.integers(0, 130, large.shape)) + np.iinfo(dtype).min
        zero = dtype(np.iinfo(dtype).min + (3 if rows > 20 else 0))
        # The layer before scales each channel, and scales it back.
        factors, same = np.int8([1, 2] * (depth // 2)), [np.float32(1), zero]
        layer = [factors.reshape(-1, 1, 1), 1 / factors.astype(np.float32), np.int8(0)]
        x = g.QLinearConv(g.input(values.astype(dtype)), *same, *layer, *same, group=depth)
        x = g.Transpose(x, perm=[0, 2, 1])
        weights = gemms.codes(np.int8, [depth, columns], extreme=True)
        want = (values.transpose(0, 2, 1) - int(zero)) @ weights
        gemms.expect("MatMulInteger", [x, weights, zero], want, "int8-tiled")
    bundle = build(g, quick(TARGETS["x86-avx2"]))
    sources = "".join(path.read_text() for path in bundle.folder.glob("*kernels*.cpp"))
    assert "vi_dot_uint8_saturating" in sources and "vi_madd_int16" not in sources
    for threads in [1, 3]:
        gemms.check(bundle, threads=threads)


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
