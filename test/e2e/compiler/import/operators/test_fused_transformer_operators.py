"""The com.microsoft operators of optimised transformers, against ONNX Runtime."""

from functools import partial

import numpy as np
from onnx import TensorProto, helper

from harness import NATIVE, Graph, assert_outputs_close, check_against_reference, reference
from harness.builds import quick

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
    g.output(*fused("SkipLayerNormalization", x, skip, scale, shift, epsilon=0.1, outputs=3))
    g.output(*fused("SkipSimplifiedLayerNormalization", x, skip, scale, bias, outputs=3))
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


def test_multi_head_attention_with_heads_masks_and_scores(build):
    g, fused, x = fused_graph()
    attention = partial(fused, "MultiHeadAttention", num_heads=HEADS)
    bias = g.normal(3 * WIDTH)
    heads = [g.input([BATCH, HEADS, 7, WIDTH // HEADS]) for _ in range(2)]
    g.output(attention(x, *heads, bias, flags(g, BATCH, LENGTH, 7)))
    g.output(attention(x, x, x, None, g.input(np.int32([3, 5, 0, 5, 10, 0, 5, 10]))))
    added = g.input([1, 1, LENGTH, 7 + LENGTH])
    for causal in (0, 1):
        operands = x, x, x, bias, flags(g, BATCH, 7 + LENGTH), added, *heads
        *rest, scores = attention(*operands, unidirectional=causal, outputs=4)
        g.output(*rest)
        # ONNX Runtime does not infer this type.
        g.outputs.append(helper.make_tensor_value_info(scores, TensorProto.FLOAT, None))
    check_against_reference(build(g, quick(NATIVE)), g)


def test_the_forms_that_onnx_runtime_has_only_for_gpus(build):
    """It gets the same attention in forms that it has for CPUs."""
    size, room = WIDTH // HEADS, 9

    def model(plain):
        g, fused, x = fused_graph()
        attention = partial(fused, "MultiHeadAttention", num_heads=HEADS)
        bias, weights = g.normal(3 * WIDTH), g.normal(WIDTH, 3 * WIDTH, scale=0.3)
        triples, pairs = (g.input([BATCH, LENGTH, HEADS, count, size]) for count in (3, 2))
        buffers = g.input([2, BATCH, HEADS, room, size])
        length, square = g.input(np.int32([PAST])), flags(g, BATCH, 1, room, room)

        def unpack(packed, count):
            parts = [g.Gather(packed, np.int64(part), axis=3) for part in range(count)]
            return [g.Reshape(part, np.int64([0, 0, -1])) for part in parts]

        def part(x, axis, start, end):
            return g.Slice(x, np.int64([start]), np.int64([end]), np.int64([axis]))

        def whole(present, buffer):
            rest = part(buffer, -2, PAST + LENGTH, room)
            return g.Concat(present, rest, axis=-2) if plain else present

        g.output(attention(*(unpack(triples, 3) if plain else [triples, None, None]), bias))
        g.output(attention(x, *(unpack(pairs, 2) if plain else [pairs])))

        both = [g.Gather(buffers, np.int64(side)) for side in range(2)]
        past = [part(buffer, -2, 0, PAST) for buffer in both] if plain else [*both, length]
        y, *presents = attention(x, x, x, bias, None, None, *past, unidirectional=1, outputs=3)
        g.output(y, *map(whole, presents, both))

        if plain:
            rows = part(g.Squeeze(square, np.int64([1])), 1, PAST, PAST + LENGTH)
            rest, how = [part(rows, 2, 0, PAST + LENGTH), part(buffers, -2, 0, PAST)], {}
        else:
            rest, how = [square, buffers, None, length], {"past_present_share_buffer": 1}
        y, present = fused("Attention", x, weights, bias, *rest, num_heads=HEADS, outputs=2, **how)
        g.output(y, whole(present, buffers))

        past = part(buffers, -2, 0, PAST)
        if not plain:
            how = {"num_heads": HEADS, "do_rotary": 1, "outputs": 2}
            g.output(fused("Attention", x, weights, bias, None, past, **how)[0])
            return g
        angles = np.outer(np.arange(room), 10000 ** (-np.arange(0, size, 2) / size))
        tables = np.int64([PAST]), np.float32(np.cos(angles)), np.float32(np.sin(angles))
        *turning, value = g.Split(g.Add(g.MatMul(x, weights), bias), axis=2, outputs=3)
        turned = [fused("RotaryEmbedding", part, *tables) for part in turning]
        past = [g.Gather(past, np.int64(side)) for side in range(2)]
        g.output(attention(*turned, value, None, None, None, *past, outputs=3)[0])
        return g

    g = model(plain=False)
    assert_outputs_close(build(g, quick(NATIVE)).run(g.feed), reference(model(plain=True)))
