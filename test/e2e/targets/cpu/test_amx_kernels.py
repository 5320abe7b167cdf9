"""The kernels of x86-amx, on the CPU's own tiles or else on emulated ones."""

import numpy as np
import onnx
import pytest

from harness import (
    ROOT,
    TARGETS,
    Graph,
    RangedGraph,
    RunError,
    Target,
    assert_close,
    assert_outputs_close,
    call,
    castnn,
    reference,
)
from harness.builds import quick, sanitized
from harness.compare import reference_session
from harness.series import Series
from harness.targets import CPU_FLAGS, EMULATED_AMX

pytestmark = pytest.mark.skipif("x86-amx" not in TARGETS, reason="AMX is an extension of x86-64")
AMX = TARGETS.get("x86-amx")
BF16 = ("--precision", "bf16")
KINDS = ["bf16", "int8"]


class Gemms:
    """Layers of small whole numbers, whose results are exact in bf16 as in int8.

    `twin` has the same layers in fp32, for ONNX Runtime.
    """

    def __init__(self, kind, seed=0, **ranges):
        self.kind, self.count = kind, 0
        self.graph, self.twin = RangedGraph(seed=seed, **ranges), RangedGraph(**ranges)
        self.options = [*self.graph.options, *(BF16 if kind == "bf16" else ())]

    def operand(self, shape, dtype, zero=0, constant=False):
        bounds = [self.graph.ranges[s][-1] if isinstance(s, str) else s for s in shape]
        floats = self.graph.random.integers(-50, 50, bounds).astype(np.float32)
        stored = floats if self.kind == "bf16" else (floats + zero).astype(dtype)
        if constant:
            return stored, floats
        name = f"x{len(self.graph.feed)}"
        self.graph.input(shape, name, lambda _: stored)
        return name, self.twin.input(shape, name, lambda _: floats)

    def add(self, op_type, left, right, constant=True, order=None, **attributes):
        """`order` is a permutation by which the layer reads its left operand."""
        zero = [np.uint8(200), np.int8(0), np.int8(-60)][self.count % 3]
        x, twin_x = self.operand(left, zero.dtype, int(zero))
        w, twin_w = self.operand(right, np.int8, constant=constant)
        if order:
            x, twin_x = self.graph.Transpose(x, perm=order), self.twin.Transpose(twin_x, perm=order)
        if self.kind == "bf16":
            self.graph.output(self.graph.node(op_type, x, w, **attributes))
        else:
            self.graph.output(self.graph.node(op_type + "Integer", x, w, zero, **attributes))
        self.twin.output(self.twin.node(op_type, twin_x, twin_w, **attributes))
        self.count += 1

    def check(self, build, target, sizes=({},), threads=3):
        """The workspace is full of junk before each run."""
        bundle = build(self.graph, target, *self.options)
        feeds = [self.graph.feed_at(**size) for size in sizes]
        session = reference_session(self.twin.model())
        for size, results in zip(sizes, Series(bundle).run(feeds, threads), strict=True):
            wanted = session.run(None, self.twin.feed_at(**size))
            for number, (got, want) in enumerate(zip(results, wanted, strict=True)):
                assert_close(got, want.astype(got.dtype), 0, f"layer {number} at {size}")
        return bundle


def layers_on_amx(bundle, *options):
    model = bundle.folder.with_suffix(".onnx")
    selected = castnn("compile", model, "--target=x86-amx", "--emit-ir=selected", *options)
    return selected.stdout.count("#cpu.amx_")


@pytest.mark.parametrize("kind", KINDS)
def test_whole_and_partial_tiles_stay_within_their_buffers(build, kind):
    gemms = Gemms(kind)
    gemms.add("MatMul", [49, 128], [128, 80])  # read in place, with a last tile that overlaps
    gemms.add("MatMul", [37, 192], [192, 57])
    gemms.add("MatMul", [15, 131], [131, 130])
    gemms.add("MatMul", [2, 40, 101], [2, 101, 45], constant=False)
    gemms.add("MatMul", [120, 48], [120, 64], order=[1, 0])
    gemms.add("Conv", [2, 64, 9, 9], [48, 64, 1, 1], strides=[2, 2])
    gemms.add("Conv", [2, 64, 7, 7], [40, 64, 3, 3], pads=[1] * 4)
    gemms.add("Conv", [1, 3, 37, 41], [32, 3, 7, 7], pads=[3] * 4, strides=[2, 2])
    gemms.add("Conv", [1, 74, 13, 16], [64, 37, 3, 2], group=2, strides=[3, 1], pads=[0, 2, 1, 0])
    gemms.add("Conv", [1, 60, 9, 20], [32, 60, 2, 3], dilations=[3, 2], pads=[2] * 4)
    gemms.add("Conv", [1, 21, 150], [31, 21, 5], constant=False, strides=[2], pads=[2, 1])
    gemms.add("Conv", [1, 20, 3, 6, 14], [32, 20, 2, 3, 3], pads=[1] * 6)
    bundle = gemms.check(build, sanitized(EMULATED_AMX))
    assert layers_on_amx(bundle, *gemms.options) == gemms.count


