"""Work on elements that no output needs is left out, and the rest is unchanged."""

import numpy as np
import pytest

from harness import NATIVE, Graph, RunError, check_against_reference
from harness.builds import quick

BATCH, TOKENS, WIDTH = 3, 40, 16


def ints(*values):
    return np.array(values, np.int64)


def layer(g, x):
    """A transformer's layer, with one head."""

    def dense(y):
        return g.Add(g.MatMul(y, g.normal(WIDTH, WIDTH, scale=0.3)), g.normal(WIDTH))

    scores = g.MatMul(dense(x), g.Transpose(dense(x), perm=[0, 2, 1]))
    weights = g.Softmax(g.Add(scores, g.normal(TOKENS, TOKENS)), axis=-1)
    x = g.Add(x, dense(g.MatMul(weights, dense(x))))
    return g.Add(x, dense(g.Tanh(dense(g.LayerNormalization(x, g.normal(WIDTH))))))


def test_slices_of_a_layer(build):
    g = Graph()
    x = g.input([BATCH, TOKENS, WIDTH])
    g.output(g.Gather(layer(g, x), np.int64(0), axis=1))
    g.output(g.Slice(layer(g, x), ints(30, 2), ints(5, 9), ints(1, 2), ints(-7, 1)))
    twice = layer(g, x)
    g.output(g.Add(*(g.Gather(twice, np.int64(at), axis=0) for at in (0, 2))))
    check_against_reference(build(g, quick(NATIVE)), g, tolerance=3e-5)


def test_a_classifier_keeps_one_token(build):
    def arena_bytes(then):
        g = Graph()
        wide = g.Relu(g.MatMul(g.input([TOKENS, WIDTH]), g.normal(WIDTH, 256)))
        g.output(then(g, g.MatMul(wide, g.normal(256, 4))))
        bundle = build(g, quick(NATIVE))
        check_against_reference(bundle, g)
        return bundle.manifest["arena_bytes"]

    whole = TOKENS * 256 * 4
    assert arena_bytes(lambda g, y: g.Gather(y, np.int64(-1))) < whole / 10
    assert arena_bytes(lambda g, y: g.Gather(y, g.input(np.int64(7)))) >= whole


def test_a_bad_index_fails_even_if_its_row_is_unused(build):
    g = Graph()
    rows = g.Gather(g.normal(5, WIDTH), g.input(ints(1, 9, 2)))
    g.output(g.Gather(g.MatMul(rows, g.normal(WIDTH, 4)), np.int64(0)))
    with pytest.raises(RunError, match="out of range"):
        build(g, quick(NATIVE)).run(g.feed)
