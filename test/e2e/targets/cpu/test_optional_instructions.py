"""One bundle on CPUs with and without AVX-VNNI, NEON's extensions, VFPv4 and relaxed SIMD."""

from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from cases.bundles import PROGRAMS, UNSUPPORTED_CPU
from cases.int8 import Int8Gemms
from harness import (
    TARGETS,
    Graph,
    RangedGraph,
    RunError,
    assert_close,
    assert_outputs_close,
    call,
    reference,
)
from harness.builds import quick, with_flags
from harness.javascript import disassembly, evaluate, run_with_loader

HALVES = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16}
needs_avx2 = pytest.mark.skipif("x86-avx2" not in TARGETS, reason="this is no x86 machine")
needs_qemu = pytest.mark.skipif(not TARGETS["arm-neon"].emulator, reason="QEMU plays the CPUs")


def kernels_of(bundle):
    return "".join(path.read_text() for path in bundle.folder.glob("*kernels*.cpp"))


def avx2_with_vnni():
    has_it = "avx_vnni" in Path("/proc/cpuinfo").read_text().split()
    return with_flags(quick(TARGETS["x86-avx2"]), *["-DCASTNN_EMULATE_AVX_VNNI"] * (not has_it))


def on(cpu, bundle, *options):
    return {"launcher": [*bundle.target.emulator, "-cpu", cpu, *options]}


def block_quantised_gemms():
    g = Graph(opset=21)
    weights = [g.random.integers(0, 256, [19, 3, 16], np.uint8), g.normal(19, 3)]
    sizes = {"K": 96, "N": 19, "bits": 4, "block_size": 32, "accuracy_level": 4}
    for rows in [1, 9]:
        g.output(g.MatMulNBits(g.input([rows, 96]), *weights, domain="com.microsoft", **sizes))
    return g


@needs_avx2
def test_avx_vnni_is_exact(build):
    gemms = Int8Gemms(seed=3)
    gemms.matmul([7, 37], [37, 21])
    gemms.conv("int8-winograd", channels=(1, 24, 20))
    gemms.matmul_of_small_weights(13, 100, 70)
    gemms.conv_of_small_weights([32, 9, 8], [40, 2, 3], strides=[2, 1], pads=[1, 0, 0, 2])
    bundle = build(gemms.graph, avx2_with_vnni(), "--conv-algorithm", "winograd")
    assert "vi_vpdpbusd" in kernels_of(bundle) and "vi_vpdpwssd" in kernels_of(bundle)
    gemms.check(bundle, threads=2)


@needs_avx2
@pytest.mark.parametrize("flag", ["-DCASTNN_NO_EXTENSIONS", "-DCASTNN_EMULATE_VECTORS"])
def test_int8_winograd_on_avx512_needs_no_vnni(build, flag):
    gemms = Int8Gemms(seed=5)
    gemms.conv("int8-winograd", channels=(1, 37, 50))
    target = with_flags(quick(TARGETS["x86-avx512"]), flag)
    gemms.check(build(gemms.graph, target, "--conv-algorithm", "winograd"))


@needs_avx2
def test_avx_vnni_gives_block_quantised_gemms_the_same_bits(build):
    g = block_quantised_gemms()
    baseline = with_flags(quick(TARGETS["x86-avx2"]), "-DCASTNN_NO_EXTENSIONS")
    results = [build(g, target).run(g.feed) for target in [avx2_with_vnni(), baseline]]
    for got, without, want in zip(*results, reference(g), strict=True):
        np.testing.assert_array_equal(got, without)
        assert_close(got, want, 3e-2)


@needs_qemu
def test_smmla_is_exact_and_runs_only_where_it_may(build, tmp_path):
    gemms = Int8Gemms(seed=4)
    gemms.matmul([13, 72], [72, 37])
    gemms.matmul([2, 9, 45], [2, 45, 5], (False, True, True))
    gemms.matmul([11, 36], [36, 16])  # an odd number of steps
    gemms.matmul([10, 9216], [9216, 70])
    gemms.conv_of_small_weights([8, 9, 8], [20, 3, 3], pads=[1] * 4, dilations=[1, 2])
    gemms.conv_of_small_weights([3, 20, 23], [9, 7, 7], strides=[2, 2], pads=[3] * 4)
    bundle = build(gemms.graph, quick(TARGETS["arm-neon"]))
    for cpu, has_it in [("max", True), ("neoverse-n1", False), ("cortex-a53", False)]:
        gemms.check(bundle, threads=2, **on(cpu, bundle, "-d", "op", "-D", tmp_path / "log"))
        assert ("call gvec_smmla" in (tmp_path / "log").read_text()) == has_it


