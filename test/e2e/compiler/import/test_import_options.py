"""The options that decide a model's inputs and outputs."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import (
    NATIVE,
    Graph,
    assert_close,
    castnn,
    check_against_reference,
    reference,
    refusal,
)
from harness.builds import quick


def names_and_shapes(bundle, side="inputs"):
    return [(entry["name"], entry["shape"]) for entry in bundle.manifest[side]]


def test_sizes_come_from_shapes_symbols_and_the_default(build):
    g = Graph()
    g.output(g.input([2, 5], "a=b", declared=["n", "length"]))
    g.output(g.input([2, 5, 3], "same", declared=["n", "length", "depth"]))
    g.output(g.input([4, 2], "zero", declared=[0, 2]), g.input([1, 3], "free", declared=[None, 3]))
    bundle = build(g, NATIVE, "--shape", "a=b=2x5", "--shape", "zero=4x2", "--dim", "depth=3")
    assert names_and_shapes(bundle) == [(name, list(x.shape)) for name, x in g.feed.items()]


def test_a_declared_zero_that_empties_the_model_has_to_be_settled(build, tmp_path):
    g = Graph()
    g.output(g.Add(g.input([2, 3], "x", declared=[0, 3]), g.input([3])))
    message = refusal(g, tmp_path / "refused")
    assert "input 'x'" in message
    unknown, empty = re.findall(r"--shape (\S+)", message)
    check_against_reference(
        build(g, quick(NATIVE), "--shape", empty), g, g.feed | {"x": np.zeros([0, 3], "f4")}
    )
    (result,) = build(g, quick(NATIVE), "--shape", unknown).run(g.feed)
    assert_close(result, np.add(*g.feed.values()))

    total = Graph()
    total.output(total.ReduceSum(total.input([1, 0], "x")))
    assert "--shape x=1x1..512" in refusal(total, tmp_path / "total")


def test_an_empty_input_beside_others_compiles_with_a_note(tmp_path):
    g = Graph()
    g.output(g.Concat(g.input([0, 3], "past"), g.input([2, 3]), axis=0))
    onnx.save(g.model(), path := tmp_path / "net.onnx")
    done = castnn("compile", path, "-o", tmp_path / "out", "--emit", "source")
    assert "--shape past=1..512x3" in done.stderr


def test_constants_come_from_numbers_and_files(build, tmp_path):
    g = Graph()
    x = g.Reshape(g.input([6], "x"), g.input(np.array([3, 2]), "shape"))
    g.output(g.Add(g.Mul(x, g.input(np.full(2, -0.5, "f4"), "scale")), g.input([3, 2], "shift")))
    onnx.save_tensor(numpy_helper.from_array(g.feed["shape"]), tmp_path / "shape.pb")
    np.save(tmp_path / "shift.npy", np.asfortranarray(g.feed["shift"].astype(">f4")))
    values = ["scale=-0.5", f"shape={tmp_path}/shape.pb", f"shift={tmp_path}/shift.npy"]
    bundle = build(g, NATIVE, *[token for value in values for token in ("--const", value)])
    assert names_and_shapes(bundle) == [("x", [6])]
    check_against_reference(bundle, g)


def test_a_number_fills_the_shape_that_is_given_for_an_input_of_unknown_rank(build, tmp_path):
    model = '<opset_import: ["" : 18]> g (float[] x) => (y) { y = Neg(x) }'
    bundle = build(model, NATIVE, "--const", "x=2", "--shape", "x=2x3", "--emit", "source")
    assert names_and_shapes(bundle, "outputs") == [("y", [2, 3])]
    np.save(tmp_path / "x.npy", np.zeros(4, np.float32))
    options = "--const", f"x={tmp_path}/x.npy", "--shape", "x=2x3"
    assert "2x3, but --const gives 4" in refusal(model, tmp_path / "other", *options)


def test_chosen_outputs_drop_what_they_do_not_need(build):
    g = Graph()
    g.Neg(g.input([3], "x"), outputs=["early"])
    g.output(g.Mystery("early", g.input([2, 2], "other", declared=[2, "unknown"])))
    bundle = build(g, NATIVE, "--output", "early", "--output", "x")
    assert names_and_shapes(bundle) == [("x", [3])]
    np.testing.assert_array_equal(bundle.run(g.feed), [-g.feed["x"], g.feed["x"]])


def test_camera_input_is_scaled_in_the_model(build):
    g = Graph()
    g.output(g.Conv(g.input([1, 3, 6, 7], "image"), g.normal(8, 3, 3, 3), pads=[1] * 4))
    bundle = build(g, NATIVE, "--camera", "image=120,110,100:0.02")
    pixels = g.random.integers(0, 256, [1, 6, 7, 3], np.uint8)
    image = ((pixels - np.float32([120, 110, 100])) * np.float32(0.02)).transpose(0, 3, 1, 2)
    assert_close(bundle.run({"image": pixels})[0], reference(g, {"image": image})[0])


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("--shape nobody=2", ["nobody", "'x'"]),
        ("--shape x=2x4", ["[2, 4]", "[n, 3]"]),
        ("--shape x=3", ["[3]", "[n, 3]"]),
        ("--dim m=2", ["'m'", "'n'"]),
        ("--dim ?=2", ["no name", "--shape"]),
        ("--shape x=2x1..3", ["[2, 1..3]", "[n, 3]"]),
        ("--dim n=1..4 --const x=0", ["'x'", "--const", "another input"]),
        ("--const k=300", ["300", "int8"]),
        ("--const k=absent.npy", ["absent.npy"]),
        ("--output nothing", ["nothing"]),
        ("--state x=nothing", ["nothing", "'y'"]),
        ("--state k=y", ["int8[]", "float[1, 3]"]),
    ],
)
def test_option_that_does_not_fit_the_model(tmp_path, options, phrases):
    g = Graph()
    g.input(np.int8(1), "k")
    g.output(*g.Relu(g.input([1, 3], "x", declared=["n", 3]), outputs=["y"]))
    message = refusal(g, tmp_path / "bundle", *options.split())
    assert all(phrase in message for phrase in phrases), message


@pytest.mark.parametrize(
    ("size", "options", "batch"),
    [
        ("None", ["--dim", "None=3"], 3),
        ("batch size", ["--shape", "x=y=2x4"], 2),
        (None, ["--shape", "x=y=5x4"], 5),
        (0, ["--shape", "x=y=2x4"], 2),
        (-1, [], 1),
    ],
)
def test_unknown_batch(build, size, options, batch):
    g = Graph()
    g.output(g.Relu(g.input([batch, 4], "x=y", declared=[size, 4])))
    (result,) = build(g, NATIVE, *options).run(g.feed)
    assert_close(result, np.maximum(g.feed["x=y"], 0))
