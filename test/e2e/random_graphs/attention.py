"""Steps that add attention in the forms that exporters write, and near misses."""

import numpy as np

from . import operators as op
from .builder import LARGE
from .operators import ints


def length(g):
    long = [1, 16, 31, 50, 64, 97, 130, 260, 700]
    return g.extent("length", g.choose(long) if g.max_elements == LARGE else g.size())


def head_size(g):
    return g.choose([8, 16, 20, 32, 64]) if g.max_elements == LARGE else g.size()


def tokens(g):
    return g.latest(rank=3) or g.input(
        [g.extent("batch", g.choose([1, 1, 2])), length(g), g.size()]
    )


def dense(g, x, columns):
    depth = g.shape(x)[-1]
    y = g.MatMul(x, g.parameter([depth, columns], (depth + 1) ** -0.5))
    return g.Add(y, g.parameter([columns])) if g.chance(0.5) else y


def split_heads(g, x, heads, order=(0, 2, 1, 3)):
    return g.Transpose(g.Reshape(x, g.dims(*g.shape(x)[:2], heads, -1)), perm=order)


def queries_keys_values(g):
    """The keys come transposed. Keys and values may have one head, which all queries share."""
    heads, size = g.between(1, 4), head_size(g)
    if g.chance(0.5):
        batch, keys = g.choose([[1, heads], [g.extent("batch", 2), heads], [heads], []]), length(g)
        shared = [*batch[:-1], 1] if batch and g.chance(0.2) else batch
        q = g.input([*batch, g.choose([keys, length(g)]), size])
        k = g.parameter([*shared, size, keys]) if g.chance(0.1) else g.input([*shared, keys, size])
        if g.shape(k)[-2:] == (keys, size):
            k = g.Transpose(k, perm=[*range(len(batch)), len(batch) + 1, len(batch)])
        return q, k, g.input([*shared, keys, g.choose([size, head_size(g)])])
    x = tokens(g)
    if g.chance(0.5):
        parts = g.node("Split", 3, [dense(g, x, 3 * heads * size)], {"axis": 2, "num_outputs": 3})
    else:
        parts = [dense(g, x, heads * size) for _ in range(3)]
    orders = [(0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)]
    return [split_heads(g, part, heads, order) for part, order in zip(parts, orders, strict=True)]


def keeps(g, shape, may_hide_rows):
    """A causal mask, or one of keys, or any."""
    *batch, queries, keys = shape
    if g.chance(0.4):
        return np.tri(queries, keys, max(keys - queries, 0), bool)
    batch = [size if g.chance(0.5) else 1 for size in batch]
    mask = g.random.random([*batch, g.choose([1, queries]), keys]) < g.choose([0.1, 0.7])
    mask[..., g.between(0, keys - 1)] |= not may_hide_rows
    return mask


def masked(g, scores):
    hidden = g.real(g.choose([-np.inf, np.finfo(g.real).min, -1e4]))
    mask = keeps(g, g.shape(scores), may_hide_rows=hidden == np.finfo(np.float32).min)
    given = g.choose([g.weight, g.source])
    if g.chance(0.5):
        return g.unbounded("Add", scores, given(np.where(mask, g.real(0), hidden)))
    if g.chance(0.5):
        return g.unbounded("Where", given(mask), scores, hidden)
    return g.unbounded("Where", given(~mask), hidden, scores)


def decomposed_attention(g):
    q, k, v = queries_keys_values(g)
    scale = g.choose([1, 1, 1, -1, 3]) * (g.shape(q)[-1] + 1) ** -0.5
    match g.between(0, 3):
        case 0:
            scores = g.MatMul(g.Mul(q, scale), k)
        case 1:
            scores = g.MatMul(g.Mul(q, 0.5), g.Mul(k, 2 * scale))
        case 2:
            scores = g.Div(g.MatMul(q, k), 1 / scale)
        case _:
            scores = g.Mul(g.MatMul(q, k), scale)
    if g.chance(0.3):
        scores = g.choose([op.binary, op.binary, op.unary])(g, scores)
    if g.chance(0.5):
        weights = g.Softmax(masked(g, scores))
    else:
        weights = g.Softmax(scores, axis=-1 if g.chance(0.9) else -2)
    if g.chance(0.15):
        weights = g.choose([op.binary, op.unary, without_nan])(g, weights)
    y = g.MatMul(weights, v)
    if len(g.shape(y)) == 4 and g.chance(0.7):
        y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), ints(0, 0, -1))
    return g.choose([op.matmul, op.binary])(g, y) if g.chance(0.5) else y


def without_nan(g, x):
    return g.Where(g.IsNaN(x), 0.0, x)


def attention_operator(g):
    batch, shared_heads, size = g.extent("batch", g.between(1, 2)), g.between(1, 2), head_size(g)
    heads, queries = shared_heads * g.between(1, 3), length(g)
    keys = g.choose([queries, length(g)])
    attributes = {"is_causal": int(keys == queries and g.chance(0.4))}
    if g.chance(0.5):
        q = g.input([batch, heads, queries, size])
        k, v = (g.input([batch, shared_heads, keys, size]) for _ in range(2))
    else:
        q = g.input([batch, queries, heads * size])
        k, v = (g.input([batch, keys, shared_heads * size]) for _ in range(2))
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared_heads}
    if g.chance(0.2):
        attributes["softcap"] = 2.0
    mask = [g.parameter([queries, keys])] * g.chance(0.4)
    return g.Attention(q, k, v, *mask, **attributes)


def feed_forward(g):
    x = tokens(g)
    width = g.shape(x)[-1]
    y = g.choose([g.LayerNormalization, g.RMSNormalization])(x, g.parameter([width]))
    hidden = g.Gelu(dense(g, y, 4 * head_size(g)), approximate=g.choose(["none", "tanh"]))
    if g.chance(0.3):
        hidden = g.Mul(hidden, dense(g, y, g.shape(hidden)[-1]))
    return g.Add(x, dense(g, hidden, width))


def some_rows(g):
    """A classifier uses only part of its last layer."""
    x = g.choose([decomposed_attention, feed_forward, feed_forward, op.along_axis, op.reduce])(g)
    x = op.binary(g, x) if g.chance(0.5) else x
    axis = g.axis(x)
    if g.chance(0.5):
        return g.Gather(x, np.int64(g.between(-1, g.shape(x)[axis] - 1)), axis=axis)
    return op.slice_(g, x)


STEPS = [*[decomposed_attention] * 4, attention_operator, feed_forward, some_rows, some_rows]
