"""Each family of OpenCL kernels over ranges of sizes, on the caller's buffers.

One session takes all the sizes of a test. Its first run, on NaN at the bounds, fills the device's
memory with junk. Oclgrind builds kernels quickly, and sees any access past a buffer's real size.
"""

import json
import re
import struct

import numpy as np
import onnx
import pytest

from cases.bundles import PROGRAMS
from harness import CASTNN, TARGETS, RangedGraph, assert_outputs_close, call, castnn
from harness.builds import quick
from harness.compare import reference_session
from harness.opencl import oclgrind

OPENCL = quick(TARGETS["opencl"])
HEADER = struct.Struct("11q")


def serialized(x):
    dtype = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    return HEADER.pack(dtype, x.ndim, *x.shape, *[0] * (8 - x.ndim), x.nbytes) + x.tobytes()


def tensors_in(data):
    while data:
        dtype, rank, *dims, size = HEADER.unpack_from(data)
        elements, data = data[HEADER.size :][:size], data[HEADER.size + size :]
        yield np.frombuffer(elements, onnx.helper.tensor_dtype_to_np_dtype(dtype)).reshape(
            dims[:rank]
        )


@pytest.fixture
def check(build, tmp_path):
    """`sizes` has a value for each of the graph's ranges, for each run."""

    def run(g, sizes, *options, dims=None, group_size=256, tolerance=1e-4, expected=None):
        bundle = build(g, OPENCL, *(dims or g.options), *options)
        flags = ["-Wl,--no-as-needed", "-lOpenCL"]
        program = bundle.link(PROGRAMS / "opencl_ranges.c", tmp_path / "program", *flags)
        junk = {k: x * np.nan if x.dtype.kind == "f" else x for k, x in g.feed.items()}
        feeds = [junk, *(g.feed_at(**dict(zip(g.ranges, size, strict=True))) for size in sizes)]
        files = [tmp_path / f"run{k}" for k in range(len(feeds))]
        for file, feed in zip(files, feeds, strict=True):
            file.write_bytes(b"".join(map(serialized, feed.values())))
        with oclgrind(tmp_path, group_size, 48 << 10) as (launcher, env):
            call(*launcher, program, *files, env=env)
        session = reference_session(g.model())
        for size, file, feed in zip(sizes, files[1:], feeds[1:], strict=True):
            got = list(tensors_in(file.read_bytes()))[len(feed) :]
            want = expected(*feed.values()) if expected else session.run(None, feed)
            assert_outputs_close(got, want, tolerance, [f"{o.name} at {size}" for o in g.outputs])
        return bundle

    return run


def needs_64_bits(bundle):
    source = (bundle.folder / "net_opencl.cl").read_text()
    return re.search(r"\bu?long\b", source[source.index("kernel void") :]) is not None


def conv(g, x, outputs, inputs, side, **attributes):
    attributes.setdefault("pads", [side // 2] * 4)
    return g.Conv(x, g.normal(outputs, inputs, side, side, scale=0.3), **attributes)


@pytest.mark.parametrize("group_size", [256, 1])
def test_maps_rows_and_routines(check, group_size):
    g = RangedGraph(n=range(1, 4), m=range(1, 41))
    x, y = g.input(["n", "m"]), g.input(["n", "m", 8])
    g.output(g.Tanh(x), g.Softmax(x), g.CumSum(x, np.int64(1)), g.ReduceMax(x, axes=[0]))
    g.output(g.LayerNormalization(y, g.normal(8)), g.ReduceMean(y, axes=[0, 1]))
    check(g, [(1, 1), (2, 7), (2, 7), (3, 33), (1, 40)], group_size=group_size)


def test_a_long_reduction_in_pieces(check):
    g = RangedGraph(n=range(1, 3), m=range(9000, 17001))
    g.output(g.ReduceMean(g.Abs(g.input(["n", "m"])), axes=[1]))
    bundle = check(g, [(2, 9000), (1, 12289)])
    assert "partials" in (bundle.folder / "net_opencl.cl").read_text()


@pytest.mark.parametrize("profile", ["desktop", "mobile"])
def test_matmuls_whose_batch_rows_columns_and_depth_vary(check, profile):
    g = RangedGraph(b=range(1, 4), n=range(1, 20), k=range(1, 25))
    x = g.input(["b", "n", "k"])
    g.output(g.MatMul(x, g.input(["b", "k", "n"])), g.MatMul(x, g.input(["k", 8])))
    g.output(g.Relu(g.MatMul(g.input(["b", "n", 12]), g.normal(12, 7))))
    check(g, [(1, 1, 1), (2, 5, 6), (3, 17, 23)], "--device-profile", profile)


def test_a_depth_that_varies_and_is_split(check, tmp_path):
    g = RangedGraph(n=range(1, 4), k=range(1, 513))
    g.output(g.MatMul(g.input(["n", "k"]), g.input(["k", 6])))
    record = tmp_path / "record.json"
    variants = {"1x2x6x64": "16x32x32-4x4-s4-double-split3"}
    record.write_text(json.dumps({"format": 1, "target": "opencl", "variants": variants}))
    bundle = check(g, [(1, 1), (2, 97), (3, 511)], "--tuning", record)
    assert "add_splits" in (bundle.folder / "net_opencl.cl").read_text()


@pytest.mark.parametrize(
    ("options", "algorithm", "tolerance"),
    [
        (["--conv-algorithm=winograd-f4x3"], "winograd-f4x3", 1e-4),
        (["--precision=fp16"], "direct", 2e-2),
        pytest.param(
            ["--conv-algorithm=winograd-f2x3"], "winograd-f2x3", 1e-4, marks=pytest.mark.full
        ),
    ],
)
def test_windows_end_where_the_input_does(check, options, algorithm, tolerance):
    g = RangedGraph(n=range(1, 3), h=range(3, 8), w=range(3, 11))
    x = conv(g, g.input(["n", 3, "h", "w"]), 4, 3, 3, name="dense")
    g.output(conv(g, x, 4, 1, 3, group=4, strides=[1, 2]), conv(g, x, 5, 4, 3, pads=[0] * 4))
    g.output(g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), g.GlobalAveragePool(x))
    bundle = check(g, [(1, 3, 3), (2, 5, 6), (1, 6, 9)], *options, tolerance=tolerance)
    assert bundle.algorithms["dense"] == algorithm


def test_int8_layers(check):
    """Scales are powers of two, so that every step is exact."""
    g = RangedGraph(n=range(1, 3), h=range(1, 6), w=range(1, 8))

    def quantized(x):
        how = np.float32(2**-5), np.uint8(120)
        return g.DequantizeLinear(g.QuantizeLinear(x, *how), *how)

    def weights(*shape):
        return g.DequantizeLinear(g.random.integers(-60, 60, shape, np.int8), np.float32(2**-8))

    x = quantized(g.input(["n", 4, "h", "w"]))
    g.output(quantized(g.Conv(x, weights(5, 4, 3, 3), pads=[1] * 4, name="conv")))
    rows = quantized(g.input(["n", "h", 16]))
    g.output(quantized(g.MatMul(rows, weights(16, 6), name="matmul")))
    bundle = check(g, [(1, 1, 1), (2, 3, 6)], tolerance=0)
    assert bundle.algorithms["conv"] == bundle.algorithms["matmul"] == "int8-direct"


@pytest.mark.parametrize("group_size", [256, 1])
def test_attention_and_empty_tensors(check, group_size):
    g = RangedGraph(b=range(3), n=range(35), m=range(38))
    query, key, value = (g.input(["b", 2, length, 4]) for length in "nmm")
    scores = g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2]))
    g.output(g.MatMul(g.Softmax(scores, name="softmax"), value))

    def attend(query, key, value):
        weights = np.exp(query @ key.swapaxes(2, 3))
        return [weights / weights.sum(axis=3, keepdims=True) @ value]

    sizes = [(1, 1, 1), (0, 3, 3), (2, 0, 5), (1, 3, 0), (2, 33, 5), (1, 5, 34)]
    bundle = check(g, sizes, group_size=group_size, expected=attend)
    assert bundle.algorithms["softmax"] == "attention"