def rounded(values, precision):
    return values.astype(HALVES[precision]).astype(np.float32)


@needs_qemu
@pytest.mark.parametrize("precision", HALVES)
def test_half_precision_rounds_activations_only_on_cpus_that_multiply_them(build, precision):
    g = Graph()

    def weights(*shape):
        return rounded(g.normal(*shape), precision)

    g.output(g.MatMul(g.input([13, 44]), weights(44, 37)))
    g.output(g.MatMul(g.input([2, 1100]), weights(1100, 70)))
    g.output(g.MatMul(g.input([9, 4400]), weights(4400, 20)))
    g.output(g.Conv(g.input([1, 12, 7, 9]), weights(19, 12, 3, 2), pads=[1, 0, 1, 1]))
    g.output(g.Conv(g.input([2, 32, 5, 5]), weights(24, 16, 1, 1), group=2))
    options = ["--precision", precision, "--conv-algorithm", "direct"]
    bundle = build(g, quick(TARGETS["arm-neon"]), *options)
    assert bundle.manifest["cpu_features"] == []
    coarse = {name: rounded(x, precision) for name, x in g.feed.items()}
    for cpu, feed in [("max", coarse), ("neoverse-n1", g.feed)]:
        results = bundle.run(g.feed, threads=2, **on(cpu, bundle))
        for got, want in zip(results, reference(g, feed), strict=True):
            assert_close(got, want, 2e-5)


@needs_qemu
def test_bfmmla_takes_any_number_of_rows(build):
    g = RangedGraph(rows=range(1, 40))
    weights = rounded(g.normal(64, 21), "bf16")
    g.output(g.MatMul(g.input(["rows", 64], "x"), weights))
    bundle = build(g, quick(TARGETS["arm-neon"]), "--precision", "bf16", *g.options)
    assert "vf_bfmmla" in kernels_of(bundle)
    for rows in [1, 2, 7, 39]:
        x = rounded(g.feed_at(rows=rows)["x"], "bf16")
        assert_close(bundle.run({"x": x})[0], x @ weights)