@pytest.mark.parametrize("kind", KINDS)
def test_sizes_that_vary(build, kind):
    gemms = Gemms(kind, n=range(1, 3), rows=range(1, 71), h=range(3, 13), w=range(2, 20))
    gemms.add("MatMul", ["n", "rows", 128], [128, 72])
    gemms.add("MatMul", ["n", 80, 192], ["n", 192, "rows"], constant=False)
    gemms.add("Conv", ["n", 64, "h", "w"], [48, 64, 1, 1])
    gemms.add("Conv", ["n", 40, "h", "w"], [32, 40, 3, 3], pads=[1] * 4, strides=[2, 1])
    sizes = [(2, 70, 12, 19), (1, 1, 3, 2), (2, 17, 7, 11), (1, 48, 8, 16)]
    sizes = [dict(zip(gemms.graph.ranges, size, strict=True)) for size in sizes]
    bundle = gemms.check(build, quick(AMX), sizes)
    assert layers_on_amx(bundle, *gemms.options) == gemms.count


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_layers_of_many_blocks_and_tasks(build, kind):
    gemms = Gemms(kind, rows=range(33, 300))
    gemms.add("MatMul", [70, 3000], [3000, 400])
    gemms.add("MatMul", ["rows", 256], [256, 700])
    gemms.add("Conv", [1, 64, 56, 56], [200, 64, 1, 1])
    gemms.add("Conv", [3, 256, 7, 7], [330, 256, 3, 3], pads=[1] * 4)
    gemms.add("Conv", [1, 3, 224, 224], [96, 3, 16, 16], strides=[16, 16])
    gemms.add("Conv", [1, 32, 70, 90], [32, 32, 3, 3], pads=[1] * 4)
    for threads in [1, 5]:
        bundle = gemms.check(build, AMX, [{"rows": rows} for rows in (33, 100, 299)], threads)
    assert layers_on_amx(bundle, *gemms.options) == gemms.count


@pytest.mark.full
@pytest.mark.parametrize("seed", range(12))
def test_random_convolutions(build, seed):
    ranges = {"side": range(16, 30)} if seed % 3 == 0 else {}
    gemms = Gemms(KINDS[seed % 2], seed, **ranges)
    random = gemms.graph.random

    def pick(choices, count=None):
        return random.choice(choices, count).tolist()

    for _ in range(10):
        rank, groups = pick([1, 2, 2, 2, 3]), pick([1, 1, 2])
        inputs, outputs = pick([1, 3, 8, 24, 33, 64, 70]), pick([16, 17, 32, 48, 70])
        sides = [pick([16, 19, 23]) for _ in range(rank)]
        if ranges:
            sides[pick(range(rank))] = "side"
        gemms.add(
            "Conv",
            [pick([1, 2]), groups * inputs, *sides],
            [groups * outputs, inputs, *pick([1, 2, 3, 3, 5], rank)],
            constant=pick([True, True, False]),
            group=groups,
            pads=pick([0, 1, 3], 2 * rank),
            strides=pick([1, 1, 2, 3], rank),
            dilations=pick([1, 1, 2, 3], rank),
        )
    target = AMX if "amx_bf16" in CPU_FLAGS else quick(AMX)
    bundle = gemms.check(build, target, [{"side": side} for side in (16, 21, 29)])
    assert layers_on_amx(bundle, *gemms.options) > 0


@pytest.mark.parametrize(
    ("inputs", "filters", "on_amx"),
    [
        (64, [(384, 64, 1, 1), (64, 384, 1, 1)], 2),
        (64, [(384, 64, 1, 1), (384, 1, 3, 3), (64, 384, 1, 1)], 0),
        (512, [(512, 512, 1, 1), (512, 1, 3, 3), (512, 512, 1, 1)], 2),
    ],
)
def test_thin_int8_layers_beside_a_depthwise_one_keep_to_vnni(tmp_path, inputs, filters, on_amx):
    g = Graph()
    x, scale, zero = g.input(np.ones([1, inputs, 14, 14], np.uint8)), np.float32(0.5), np.uint8(3)
    for shape in filters:
        weights = g.random.integers(-9, 9, shape, np.int8), scale, np.int8(0)
        group = shape[0] if shape[1] == 1 else 1
        x = g.QLinearConv(x, scale, zero, *weights, scale, zero, group=group)
    g.output(x)
    onnx.save(g.model(), model := tmp_path / "model.onnx")
    selected = castnn("compile", model, "--target=x86-amx", "--emit-ir=selected")
    assert selected.stdout.count("#cpu.amx_") == on_amx


