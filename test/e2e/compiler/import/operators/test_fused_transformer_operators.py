"""The com.microsoft operators of optimised transformers, against ONNX Runtime."""

from functools import partial

import numpy as np

from harness import Graph, check_against_reference

BATCH, LENGTH, WIDTH, HEADS, PAST = 2, 5, 12, 3, 2


def fused_graph():
    g = Graph()
    return g, partial(g.node, domain="com.microsoft"), g.input([BATCH, LENGTH, WIDTH])


def flags(g, *shape):
    """A mask that leaves every query its first key."""
    mask = g.random.integers(0, 2, shape, np.int32)
    mask[..., 0] = 1
    return g.input(mask)


def test_activations_and_norms(build):
    g, fused, x = fused_graph()
    scale, shift, bias = (g.normal(WIDTH) for _ in range(3))
    g.output(fused("Gelu", x), fused("QuickGelu", x), fused("BiasGelu", x, bias))
    g.output(fused("FastGelu", x), fused("FastGelu", x, bias))
    skip = g.input([BATCH, LENGTH, WIDTH])
    fused("SkipLayerNormalization", x, skip, scale, shift, bias, outputs=["y", "", "", "sum"])
    g.output("y", "sum", fused("SkipSimplifiedLayerNormalization", x, skip, scale, epsilon=1e-3))

    ids, segments = (g.input(g.random.integers(0, n, (BATCH, LENGTH), np.int32)) for n in (9, 2))
    words, places, kinds = (g.normal(rows, WIDTH) for rows in (9, 8, 2))
    mask = g.input((np.arange(LENGTH) < [[3], [5]]).astype(np.int32))
    embed = partial(fused, "EmbedLayerNormalization", ids)
    g.output(*embed(segments, words, places, kinds, scale, shift, mask, outputs=3))
    g.output(embed(None, words, places, None, scale, shift, outputs=2)[0])
    check_against_reference(build(g), g)


def test_attention(build):
    g, fused, x = fused_graph()
    weights, bias = g.normal(WIDTH, 3 * WIDTH, scale=0.3), g.normal(3 * WIDTH)
    attention = partial(fused, "Attention", x, weights, bias, num_heads=HEADS)
    ends, spans = g.input(np.array([3, 5], np.int32)), g.input(np.array([4, 5, 1, 2], np.int32))
    for mask in [None, ends, spans, flags(g, BATCH, LENGTH), flags(g, BATCH, LENGTH, LENGTH)]:
        g.output(attention(mask))
    g.output(attention(None, None, g.input([1, HEADS, LENGTH, LENGTH]), scale=0.7))
    g.output(attention(qkv_hidden_sizes=[9, 9, 18]))
    past = g.input([2, BATCH, HEADS, PAST, WIDTH // HEADS])
    g.output(*attention(flags(g, BATCH, PAST + LENGTH), past, unidirectional=1, outputs=2))

    key, value = g.input([BATCH, 7, WIDTH]), g.input([BATCH, 7, WIDTH])
    g.output(fused("MultiHeadAttention", x, key, value, bias, flags(g, BATCH, 7), num_heads=HEADS))
    causal = partial(fused, "MultiHeadAttention", num_heads=HEADS, unidirectional=1)
    g.output(causal(x, key, value), causal(g.input([BATCH, 1, WIDTH]), key, value))
    check_against_reference(build(g), g)
