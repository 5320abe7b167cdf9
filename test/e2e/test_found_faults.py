"""Faults that were once found, each as the smallest model of its kind."""

import numpy as np
import onnx
import pytest

from harness import CASTNN, TARGETS, Graph, RunError, builds, call, check_against_reference


def test_an_epilogue_without_vector_form_on_a_single_lane(build, cpu_target):
    g = Graph()
    for channels in (1, 9):
        y = g.Conv(g.input([1, 3, 4, 12]), g.normal(channels, 3, 3, 3), pads=[1] * 4)
        g.output(g.Softplus(y))
    check_against_reference(build(g, builds.quick(cpu_target)), g)


def test_a_reduction_of_padded_rows_in_ragged_strips(build, cpu_target):
    g = Graph()
    padded = g.Pad(g.input([5, 133]), np.int64([1, 0, 2, 0]), np.float32(0.5))
    g.output(g.ReduceMax(padded, axes=[0]))
    check_against_reference(build(g, builds.quick(cpu_target)), g)


def test_padded_convolutions_of_bytes_on_maps_one_pixel_thin(build, target):
    g = Graph()
    for sides, pads in (([6, 1], [1, 1, 1, 2]), ([1, 6], [2, 1, 1, 1]), ([1, 1], [2] * 4)):
        x = g.input(g.random.integers(0, 256, [2, 16, *sides], np.uint8))
        for groups in (1, 16):
            weights = g.random.integers(0, 256, [16, 16 // groups, 3, 3], np.uint8)
            g.output(g.ConvInteger(x, weights, np.uint8(8), pads=pads, group=groups))
    check_against_reference(build(g, builds.quick(target)), g)


def test_neighbouring_layers_whose_weights_each_run_packs(build):
    g = Graph()
    x = g.Conv(g.input([1, 2, 40, 20]), g.normal(3, 2, 1, 1))
    x = g.Conv(x, g.normal(3, 1, 3, 3), group=3, pads=[1] * 4)
    g.output(g.Conv(x, g.normal(5, 3, 1, 1)))
    check_against_reference(build(g, builds.quick(TARGETS["generic"]), "--optimize", "size"), g)


@pytest.mark.skipif("x86-avx512" not in TARGETS, reason="only wide vectors make frames this large")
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


def test_a_bad_index_fails_even_where_no_result_depends_on_it(build):
    g = Graph()
    indices = []

    def index(*shape):
        indices.append(g.input(np.zeros(shape, np.int64)))
        return indices[-1]

    def five_times(row):
        return g.Expand(row, np.int64([5, 4]))

    one_row = g.input([1, 4])
    quantized = five_times(g.input(np.int8([[1, 2, 3, 4]])))
    halves = g.normal(1, 2048).astype(np.float16)
    g.output(
        g.Gather(one_row, index(2)),
        g.GatherElements(one_row, index(2, 4)),
        g.GatherND(one_row, index(2, 1)),
        g.ScatterND(one_row, index(1, 1), g.input([1, 4])),
        g.Gather(g.Exp(five_times(one_row)), index(1)),
        g.Gather(g.DequantizeLinear(quantized, np.float32(0.5)), index(2)),
        g.Gather(g.Cast(halves, to=onnx.TensorProto.FLOAT), index(2)),
        g.Gather(g.Cast(np.ones((5, 512), np.float16), to=onnx.TensorProto.FLOAT), index(2)),
        g.Neg(g.Gather(g.Gather(g.input([5, 4]), index(3)), np.int64(0))),
    )
    bundle = build(g, builds.quick(TARGETS["generic"]))
    check_against_reference(bundle, g)
    for name in indices:
        bad = g.feed[name].copy()
        bad.flat[-1] = 5
        with pytest.raises(RunError, match="out of range"):
            bundle.run(g.feed | {name: bad})


@pytest.mark.parametrize(
    ("op_type", "shape"), [("Gather", [2]), ("GatherElements", [2, 4]), ("GatherND", [2, 1])]
)
def test_every_index_into_an_empty_axis_is_bad(build, op_type, shape):
    g = Graph()
    g.output(g.node(op_type, g.input([0, 4], "x"), g.input(np.zeros(shape, np.int64))))
    with pytest.raises(RunError, match="out of range"):
        build(g, builds.quick(TARGETS["generic"]), "--shape", "x=0x4").run(g.feed)


def test_an_infinity_in_a_filter_that_is_an_input(build, cpu_target):
    g = Graph()
    weights = np.abs(g.normal(1, 37, 3, 3))
    weights[0, -1, 1, 1] = np.inf
    g.output(g.Conv(g.input(np.abs(g.normal(1, 37, 9, 14))), g.input(weights), name="layer"))
    bundle = build(g, builds.quick(cpu_target), "--conv-algorithm", "dot")
    assert bundle.algorithms["layer"] == "dot"
    assert np.isposinf(bundle.run(g.feed)[0]).all()


def optimize_within(limit, g, folder):
    onnx.save(g.model(), folder / "model.onnx")
    command = [CASTNN, "compile", folder / "model.onnx", "--emit-ir", "optimized"]
    return call("prlimit", limit, *command).stdout


def test_a_value_that_each_step_uses_twice_is_followed_once(tmp_path):
    g = Graph()

    def doubled(x):
        for _ in range(28):
            x = g.Add(x, x)
        return x

    weights = g.Cast(g.normal(8, 8).astype(np.float16), to=onnx.TensorProto.FLOAT)
    g.output(g.MatMul(g.input([4, 8]), doubled(weights)))
    scale = np.float32(0.5)
    left = g.DequantizeLinear(g.input(np.ones((4, 8), np.uint8)), scale)
    right = g.DequantizeLinear(np.arange(64, dtype=np.int8).reshape(8, 8), scale)
    g.output(g.QuantizeLinear(doubled(g.MatMul(left, right)), scale))
    assert "zero_point" in optimize_within("--cpu=5", g, tmp_path)


def test_the_steps_of_a_chain_on_a_weight_are_freed(tmp_path):
    g = Graph()
    weights = g.weight(g.normal(1024, 2048))
    for _ in range(32):
        weights = g.Add(weights, np.float32(1))
    g.output(g.MatMul(g.input([4, 1024]), weights))
    assert "graph.map" not in optimize_within(f"--data={150 * 10**6}", g, tmp_path)
