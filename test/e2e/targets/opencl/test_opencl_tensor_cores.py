"""The kernels for tensor cores and for cl_khr_fp16. A device that lacks those emulates them."""

import json
import re

import numpy as np
import onnx
import pytest

from cases import decoders
from cases.int8 import Int8Gemms, convolved
from harness import (
    TARGETS,
    Graph,
    RangedGraph,
    assert_close,
    assert_outputs_close,
    call,
    castnn,
    reference,
)
from harness.builds import quick
from harness.conversation import ReferenceDecoder, check_conversation, random_turns
from harness.marks import full
from harness.opencl import TOLERANCES, oclgrind

OPENCL = quick(TARGETS["opencl"])
EMULATED = {"CASTNN_OPENCL_EMULATE": "tensor-cores"}
LOCAL_BYTES = 64 << 10
"""The emulation takes up to 12 KiB more than the kernel declares."""


@pytest.fixture(params=["oclgrind", full("default-device")])
def run(request, tmp_path):
    def run_bundle(bundle, feed, env=EMULATED):
        if request.param != "oclgrind":
            return bundle.run(feed, env=env)
        with oclgrind(tmp_path, local_bytes=LOCAL_BYTES) as (launcher, checks):
            return bundle.run(feed, launcher=launcher, env=checks | env)

    return run_bundle


def weights(graph, *shape, terms):
    """Every precision holds them exactly, so only a kernel that rounds its input has an error."""
    scale = 2.0 ** -round(np.log2(terms) / 2 + 5)
    return (graph.random.integers(-63, 64, shape) * scale).astype(np.float32)


def conv(graph, x, outputs, channels, window, **attributes):
    filters = weights(graph, outputs, channels, *window, terms=channels * np.prod(window))
    return graph.Conv(x, filters, graph.normal(outputs), **attributes)


def dense(graph, x, depth, columns):
    return graph.MatMul(x, weights(graph, depth, columns, terms=depth))


def kernels_of(bundle, kind):
    return re.findall(rf"kernel void \w*{kind}\w*", (bundle.folder / "net_opencl.cl").read_text())