@needs_qemu
def test_activations_beyond_fp16_are_multiplied_in_fp32(build):
    g = Graph()
    x, weights = rounded(g.normal(12, 40), "fp16"), rounded(g.normal(40, 20), "fp16")
    x[1, 3], x[6, 39], x[11, 0] = 1e5, -1e30, np.inf
    g.output(g.MatMul(g.input(x), weights))
    bundle = build(g, quick(TARGETS["arm-neon"]), "--precision", "fp16")
    assert "vf_fmlal" in kernels_of(bundle)
    for got, want in zip(bundle.run(g.feed)[0], x @ weights, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("precision", HALVES)
def test_weights_of_16_bits_alone_round_no_activation(build, precision):
    g = Graph()
    g.output(g.MatMul(g.input([13, 64]), rounded(g.normal(64, 64), precision)))
    assert "castnn_has(" not in kernels_of(build(g, TARGETS["arm-neon"], "--emit", "source"))


def gemms_for_relaxed_dot():
    gemms = Int8Gemms(seed=6)
    for rows, depth, columns in [(13, 72, 37), (9, 44, 4), (5, 38, 16), (1, 64, 70), (7, 9216, 12)]:
        gemms.matmul([rows, depth], [depth, columns])
    gemms.matmul([2, 9, 48], [2, 48, 9], (False, True, True))
    gemms.conv("int8-pointwise", channels=(1, 24, 20))
    for _ in range(2):  # int8 and uint8
        gemms.conv_of_small_weights([8, 9, 8], [20, 3, 2], pads=[1] * 4, dilations=[1, 2])
    return gemms


@pytest.mark.parametrize("engine", [("uint8_t", 0), ("int8_t", 0), ("uint8_t", 1)], ids=str)
def test_the_relaxed_dot_product_is_exact_in_each_kind_of_engine(build, engine):
    flags = [f"-DSECOND_TYPE={engine[0]}", f"-DSATURATES={engine[1]}", "-O1", "-w"]
    gemms = gemms_for_relaxed_dot()
    target = with_flags(TARGETS["wasm"], *flags, "-include", str(PROGRAMS / "other_engine.h"))
    bundle = build(gemms.graph, target)
    assert "vi_narrow_step<0>" in kernels_of(bundle) and "vi_narrow_step<1>" in kernels_of(bundle)
    gemms.check(bundle)


def test_the_relaxed_dot_product_is_exact_in_real_engines(build):
    gemms = gemms_for_relaxed_dot()
    bundle, wanted = build(gemms.graph, TARGETS["wasm"]), [y for *_, y in gemms.expected]
    feed = {name: x.ravel().tolist() for name, x in gemms.graph.feed.items()}
    script = f"return Object.values((await load()).run({feed})).map((y) => [...y.data]);"
    assert evaluate(bundle, script) == [y.ravel().tolist() for y in wanted]
    for got, want in zip(run_with_loader(bundle, gemms.graph.feed, True), wanted, strict=True):
        assert_close(got, want)


def test_relaxed_simd_multiplies_codes_of_4_bits(build):
    g = block_quantised_gemms()
    bundle = build(g, TARGETS["wasm"])
    assert "relaxed_dot" in disassembly(bundle.folder / "net.relaxed.wasm")
    results = [run_with_loader(bundle, g.feed, relaxed) for relaxed in (True, False)]
    for got, without, want in zip(*results, reference(g), strict=True):
        assert_close(got, without, 1e-6)
        assert_close(got, want, 3e-2)


def every_half():
    g = Graph()
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves[np.isnan(halves)] = np.nan  # NumPy warns of the signalling ones.
    g.output(g.Cast(g.input(halves), to=TensorProto.FLOAT))
    # Each tie between two halves, and the floats beside it.
    bits = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.append((bits[1:] + bits[:-1]) / 2, np.float32([65520, 1e30, -np.inf, np.nan, 1e-40]))
    floats = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    g.output(g.Cast(g.input(floats), to=TensorProto.FLOAT16))
    with np.errstate(over="ignore"):
        return g, [halves.astype(np.float32), floats.astype(np.float16)]


@pytest.mark.parametrize("name", ["generic", "wasm"])
def test_float16_is_converted_exactly_with_no_instruction(build, name):
    g, wanted = every_half()
    assert_outputs_close(build(g, TARGETS[name]).run(g.feed), wanted, 0)


@pytest.mark.parametrize("has_vfpv4", [False, True])
def test_neon32_uses_vfpv4_only_if_the_flags_promise_it(build, has_vfpv4):
    g, wanted = every_half()
    g.output(g.Erf(g.MatMul(g.input([9, 20]), g.normal(20, 12, scale=0.2))))
    bundle = build(g, with_flags(TARGETS["arm-neon32"], *["-mcpu=cortex-a7"] * has_vfpv4))
    code = call("arm-linux-gnueabihf-objdump", "-d", bundle.folder / "libnet.a").stdout
    assert "vmla.f32\tq" in code
    assert ("vfma" in code) == ("vcvt.f16.f32" in code) == has_vfpv4
    for cpu in ["cortex-a7", "cortex-a15", *["cortex-a8"] * (not has_vfpv4)]:
        *converted, y = bundle.run(g.feed, **on(cpu, bundle))
        assert_outputs_close(converted, wanted, 0)
        assert_close(y, reference(g)[-1])


def test_a_board_without_neon_gets_a_status_or_the_next_target(build):
    g = Graph()
    g.output(g.Relu(g.MatMul(g.input([9, 20]), g.normal(20, 12))))
    bundle = build(g, TARGETS["arm-neon32"])
    without = on("cortex-a9,neon=off", bundle)
    with pytest.raises(RunError, match="this CPU lacks neon") as failure:
        bundle.run(g.feed, **without)
    assert failure.value.status == UNSUPPORTED_CPU
    both = build(g, replace(TARGETS["arm-neon32"], name="arm-neon32,generic"))
    assert_outputs_close(both.run(g.feed, **without), reference(g))
