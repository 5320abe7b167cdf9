"""A model that has sequences and optionals in every form, and what it is run on."""

import numpy as np

from harness.data_sizes import normal, text_model

MODEL = text_model("""(
  seq(float[h, w]) items, seq(float[3]) stack, seq(float[2, n]) joined, optional(float[m]) bias,
  optional(seq(int64[])) ids, float[m] x, bool flag
) => (
  seq(float[]) mapped, seq(float[]) longer, seq(float[]) ragged, seq(float[]) sums, float[?] biased,
  optional(seq(int64[])) same, seq(float[]) either, optional(float[]) maybe, seq(float[]) cut,
  seq(int32[]) empty, int64 count
) {
  mapped = SequenceMap(items) <body = g (float[h, w] a) => (float[w, h] b) { b = Transpose(a) }>
  longer = SequenceInsert(stack, row)
  ragged = SequenceMap(joined) <body = g (float[2, n] a) => (float[2, n] b) { b = Neg(a) }>
  sums = SequenceMap(stack) <body = g (float[3] a) => (float b) { b = ReduceSum<keepdims = 0>(a) }>
  has = OptionalHasElement(bias)
  biased = If(has) <
    then_branch = t () => (float[?] r) { b = OptionalGetElement(bias) r = Add(x, b) },
    else_branch = e () => (float[?] r) { r = Identity(x) }>
  same = Identity(ids)
  either = If(flag) <
    then_branch = t () => (seq(float[]) r) { r = SequenceConstruct(x, row, x) },
    else_branch = e () => (seq(float[]) r) {
      s = ReduceSum<keepdims = 0>(x)
      r = SequenceConstruct(s)
    }>
  maybe = If(flag) <
    then_branch = t () => (optional(float[]) r) { r = Optional(x) },
    else_branch = e () => (optional(float[]) r) { r = Optional<type = float[]>() }>
  cut = SplitToSequence(x, two)
  empty = SequenceEmpty<dtype = 6>()
  count = SequenceLength(joined)
}""", row=np.float32([1, 2, 3]))  # fmt: skip

SHAPES = {
    "items[0]": "1..4x3",
    "items[1]": "2x1..5",
    "stack": "0..4x3",
    "joined": "2x0..12",
    "joined.sizes": "0..3",
    "ids[0]": "2",
    "ids[1]": "",
}
OPTIONS = ["--dim=m=1..6", *(f"--shape={name}={shape}" for name, shape in SHAPES.items())]


def _feed(rows, widths, m, flag):
    return {
        "items": [normal(min(m, 4), 3), normal(2, m)],
        "stack": list(normal(rows, 3)),
        "joined": [normal(2, width) for width in widths],
        "bias": normal(1, m)[0] if flag else None,
        "ids": None if flag else [np.int64([4, 5]), np.array(6)],
        "x": normal(m),
        "flag": np.array(flag),
    }


FEEDS = [_feed(4, [5, 0, 7], 5, True), _feed(0, [], 1, False), _feed(1, [3], 4, False)]


def expected(session, feed):
    """ONNX Runtime takes an empty optional as an input that is left out."""
    return session.run(None, {name: x for name, x in feed.items() if x is not None})


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif want is not None:
        np.testing.assert_allclose(got, want, 1e-6, 1e-6, strict=True)
