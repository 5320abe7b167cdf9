"""Kinds of fault that ONNX compilers are prone to, each in several forms.

A pitfall adds independent branches to a graph. Several share one model, since a compile is what
takes the time, and each output is named after its pitfall.
"""

import itertools

import numpy as np
import onnx
import pytest

from harness import NATIVE, Graph, assert_close, assert_outputs_close, check_against_reference

INF, NAN = np.float32("inf"), np.float32("nan")


def conv(g, x, inputs, outputs, kernel=(3, 3), **attributes):
    weights = g.normal(outputs, inputs, *kernel, scale=(inputs * np.prod(kernel)) ** -0.5)
    return g.Conv(x, weights, g.normal(outputs), **attributes)


def batch_norm(g, x, channels):
    scale, bias, mean, spread = g.normal(4, channels)
    return g.BatchNormalization(x, scale, bias, mean, 0.5 + spread**2)


def average_pool_divisor(g):
    """With ceil_mode the last window may overhang the pads, and the overhang never counts."""
    x = g.input([1, 5, 8, 6])
    for counts_pads, pads in itertools.product([0, 1], [[1, 1, 1, 1], [0, 1, 1, 0]]):
        window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": pads}
        yield g.AveragePool(x, ceil_mode=1, count_include_pad=counts_pads, **window)


def same_padding_side(g):
    """SAME rounds the size up; the odd pad goes last for UPPER and first for LOWER."""
    x = g.input([1, 3, 7, 10])
    for side in ["SAME_UPPER", "SAME_LOWER"]:
        window = {"auto_pad": side, "strides": [2, 3]}
        yield g.MaxPool(x, kernel_shape=[2, 4], **window)
        yield g.AveragePool(x, kernel_shape=[4, 3], **window)
        yield conv(g, x, 3, 4, (2, 4), **window)


def pad_before_window(g):
    """A Pad may merge into the next node only if that node pads with the same value."""
    negative = g.input(-1 - g.normal(1, 3, 6, 6) ** 2)
    pads = np.array([0, 0, 1, 2, 0, 0, 2, 1])
    yield g.MaxPool(g.Pad(negative, pads), kernel_shape=[3, 3], strides=[2, 2])
    yield g.AveragePool(g.Pad(negative, pads), kernel_shape=[3, 3], pads=[1] * 4)
    yield conv(g, g.Pad(negative, pads), 3, 4, pads=[1, 0, 0, 1])
    yield conv(g, g.Pad(negative, pads, np.float32(2)), 3, 4)
    yield conv(g, g.Pad(negative, pads, mode="reflect"), 3, 4)


def unequal_pads(g):
    x = g.input([2, 3, 6, 7])
    yield conv(g, x, 3, 5, pads=[0, 1, 2, 3])
    yield conv(g, x, 3, 5, (3, 2), pads=[4, 0, 1, 2], strides=[2, 1])
    yield g.MaxPool(x, kernel_shape=[4, 4], pads=[3, 2, 1, 0])


def value_inside_a_chain_is_needed(g):
    """Fusing a chain must keep a link that is an output, or that another node reads."""
    first = conv(g, g.input([1, 4, 6, 6]), 4, 8, pads=[1] * 4)
    activated = g.Relu(first)
    yield from [first, activated, g.Add(g.Sigmoid(activated), first)]
    product = g.MatMul(g.input([3, 5]), g.normal(5, 19))
    yield from [g.Tanh(g.Add(product, g.normal(19))), g.Mul(product, product)]


def shared_weights(g):
    """Folding into one user of a weight must leave its other users alone."""
    x, weights, bias = g.input([1, 4, 5, 5]), g.weight(g.normal(6, 4, 3, 3)), g.weight(g.normal(6))
    yield batch_norm(g, g.Conv(x, weights, bias), 6)
    yield batch_norm(g, g.Conv(x, weights, bias, pads=[1] * 4), 6)
    plain = g.Conv(x, weights, strides=[2, 2])
    yield from [plain, batch_norm(g, plain, 6), g.Neg(weights)]


