"""Attention and the other fused operators of transformers, where sizes have ranges."""

import numpy as np
import pytest

from harness import NATIVE, RangedGraph, RunError, assert_outputs_close, check_ranges, ops_at_bound
from harness.builds import quick

MICROSOFT = {"domain": "com.microsoft"}


def integers(g, shape, low, high, dtype=np.int32):
    return g.input(shape, values=lambda bounds: g.random.integers(low, high, bounds).astype(dtype))


def check_fused(build, g, target, few_queries=False, **how):
    bundle = check_ranges(build, g, quick(target), tolerance=1e-4, **how)
    names = [node.name for node in g.nodes if node.op_type.endswith("Attention")]
    # OpenCL splits an attention whose queries are too few to fill a device.
    if target.name != "opencl" or not few_queries:
        assert [bundle.algorithms[name] for name in names] == ["attention"] * len(names)
    assert ops_at_bound(bundle) == []
    return bundle


def test_attention_with_a_past_and_masks(build, target):
    g = RangedGraph(23, batch=range(1, 3), new=range(1, 20), past=range(41), total=range(1, 60))
    query, key, value = (g.input(["batch", "new", heads * 8]) for heads in (4, 2, 2))
    past = [g.input(["batch", 2, "past", 8]) for _ in range(2)]
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    added = g.input(["batch", 1, "new", "total"])
    g.output(*g.Attention(query, key, value, added, *past, is_causal=1, outputs=3, **heads))
    allowed = g.input(["new", "total"], values=lambda shape: g.random.random(shape) < 2)
    g.feed[allowed][:, 1::3] = False
    # Scores that two nodes share would have to be stored.
    query = g.input(["batch", "new", 32])
    g.output(g.Attention(query, key, value, allowed, *past, softcap=2.0, outputs=3, **heads)[0])
    sizes = [
        {"batch": batch, "new": new, "past": past, "total": new + past}
        for batch, new, past in [(1, 1, 0), (2, 19, 40), (2, 7, 0), (1, 1, 33), (2, 9, 8)]
    ]
    bundle = check_fused(build, g, target, sizes=sizes)
    with pytest.raises(RunError, match="the mask is longer than the keys"):
        bundle.run(g.feed_at(batch=1, new=2, past=3, total=6))

    # A mask that is too short hides the last keys.
    short, whole = (g.feed_at(batch=2, new=5, past=9, total=total) for total in (11, 14))
    whole[added][..., 11:], whole[allowed][..., 11:] = -np.inf, False
    assert_outputs_close(bundle.run(short), bundle.run(whole))


def test_attention_over_many_keys(build, target):
    g = RangedGraph(24, queries=range(1, 10), keys=range(9, 3001))
    key, value = g.input([2, 2, "keys", 16]), g.input([2, 2, "keys", 24])
    g.output(g.Attention(g.input([2, 4, 1, 16]), key, value))
    lengths = g.input([2], values=lambda _: np.int64([9, 4]))
    query = g.input([2, 2, "queries", 16])
    g.output(g.Attention(query, key, value, g.input(["queries", "keys"])))
    g.output(g.Attention(g.input([2, 2, "queries", 16]), key, value, None, None, None, lengths))
    check_fused(build, g, target, few_queries=True)


def test_attention_with_ranged_heads(build):
    g = RangedGraph(23, heads=range(1, 4), length=range(1, 12), size=range(1, 20))
    x = g.input([2, "heads", "length", "size"])
    g.output(g.Attention(x, x, x, is_causal=1))
    assert ops_at_bound(check_ranges(build, g, quick(NATIVE), tolerance=1e-4)) == []


def test_a_fused_encoder(build):
    g = RangedGraph(23, batch=range(1, 4), length=range(1, 38))
    ids, segments = (integers(g, ["batch", "length"], 0, rows) for rows in (50, 2))
    mask = g.input(["batch", "length"], values=lambda shape: np.ones(shape, np.int32))
    g.feed[mask][1, 5:] = 0
    tables = [g.normal(rows, 24) for rows in (50, 40, 2)]
    affine = [g.normal(24), g.normal(24)]
    x, ends = g.EmbedLayerNormalization(
        ids, segments, *tables, *affine, mask, outputs=2, **MICROSOFT
    )
    weights = [g.normal(24, 72, scale=0.2), g.normal(72)]
    starts = g.Concat(ends, g.Div(ends, np.int32(2)), axis=0)
    for hiding in ends, starts:
        x = g.Attention(x, *weights, hiding, num_heads=3, **MICROSOFT)
    y = g.MultiHeadAttention(x, x, x, g.normal(72), mask, num_heads=3, **MICROSOFT)
    y = g.SkipLayerNormalization(x, y, *affine, g.normal(24), **MICROSOFT)
    positions = integers(g, ["batch", "length"], 0, 40, np.int64)
    g.output(g.RotaryEmbedding(y, g.normal(40, 4), g.normal(40, 4), positions, num_heads=3))
    angles = g.input(["batch", "length", 2])
    turning = {"num_heads": 3, "interleaved": 1, "rotary_embedding_dim": 4}
    g.output(g.RotaryEmbedding(y, angles, angles, **turning))
    check_fused(build, g, NATIVE)


def test_a_fused_decoder(build):
    g = RangedGraph(batch=range(1, 3), new=range(1, 12), past=range(30))
    x, causal = g.input(["batch", "new", 16]), {"num_heads": 2, "unidirectional": 1, **MICROSOFT}
    weights = [g.normal(16, 48, scale=0.2), g.normal(48)]
    stacked = g.input([2, "batch", 2, "past", 8])
    g.output(*g.Attention(x, *weights, None, stacked, outputs=2, **causal))
    past = [g.input(["batch", 2, "past", 8]) for _ in range(2)]
    g.output(*g.MultiHeadAttention(x, x, x, None, None, None, *past, outputs=3, **causal))
    check_fused(build, g, NATIVE)


def test_linear_attention_is_that_of_each_fixed_size(build):
    """ONNX Runtime lacks these operators, and the conformance tests check them at fixed sizes."""
    g = RangedGraph(27, batch=range(1, 4), time=range(1, 21))
    query, key, value, gate = (g.input(["batch", "time", width]) for width in (12, 6, 10, 2))
    gates = [g.Neg(g.Abs(gate)), g.Sigmoid(gate)]
    state, heads = g.input(["batch", 2, 3, 5]), {"q_num_heads": 4, "kv_num_heads": 2}
    g.output(*g.LinearAttention(query, key, value, state, *gates, outputs=2, **heads))
    signal, past = g.input(["batch", 5, "time"]), g.input(["batch", 5, 3])
    g.output(*g.CausalConvWithState(signal, g.normal(5, 1, 4), g.normal(5), past, outputs=2))
    bundle = build(g, quick(NATIVE), *g.options)
    assert ops_at_bound(bundle) == []
    fixed = build(g, quick(NATIVE), "--dim=batch=2", "--dim=time=7")
    feed = g.feed_at(batch=2, time=7)
    assert_outputs_close(bundle.run(feed), fixed.run(feed))
