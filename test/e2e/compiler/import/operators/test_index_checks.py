"""An index, position or length outside its axis gives a status, or a refusal if it is constant."""

import numpy as np
import onnx
import pytest

from harness import (
    TARGETS,
    Graph,
    RunError,
    assert_outputs_close,
    check_against_reference,
    reference,
    refusal,
)
from harness.builds import quick

MICROSOFT = {"domain": "com.microsoft"}


def embedding(g, **given):
    ids = {"words": np.int32([[0]]), "segments": np.int32([[0]]), "places": np.int32([[0]])} | given
    tables = [g.normal(3, 4) for _ in ids]
    operands = [ids["words"], ids["segments"], *tables, g.input([4]), g.normal(4), None]
    return g.EmbedLayerNormalization(*operands, ids["places"], outputs=2, **MICROSOFT)[0]


def recurrent(kind, gates):
    def layer(g, lengths):
        weights = g.normal(1, 2 * gates, 2), g.normal(1, 2 * gates, 2)
        return g.node(kind, g.input([3, 1, 2]), *weights, None, lengths, hidden_size=2)

    return layer


def cache_update(mode):
    return lambda g, i: g.TensorScatter(g.input([1, 4, 2]), g.input([1, 2, 2]), i, mode=mode)


def rotary(g, ids):
    return g.RotaryEmbedding(g.input([1, 1, 1, 2]), g.normal(4, 1), g.normal(4, 1), ids)


def roi_align(g, images):
    return g.RoiAlign(g.input([2, 1, 3, 3]), np.float32([[0.5, 0.5, 2, 2]]), images)


def max_unpool(g, places):
    return g.MaxUnpool(g.input([1, 1, 1, 1]), places, kernel_shape=[2, 2])


def attention(g, lengths):
    return g.Attention(*[g.input([1, 1, n, 4]) for n in (2, 3, 3)], None, None, None, lengths)


def fused_attention(g, ends):
    operands = g.input([1, 3, 4]), g.normal(4, 12), g.normal(12), ends
    return g.Attention(*operands, num_heads=2, **MICROSOFT)


# How each is built, its largest valid value, and whether the next is invalid.
CASES = {
    "linear_cache": (cache_update("linear"), np.int64([2]), True),
    "circular_cache": (cache_update("circular"), np.int64([7]), False),
    "rotary": (rotary, np.int64([[3]]), True),
    "words": (lambda g, ids: embedding(g, words=ids), np.int32([[2]]), True),
    "segments": (lambda g, ids: embedding(g, segments=ids), np.int32([[2]]), True),
    "places": (lambda g, ids: embedding(g, places=ids), np.int32([[2]]), True),
    "max_unpool": (max_unpool, np.int64([[[[3]]]]), True),
    "rnn": (recurrent("RNN", 1), np.int32([3]), True),
    "gru": (recurrent("GRU", 3), np.int32([3]), True),
    "lstm": (recurrent("LSTM", 4), np.int32([3]), True),
    "attention": (attention, np.int64([3]), True),
    "fused_attention": (fused_attention, np.int32([3]), False),
    "reverse": (lambda g, n: g.ReverseSequence(g.input([3, 1]), n), np.int64([3]), True),
    "reverse_one": (lambda g, n: g.ReverseSequence(g.input([1, 1]), n), np.int64([1]), True),
    "label": (lambda g, i: g.SoftmaxCrossEntropyLoss(g.input([1, 3]), i), np.int64([2]), True),
    "roi_align": (roi_align, np.int64([1]), True),
}


def graph_of(cases):
    g = Graph(opset=24)
    for name, (case, largest, _) in cases:
        g.output(case(g, g.input(largest, name)))
    return g


def test_one_out_of_range_gives_a_status(build, target):
    g = graph_of(CASES.items())
    bundle = build(g, quick(target))
    # ONNX Runtime has no RoiAlign in this opset.
    assert_outputs_close(bundle.run(g.feed)[:-1], reference(graph_of(list(CASES.items())[:-1])))
    for name, (_, largest, has_end) in CASES.items():
        for bad in [np.full_like(largest, -1), *[largest + 1] * has_end]:
            with pytest.raises(RunError, match="out of range"):
                bundle.run(g.feed | {name: bad})


@pytest.mark.parametrize("name", [name for name in CASES if name != "label"])
def test_a_negative_constant_is_refused(tmp_path, name):
    case, largest, _ = CASES[name]
    g = Graph(opset=24)
    g.output(case(g, np.full_like(largest, -1)))
    assert "is -1, which is out of the range" in refusal(g, tmp_path / "out")


def test_indices_with_more_rows_than_the_data_turns_out_to_have(build):
    g = Graph()

    def rows(name):
        return g.Slice(g.input([3, 2]), np.int64([0]), g.input(np.int64([3]), name))

    indices = np.int64([[1], [0], [1]])
    g.output(g.GatherElements(rows("elements"), indices, axis=1))
    g.output(g.GatherND(rows("tuples"), indices, batch_dims=1))
    bundle = build(g)
    check_against_reference(bundle, g)
    for name in ["elements", "tuples"]:
        with pytest.raises(RunError, match="not valid for this data: node 'Gather"):
            bundle.run(g.feed | {name: np.int64([2])})


def test_a_bad_index_fails_even_where_no_result_depends_on_it(build):
    g = Graph()
    indices = []

    def index(*shape):
        indices.append(g.input(np.zeros(shape, np.int64)))
        return indices[-1]

    def five_times(row):
        return g.Expand(row, np.int64([5, 4]))

    one_row = g.input([1, 4])
    quantized = five_times(g.input(np.int8([[1, 2, 3, 4]])))
    fp16 = g.normal(1, 2048).astype(np.float16)
    g.output(
        g.Gather(one_row, index(2)),
        g.GatherElements(one_row, index(2, 4)),
        g.GatherND(one_row, index(2, 1)),
        g.ScatterND(one_row, index(1, 1), g.input([1, 4])),
        g.Gather(g.Exp(five_times(one_row)), index(1)),
        g.Gather(g.DequantizeLinear(quantized, np.float32(0.5)), index(2)),
        g.Gather(g.Cast(fp16, to=onnx.TensorProto.FLOAT), index(2)),
        g.Gather(g.Cast(np.ones((5, 512), np.float16), to=onnx.TensorProto.FLOAT), index(2)),
        g.Neg(g.Gather(g.Gather(g.input([5, 4]), index(3)), np.int64(0))),
    )
    bundle = build(g, quick(TARGETS["generic"]))
    check_against_reference(bundle, g)
    for name in indices:
        bad = g.feed[name].copy()
        bad.flat[-1] = 5
        with pytest.raises(RunError, match="out of range"):
            bundle.run(g.feed | {name: bad})


@pytest.mark.parametrize(
    ("op_type", "shape"), [("Gather", [2]), ("GatherElements", [2, 4]), ("GatherND", [2, 1])]
)
def test_every_index_into_an_empty_axis_is_bad(build, op_type, shape):
    g = Graph()
    g.output(g.node(op_type, g.input([0, 4], "x"), g.input(np.zeros(shape, np.int64))))
    with pytest.raises(RunError, match="out of range"):
        build(g, quick(TARGETS["generic"]), "--shape", "x=0x4").run(g.feed)
