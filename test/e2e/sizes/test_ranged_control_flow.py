"""If, Loop, Scan and the recurrent layers over ranges of sizes."""

import numpy as np
import onnx
import pytest

from harness import (
    NATIVE,
    RangedGraph,
    RunError,
    assert_outputs_close,
    check_ranges,
    ops_at_bound,
    reference,
)
from harness.builds import quick
from harness.shapes import assert_mismatch, data_dependent_outputs, ints, size_of


def subgraph(text):
    return onnx.parser.parse_graph(text)


def branches(then, otherwise):
    """Each computes `y` from the graph's values."""
    return {
        "then_branch": subgraph(f"yes () => (float[] y) {{ {then} }}"),
        "else_branch": subgraph(f"no () => (float[] y) {{ {otherwise} }}"),
    }


def test_scan(build):
    g = RangedGraph(batch=range(1, 5), length=range(1, 10))
    x, start = g.input(["batch", "length", 3]), g.input(["batch", 3])
    body = subgraph("""step (float[] before, float[] a, float[] b) => (float[] after, float[] row) {
        product = Mul(a, b)  after = Add(before, product)  row = Tanh(after) }""")
    ways = {"scan_input_axes": [1, 1], "scan_input_directions": [0, 1], "scan_output_axes": [1]}
    for backward in (0, 1):
        ways["scan_output_directions"] = [backward]
        g.output(*g.Scan(start, x, x, body=body, num_scan_inputs=2, outputs=2, **ways))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


@pytest.mark.full
def test_scan_with_a_batch_axis(build):
    g = RangedGraph(opset=8, batch=range(1, 5), length=range(1, 10))
    x, start = g.input(["batch", "length", 3]), g.input(["batch", 3])
    body = subgraph("""step (float[3] before, float[3] a) => (float[3] after, float[3] row) {
        after = Add(before, a)  row = Tanh(after) }""")
    g.output(*g.Scan(None, start, x, body=body, num_scan_inputs=1, outputs=2))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


def test_a_loop_over_a_size(build, target):
    g = RangedGraph(batch=range(1, 5), length=range(1, 10))
    x, start = g.input(["length", "batch"], "x"), g.input([1, "batch"])
    g.weight(ints(1), "one")
    g.weight(ints(0), "zero")
    body = subgraph("""step (int64 i, bool go, float[] before)
                        => (bool on, float[] after, float[] row) {
        on = Identity(go)  first = Unsqueeze(i, zero)  end = Add(first, one)
        window = Slice(x, first, end)  after = Add(before, window)  row = Gather(x, i) }""")
    trips = g.Squeeze(size_of(g, x, 0))
    g.output(*g.Loop(trips, np.bool_(True), start, body=body, outputs=2))
    bundle = check_ranges(build, g, quick(target))
    assert ops_at_bound(bundle) == []
    assert data_dependent_outputs(bundle) == []


def test_a_condition_on_sizes(build):
    g = RangedGraph(n=range(1, 10))
    x = g.input(["n", 2], "x")
    g.weight(ints(4), "four")
    g.weight(ints(-1, 4), "pairs")
    is_long = g.Greater(size_of(g, x, 0), ints(4))
    g.output(g.If(is_long, **branches("y = Gather(x, four)", "y = Concat<axis=0>(x, x)")))
    is_even = g.Equal(g.Mod(size_of(g, x, 0), ints(2)), ints(0))
    g.output(g.Neg(g.If(is_even, **branches("y = Reshape(x, pairs)", "y = Identity(x)"))))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"n": n} for n in g.ranges["n"]])
    assert ops_at_bound(bundle) == []
    assert data_dependent_outputs(bundle) == []


def test_a_branch_that_no_size_suits(build):
    g = RangedGraph(n=range(1, 5))
    x = g.input(["n", 2], "x")
    g.weight(ints(4, 5), "parts")
    is_long = g.Greater(size_of(g, x, 0), ints(2))
    g.output(g.If(is_long, **branches("y, rest = Split(x, parts)", "y = Identity(x)")))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"n": 2}])
    assert_mismatch(bundle, g.feed_at(n=3), "do not add up")


def test_a_rank_follows_a_size(build):
    g = RangedGraph(n=range(1, 5))
    x = g.input(["n", 2], "x")
    g.weight(ints(0), "zero")
    is_one = g.Equal(size_of(g, x, 0), ints(1))
    g.output(g.If(is_one, **branches("y = Squeeze(x, zero)", "y = Identity(x)")))
    assert data_dependent_outputs(check_ranges(build, g, quick(NATIVE))) == []


