"""Loops that stop on the data, and stack or grow their results."""

import numpy as np
import pytest

from harness import NATIVE, refusal
from harness.data_sizes import (
    BOUND_EXCEEDED,
    check_runs,
    feed_for,
    normal,
    run_series,
    status_of,
    text_model,
)
from harness.shapes import ints

HALVING = text_model("""(float[3] x, float floor) => (float[] last, float[] all) {
    last, all = Loop(, yes, x) <body = step (int64 i, bool go, float[3] now)
                                    => (bool more, float[3] next, float[3] row) {
        next = Mul(now, half)  row = Neg(next)
        top = ReduceMax<keepdims = 0>(next)  more = Greater(top, floor) }> }""",
    half=np.float32(0.5))  # fmt: skip


def test_a_loop_with_no_count_stacks_up_to_its_bound(build, target):
    runs = [{"x": [1, 0, -1], "floor": floor} for floor in (9, 0.1, 2**-6)]
    bundle = check_runs(build, HALVING, target, runs, "--bound=6")
    assert status_of(bundle, HALVING, x=[1, 0, -1], floor=2**-7) == BOUND_EXCEEDED


def test_such_a_loop_asks_for_a_bound(tmp_path):
    assert "--bound N" in refusal(HALVING, tmp_path / "bundle")


GROWING = """(float[2, 1] x, int64 n, float limit) => (float[] all) {{
    count = {count}
    all = Loop(count, yes, x) <body = step (int64 i, bool go, float[2, ?] past)
                                     => (bool more, float[2, ?] longer) {{
        mean = ReduceMean(past, one1)  new = Add(mean, limit)
        longer = {grow}
        total = ReduceSum<keepdims = 0>(longer)  more = Less(total, limit) }}> }}"""


@pytest.mark.parametrize(
    ("count", "grow", "options"),
    [
        ("Identity(four)", "Concat<axis = 1>(past, new)", []),
        ("Identity(n)", "Concat<axis = 1>(past, new)", ["--bound=9"]),
        ("Min(n, four)", "Concat<axis = 1>(new, past, new)", []),
        ("Min(n, four)", "Concat<axis = 1>(past, past)", ["--bound=16"]),
    ],
)
def test_a_carried_tensor_grows(build, count, grow, options):
    runs = [{"x": [[-9], [-20]], "n": n, "limit": limit} for n in (0, 1, 8) for limit in (-40, 3)]
    check_runs(build, text_model(GROWING.format(count=count, grow=grow)), NATIVE, runs, *options)


def test_growth_past_the_bound_gives_a_status(build, target):
    model = text_model(GROWING.format(count="Identity(n)", grow="Concat<axis = 1>(past, new)"))
    start = {"x": [[-900], [-900]], "limit": 1}
    bundle = check_runs(build, model, target, [start | {"n": 3}], "--bound=4")
    for trips in (4, 5, 10**9):
        assert status_of(bundle, model, **start, n=trips) == BOUND_EXCEEDED


def test_a_loop_appends_only_some_rows(build):
    model = text_model("""(float[6, 2] x, int64 n) => (float[] picked) {
        count = Min(n, four)
        picked = Loop(count, yes, none) <body = step (int64 i, bool go, float[?, 2] before)
                                            => (bool more, float[?, 2] after) {
            from = Unsqueeze(i, zero1)  to = Add(from, one1)  row = Slice(x, from, to)
            best = ArgMax<axis = 1>(row)  wanted = Cast<to = 9>(best)  more = Identity(go)
            after = If(wanted) <
                then_branch = a () => (float[?, 2] p) { p = Concat<axis = 0>(before, row) },
                else_branch = b () => (float[?, 2] q) { q = Identity(before) }> }> }""",
        none=np.zeros((0, 2), "f4"))  # fmt: skip
    runs = [{"n": 9}, {"n": 0}, {"n": 4, "x": [[0, 1]] * 6}]
    assert check_runs(build, model, NATIVE, runs).manifest["outputs"][0]["shape"] == [4, 2]


def test_a_carried_tensor_shrinks(build, target):
    model = text_model("""(float[12] x) => (float[] rest, float[] means) {
        rest, means = Loop(four, yes, x) <body = step (int64 i, bool go, float[?] left)
                                             => (bool more, float[?] kept, float mean) {
            mean = ReduceMean<keepdims = 0>(left)  above = Greater(left, mean)
            kept = Compress(left, above)  count = Size(kept)  more = Greater(count, one) }> }""")
    check_runs(build, model, target, [{}, {"x": np.arange(12)}, {"x": np.ones(12)}])


def test_rows_whose_size_the_data_decides(build):
    model = text_model("""(float[3, 5] x, int64 n) => (int64[] all) {
        all = Loop(n, yes) <body = step (int64 i, bool go) => (bool more, int64[] found) {
            row = Gather(x, i)  found = NonZero(row)  more = Identity(go) }> }""")
    alike, unlike = np.eye(3, 5), np.tri(3, 5)
    check_runs(build, model, NATIVE, [{"x": x, "n": 3} for x in (alike, unlike)], "--bound=5")


def test_the_first_trip_changes_a_rank(build, target):
    model = text_model("""(float[3] x, int64 n, float start) => (float[] sum) {
        sum = Loop(n, yes, start) <body = step (int64 i, bool go, float[] before)
                                      => (bool more, float[] after) {
            after = Add(before, x)  more = Identity(go) }> }""")
    check_runs(build, model, target, [{"n": n} for n in (0, 1, 5)])


