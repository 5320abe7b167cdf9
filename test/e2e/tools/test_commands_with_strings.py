"""`run`, `verify` and `bench` on models with strings."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from cases.strings import text_model
from harness import castnn

QUICK = ["--target=generic", "--cxxflags=-O0"]
ROWS = np.array([["grün", "", "x"], ["red", "\x1b[2J", "x"]])


@pytest.fixture
def model(tmp_path):
    nodes = """code = ai.onnx.ml.LabelEncoder<keys_strings = ["red", "grün"],
                                              values_floats = [1.0, 2.0]>(x)
        above = Greater(code, limit)  other = Constant<value_string = "low">()
        y = Where(above, x, other)  z = Identity(x)"""
    text = text_model("(string[n, 3] x, float[3] limit) => (y, z)", nodes)
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_run_and_bench(model, tmp_path):
    bundle, file = tmp_path / "net", tmp_path / "x.npy"
    castnn("compile", model, "-o", bundle, "--dim=n=1..4", "--const=limit=1.5", *QUICK)
    for rows in (ROWS, np.asfortranarray(ROWS.astype(">U9")), np.char.encode(ROWS)):
        np.save(file, rows)
        castnn("run", bundle, "--input", file, "-o", tmp_path)
        assert np.load(tmp_path / "z.npy").tolist() == ROWS.tolist()
    assert np.load(tmp_path / "y.npy").tolist() == [["grün", "low", "low"], ["low"] * 3]
    printed = castnn("run", bundle, "--input", file).stdout
    assert '"grün" "" "x" "red"' in printed and "\x1b" not in printed

    np.save(file, np.array([[b"\xff", b"a", b""]]))
    castnn("run", bundle, "--input", file, "-o", tmp_path)
    assert np.load(tmp_path / "z.npy").tolist() == [[b"\xff", b"a", b""]]
    np.save(file, ROWS.astype(object))
    assert "astype(str)" in castnn("run", bundle, "--input", file, status=1).stderr
    assert "a run on generic" in castnn("bench", bundle, "--seconds=0.01").stdout


def test_a_value_of_one_of_several_models_becomes_an_input(model, tmp_path):
    (joins := tmp_path / "joins.onnxtxt").write_text(
        text_model("(string[2] a) => (b)", "joined = StringConcat(a, a)  b = Identity(joined)")
    )
    command = ["compile", f"p={model}", f"q={joins}", "-o", tmp_path / "net", "--name=net"]
    assert "--shape joined=2" in castnn(*command, status=1).stderr
    castnn(*command, "--shape", "joined=2", "--emit=source")
    assert "NET_Q_INPUT_JOINED_BYTES" in (tmp_path / "net" / "net.h").read_text()


def test_verify(model, tmp_path):
    report = castnn("verify", model, "--dim=n=40", *QUICK).stdout
    assert "string[40, 3]" in report and "With no-data pixels: ok" in report

    data = tmp_path / "test_data_set_0"
    data.mkdir()
    wrong = np.where(ROWS == "red", "rot", ROWS)
    files = {"input_0": ROWS, "input_1": np.float32([-1] * 3), "output_0": ROWS, "output_1": wrong}
    for name, array in files.items():
        onnx.save_tensor(numpy_helper.from_array(array), data / f"{name}.pb")
    report = castnn("verify", tmp_path, *QUICK, status=1).stdout
    assert '1 of 6 elements differ; at [1, 0] it is "red", and should be "rot"' in report
    assert report.count("WRONG") == 1
