"""Depth-first fusion: layers that run in one kernel, a few lines or channels at a time."""

import numpy as np
import pytest

from harness import (
    NATIVE,
    TARGETS,
    Graph,
    assert_outputs_close,
    check_against_reference,
    reference,
)
from harness.builds import quick


def conv(graph, x, inputs, outputs, window=1, groups=1, **attributes):
    fan_in = inputs // groups * window**2
    weights = graph.normal(outputs, inputs // groups, window, window, scale=fan_in**-0.5)
    attributes.setdefault("pads", [window // 2] * 4)
    return graph.Conv(x, weights, graph.normal(outputs), group=groups, **attributes)


def silu(graph, x):
    return graph.Mul(x, graph.Sigmoid(x))


def inverted_residual(graph, batch):
    x = conv(graph, graph.input([batch, 3, 29, 24]), 3, 8)
    x = graph.Tanh(x)
    wide = graph.Relu(conv(graph, x, 8, 83))
    wide = graph.HardSwish(conv(graph, wide, 83, 83, 3, groups=83, name="inverted"))
    graph.output(graph.Add(conv(graph, wide, 83, 8), x))


def stem_with_residual(graph, batch):
    x = graph.HardSwish(conv(graph, graph.input([batch, 3, 61, 48]), 3, 19, 3, strides=[2, 2]))
    y = graph.Relu(conv(graph, x, 19, 19, 3, groups=19, name="stem"))
    graph.output(graph.Add(conv(graph, y, 19, 19), x))


def stem_with_pool(graph, batch):
    x = conv(graph, graph.input([batch, 3, 70, 48]), 3, 16, 7, strides=[2, 2])
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 0, 1], "ceil_mode": 1}
    graph.output(graph.MaxPool(graph.Relu(x), name="pool", **window))


def pooled_after_window(graph, batch):
    x = conv(graph, graph.input([batch, 6, 45, 24]), 6, 37)
    x = graph.Relu(conv(graph, x, 37, 37, 3, groups=37, name="then_pool"))
    graph.output(graph.AveragePool(x, kernel_shape=[2, 3], strides=[2, 2]))


def excited(graph, batch, name, sides, channels, groups, **window):
    x = silu(graph, conv(graph, graph.input([batch, 6, *sides]), 6, channels))
    x = silu(graph, conv(graph, x, channels, channels, groups=groups, name=name, **window))
    gate = graph.Sigmoid(conv(graph, graph.GlobalAveragePool(x), channels, channels))
    graph.output(graph.Mul(x, gate))


@pytest.mark.parametrize("batch", [1, pytest.param(3, marks=pytest.mark.full)])
def test_fused_groups_are_right_at_any_thread_count(build, cpu_target, batch):
    graph = Graph()
    inverted_residual(graph, batch)
    stem_with_residual(graph, batch)
    stem_with_pool(graph, batch)
    pooled_after_window(graph, batch)
    excited(graph, batch, "by_channels", [7, 5], 203, 203, window=5)
    excited(graph, batch, "by_lines", [131, 48], 21, 21, window=3, strides=[2, 2], dilations=[2, 1])
    excited(graph, batch, "grouped", [9, 6], 192, 48, window=3)
    bundle = build(graph, cpu_target)

    assert {
        "inverted": "pointwise+depthwise+pointwise",
        "stem": "direct+depthwise+pointwise",
        "pool": "direct+window",
        "then_pool": "pointwise+depthwise+window",
        "by_channels": "pointwise+depthwise+reduce",
        "by_lines": "pointwise+depthwise+reduce",
        "grouped": "pointwise+grouped+reduce",
    }.items() <= bundle.algorithms.items()
    alone = bundle.run(graph.feed, threads=1)
    assert_outputs_close(alone, reference(graph))
    for got, want in zip(bundle.run(graph.feed, threads=5), alone, strict=True):
        np.testing.assert_array_equal(got, want)


def test_a_tensor_with_another_reader_is_stored(build):
    graph = Graph()
    wide = graph.Relu(conv(graph, graph.input([1, 8, 30, 24]), 8, 48, name="expand"))
    filtered = conv(graph, wide, 48, 48, 3, groups=48, name="filter")
    graph.output(conv(graph, filtered, 48, 8), graph.ReduceMax(wide, axes=[1]))
    bundle = build(graph)
    assert bundle.algorithms["expand"] == "pointwise"
    assert bundle.algorithms["filter"] == "depthwise+pointwise"
    check_against_reference(bundle, graph)


def test_a_fused_group_never_overwrites_the_state_that_it_reads(build):
    graph = Graph()
    x = graph.Transpose(graph.input([1, 30, 24, 8], name="before"), perm=[0, 3, 1, 2])
    wide = graph.Relu(conv(graph, x, 8, 48))
    y = conv(graph, conv(graph, wide, 48, 48, 3, groups=48, name="filter"), 48, 8)
    graph.output(*graph.Transpose(y, perm=[0, 2, 3, 1], outputs=["after"]))
    assert "+" in build(graph).algorithms["filter"]
    bundle = build(graph, NATIVE, "--state", "before=after")
    assert bundle.algorithms["filter"] == "depthwise"
    check_against_reference(bundle, graph)


def test_each_layer_of_a_fused_group_packs_its_weights_apart(build):
    graph = Graph()
    filters = [graph.input(shape) for shape in ([21, 6, 1, 1], [21, 1, 3, 3], [5, 21, 1, 1])]
    for ending in (lambda x: graph.Conv(x, filters[2]), graph.GlobalAveragePool):
        wide = graph.Relu(graph.Conv(graph.input([1, 6, 131, 48]), filters[0]))
        graph.output(ending(graph.Conv(wide, filters[1], group=21, pads=[1] * 4)))
    bundle = build(graph, quick(NATIVE))
    fused = {"pointwise+depthwise+pointwise", "pointwise+depthwise+reduce"}
    assert fused <= set(bundle.algorithms.values())
    check_against_reference(bundle, graph)


def test_neighbouring_layers_whose_weights_each_run_packs(build):
    g = Graph()
    x = g.Conv(g.input([1, 2, 40, 20]), g.normal(3, 2, 1, 1))
    x = g.Conv(x, g.normal(3, 1, 3, 3), group=3, pads=[1] * 4)
    g.output(g.Conv(x, g.normal(5, 3, 1, 1)))
    check_against_reference(build(g, quick(TARGETS["generic"]), "--optimize", "size"), g)