def test_a_loop_over_detections_pastes_each_mask(build, target):
    model = text_model("""(float[5, 1, 1, 3, 3] masks, int64[5, 4] boxes, float[5] scores)
        => (float[] pasted) {
        good = Greater(scores, half)  kept = Compress<axis = 0>(masks, good)
        places = Compress<axis = 0>(boxes, good)  shape = Shape(kept)  count = Gather(shape, zero)
        pasted = Loop(count, yes, none) <body = step (int64 i, bool go, float[?, 1, 8, 8] before)
                                            => (bool more, float[?, 1, 8, 8] after) {
            mask = Gather(kept, i)  box = Gather(places, i)
            from, to = Split<num_outputs = 2>(box)  size = Sub(to, from)  rest = Sub(frame, to)
            scaled = Resize<mode = "linear", axes = [2, 3]>(mask, , , size)
            pads = Concat<axis = 0>(from, rest)  placed = Pad(scaled, pads, , axes)
            after = Concat<axis = 0>(before, placed)  more = Identity(go) }> }""",
        half=np.float32(0.5), none=np.zeros((0, 1, 8, 8), "f4"), frame=ints(8, 8), axes=ints(2, 3),
    )  # fmt: skip
    boxes = [[0, 0, 8, 8], [1, 2, 3, 7], [4, 4, 5, 5], [0, 5, 6, 8], [2, 2, 6, 6]]
    runs = [{"boxes": boxes, "scores": x} for x in ([1] * 5, [0] * 5, [0, 1, 0, 1, 0])]
    check_runs(build, model, target, runs, "--bound=8")


@pytest.mark.parametrize(("axis", "new_axis"), [(0, 1), (-1, 1), (0, 0), (1, 0)])
def test_a_loop_collects_a_sequence(build, axis, new_axis):
    model = text_model(f"""(float[6, 2, 3] x, int64 n, int64 at)
        => (float[] joined, float[] picked, int64 length) {{
        empty = SequenceEmpty()
        list = Loop(n, yes, empty) <body = step (int64 i, bool go, seq(float[]) before)
                                       => (bool more, seq(float[]) after) {{
            row = Gather(x, i)  after = SequenceInsert(before, row)  more = Identity(go) }}>
        joined = ConcatFromSequence<axis = {axis}, new_axis = {new_axis}>(list)
        picked = SequenceAt(list, at)  length = SequenceLength(list) }}""")
    runs = [{"n": n, "at": at} for n, at in [(1, 0), (6, -2), (3, 2), (3, 3), (0, 0)]]
    check_runs(build, model, NATIVE, runs, "--bound=6")


def test_repeat_interleave_as_pytorch_exports_it(build, target):
    model = text_model("""(float[n, 2] x, int64[n] repeats) => (float[] y) {
        shape = Shape(repeats)  ones = ConstantOfShape<value = int64[1] {1}>(shape)
        counts = SplitToSequence(repeats, ones)  rows = SplitToSequence(x, ones)
        count = Gather(shape, zero)  empty = SequenceEmpty()
        list = Loop(count, yes, empty) <body = step (int64 i, bool go, seq(float[]) before)
                                           => (bool more, seq(float[]) after) {
            times = SequenceAt(counts, i)  row = SequenceAt(rows, i)
            size = Concat<axis = 0>(times, two1)  part = Expand(row, size)
            after = SequenceInsert(before, part)  more = Identity(go) }>
        y = ConcatFromSequence<axis = 0>(list) }""")
    runs = [{"x": normal(len(x), 2), "repeats": x} for x in ([2], [1, 0, 3], [4] * 5, [0, 0])]
    check_runs(build, model, target, runs, "--dim=n=1..5", "--bound=20")


def test_positions_and_splits_from_the_data(build):
    model = text_model("""(float[7, 2] x, int64[1] n, int64 at)
        => (float[] a, float[] b, float[] c) {
        lengths = Constant<value = int64[3] {1, 4, 2}>()
        parts = SplitToSequence(x, lengths)  a = SequenceAt(parts, at)
        cut = Slice(x, zero1, n)
        pairs = SplitToSequence(cut, two)  b = SequenceAt(pairs, at)
        rows = SplitToSequence<keepdims = 0>(cut)  c = SequenceAt(rows, at) }""")
    runs = [{"n": [n], "at": at} for n, at in [(7, 0), (5, 2), (6, -1), (3, -2), (2, 1)]]
    check_runs(build, model, NATIVE, runs)


def test_a_slice_of_one_for_each_trip_is_static(build, target):
    """TensorFlow's crop_and_resize is exported as such a loop."""
    model = text_model("""(float[3, 4] pictures, int64[6] owners, int64[1] n) => (float[] crops) {
        kept = Slice(owners, zero1, n)  count = Size(kept)
        crops = Loop(count, yes) <body = crop (int64[1] i, bool on) => (bool more, float[] row) {
            more = Identity(on)  next = Add(i, one1)
            owner = Slice(kept, i, next)
            which = Squeeze(owner)  row = Gather(pictures, which) }> }""")
    runs = [{"owners": [2, 0, 1, 1, 2, 0], "n": [n]} for n in (6, 1, 3)]
    bundle = check_runs(build, model, target, runs)
    assert "rank_varies" not in bundle.manifest["outputs"][0]
    (none,) = run_series(bundle, [feed_for(model, runs[0] | {"n": [0]})])
    assert none[0].shape == (0, 4)