def relative_error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def saved(graph, folder):
    onnx.save(graph.model(), folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("precision", TOLERANCES)
def test_gemms_with_partial_tiles_and_partial_packs(build, run, precision):
    graph = Graph()
    graph.output(dense(graph, graph.input([19, 27]), 27, 13))
    x = graph.Relu(conv(graph, graph.input([1, 3, 9, 9]), 16, 3, [3, 3], strides=[2, 2]))
    y = conv(graph, x, 16, 8, [3, 3], pads=[1] * 4, group=2)
    graph.output(conv(graph, graph.Add(x, y), 12, 16, [1, 1]))
    graph.output(graph.MatMul(graph.input([2, 9, 20]), graph.input([2, 20, 8])))
    bundle = build(graph, OPENCL, "--precision", precision)
    assert len(kernels_of(bundle, "_mma")) == 5
    call("clang-22", "-cl-std=CL1.1", "-fsyntax-only", "-Werror", bundle.folder / "net_opencl.cl")
    got, want = run(bundle, graph.feed), reference(graph)
    assert_outputs_close(got, want, TOLERANCES[precision])
    assert min(map(relative_error, got, want)) > 1e-5, "a plainer kernel ran"


def test_the_default_precision_has_no_such_kernels(build):
    graph = Graph()
    graph.output(dense(graph, graph.input([64, 64]), 64, 64))
    assert not kernels_of(build(graph, OPENCL, "--emit", "source"), "_(?:mma|fp16)")


def test_tf32_is_fp32_on_a_cpu(build):
    graph = Graph()
    graph.output(graph.MatMul(graph.input([16, 24]), graph.normal(24, 16)))
    generic = quick(TARGETS["generic"])
    got = build(graph, generic, "--precision", "tf32").run(graph.feed)
    assert_outputs_close(got, build(graph, generic).run(graph.feed), 0)


def test_tf32_rounds_to_nearest_and_keeps_what_is_not_finite(build, run):
    graph, x = Graph(), np.zeros((8, 8), np.float32)
    x[:, 0] = [1 + 0.9 * 2**-10, 1 + 0.4 * 2**-10, -3e38, np.inf, np.nan, 1e-30, 0, 0]
    x[6, 0] = np.array(0x7FFFFFFF, np.uint32).view(np.float32)
    graph.output(graph.MatMul(graph.input(x), np.ones((8, 8), np.float32)))
    (got,) = run(build(graph, OPENCL, "--precision", "tf32"), graph.feed)
    assert got[:2, 0].tolist() == [1 + 2**-10, 1]
    np.testing.assert_allclose(got[2:, 0], x[2:, 0], rtol=2**-11)


def test_int8_sums_are_exact(build, run):
    gemms = Int8Gemms(seed=5)
    for rows, depth, columns in [(9, 48, 24), (17, 32, 13), (8, 20, 8), (8, 80, 4)]:
        gemms.matmul([rows, depth], [depth, columns])
    gemms.conv("int8-direct", channels=(1, 16, 8), sides=[7, 7])
    x, filters = gemms.codes(np.uint8, [1, 16, 3, 4]), gemms.codes(np.int8, [8, 16, 3, 3])
    graph = gemms.graph
    graph.output(graph.ConvInteger(graph.input(x), filters, pads=[1] * 4))
    bundle = build(graph, OPENCL)
    assert len(kernels_of(bundle, "_mma")) == 6
    got = run(bundle, graph.feed)
    for ours, (name, _, want) in zip(got, gemms.expected, strict=False):
        assert_close(ours, want, what=name)
    assert_close(got[-1], convolved(x.astype(np.int64), filters, [1] * 4))


def attention(graph, heads, queries, keys, depth, width, **attributes):
    shapes = [(queries, depth), (keys, depth), (keys, width)]
    operands = [graph.input([1, heads, *shape]) for shape in shapes]
    graph.output(graph.Attention(*operands, **attributes))


@pytest.mark.parametrize("precision", ["fp16", full("bf16"), "tf32"])
def test_attention(build, run, precision):
    graph = Graph(opset=23)
    attention(graph, 1, 17, 70, 8, 6, is_causal=1)
    attention(graph, 1, 19, 13, 37, 36)
    bundle = build(graph, OPENCL, "--precision", precision)
    got, want = run(bundle, graph.feed), reference(graph)
    assert_outputs_close(got, want, TOLERANCES[precision])
    assert min(map(relative_error, got, want)) > 1e-5, "a plainer kernel ran"


@pytest.mark.full
@pytest.mark.parametrize("precision", TOLERANCES)
def test_attention_with_wide_heads_and_with_shared_keys(build, precision):
    graph = Graph(opset=23)
    attention(graph, 2, 70, 1100, 64, 64)
    attention(graph, 2, 130, 130, 128, 128, is_causal=1)
    bundle = build(graph, OPENCL, "--precision", precision)
    assert kernels_of(bundle, "join_parts")
    got = bundle.run(graph.feed, env=EMULATED)
    assert_outputs_close(got, reference(graph), 2 * TOLERANCES[precision])


@pytest.mark.full
@pytest.mark.parametrize("precision", TOLERANCES)
def test_a_decoder(build, precision, monkeypatch):
    monkeypatch.setenv("CASTNN_OPENCL_EMULATE", "tensor-cores")
    model = decoders.genai()
    bundle = build(model, OPENCL, "--kv-cache", "300", "--precision", precision)
    turns = random_turns([(None, 3), (None, 1), (None, 270), (None, 1)])
    oracle = ReferenceDecoder(model, {"kv_cache_dim": 16})
    check_conversation(bundle, oracle, turns, 4 * TOLERANCES[precision])


def with_prologues(graph, rows):
    x = graph.input([rows, 40], "x")
    normed = graph.LayerNormalization(x, graph.normal(40), graph.normal(40))
    hidden = graph.Gelu(dense(graph, normed, 40, 72))
    graph.output(graph.Add(dense(graph, hidden, 72, 40), normed))
    image = graph.Relu(conv(graph, graph.input([1, 4, rows, 2], "image"), 12, 4, [1, 1]))
    spread = graph.Relu(conv(graph, image, 12, 1, [3, 3], pads=[1] * 4, group=12))
    graph.output(conv(graph, graph.Add(conv(graph, spread, 12, 12, [1, 1]), image), 4, 12, [1, 1]))
    return graph


def fused_algorithms(bundle):
    return sorted(k["algorithm"] for k in bundle.manifest["kernels"] if "+" in k["algorithm"])


@pytest.mark.parametrize(
    ("precision", "env"),
    [("fp16", EMULATED), full("bf16", EMULATED), ("tf32", EMULATED), ("fp16", {})],
)
def test_norms_and_depthwise_layers_join_their_gemms(build, run, precision, env):
    """The norm's result is stored too, and the depthwise layer's is not."""
    graph = with_prologues(Graph(opset=20), 9)
    bundle = build(graph, OPENCL, "--precision", precision)
    assert fused_algorithms(bundle) == ["depthwise+direct", "work-group+direct"]
    assert_outputs_close(run(bundle, graph.feed, env), reference(graph), TOLERANCES[precision])


@pytest.mark.parametrize("precision", ["fp16", full("tf32")])
def test_sizes_that_vary(build, run, precision):
    graph = with_prologues(RangedGraph(opset=23, n=range(1, 101)), "n")
    attention(graph, 1, "n", "n", 8, 8)
    graph.output(graph.MatMul(graph.input([8, "n"]), graph.input(["n", 8])))
    bundle = build(graph, OPENCL, "--precision", precision, *graph.options)
    assert len(fused_algorithms(bundle)) == 2
    for n in (1, 17):
        feed = graph.feed_at(n=n)
        assert_outputs_close(run(bundle, feed), reference(graph, feed), TOLERANCES[precision])


@pytest.mark.parametrize(
    ("precision", "variants", "device"),
    [
        ("fp16", 3, "oclgrind"),
        *(full(precision, 1000, "default-device") for precision in [*TOLERANCES, "int8"]),
    ],
)
def test_tune_checks_every_tile_against_the_plain_kernel(tmp_path, precision, variants, device):
    gemms = Int8Gemms(seed=1)
    graph, options = gemms.graph, ["--variants", variants, "--device-profile", "desktop"]
    rows, depth = (19, 40) if device == "oclgrind" else (139, 304)
    if precision == "int8":
        x = graph.input(gemms.codes(np.uint8, [rows, 2 * depth]))
        graph.output(graph.MatMulInteger(x, gemms.codes(np.int8, [2 * depth, 40]), np.uint8(7)))
    else:
        normed = graph.LayerNormalization(graph.input([rows, depth]), graph.normal(depth))
        graph.output(
            dense(graph, dense(graph, dense(graph, normed, depth, depth), depth, 24), 24, 8)
        )
        options += ["--precision", precision]
    env = {"CASTNN_OPENCL_EMULATE": "warpgroups"}
    if device == "oclgrind":
        (tmp_path / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so\n")
        env |= {"OCL_ICD_VENDORS": tmp_path, "OCLGRIND_LOCAL_MEM_SIZE": LOCAL_BYTES}
    record, model = tmp_path / "record.json", saved(graph, tmp_path)
    layers = json.loads(castnn("tune", model, "-o", record, "--json", *options, env=env).stdout)
    trials = [trial for layer in layers["layers"] for trial in layer["trials"]]
    assert len(trials) >= min(variants, 20)
    on_cores = ("mma/", "wgmma/")
    assert [t for t in trials if "failure" in t or not t["variant"].startswith(on_cores)] == []

    contents = json.loads(record.read_text())
    wanted = {layer["layer"]: layer["trials"][-1]["variant"] for layer in layers["layers"]}
    record.write_text(json.dumps(contents | {"variants": wanted}))
    selected = ["--target", "opencl", "--emit-ir", "selected", "--tuning", record, *options[2:]]
    ir = castnn("compile", model, *selected).stdout
    assert all(f'"{name}"' in ir for name in wanted.values())


@pytest.mark.parametrize("profile", [{"tensor_cores": 0}, {"local_bytes": 0, "tensor_cores": 0}])
def test_fp16_arithmetic_redoes_what_leaves_its_range(build, run, tmp_path, profile):
    graph = Graph()
    x = graph.normal(61, 50)
    x[0], x[1], x[2, 3] = x[0] * 1e4, x[1] * 1e-7, 1e6
    graph.output(graph.MatMul(graph.input(x), weights(graph, 50, 60, terms=1 / 64)))
    slow = {"format": 1, "compute_units": 1, "lanes_per_unit": 32}
    (file := tmp_path / "profile.json").write_text(json.dumps(slow | profile))
    bundle = build(graph, OPENCL, "--precision", "fp16", "--device-profile", file)
    assert kernels_of(bundle, "_fp16") and not kernels_of(bundle, "_mma")
    source = bundle.folder / "net_opencl.cl"
    call("clang-22", "-cl-std=CL1.1", "-DCASTNN_FP16", "-fsyntax-only", "-Werror", source)
    (got,), (want,) = run(bundle, graph.feed, {"CASTNN_OPENCL_EMULATE": "fp16"}), reference(graph)
    errors = list(map(relative_error, got, want))
    assert max(errors) < 2e-3
    assert min(errors[3:]) > 1e-5, "a plainer kernel ran"
