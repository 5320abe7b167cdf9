"""Recurrent layers that are large enough for vectors and threads."""

import numpy as np

from harness import NATIVE, Graph, assert_outputs_close, reference
from harness.builds import quick


def layer(g, kind, x, hidden, width, direction):
    count = 2 if direction == "bidirectional" else 1
    rows = {"LSTM": 4, "GRU": 3, "RNN": 1}[kind] * hidden
    w, r = (g.normal(count, rows, size, scale=size**-0.5) for size in (width, hidden))
    bias = g.normal(count, 2 * rows)
    return g.node(kind, x, w, r, bias, hidden_size=hidden, direction=direction, name=kind)


def test_steps_give_the_same_bits_on_any_threads(build):
    """Every other step takes its tasks in reverse; the rows of the outputs end in part vectors."""
    g = Graph()
    x = g.input([5, 2, 7])
    g.output(layer(g, "LSTM", x, 275, 7, "forward"), layer(g, "GRU", x, 19, 7, "reverse"))
    bundle = build(g, quick(NATIVE))
    alone = bundle.run(g.feed, threads=1)
    assert_outputs_close(alone, reference(g))
    for ours, shared in zip(alone, bundle.run(g.feed, threads=3), strict=True):
        assert np.array_equal(ours, shared)


def test_both_directions_write_straight_into_the_output(build):
    steps, hidden = 200, 24
    g = Graph()
    y = layer(g, "RNN", g.input([steps, 1, 3]), hidden, 3, "bidirectional")
    g.output(g.Transpose(y, perm=[0, 2, 1, 3]))
    bundle = build(g, quick(NATIVE))
    assert_outputs_close(bundle.run(g.feed), reference(g))
    projected_inputs = 2 * steps * hidden * 4
    assert bundle.manifest["arena_bytes"] < 1.25 * projected_inputs
