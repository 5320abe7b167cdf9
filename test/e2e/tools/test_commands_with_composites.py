"""`run` and `verify` on models with sequences and optionals."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from cases.composites import FEEDS, MODEL, OPTIONS, expected
from conformance.node_tests import write_data_set
from harness import TARGETS, castnn
from harness.builds import quick
from harness.compare import reference_session
from harness.data_sizes import text_model

GENERIC = quick(TARGETS["generic"])
QUICKLY = ["--target=generic", "--cxxflags=-O0"]
PICK = text_model("""(seq(float[n]) x, optional(float[2]) y) => (seq(float[]) z, bool has) {
  z = SequenceErase(x, zero)
  has = OptionalHasElement(y)
}""")
ITEMS = [np.float32([1]), np.float32([2, 3]), np.float32([4, 5, 6])]


def _saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize(("feed", "options"), [(0, OPTIONS), (1, OPTIONS), (1, [])])
def test_verify_with_onnx_test_data(tmp_path, feed, options):
    """Without options, the files give the forms and the sizes."""
    _saved(MODEL, tmp_path)
    outputs = expected(reference_session(MODEL), FEEDS[feed])
    write_data_set(tmp_path / "test_data_set_0", MODEL.graph, FEEDS[feed].values(), outputs)
    assert "either[0]" in castnn("verify", tmp_path, *options, *QUICKLY).stdout


def test_verify_with_random_inputs(tmp_path):
    assert "ragged.sizes" in castnn("verify", _saved(MODEL, tmp_path), *OPTIONS, *QUICKLY).stdout


def test_verify_finds_a_wrong_item_and_a_missing_one(tmp_path):
    _saved(PICK, tmp_path)
    for name, items in {"wrong": [ITEMS[1], -ITEMS[2]], "short": [ITEMS[1]]}.items():
        write_data_set(tmp_path / name, PICK.graph, [ITEMS, None], [items, False])
    done = castnn("verify", tmp_path, "--data", tmp_path / "wrong", *QUICKLY, status=1)
    assert "the results differ" in done.stderr and "SequenceErase" in done.stdout
    done = castnn("verify", tmp_path, "--data", tmp_path / "short", *QUICKLY, status=1)
    assert "holds 1 tensors, but 'z' has 2" in done.stderr


def test_run_takes_items_or_a_whole_sequence(tmp_path, build):
    def run(subject, *options):
        castnn("run", subject, *options, "-o", tmp_path / "out")
        return [np.load(tmp_path / "out" / f"{x}.npy").tolist() for x in ["z_0", "z_1", "has"]]

    files = [tmp_path / f"{k}.npy" for k in range(3)]
    for file, item in zip(files, ITEMS, strict=True):
        np.save(file, item)
    whole = tmp_path / "x.pb"
    whole.write_bytes(numpy_helper.from_list(ITEMS).SerializeToString())
    named = [f"--input=x[{k}]={file}" for k, file in enumerate(files)]
    assert run(_saved(PICK, tmp_path), *named, *QUICKLY) == [[2, 3], [4, 5, 6], False]

    bundle = build(PICK, GENERIC, *(f"--shape=x[{k}]={k + 1}" for k in range(3))).folder
    assert run(bundle, "--input", whole, "--input", files[1]) == [[2, 3], [4, 5, 6], True]
    assert run(bundle, *(f"--input={file}" for file in files)) == [[2, 3], [4, 5, 6], False]
    said = castnn("run", bundle, f"--input=x={whole}", named[0], status=1).stderr
    assert "as a whole, and in parts too" in said
    assert (
        "holds 3 tensors, but 'y' has 1"
        in castnn("run", bundle, *named, f"--input=y={whole}", status=1).stderr
    )
