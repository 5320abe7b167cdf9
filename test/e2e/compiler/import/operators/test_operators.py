"""Operators against ONNX Runtime, in the forms that ONNX's own tests leave out.

Each test puts many nodes in one model. Those that draw attributes draw more with --full.
"""

import numpy as np
import pytest

from harness import NATIVE, Graph, RunError, check_against_reference, reference

INT64 = np.iinfo(np.int64)


def ints(*values):
    return np.array(values, np.int64)


def draw(g, low, high, count=None):
    """Integers from `low` to `high`, both included."""
    return g.random.integers(low, high + 1, count).tolist()


def transposed_convolution(g):
    rank, groups, inputs, outputs = draw(g, 1, 3, 4)
    kernel, strides, dilations = draw(g, 1, 4, rank), draw(g, 1, 3, rank), draw(g, 1, 2, rank)
    x = g.input([draw(g, 1, 2), groups * inputs, *draw(g, 3, 5, rank)])
    return g.ConvTranspose(
        x,
        g.normal(groups * inputs, outputs, *kernel),
        g.normal(groups * outputs),
        group=groups,
        strides=strides,
        dilations=dilations,
        pads=[draw(g, 0, (size + 1) // 2) for size in kernel * 2],
        output_padding=[draw(g, 0, stride - 1) for stride in strides],
    )


def pool(g):
    rank, kind = draw(g, 1, 3, 2)
    kernel = draw(g, 1, 3, rank)
    x = g.input([2, 3, *draw(g, 5, 8, rank)])
    window = {
        "kernel_shape": kernel,
        "strides": draw(g, 1, 3, rank),
        "dilations": draw(g, 1, 2, rank),
        "pads": [draw(g, 0, size // 2) for size in kernel * 2],
        "ceil_mode": draw(g, 0, 1),
    }
    if kind == 1:
        return g.AveragePool(x, count_include_pad=draw(g, 0, 1), **window)
    if kind == 2:
        return g.LpPool(x, p=draw(g, 1, 3), **window)
    values, places = g.MaxPool(x, outputs=2, storage_order=draw(g, 0, 1), **window)
    g.output(places)
    return values


def strided_slice(g):
    limits = [*range(-9, 10), INT64.min, INT64.max - 1]
    starts, ends = g.random.choice(limits, (2, 2))
    steps = g.random.choice([-3, -1, 1, 1, 2, 50], 2)
    return g.Slice(g.input([7, 2, 6]), starts, ends, ints(-1, 0), steps)


def pad(g):
    mode = g.random.choice(["constant", "reflect", "edge", "wrap"])
    pads = ints(*draw(g, -1 if mode == "constant" else 0, 3, 4))
    return g.Pad(g.input([4, 2, 5]), pads, g.input([]), ints(0, -1), mode=mode)


def matmul(g):
    batch = draw(g, 2, 3, 2)

    def operand(matrix):
        rank = draw(g, 1, 4)
        shape = [size if draw(g, 0, 1) else 1 for size in batch] + matrix
        return g.input([5] if rank == 1 else shape[-rank:])

    return g.MatMul(operand([3, 5]), operand([5, 4]))


def gather(g):
    indices = [ints(1, 2, 3), ints(3, 1, -1), ints(-1, 0, 2, 2).reshape(2, 2), np.int64(-2)]
    chosen = indices[draw(g, 0, 3)]
    given = g.input(chosen) if draw(g, 0, 1) else chosen
    return g.Gather(g.input([4, 5, 6]), given, axis=draw(g, -3, 2))


@pytest.mark.parametrize("case", [transposed_convolution, pool, strided_slice, pad, matmul, gather])
def test_random_attributes(build, full, case):
    for seed in range(20 if full else 1):
        g = Graph(opset=19, seed=seed)
        g.output(*[case(g) for _ in range(10)])
        check_against_reference(build(g), g, tolerance=1e-4)


def test_transposed_convolution_is_one_ordinary_convolution(build):
    g = Graph()
    x = g.input([1, 16, 9, 9])
    g.output(g.ConvTranspose(x, g.normal(16, 8, 4, 4), strides=[2, 2], pads=[1] * 4, name="up"))
    bundle = build(g)
    check_against_reference(bundle, g, tolerance=1e-4)
    kernels = [kernel for kernel in bundle.manifest["kernels"] if "up" in kernel["nodes"]]
    assert any(kernel["algorithm"].startswith(("direct", "winograd")) for kernel in kernels)


def test_empty_tensors_flow_through(build):
    g = Graph(opset=18)
    x = g.input([2, 3])
    empty = g.Slice(x, ints(2), ints(1), ints(1))
    g.output(empty, g.Concat(empty, x, empty, axis=1), g.Exp(g.Transpose(empty)))
    g.output(g.ReduceSum(empty, ints(1)), g.ReduceProd(empty), g.ReduceMax(empty, ints(1)))
    g.output(g.MatMul(empty, np.zeros([0, 4], np.float32)), g.Softmax(empty))
    g.output(g.Reshape(empty, ints(0, 5), allowzero=1), g.Tile(empty, ints(2, 2)))
    g.output(g.Pad(empty, ints(0, 1, 0, 1), np.float32(7)), g.Gather(x, ints(), axis=1))
    check_against_reference(build(g), g)


def test_activations_and_norms_far_from_zero(build, target):
    g = Graph(opset=20)
    x = g.input(np.float32([-3e4, -200, -88.9, -9, 0, 1e-9, 9, 88.9, 200, 3e4] * 4))
    for name in ["Sigmoid", "Tanh", "Erf", "Softplus", "Mish", "Gelu", "Elu", "Selu", "Celu"]:
        g.output(g.node(name, x))
    g.output(g.Gelu(x, approximate="tanh"), g.Softmax(x), g.LogSoftmax(x), g.ReduceLogSumExp(x))
    check_against_reference(build(g, target), g)


def test_variance_survives_a_large_mean(build):
    g = Graph(opset=21)
    values = np.float32(30000) + g.random.integers(0, 8, [1, 2, 32]).astype(np.float32)
    x, ones = g.input(values), np.ones(2, np.float32)
    g.output(g.LayerNormalization(x, np.ones(32, np.float32)))
    g.output(g.InstanceNormalization(x, ones, ones * 0))
    g.output(g.GroupNormalization(x, ones, ones * 0, num_groups=2))
    exact = values.astype(np.float64)
    want = (exact - exact.mean(-1, keepdims=True)) / exact.std(-1, keepdims=True)
    for got in build(g).run(g.feed):
        np.testing.assert_allclose(got, want, atol=1e-3)


def test_integer_arithmetic_never_traps(build, target):
    g = Graph()
    want = []
    for dtype in [np.int8, np.uint16, np.int32, np.int64, np.uint64]:
        kind = np.iinfo(dtype)
        divisors = [0, 3] if kind.min == 0 else [0, 3, -1, -3]
        lhs, rhs = np.meshgrid(np.array([kind.min, 7, kind.max], dtype), np.array(divisors, dtype))
        x, y = g.input(lhs), g.input(rhs)
        g.output(g.Div(x, y), g.Mod(x, y), g.Mod(x, y, fmod=1))
        with np.errstate(all="ignore"):
            want += [(lhs - np.fmod(lhs, rhs)) // rhs, lhs % rhs, np.fmod(lhs, rhs)]
    counts = g.input(np.uint32([0, 31, 32, 4000]))
    g.output(g.BitShift(np.uint32(3), counts, direction="LEFT"))
    want.append(np.uint32([3, 1 << 31, 0, 0]))
    g.output(g.Pow(g.input(ints(2, -1, 5, 3)), g.input(ints(62, -3, -1, 0))))
    want.append(ints(1 << 62, -1, 0, 1))
    for got, expected in zip(build(g, target).run(g.feed), want, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_floats_that_no_integer_holds_saturate(build, target):
    g = Graph()
    x = g.input(np.float32([np.nan, -np.inf, -1e30, -2.9, 2.9, 1e30, np.inf]))
    g.output(g.Cast(x, to=6), g.Cast(x, to=7))
    for got in build(g, target).run(g.feed):
        kind = np.iinfo(got.dtype)
        assert got[:5].tolist() == [0, kind.min, kind.min, -2, 2]
        assert (got[5:] > kind.max * 0.999).all()


def test_half_floats_round_at_a_cast_and_not_between_operators(build):
    g = Graph()
    x = g.input(np.float16([2048, 60000]))
    step = np.float16([1, 60000])
    g.output(g.Sub(g.Add(x, step), step), g.Cast(g.Cast(g.input(np.float32(2049)), to=10), to=1))
    restored, rounded = build(g).run(g.feed)
    np.testing.assert_array_equal(restored, np.float16([2048, 60000]), strict=True)
    assert rounded == 2048


def test_index_out_of_range_gives_a_status(build, target):
    g = Graph()
    x, good = g.input([3, 3]), np.array([[0, -1]])
    g.output(g.Gather(x, g.input(good, "a")), g.GatherElements(x, g.input(good, "b")))
    g.output(g.GatherND(x, g.input(good, "c")), g.ScatterND(x, g.input(good, "d"), g.input([1])))
    g.output(g.ScatterElements(x, g.input(good, "e"), g.input([1, 2])))
    bundle = build(g, target)
    check_against_reference(bundle, g)
    for name, bad in zip("abcde", [3, -4, 1 << 32, INT64.min, INT64.max], strict=True):
        with pytest.raises(RunError, match="range"):
            bundle.run(g.feed | {name: np.array([[0, bad]])})


def recurrent_layer(g, kind, steps, direction, lengths=None, **attributes):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * 5
    ways = 2 if direction == "bidirectional" else 1
    shapes = [(gates, 4), (gates, 5), (2 * gates,)]
    operands = [g.input([steps, 3, 4]), *[g.normal(ways, *shape, scale=0.5) for shape in shapes]]
    operands += [lengths and g.input(np.int32(lengths)), g.input([ways, 3, 5])]
    if kind == "LSTM":
        operands += [g.input([ways, 3, 5]), g.normal(ways, 15)]
    count = 3 if kind == "LSTM" else 2
    attributes |= {"direction": direction, "hidden_size": 5}
    g.output(*g.node(kind, *operands, outputs=count, **attributes))


def test_recurrent_layers(build):
    g = Graph()
    recurrent_layer(g, "LSTM", 6, "bidirectional", lengths=[6, 1, 4])
    recurrent_layer(g, "LSTM", 1, "forward", clip=0.7, input_forget=1)
    recurrent_layer(g, "GRU", 5, "reverse", lengths=[2, 5, 3], linear_before_reset=1)
    activations = {"activations": ["HardSigmoid", "LeakyRelu"], "activation_beta": [0.4]}
    recurrent_layer(g, "GRU", 2, "reverse", activation_alpha=[0.3, 0.1], **activations)
    recurrent_layer(g, "RNN", 4, "bidirectional", activations=["Relu", "Softsign"])
    check_against_reference(build(g), g)


def test_a_state_streams_like_one_long_sequence(build):
    def network(steps):
        g = Graph()
        weights = g.normal(1, 12, 3), g.normal(1, 12, 4)
        x, h = g.input([steps, 1, 3], "x"), g.input(np.zeros([1, 1, 4], np.float32), "h")
        g.GRU(x, *weights, None, None, h, outputs=["", "next"], hidden_size=4)
        g.output("next")
        return g

    whole = network(4)
    bundle = build(network(1), NATIVE, "--state", "h=next")
    state = whole.feed["h"]
    for frame in whole.feed["x"]:
        [state] = bundle.run({"x": frame[None], "h": state})
    np.testing.assert_allclose(state, reference(whole)[0], atol=1e-5)