def test_epilogues_and_bf16_activations_between_layers(build):
    g = Graph(opset=20)

    def conv(x, *shape, **window):
        weights = g.normal(*shape, scale=np.prod(shape[1:]) ** -0.5)
        return g.Conv(x, weights, g.normal(shape[0]), **window)

    x = g.Relu(conv(g.input([1, 3, 18, 14]), 48, 3, 3, 3, strides=[2, 2], pads=[1] * 4))
    y = conv(g.Relu(conv(x, 48, 1, 3, 3, group=48, pads=[1] * 4)), 48, 48, 1, 1)
    x = g.Concat(g.Relu(g.Add(x, y)), conv(x, 24, 48, 3, 3, pads=[1] * 4), axis=1)
    rows = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), np.array([63, 72]))
    g.output(g.MatMul(g.Gelu(g.MatMul(rows, g.normal(72, 64, scale=0.1))), g.normal(64, 21)))
    bundle = build(g, quick(AMX), *BF16)
    assert layers_on_amx(bundle, *BF16) == 5
    results = bundle.run(g.feed, threads=1)
    assert_outputs_close(results, reference(g), 2.5e-2)
    assert bundle.run(g.feed, threads=3)[0].tobytes() == results[0].tobytes()


def attend(g, heads, queries, keys, depth, width, keys_are_rows=True, mask=None):
    query, value = g.input([heads, queries, depth]), g.input([heads, keys, width])
    if keys_are_rows:
        key = g.Transpose(g.input([heads, keys, depth]), perm=[0, 2, 1])
    else:
        key = g.input([heads, depth, keys])
    scores = g.Mul(g.MatMul(query, key), np.float32(depth**-0.5))
    g.output(g.MatMul(g.Softmax(scores if mask is None else g.Add(scores, mask)), value))


def test_attention_rounds_its_operands_to_bf16(build):
    g = RangedGraph(rows=range(1, 200), keys=range(1, 200))
    attend(g, 2, 64, 64, 32, 32)
    attend(g, 1, 45, 77, 40, 52, keys_are_rows=False)
    distance = np.arange(100)[:, None] - np.arange(100)
    window = np.where((distance >= 0) & (distance < 21), 0, -np.inf).astype(np.float32)
    attend(g, 1, 100, 100, 16, 8, mask=window)
    attend(g, 1, "rows", "keys", 24, 16)
    bundle = build(g, sanitized(EMULATED_AMX), *g.options, *BF16)
    assert layers_on_amx(bundle, *g.options, *BF16) == 4
    feeds = [g.feed_at(rows=rows, keys=keys) for rows, keys in [(1, 199), (199, 1), (50, 41)]]
    for feed, results in zip(feeds, Series(bundle).run(feeds, threads=2), strict=True):
        assert_outputs_close(results, reference(g, feed), 2.5e-2)


def test_a_nan_reaches_only_the_windows_that_hold_it(build):
    g = Graph()
    image = g.normal(1, 3, 20, 24)
    image[0, 1, 7, 23], image[0, 2, 15, 5] = np.nan, np.inf
    g.output(g.Conv(g.input(image), g.normal(32, 3, 5, 5), pads=[2] * 4))
    bundle = build(g, quick(AMX), *BF16)
    assert layers_on_amx(bundle, *BF16) == 1
    assert_outputs_close(bundle.run(g.feed), reference(g), 2.5e-2)


def test_layers_that_amx_does_not_suit_take_the_kernels_of_avx512(build):
    gemms = Gemms("bf16", depth=range(1, 65))
    gemms.add("MatMul", [1, 128], [128, 64])
    gemms.add("MatMul", [40, "depth"], ["depth", 64], constant=False)
    gemms.add("Conv", [1, 32, 8, 8], [32, 1, 3, 3], group=32)
    bundle = gemms.check(build, quick(AMX), [{"depth": 33}])
    sources = "".join(path.read_text() for path in bundle.folder.glob("*kernels*.cpp"))
    assert "tile_dot" not in sources and "vf_dot_bf16" not in sources


def small_layer():
    gemms = Gemms("int8")
    gemms.add("MatMul", [32, 128], [128, 64])
    return gemms


def test_native_takes_amx_only_for_a_model_that_has_work_for_it(build):
    gemms = small_layer()

    def takes_amx(graph, *options):
        manifest = build(graph, Target("native"), "--emit=source", *options).manifest
        return "amx-tile" in manifest["cpu_features"]

    assert not takes_amx(gemms.twin)
    assert takes_amx(gemms.graph) == takes_amx(gemms.twin, *BF16) == ("amx_bf16" in CPU_FLAGS)


@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_a_cpu_without_amx_takes_the_next_target_or_gets_a_status(build, compiler):
    gemms = small_layer()
    haswell = {"cxx": compiler, "emulator": ("qemu-x86_64", "-cpu", "Haswell")}
    bundle = build(gemms.graph, Target("x86-amx,generic", **haswell))
    assert_close(bundle.run(gemms.graph.feed)[0], reference(gemms.twin)[0].astype(np.int32))
    # Here a CPU that has AMX is not allowed to use it.
    program = bundle.build_driver(ROOT / "test/e2e/programs/small_signal_stack.c")
    taken, reason = call(program).stdout.splitlines()[:2]
    assert taken == "generic"
    assert ("does not let this process" if "amx_bf16" in CPU_FLAGS else "amx-tile") in reason
    if compiler == "g++":
        with pytest.raises(RunError, match=r"this CPU lacks .*amx-tile, amx-int8, amx-bf16"):
            build(gemms.graph, Target("x86-amx", **haswell)).run(gemms.graph.feed)
