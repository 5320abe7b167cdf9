"""Sequences and optionals as lists and None."""

import castnn
import castnn.backend
import numpy as np
import onnx
import pytest
from onnx import helper

from cases.composites import FEEDS, MODEL, OPTIONS, assert_same, expected
from harness import CASTNN, call
from harness.compare import reference_session
from harness.data_sizes import text_model

QUICKLY = {"target": "generic", "options": ["--cxxflags=-O0"]}

pytestmark = pytest.mark.usefixtures("own_cache")


def test_lists_and_none():
    model = castnn.compile(MODEL, target="generic", options=["--cxxflags=-O0", *OPTIONS])
    assert [x.name for x in model.inputs] == [x.name for x in MODEL.graph.input]
    assert [x.name for x in model.outputs] == [x.name for x in MODEL.graph.output]
    assert [(x.is_sequence, x.is_optional) for x in model.inputs[2:6]] == [
        (True, False), (False, True), (True, True), (False, False),
    ]  # fmt: skip
    session = reference_session(MODEL)
    for feed in FEEDS:
        want = expected(session, feed)
        assert_same(list(model.run(feed)), want)
        assert_same(list(model(*feed.values())), want)
        assert_same(model(**{k: x for k, x in feed.items() if x is not None})["maybe"], want[7])

    feed, row = FEEDS[0], np.float32([1, 2, 3])
    for change, error, says in [
        ({"items": feed["items"][:1]}, ValueError, "has 1 items, and was compiled for 2"),
        ({"stack": [row, row[:2]]}, ValueError, "have one shape"),
        ({"stack": [row] * 5}, castnn.RunError, "'stack' must be in 0..4"),
        ({"stack": [row.astype(np.int32)]}, TypeError, "must be float32"),
        ({"joined": [np.zeros((n, 1), np.float32) for n in (1, 2)]}, ValueError, "along axis 1"),
        ({"stack": None}, TypeError, "not optional"),
    ]:
        with pytest.raises(error, match=says):
            model.run(feed | change)


def test_backend_compiles_for_the_lists_that_it_gets():
    prepared, session = castnn.backend.prepare(MODEL, **QUICKLY), reference_session(MODEL)
    for feed in FEEDS[:2]:
        assert_same(list(prepared.run(list(feed.values()))), expected(session, feed))


def test_backend_runs_one_node_on_a_list():
    node = helper.make_node("SequenceInsert", ["items", "item", "at"], ["more"])
    inputs = [[np.int32([1, 2])], np.int32([3]), np.int64(0)]
    assert_same(castnn.backend.run_node(node, inputs, **QUICKLY)[0], [inputs[1], inputs[0][0]])


def test_inference_session_takes_onnx_runtimes_place():
    ours, theirs = (
        castnn.InferenceSession(MODEL.SerializeToString(), **QUICKLY),
        reference_session(MODEL),
    )
    for feed in [*FEEDS, FEEDS[2] | {"stack": FEEDS[0]["stack"]}]:
        assert_same(ours.run(None, feed), expected(theirs, feed))


def test_sequences_of_strings(tmp_path):
    model = text_model("""(seq(string[n]) x, optional(string[1]) y) => (z, same) {
      z = Identity(x)
      same = Identity(y)
    }""")
    shapes = {"x": (range(7),), "x.sizes": (range(4),)}
    compiled = castnn.compile(model, shapes=shapes, **QUICKLY)
    for x, y in ([["a", "bc"], [], ["\u00e9"]], None), ([], ["d"]):
        z, same = compiled(x, y)
        assert [item.tolist() for item in z] == x and (same if y is None else same.tolist()) == y
    onnx.save(model, tmp_path / "m.onnx")
    options = ["--shape=x=0..6", "--shape=x.sizes=1..3", "--target=generic", "--cxxflags=-O0"]
    call(CASTNN, "verify", tmp_path / "m.onnx", *options)


def test_backend_fixes_an_input_that_leaves_a_length_without_a_bound():
    node = helper.make_node("SplitToSequence", ["x", "each"], ["parts"], axis=1)
    x = np.float32([[1, 2, 3]])
    parts = castnn.backend.run_node(node, [x, np.int64(2)], **QUICKLY)[0]
    assert_same(parts, [x[:, :2], x[:, 2:]])
