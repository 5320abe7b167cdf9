"""The kernels for Hopper's `wgmma`. Any device but one of NVIDIA's emulates them."""

import json

import numpy as np
import pytest

from cases.int8 import Int8Gemms
from harness import TARGETS, Graph, RangedGraph, assert_close, assert_outputs_close, call, reference
from harness.builds import quick
from harness.marks import full
from harness.opencl import TOLERANCES, oclgrind

OPENCL = quick(TARGETS["opencl"])
EMULATED = {"CASTNN_OPENCL_EMULATE": "warpgroups"}
TILES = [
    "64x64x64-16x64",
    "128x64x32-32x64",
    "64x96x64-16x96",
    "64x128x32-16x128",
    "128x64x64-16x64",
    "128x128x32-32x128",
    "128x128x64-16x128",
    "128x192x32-16x192",
]


@pytest.fixture
def tuned(tmp_path):
    """The options that give each of some layers one tile."""

    def options(layers, tile, suffix=""):
        variants = dict.fromkeys(layers, f"wgmma/{tile}-s1-ring2{suffix}")
        record = tmp_path / "record.json"
        record.write_text(json.dumps({"format": 1, "target": "opencl", "variants": variants}))
        return "--tuning", record

    return options


@pytest.fixture
def run(tmp_path):
    """Checks that warpgroups ran each layer: the cache has the programs that the session built."""

    def run_bundle(bundle, feed):
        outputs = bundle.run(feed, env=EMULATED | {"CASTNN_OPENCL_CACHE": tmp_path / "cache"})
        built = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())
        assert b"_wgmma" in built and b"matmul_mma" not in built and b"conv_mma" not in built
        return outputs

    return run_bundle


def key(rows, columns, depth, precision, kind=""):
    """Only a layer's result is stored in 16 bits, and an input is converted."""
    packs, name = (depth, "tf32") if precision == "tf32" else ((depth + 1) // 2, precision)
    stored = "" if precision == "tf32" else kind
    return f"1x{rows}x{columns}x{packs} packs of {name.replace('fp', 'f')}{stored}"


def dense(graph, x, depth, columns):
    return graph.MatMul(x, graph.normal(depth, columns, scale=depth**-0.5))


@pytest.mark.parametrize(
    ("precision", "tile"),
    [
        ("fp16", TILES[0]),
        ("tf32", TILES[1]),
        *(full("fp16", tile) for tile in TILES[1:]),
        *(full("bf16", tile) for tile in TILES),
        *(full("tf32", tile) for tile in TILES if tile != TILES[1]),
    ],
)
def test_partial_tiles_and_a_shortcut(build, run, tuned, precision, tile):
    graph = Graph()
    x = graph.input([139, 44])
    graph.output(graph.Add(x, dense(graph, graph.Relu(dense(graph, x, 44, 392)), 392, 44)))
    layers = [key(139, 392, 44, precision, " converted"), key(139, 44, 392, precision)]
    bundle = build(graph, OPENCL, "--precision", precision, *tuned(layers, tile))
    assert_outputs_close(run(bundle, graph.feed), reference(graph), 2 * TOLERANCES[precision])


@pytest.mark.parametrize("tile", [TILES[2], *(full(tile) for tile in TILES if tile != TILES[2])])
def test_int8_sums_are_exact(build, run, tuned, tile):
    gemms = Int8Gemms(seed=3)
    graph, x, w = gemms.graph, gemms.codes(np.uint8, [70, 816]), gemms.codes(np.int8, [816, 102])
    graph.output(graph.MatMulInteger(graph.input(x), w, np.uint8(7)))
    (got,) = run(build(graph, OPENCL, *tuned(["1x70x102x204 packs of int8"], tile)), graph.feed)
    assert_close(got, ((x.astype(np.int64) - 7) @ w).astype(np.int32))


@pytest.mark.parametrize("suffix", ["", full("-split2")])
def test_a_padded_convolution(build, run, tuned, suffix):
    graph = Graph()
    filters = graph.normal(20, 36, 3, 3, scale=1 / 18)
    graph.output(graph.Conv(graph.input([1, 36, 9, 8]), filters, graph.normal(20), pads=[1] * 4))
    options = tuned([key(72, 20, 324, "tf32") + " windows"], TILES[1], suffix)
    bundle = build(graph, OPENCL, "--precision", "tf32", *options)
    assert_outputs_close(run(bundle, graph.feed), reference(graph), TOLERANCES["tf32"])


@pytest.mark.parametrize("precision", ["tf32", full("fp16")])
def test_rows_and_depths_that_vary(build, run, tuned, precision):
    graph = RangedGraph(n=range(1, 513))
    graph.output(graph.MatMul(graph.input(["n", "n"]), graph.input(["n", 8])))
    options = tuned([key(64, 8, 64, "tf32") + " converted"], TILES[0])
    bundle = build(graph, OPENCL, "--precision", precision, *graph.options, *options)
    for n in (1, 65, 203):
        feed = graph.feed_at(n=n)
        assert_outputs_close(run(bundle, feed), reference(graph, feed), TOLERANCES["tf32"])


def test_oclgrind_finds_no_fault_and_other_devices_take_another_variant(build, tuned, tmp_path):
    graph = Graph()
    graph.output(dense(graph, graph.input([9, 68]), 68, 12))
    options = tuned([key(9, 12, 68, "tf32")], TILES[1])
    bundle = build(graph, OPENCL, "--precision", "tf32", *options)
    source = bundle.folder / "net_opencl.cl"
    call("clang-22", "-cl-std=CL1.1", "-fsyntax-only", "-Werror", source)
    with oclgrind(tmp_path, local_bytes=64 << 10) as (launcher, checks):
        for unit, kernel in [("warpgroups", b"_wgmma"), ("tensor-cores", b"matmul_mma")]:
            env = {"CASTNN_OPENCL_EMULATE": unit, "CASTNN_OPENCL_CACHE": tmp_path / unit}
            got = bundle.run(graph.feed, launcher=launcher, env=checks | env)
            assert_outputs_close(got, reference(graph), TOLERANCES["tf32"])
            assert any(kernel in file.read_bytes() for file in (tmp_path / unit).iterdir())
