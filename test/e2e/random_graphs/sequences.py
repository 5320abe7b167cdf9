"""Steps that add the operators of speech and language models, and their integer bookkeeping."""

import numpy as np
from onnx import TensorProto

from . import operators as op
from .attention import head_size, length, tokens
from .builder import MICROSOFT, require
from .operators import AXES, ints
from .patterns import grow_body
from .rare_operators import filled


def fourier(g):
    x = g.Unsqueeze(filled(g, range(2, 4)), ints(-1))
    size = g.choose([None, np.int64(g.between(1, 40))])
    axis = np.int64(g.between(1, len(g.shape(x)) - 2))
    # ONNX Runtime's transform of a long axis is too rough to be a reference.
    require(g.shape(x)[axis] <= 40)
    y = g.DFT(x, size, axis, onesided=g.between(0, 1))
    return g.DFT(y, None, axis, inverse=1) if g.chance(0.4) else y


def spectrogram(g):
    x, size = g.Unsqueeze(filled(g, range(2, 3)), ints(-1)), g.choose([4, 8, 16, 32])
    window = g.parameter([size]) if g.chance(0.5) else g.HannWindow(np.int64(size))
    y = g.STFT(x, np.int64(g.between(1, size)), window, onesided=g.between(0, 1))
    return g.ReduceL2(y, ints(-1), keepdims=0)


def rotary(g):
    batch, heads, steps, size = g.between(1, 2), g.between(1, 3), length(g), 2 * head_size(g)
    x = op.unary(g, g.input([batch, heads, steps, size]))
    rotated = g.choose([size, 2 * g.between(1, size // 2)])
    tables = [g.parameter([steps + 3, rotated // 2]) for _ in range(2)]
    positions = g.choose([g.weight, g.source])(g.random.integers(0, steps + 3, [batch, steps]))
    attributes = {"interleaved": g.between(0, 1), "rotary_embedding_dim": rotated}
    return g.RotaryEmbedding(x, *tables, positions, **attributes)


def fused_operator(g):
    """As ONNX Runtime's optimiser for transformers leaves them."""
    x = tokens(g)
    width = g.shape(x)[-1]
    row = g.parameter([width])
    match g.between(0, 3):
        case 0:
            return g.choose([g.BiasGelu, g.FastGelu])(x, row, **MICROSOFT)
        case 1:
            norm = g.choose([g.SkipLayerNormalization, g.SkipSimplifiedLayerNormalization])
            return norm(x, g.like(x), row, epsilon=1e-3, **MICROSOFT)
        case 2:
            return g.QuickGelu(x, **MICROSOFT)
    heads = g.choose(op.divisors(width))
    return g.MultiHeadAttention(x, g.like(x), g.like(x), num_heads=heads, **MICROSOFT)


def embed(g):
    words, shape = g.size(), [g.extent("batch", g.between(1, 2)), g.extent("length", g.size())]
    ids = g.source(g.random.integers(0, words, shape))
    if g.chance(0.3):
        return g.OneHot(ids, np.int64(words), g.real([0, 1]), axis=g.between(-1, 1))
    positions = g.Range(np.int64(0), g.Gather(g.Shape(ids), np.int64(1)), np.int64(1))
    width = g.size()
    y = g.Gather(g.parameter([words, width]), ids)
    return g.Add(y, g.Gather(g.parameter([shape[1], width]), positions))


def twiddle_bits(g):
    x = g.pick()
    dtype = g.choose([np.uint8, np.uint32, np.uint64])
    a, b = (g.source(g.random.integers(0, 8, g.shape(x)[k:]).astype(dtype)) for k in (0, 1))
    a = g.BitShift(a, b, direction=g.choose(["LEFT", "RIGHT"]))
    a = g.choose([g.BitwiseOr, g.BitwiseXor])(g.BitwiseNot(a), b)
    return g.Add(x, g.CastLike(g.BitwiseAnd(a, dtype(7)), x))


def reverse_sequences(g):
    x, time = filled(g, range(2, 5)), g.between(0, 1)
    lengths = g.random.integers(1, g.shape(x)[time] + 1, g.shape(x)[1 - time])
    given = g.choose([g.weight, g.source])
    return g.ReverseSequence(x, given(lengths), time_axis=time, batch_axis=1 - time)


def classify(g):
    x = filled(g, range(2, 5))
    batch, classes, *rest = g.shape(x)
    match g.between(0, 2):
        case 0:
            return g.Hardmax(x, axis=g.axis(x))
        case 1:
            least = g.ArgMin(x, axis=g.axis(x), select_last_index=g.between(0, 1))
            return g.Cast(least, to=TensorProto.FLOAT)
    labels = g.source(g.random.integers(0, classes, [batch, *rest]))
    loss = g.choose([g.SoftmaxCrossEntropyLoss, g.NegativeLogLikelihoodLoss])
    return loss(x, labels, reduction=g.choose(["none", "sum", "mean"]))


def distinct(g):
    """Sums the values that differ, so that the size is fixed again."""
    x, mark = filled(g, AXES), g.mark()
    values = g.Unique(g.Cast(x, to=TensorProto.INT64), sorted=g.between(0, 1))
    total = g.ReduceSum(g.CumSum(values, np.int64(0)))
    g.hide_bounded(mark)
    return g.CastLike(total, x)


def scan(g):
    x, state = filled(g, range(2, 5)), g.pick()
    axis, body = g.axis(x), g.subgraph()
    inner = [body.source(g.values[state]), body.source(g.values[x].take(0, axis))]
    body.visible += inner
    attributes = {
        "body": body.finish_subgraph(inner, grow_body(body, inner)),
        "num_scan_inputs": 1,
        "scan_input_axes": [axis],
        "scan_input_directions": [g.between(0, 1)],
        "scan_output_axes": [g.axis(x)],
        "scan_output_directions": [g.between(0, 1)],
    }
    return g.node("Scan", 2, [state, x], attributes)[1]


STEPS = [
    *[fourier, spectrogram, rotary, fused_operator, fused_operator, embed, twiddle_bits],
    *[reverse_sequences, classify, distinct, scan, scan],
]