FIFTH_ROW = """step (int64 i, bool go, float[] before) => (bool on, float[] after) {
    on = Identity(go)  row = Gather(x, four)  after = Add(before, row) }"""


@pytest.mark.parametrize("kind", ["If", "Loop"])
def test_requirements_behind_a_condition_from_the_data(build, kind):
    g = RangedGraph(n=range(1, 8))
    g.input(["n", 2], "x")
    runs = g.input([], "runs", lambda _: np.array(True))
    g.weight(ints(4), "four")
    if kind == "If":
        g.output(g.If(runs, **branches("y = Gather(x, four)", "y = Neg(x)")))
    else:
        g.output(g.Loop(np.int64(3), runs, g.normal(1, 2), body=subgraph(FIFTH_ROW)))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"n": 5}, {"n": 7}])
    skipping = g.feed_at(n=3) | {runs: np.array(False)}
    assert_outputs_close(bundle.run(skipping), reference(g.model(), skipping))
    with pytest.raises(RunError, match="status 11"):
        bundle.run(g.feed_at(n=3))


def test_requirements_of_a_loop_that_may_make_no_trip(build):
    g = RangedGraph(n=range(1, 8))
    trips = g.Squeeze(g.Sub(size_of(g, g.input(["n", 2], "x"), 0), ints(3)))
    g.weight(ints(4), "four")
    g.output(g.Loop(trips, np.bool_(True), g.normal(1, 2), body=subgraph(FIFTH_ROW)))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"n": n} for n in (1, 3, 5, 7)])
    assert_mismatch(bundle, g.feed_at(n=4), "out of range")


@pytest.mark.parametrize(
    ("cell", "gates", "states"),
    [
        pytest.param("RNN", 1, 1, marks=pytest.mark.full),
        pytest.param("GRU", 3, 1, marks=pytest.mark.full),
        ("LSTM", 4, 2),
    ],
)
def test_recurrent_layers_with_lengths_and_states(build, cell, gates, states):
    g = RangedGraph(batch=range(1, 5), length=range(1, 8))
    x = g.input(["length", "batch", 3])
    numbers = g.input(["batch"], values=lambda shape: g.random.integers(0, 99, shape))
    lengths = g.Cast(g.Add(g.Mod(numbers, size_of(g, x, 0)), ints(1)), to=6)
    weights = [g.normal(2, gates * 4, size, scale=0.4) for size in (3, 4)]
    initial = [g.input([2, "batch", 4]) for _ in range(states)]
    layer = {"outputs": states + 1, "hidden_size": 4, "direction": "bidirectional"}
    g.output(*g.node(cell, x, *weights, g.normal(2, gates * 8), lengths, *initial, **layer))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []


@pytest.mark.full
def test_a_recurrent_layer_with_the_batch_first(build):
    """ONNX Runtime lacks that layout, so the same layer between transposes stands in."""
    g = RangedGraph(batch=range(1, 5), length=range(1, 8))
    x, state = g.input(["batch", "length", 3]), g.input(["batch", 1, 4])
    weights = [g.normal(1, 12, size, scale=0.4) for size in (3, 4)] + [None, None]
    layer = {"outputs": 2, "hidden_size": 4, "direction": "reverse"}
    g.output(*g.GRU(x, *weights, state, layout=1, **layer))
    x, state = (g.Transpose(operand, perm=[1, 0, 2]) for operand in (x, state))
    y, last = g.GRU(x, *weights, state, **layer)
    g.output(g.Transpose(y, perm=[2, 0, 1, 3]), g.Transpose(last, perm=[1, 0, 2]))
    bundle = build(g, quick(NATIVE), *g.options)
    for sizes in g.sizes_to_try():
        outputs = bundle.run(g.feed_at(**sizes))
        assert_outputs_close(outputs[:2], outputs[2:])
    assert ops_at_bound(bundle) == []


def test_a_recurrent_layer_whose_input_size_varies(build):
    g = RangedGraph(steps=range(1, 5), inputs=range(1, 20))
    x, weights = g.input(["steps", 2, "inputs"]), g.input([1, 12, "inputs"])
    g.output(g.GRU(x, weights, g.normal(1, 12, 4), hidden_size=4))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE))) == []
