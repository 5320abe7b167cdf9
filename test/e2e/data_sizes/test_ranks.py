"""Values whose rank the data decides."""

import numpy as np

from harness import NATIVE
from harness.data_sizes import check_runs, normal, text_model
from harness.shapes import ints

COUNTS = [{"mask": np.arange(4) < count} for count in range(5)]


def test_squeeze_without_axes(build, target):
    model = text_model("""(bool[4] mask, float[4, 3] x)
        => (int64[] index, float[] rows, float[] dense, float[] flat, int64[] shape) {
        found = NonZero(mask)  index = Squeeze(found)  rows = Gather(x, index)
        active = Relu(rows)  dense = MatMul(active, w)
        flat = Reshape(dense, layout)  shape = Shape(rows) }""",
        w=normal(3, 2), layout=ints(-1, 2))  # fmt: skip
    bundle = check_runs(build, model, target, COUNTS)
    varies = [output.get("rank_varies", False) for output in bundle.manifest["outputs"]]
    assert varies == [True, True, True, False, False]


def test_a_rank_that_a_later_node_cannot_take_gives_a_status(build):
    model = text_model("""(bool[4] mask, float[4, 3] x) => (float[] y) {
        kept = Compress<axis = 0>(x, mask)  rows = Squeeze(kept)
        y = Transpose<perm = [1, 0]>(rows) }""")
    check_runs(build, model, NATIVE, COUNTS)


def test_a_model_that_asks_for_the_rank(build):
    model = text_model("""(bool[4] mask, float[4, 3] x) => (float[] y) {
        kept = Compress<axis = 0>(x, mask)  rows = Squeeze(kept)
        shape = Shape(rows)  rank = Size(shape)  single = Equal(rank, one)
        matrix = If(single) <then_branch = a () => (float[] p) { p = Unsqueeze(rows, zero1) },
                             else_branch = b () => (float[] q) { q = Identity(rows) }>
        y = Gemm(matrix, w) }""", w=normal(3, 2))  # fmt: skip
    bundle = check_runs(build, model, NATIVE, COUNTS)
    assert "rank_varies" not in bundle.manifest["outputs"][0]


def test_branches_of_different_ranks(build, target):
    model = text_model("""(bool[4] mask, float[4, 2] x, bool flag) => (float[] z, float[] y) {
        z = If(flag) <then_branch = a () => (float[] p) { p = Identity(nothing) },
                      else_branch = b () => (float[] q) {
                          kept = Compress<axis = 0>(x, mask)  q = Sigmoid(kept) }>
        y = Reshape(z, layout) }""", nothing=np.zeros(0, "f4"), layout=ints(-1, 2))  # fmt: skip
    runs = [count | {"flag": flag} for count in COUNTS[::2] for flag in (False, True)]
    check_runs(build, model, target, runs)


def test_a_fork_within_a_branch(build):
    model = text_model("""(bool[4] mask, bool flag) => (int64[] y) {
        z = If(flag) <then_branch = a () => (int64[] p) {
                          found = NonZero(mask)  p = Squeeze(found) },
                      else_branch = b () => (int64[] q) { q = NonZero(mask) }>
        y = Add(z, one) }""")
    runs = [count | {"flag": flag} for count in COUNTS[:3] for flag in (False, True)]
    check_runs(build, model, NATIVE, runs)


def test_known_lists_of_different_lengths(build):
    model = text_model("""(float[6] x, bool flag) => (float[] y, int64[] shape) {
        shape = If(flag) <then_branch = a () => (int64[] p) { p = Identity(minus1) },
                          else_branch = b () => (int64[] q) { q = Concat<axis = 0>(two1, minus1) }>
        y = Reshape(x, shape) }""")
    check_runs(build, model, NATIVE, [{"flag": False}, {"flag": True}])


def test_ranks_that_follow_the_inputs_sizes(build):
    model = text_model("(float[a, 1, b] x) => (float[] y) { z = Squeeze(x)  y = Tanh(z) }")
    runs = [{"x": normal(a, 1, b)} for a in (1, 3) for b in (1, 2)]
    check_runs(build, model, NATIVE, runs, "--dim=a=1..3", "--dim=b=1..4")