def test_plans_take_turns_in_one_table_of_sizes(check):
    g = RangedGraph(n=range(1, 10), m=range(1, 6))
    g.output(g.Softmax(g.input(["n", "m"], "x")))
    shapes = ["--shape=x=1..4x1..5", "--shape=x=5..9x1..5", "--shape=x=2x2"]
    check(g, [(3, 2), (7, 2), (3, 2), (2, 2), (3, 2)], dims=shapes)


def test_the_table_of_sizes_counts_as_a_parameter(check):
    g = RangedGraph(n=range(1, 5))
    g.output(g.Sum(*[g.input(["n", 3]) for _ in range(30)]))
    bundle = check(g, [(1,), (3,)], "--device-profile", "minimal")
    lists = re.findall(
        r"kernel void \w+\((.*?)\) \{", (bundle.folder / "net_opencl.cl").read_text(), re.DOTALL
    )
    assert 10 < max(parameters.count("*") for parameters in lists) <= 256 // 16


def test_only_positions_that_pass_32_bits_need_64(build):
    def source(**attributes):
        g = RangedGraph(n=range(1, 5), h=range(3, 513), w=range(3, 513))
        x = conv(g, g.input(["n", 16, "h", "w"]), 16, 16, 3, **attributes)
        g.output(conv(g, x, 16, 1, 3, group=16), g.GlobalAveragePool(x), g.Softmax(x))
        return build(g, OPENCL, *g.options, "--emit", "source")

    assert not needs_64_bits(source())
    assert needs_64_bits(source(strides=[2**30, 1], pads=[2**30, 1] * 2))


def test_tune_times_typical_sizes(tmp_path):
    g = RangedGraph(b=range(1, 9), n=range(1, 28))
    g.output(g.MatMul(g.input(["b", "n", 8]), g.normal(8, 12)))
    model, record = tmp_path / "model.onnx", tmp_path / "record.json"
    onnx.save(g.model(), model)
    options = [*g.options, "--device-profile", "desktop"]
    with oclgrind(tmp_path, local_bytes=48 << 10) as (launcher, env):
        tune = ["tune", model, "-o", record, "--target", "opencl", "--variants", 3, "--json"]
        done = call(*launcher, CASTNN, *tune, *options, env=env)
    (layer,) = json.loads(done.stdout)["layers"]
    assert len(layer["trials"]) == 3 and not any("failure" in trial for trial in layer["trials"])
    contents = json.loads(record.read_text())
    assert list(contents["variants"]) == ["1x36x12x8"]

    tile = contents["variants"]["1x36x12x8"] = "8x32x4-2x4-s1-registers"
    record.write_text(json.dumps(contents))
    options += ["--target", "opencl", "--tuning", record, "--emit-ir", "selected"]
    assert tile in castnn("compile", model, *options).stdout
