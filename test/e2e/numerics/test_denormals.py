"""Denormals count wherever they can be seen, and are flushed where they would only slow a run."""

import numpy as np
import pytest

from harness import Graph, assert_close
from harness.builds import quick

LEAST = np.float32(2.0**-149)


@pytest.mark.parametrize("goal", ["speed", "none"])
def test_logarithms_of_denormals(build, target, goal):
    g = Graph()
    p = np.tile(np.float32([0, 1, 0.25, 1e-41, 0]), 7)
    logits = np.linspace([0, -100], [-100, 0], 37, dtype=np.float32).T
    x, scores = g.input(p), g.input(logits.copy())
    g.output(g.Mul(x, g.Log(g.Add(x, np.float32(1e-38)))))
    g.output(g.Log(g.Softmax(scores)), g.Log(g.Sigmoid(scores)), g.Log(g.Exp(scores)))
    entropy, *logarithms = build(g, quick(target), "--optimize", goal).run(g.feed)

    assert_close(entropy, p * np.log((p + np.float32(1e-38)).astype(np.float64)))
    exact = logits.astype(np.float64)
    totals = np.log(np.exp(exact).sum(1, keepdims=True))
    for got, want in zip(
        logarithms, [exact - totals, -np.logaddexp(0, -exact), exact], strict=True
    ):
        # e^-100 is 27 times the least denormal, and has so few digits.
        np.testing.assert_allclose(got, want, rtol=5e-4, atol=1e-6)


def test_a_logarithm_that_is_computed_into_another_layout(build, target):
    """Memory planning merges it into the copy that transposes it."""
    g = Graph()
    logits = np.float32([[0] * 4, [-93] * 4, [-90] * 4])
    shares = g.Softmax(g.input(logits), axis=0)
    g.output(g.Log(shares), g.Where(g.input(logits < 0), np.float32(1), shares))
    np.testing.assert_allclose(build(g, quick(target)).run(g.feed)[0], logits, rtol=1e-5)


def test_exp_reaches_the_least_denormal(build, target):
    g = Graph()
    x = np.linspace(-105, -86, 2001, dtype=np.float32)
    g.output(g.Exp(g.input(x)))
    (got,) = build(g, quick(target)).run(g.feed)
    np.testing.assert_allclose(got, np.exp(x.astype(np.float64)), rtol=6e-7, atol=LEAST)


def test_denormals_decide_comparisons_and_quotients(build, target):
    g = Graph()
    tiny = np.arange(-18, 19, dtype=np.float32) * np.float32(1e-42)
    x, zero = g.input(tiny), np.float32(0)
    g.output(g.Greater(x, zero), g.Div(x, np.float32(1e-42)), g.Mul(x, np.float32(2.0**100)))
    g.output(g.Add(x, x), g.Greater(g.MatMul(g.input(tiny[:, None]), np.ones([1, 9], "f4")), zero))
    wanted = [tiny > 0, tiny / np.float32(1e-42), tiny * np.float32(2.0**100), tiny + tiny]
    wanted.append(np.tile(tiny[:, None] > 0, 9))
    for got, want in zip(build(g, quick(target)).run(g.feed), wanted, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.not_on("wasm")  # It has no mode that flushes.
def test_a_decaying_state_reaches_zero(build, cpu_target):
    """Under IEEE's rules it would stay at the least denormal, which is slow on many processors."""
    g = Graph()
    state = g.input(np.full(37, 3 * LEAST), "state")
    g.output(*g.Mul(state, np.float32(0.9), outputs=["next"]))
    (got,) = build(g, quick(cpu_target), "--state", "state=next").run(g.feed)
    np.testing.assert_array_equal(got, 0)
