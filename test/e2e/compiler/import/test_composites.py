"""Sequences and optionals as inputs and outputs, through the C API."""

import numpy as np
import pytest

from cases.composites import FEEDS, MODEL, OPTIONS, assert_same, expected
from harness import RunError, castnn, refusal
from harness.builds import quick
from harness.compare import reference_session
from harness.composites import run_with_composites
from harness.data_sizes import INVALID_VALUE, text_model


def _parts(entries):
    return " ".join(f"{x['name']}:{x['part']['role']}" for x in entries if "part" in x)


def test_every_form(build, target):
    bundle, session = build(MODEL, quick(target), *OPTIONS), reference_session(MODEL)
    assert _parts(bundle.manifest["inputs"]) == (
        "items[0]:item items[1]:item stack:stack joined:joined joined.sizes:sizes "
        "bias.present:present bias:value ids.present:present ids[0]:item ids[1]:item"
    )
    assert _parts(bundle.manifest["outputs"]) == (
        "mapped[0]:item mapped[1]:item longer:stack ragged:joined ragged.sizes:sizes sums:stack "
        "same.present:present same[0]:item same[1]:item "
        "either[0]:item either[1]:item either[2]:item either.length:length "
        "maybe.present:present maybe:value cut:joined cut.sizes:sizes empty:stack"
    )
    assert bundle.manifest["inputs"][3]["part"] == {"of": "joined", "role": "joined", "axis": 1}
    for feed in FEEDS:
        assert_same(run_with_composites(bundle, feed), expected(session, feed))


def test_wrong_parts_give_a_status(build, one_target):
    model = text_model("""(seq(float[n]) x, optional(float[2]) y) => (a, b) {
      a = SequenceAt(x, zero)
      b = OptionalGetElement(y)
    }""")
    bundle = build(model, quick(one_target), "--shape=x=3", "--shape=x.sizes=1..2")
    feed = {"x": np.float32([1, 2, 3]), "x.sizes": np.int64([2, 1])}
    feed |= {"y.present": np.array(True), "y": np.float32([4, 5])}
    assert [x.tolist() for x in bundle.run(feed)] == [[1, 2], [4, 5]]
    for wrong in {"x.sizes": [2, 2]}, {"x.sizes": [4, -1]}, {"x.sizes": [2]}, {"y.present": False}:
        with pytest.raises(RunError) as raised:
            bundle.run(feed | wrong)
        assert raised.value.status == INVALID_VALUE


def test_a_sequence_without_options_is_one_item_with_a_note(tmp_path):
    path = tmp_path / "m.onnxtxt"
    path.write_text('<opset_import: ["" : 18]> m (seq(float[3]) x) => (y) { y = Identity(x) }')
    done = castnn("compile", path, "--emit-ir", "imported")
    assert "'x' is a sequence" in done.stderr and "taken as 1" in done.stderr
    assert "tensor<1x3xf32>" in done.stdout


@pytest.mark.parametrize(
    ("signature", "options", "says"),
    [
        ("(seq(seq(float[2])) x) => (y)", [], "must be a tensor, a sequence of tensors"),
        ("(seq(float[]) x) => (y)", ["--shape=x[0]=2", "--shape=x[2]=2"], "no input 'x[2]'"),
        ("(seq(float[]) x) => (y)", ["--shape=x="], "must start with the number of its items"),
        ("(seq(float[]) x) => (y)", ["--shape=x=", "--shape=x.sizes=2"], "leave out 'x.sizes'"),
        ("(seq(float[2]) x) => (y)", ["--shape=x=3x4"], "declares [?, 2]"),
        ('(seq(float[2]) x, float "x[0]") => (y)', ["--shape=x[0]=2"], "two inputs are called"),
        ("(seq(float[2]) x) => (y, y)", [], "two outputs are called"),
        ("(seq(float[2]) x) => (y)", ["--state=x=y[0]"], "a state must be a tensor"),
    ],
)
def test_refusals(tmp_path, signature, options, says):
    model = text_model(signature + "{ y = Identity(x) }")
    assert says in refusal(model, tmp_path / "bundle", *options)
