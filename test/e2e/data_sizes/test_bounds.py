"""The bounds that castnn finds, and --bound."""

import re
import shlex

import numpy as np
import pytest

from harness import NATIVE, RunError, refusal
from harness.data_sizes import (
    BOUND_EXCEEDED,
    INVALID_VALUE,
    check_runs,
    feed_for,
    normal,
    status_of,
    text_model,
)

RAMP = text_model("""(int64 n, float[40] x) => (int64[] ramp, int64[] doubled, int64[] found) {
    ramp = Range(zero, n, one)  doubled = Concat<axis = 0>(ramp, ramp)  found = NonZero(x) }""")


def bounds_of(bundle):
    return [output["shape"] for output in bundle.manifest["outputs"]]


def test_a_bound_holds_for_new_sizes_and_not_for_those_that_follow(build, target):
    few = np.arange(40) < 10
    bundle = check_runs(build, RAMP, target, [{"n": 10, "x": few}], "--bound", "10")
    assert bounds_of(bundle) == [[10], [20], [1, 10]]
    assert status_of(bundle, RAMP, n=3, x=~few) == BOUND_EXCEEDED
    assert status_of(bundle, RAMP, n=2**40, x=few) == BOUND_EXCEEDED
    with pytest.raises(RunError, match=r"'ramp' has reached 11, which is past 10.*--bound"):
        bundle.run(feed_for(RAMP, {"n": 11, "x": few}))


def test_a_bound_for_one_value(build):
    assert bounds_of(build(RAMP, NATIVE, "--bound=ramp=99", "--bound=7")) == [[99], [198], [1, 7]]
    assert bounds_of(build(RAMP, NATIVE, "--bound=ramp=5")) == [[5], [10], [1, 40]]


def test_a_selection_from_a_bounded_size_is_not_bounded_again(build):
    model = text_model("""(int64 n) => (int64[] found) {
        ramp = Range(one, n, one)  many = Tile(ramp, four1)  found = NonZero(many) }""")
    assert bounds_of(check_runs(build, model, NATIVE, [{"n": 9}], "--bound=8")) == [[1, 32]]


def test_the_advice_for_a_missing_bound_works(build, tmp_path):
    message = refusal(RAMP, tmp_path / "refused")
    assert "--const" not in message
    advice = re.findall(r"--bound \S*N", message)
    assert advice == ["--bound N", "--bound ramp=N"]
    for option in advice:
        assert bounds_of(build(RAMP, NATIVE, *shlex.split(option.replace("N", "50"))))[0] == [50]


def test_a_found_bound_that_is_too_large_advises_a_smaller_one(build, tmp_path):
    model = text_model("""(float[100000] x) => (int64[] gaps) {
        found = NonZero(x)  column = Transpose(found)  gaps = Sub(column, found) }""")
    assert "--bound N" in refusal(model, tmp_path / "refused")
    check_runs(build, model, NATIVE, [{"x": np.arange(100000) % 30000 == 0}], "--bound=9")


def test_a_bound_for_a_wrong_value_lists_the_right_ones(tmp_path):
    message = refusal(RAMP, tmp_path / "refused", "--bound=9", "--bound=doubled=9")
    assert "'doubled'" in message and "'found', 'ramp'" in message


def test_constants_are_advised_only_where_they_help(tmp_path):
    text = """(float[9, 9] x, int64[1] axis) => (float[] y) {{ {} y = ReduceSum(x, chosen) }}"""
    assert "--const axis=" in refusal(text_model(text.format("chosen = Neg(axis)")), tmp_path / "a")
    mixed = "best = ArgMax(x)  top = ReduceMin(best, one1)  chosen = Min(axis, top)"
    assert "--const" not in refusal(text_model(text.format(mixed)), tmp_path / "b")


@pytest.mark.parametrize(
    ("durations", "most"),
    [
        ("e = Exp(x)  c = Clip(e, low, high)  d = Ceil(c)", 24),
        ("s = Sigmoid(x)  c = Mul(s, high)  d = Round(c)", 24),
        ("c = Greater(x, low)  d = Where(c, high, low)", 24),
        ("t = Tanh(x)  d = Abs(t)", 6),
    ],
)
def test_bounds_follow_floats(build, durations, most):
    model = text_model(f"""(float[6] x) => (int64[] frames) {{ {durations}
        whole = Cast<to = 7>(d)  total = ReduceSum<keepdims = 0>(whole)
        frames = Range(zero, total, one) }}""", low=np.float32(1), high=np.float32(4))  # fmt: skip
    runs = [{"x": normal(6) * scale + shift} for scale, shift in [(1, 0), (0, 50), (0, -50)]]
    assert bounds_of(check_runs(build, model, NATIVE, runs)) == [[most]]


def test_data_for_which_the_model_is_invalid_gives_a_status(build, target):
    model = text_model("""(float[1, 1, 9] x, int64[1] n) => (float[] y) {
        cut = Slice(x, zero1, n, two1)
        [window] y = Conv(cut, w) }""", w=normal(1, 1, 4))  # fmt: skip
    bundle = check_runs(build, model, target, [{"n": [n]} for n in (2, 4, 9)])
    with pytest.raises(RunError, match="not valid for this data: node 'window'") as failure:
        bundle.run(feed_for(model, {"n": [1]}))
    assert failure.value.status == INVALID_VALUE