def nan_survives_activations(g):
    """In the vector body and in the tail, alone and fused into a product."""
    for length in [3, 37]:
        values = g.normal(length)
        values[[0, length // 2, -1]] = NAN
        x = g.input(values)
        yield from [g.Relu(x), g.LeakyRelu(x), g.Clip(x, np.float32(0), np.float32(6))]
    image = g.normal(1, 3, 4, 5)
    image[0, 1, 2, 3] = NAN
    yield g.Relu(conv(g, g.input(image), 3, 21, (1, 1)))


def nonfinite_constants(g):
    """C has no literal for them, whether they are printed in the code or kept in the weights."""
    x = g.input([2, 5])
    yield g.Add(x, np.array([INF, -INF, NAN, -0.0, 1], np.float32))
    yield from (g.Mul(x, scalar) for scalar in [INF, -INF, NAN])
    yield g.Clip(x, -INF, INF)
    yield g.Softmax(g.Add(x, np.array([0, -INF, 0, -INF, 0], np.float32)))


@pytest.mark.parametrize(
    "pitfalls",
    [
        (average_pool_divisor, same_padding_side, pad_before_window, unequal_pads),
        (
            value_inside_a_chain_is_needed,
            shared_weights,
            nan_survives_activations,
            nonfinite_constants,
        ),
    ],
    ids=["windows", "fusion"],
)
def test_pitfalls(build, target, pitfalls):
    g = Graph(opset=19)
    for pitfall in pitfalls:
        for k, value in enumerate(pitfall(g)):
            g.output(*g.Identity(value, outputs=[f"{pitfall.__name__}_{k}"]))
    check_against_reference(build(g, target), g, tolerance=5e-5)


@pytest.mark.parametrize("algorithm", ["auto", "winograd"])
def test_maps_that_do_not_fill_winograd_tiles(build, algorithm):
    g = Graph()
    for height, width in [(1, 1), (1, 9), (3, 2)]:
        g.output(conv(g, g.input([1, 32, height, width]), 32, 32, pads=[1] * 4))
    x = g.input([1, 19, 13, 11])
    for inputs, outputs, pad in [(19, 35, 1), (35, 17, 0), (17, 33, 1)]:
        x = g.Relu(conv(g, x, inputs, outputs, pads=[pad] * 4))
    g.output(x)
    check_against_reference(build(g, NATIVE, "--conv-algorithm", algorithm), g, tolerance=2e-4)


def test_same_padding_counts_the_dilation(build):
    # ONNX Runtime refuses this pairing, so the reference is the same layer with its pads written.
    g = Graph()
    x, weights = g.input([1, 2, 9, 8]), g.weight(g.normal(3, 2, 3, 2))
    window = {"dilations": [2, 3], "strides": [1, 2]}
    for side, pads in [("SAME_UPPER", [2, 1, 2, 1]), ("SAME_LOWER", [2, 1, 2, 1])]:
        g.output(g.Conv(x, weights, auto_pad=side, **window))
        g.output(g.Conv(x, weights, pads=pads, **window))
    for side, pads in [("SAME_UPPER", [2, 1, 2, 2]), ("SAME_LOWER", [2, 2, 2, 1])]:
        g.output(g.Conv(x, weights, auto_pad=side, dilations=[2, 3]))
        g.output(g.Conv(x, weights, pads=pads, dilations=[2, 3]))
    results = build(g).run(g.feed)
    assert [result.shape for result in results] == [(1, 3, 9, 4)] * 4 + [(1, 3, 9, 8)] * 4
    assert_outputs_close(results[0::2], results[1::2])


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_has_the_meaning_of_its_opset(build, opset):
    g = Graph(opset)
    x = g.input([2, 3, 4, 5])
    g.output(g.Softmax(x), g.Softmax(x, axis=2), g.LogSoftmax(x), g.LogSoftmax(x, axis=0))
    check_against_reference(build(g), g)


def test_outputs_that_no_node_computes(build, target):
    g = Graph()
    x, unused, constant = g.input([2, 3]), g.input([4]), g.normal(3)
    relu = g.Relu(x)
    g.output(x, g.Identity(x), g.weight(constant), relu, g.Identity(relu), g.Flatten(x, axis=0))
    bundle = build(g, target)
    assert [entry["name"] for entry in bundle.manifest["inputs"]] == [x, unused]
    value, positive = g.feed[x], np.maximum(g.feed[x], 0)
    wanted = [value, value, constant, positive, positive, value.reshape(1, 6)]
    assert_outputs_close(bundle.run(g.feed), wanted, tolerance=0)


def test_names_are_only_text(build, target):
    """They may be no C identifiers, collide once cleaned, or end a comment, string or line."""
    names = ["a/b", "a.b", "a_b", "1st", "int", "session", "*/ x /*", 'q"\\', "??/", "图\n#error"]
    g = Graph()
    total = g.Sum(*(g.input([3], name) for name in names), name="*/ \\")
    g.output(*g.Neg(total, outputs=["a:b"], name="line\n#error"))
    g.output(*g.Abs(total, outputs=["%s%n;${x}"], name=')"'))
    bundle = build(g, target)
    assert [entry["name"] for entry in bundle.manifest["inputs"]] == names
    assert [entry["name"] for entry in bundle.manifest["outputs"]] == ["a:b", "%s%n;${x}"]
    check_against_reference(bundle, g)


def test_weights_in_side_files(build, tmp_path):
    g = Graph()
    g.output(conv(g, g.Relu(conv(g, g.input([1, 3, 6, 6]), 3, 5)), 5, 7))
    for one_file in (True, False):
        path = tmp_path / f"one file {one_file}" / "model.onnx"
        path.parent.mkdir()
        where = {"all_tensors_to_one_file": one_file, "location": "side.bin", "size_threshold": 0}
        onnx.save(g.model(), path, save_as_external_data=True, **where)
        check_against_reference(build(path), g, tolerance=5e-5)


@pytest.mark.parametrize(
    ("size", "options", "batch"),
    [
        ("None", ["--dim", "None=3"], 3),
        ("batch size", ["--shape", "x=y=2x4"], 2),
        (None, ["--shape", "x=y=5x4"], 5),
        (0, ["--shape", "x=y=2x4"], 2),
        (-1, [], 1),
    ],
)
def test_unknown_batch(build, size, options, batch):
    g = Graph()
    g.output(g.Relu(g.input([batch, 4], "x=y", declared=[size, 4])))
    (result,) = build(g, NATIVE, *options).run(g.feed)
    assert_close(result, np.maximum(g.feed["x=y"], 0))


@pytest.mark.parametrize("ir_version", [3, 10])
def test_initializer_listed_as_input_stays_a_weight(build, ir_version):
    g = Graph(opset=8)
    value = g.normal(4, 2)
    x, weights = g.input([3, 4]), g.weight(value, g.input(value))
    g.output(g.MatMul(x, weights))
    model = g.model()
    model.ir_version = ir_version
    bundle = build(model)
    assert [entry["name"] for entry in bundle.manifest["inputs"]] == [x]
    assert_close(bundle.run(g.feed)[0], g.feed[x] @ value)
