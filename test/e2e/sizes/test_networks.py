"""Whole networks in one bundle for ranges of sizes: right at each, with no op at its bound."""

import numpy as np
import pytest

from harness import NATIVE, RangedGraph, check_ranges, ops_at_bound
from harness.builds import quick


def integers(*values):
    return np.array(values, np.int64)


def conv(g, x, inputs, outputs, window=3, group=1, **attributes):
    weights = g.normal(
        outputs, inputs // group, window, window, scale=(group / inputs) ** 0.5 / window
    )
    attributes.setdefault("pads", [window // 2] * 4)
    return g.Conv(x, weights, g.normal(outputs), group=group, **attributes)


def dense(g, x, inputs, outputs):
    return g.Add(g.MatMul(x, g.normal(inputs, outputs, scale=inputs**-0.5)), g.normal(outputs))


def test_a_bert(build, target):
    g = RangedGraph(batch=range(1, 6), length=range(1, 46))
    width, heads = 48, 3
    ids = g.input(["batch", "length"], values=lambda shape: g.random.integers(0, 99, shape))
    mask = g.input(["batch", "length"], values=lambda shape: g.random.integers(0, 2, shape))
    sizes = g.Shape(ids)
    positions = g.Slice(
        g.normal(1, 64, width), integers(0), g.Gather(sizes, integers(1)), integers(1)
    )
    x = g.Add(g.Gather(g.normal(99, width), ids), positions)
    bias = g.Mul(g.Cast(g.Unsqueeze(mask, integers(1, 2)), to=1), np.float32(-4))

    def split(order):
        shape = g.Concat(sizes, integers(heads, -1), axis=0)
        return g.Transpose(g.Reshape(dense(g, x, width, width), shape), perm=order)

    scores = g.Add(g.MatMul(split([0, 2, 1, 3]), split([0, 2, 3, 1])), bias)
    mixed = g.MatMul(g.Softmax(scores, name="softmax"), split([0, 2, 1, 3]))
    joined = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), integers(0, 0, width))
    x = g.LayerNormalization(g.Add(x, dense(g, joined, width, width)), g.normal(width))
    # As GPT-2's exporter writes a linear layer.
    rows = g.Tanh(dense(g, g.Reshape(x, integers(-1, width)), width, 40))
    y = g.Reshape(rows, g.Concat(sizes, integers(40), axis=0))
    first = dense(g, g.Gather(x, np.int64(0), axis=1), width, 70)
    g.output(y, first, g.ReduceMean(y, axes=[1]))

    bundle = check_ranges(build, g, target, tolerance=1e-4)
    assert bundle.algorithms["softmax"] == "attention"
    assert ops_at_bound(bundle) == []


def test_a_cnn(build, target):
    g = RangedGraph(batch=range(1, 4), height=range(4, 73, 4), width=range(4, 97, 4))
    x = g.Relu(conv(g, g.input(["batch", 3, "height", "width"]), 3, 16, strides=[2, 2]))
    wide = g.Relu(conv(g, g.Relu(conv(g, x, 16, 48, 1)), 48, 48, group=48))
    fine = g.Add(x, conv(g, wide, 48, 16, 1))
    coarse = g.MaxPool(fine, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    gate = g.Sigmoid(conv(g, g.GlobalAveragePool(coarse), 16, 16, 1))
    doubled = g.Resize(g.Mul(coarse, gate), None, np.float32([1, 1, 2, 2]))
    y = conv(g, g.Concat(fine, doubled, axis=1), 32, 32, name="winograd")
    y = g.ConvTranspose(y, g.normal(32, 2, 4, 4, scale=0.1), strides=[2, 2], pads=[1] * 4)
    g.output(y, g.Reshape(g.Transpose(coarse, perm=[0, 2, 3, 1]), integers(0, -1, 16)))

    bundle = check_ranges(build, g, target, "--conv-algorithm=winograd", tolerance=1e-4)
    assert bundle.algorithms["winograd"].startswith("winograd")
    assert ops_at_bound(bundle) == []


def test_a_classifier_whose_last_layers_are_fused_with_its_mean(build):
    g = RangedGraph(batch=range(1, 6))
    wide = g.Relu(conv(g, g.input(["batch", 8, 30, 24]), 8, 48, 1, name="expand"))
    g.output(g.GlobalAveragePool(g.Relu(conv(g, wide, 48, 48, group=48))))
    bundle = check_ranges(
        build, g, quick(NATIVE), sizes=[{"batch": 5}, {"batch": 2}], tolerance=1e-4
    )
    assert bundle.algorithms["expand"] == "pointwise+depthwise+reduce"
    assert ops_at_bound(bundle) == []


@pytest.mark.parametrize(("cell", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_recurrent_layer(build, target, cell, gates):
    g = RangedGraph(batch=range(1, 10), length=range(1, 21))
    x = g.Transpose(g.input(["batch", "length", 10]), perm=[1, 0, 2])
    weights = [g.normal(2, gates * 24, size, scale=0.2) for size in (10, 24)]
    y, last = g.node(cell, x, *weights, outputs=2, hidden_size=24, direction="bidirectional")
    y = g.Reshape(g.Transpose(y, perm=[2, 0, 1, 3]), integers(0, 0, -1))
    g.output(dense(g, y, 48, 5), last)
    assert ops_at_bound(check_ranges(build, g, target)) == []
