"""Ranges in `--dim` and `--shape`, and the options that a refusal of unknown sizes suggests."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import CASTNN, TARGETS, Graph, assert_close, call, refusal
from harness.builds import quick

GENERIC = TARGETS["generic"]


def negating(inputs):
    """`inputs` has the shape that each declares, or None."""
    g = Graph()
    for name, shape in inputs.items():
        g.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        g.output(g.Neg(name))
    return g


def shapes_of(manifest):
    """For each variant, its inputs as --shape would give them."""

    def text(axis):
        if axis["low"] == axis["high"]:
            return str(axis["low"])
        return "{low}..{high}/{step}".format(**axis).removesuffix("/1")

    def shape(entry):
        return "x".join(
            map(text, entry["ranges"]) if "ranges" in entry else map(str, entry["shape"])
        )

    return [" ".join(map(shape, v["inputs"])) for v in manifest.get("variants", [manifest])]


@pytest.mark.parametrize(
    ("options", "variants", "recorded"),
    [
        ("--dim n=0..8 --dim m=2", ["0..8x2 2"], "--dim m=2 --dim n=0..8"),
        ("--dim m=1..100/32", ["1x32..96/32 32..96/32"], "--dim m=32..96/32"),
        ("--dim m=30..40/32", ["1x32 32"], "--dim m=32"),
        (
            "--dim m=9..64,1,2..8,1",
            ["1x1 1", "1x2..8 2..8", "1x9..64 9..64"],
            "--dim m=1,2..8,9..64",
        ),
        ("--dim n=1,4 --dim m=2..8", ["1x2..8 2..8", "4x2..8 2..8"], "--dim m=2..8 --dim n=1,4"),
        ("--shape a=1..8x16..64/16", ["1..8x16..64/16 16..64/16"], None),
        ("--shape a=2x1..4 --shape a=1..3x9", ["2x1..4 1..4", "1..3x9 9"], None),
        ("--shape a=1x2 --shape a=1x3..4 --shape b=5 --shape b=6", ["1x2 5", "1x3..4 6"], None),
        (
            "--shape b=1 --shape b=2..5 --dim n=1,2..3",
            ["1x1 1", "2..3x1 1", "1x2..5 2..5", "2..3x2..5 2..5"],
            None,
        ),
    ],
)
def test_options_give_variants_and_are_recorded(build, options, variants, recorded):
    g = negating({"a": ["n", "m"], "b": ["m"]})
    bundle = build(g, GENERIC, "--emit=source", *options.split())
    assert shapes_of(bundle.manifest) == variants
    origin = f"/* Options: --target generic {recorded or options} */"
    assert origin in (bundle.folder / "net.h").read_text()


def test_state_camera_and_const_go_with_ranges(build):
    g = Graph()
    image = g.input([2, 3, 4, 5], "image", declared=["n", 3, "height", "width"])
    total = g.input([2, 3], "total", declared=["n", 3])
    weighted = g.Mul(image, g.input([4, 5], "weights", declared=["height", "width"]))
    g.output(*g.Add(total, g.ReduceSum(weighted, np.array([2, 3]), keepdims=0), outputs=["next"]))
    options = ["--dim=n=1..3", "--dim=height=1..9", "--dim=width=2..20/2", "--const=weights=3"]
    options += ["--camera=image=100:0.5", "--state=total=next"]
    bundle = build(g, quick(GENERIC), *options)
    assert shapes_of(bundle.manifest) == ["1..3x1..9x2..20/2x3 1..3x3"]
    for n, height, width in [(1, 1, 2), (2, 5, 6), (3, 9, 20)]:
        pixels, before = g.random.integers(0, 256, [n, height, width, 3], np.uint8), g.normal(n, 3)
        (after,) = bundle.run({"image": pixels, "total": before})
        assert_close(after, before + (1.5 * (pixels - np.float32(100))).sum((1, 2)))


@pytest.mark.parametrize(
    ("inputs", "given", "expected"),
    [
        ({"ids": ["batch", "length"], "mask": ["batch", "length"]}, [], "1x1..512 1x1..512"),
        ({"x": [None, 3, None, -1]}, [], "1x3x1..512x1..512"),
        ({"x": ["?", 3, "?", "?"], "y": [1, "?"]}, [], "1x3x1..512x1..512 1x1..512"),
        ({"x": [1, "side", "side"], "y": [2, "side"]}, [], "1x1..512x1..512 2x1..512"),
        ({"x": [1, "n", None, None], "y": [2, "n"]}, [], "1x1..64x1..64x1..64 2x1..64"),
        ({"it's a=$x": [1, None], "-y": ["batch size", "n*(m + 1)=k"]}, [], "1x1..512 1x1..512"),
        ({"x": [1, 0, None], "past": [0, 4]}, [], "1x0..512x1..512 0..8x4"),
        ({"any shape": None, "y": [1, "n"]}, [], "1x3x224x224 1x1..512"),
        ({"x": [1, "n", None], "y": [1, "m"]}, ["--dim=n=2..6/2"], "1x2..6/2x1..512 1x1..512"),
        ({"x": ["n", "c", "h", "w"]}, ["--camera=x=0:1"], "1x1..64x1..64x3"),
        ({"x": [1, "n"], "mask": [1, "n"]}, ["--const=mask=1"], "1x1..512"),
        ({"x": [1, None], "mask": [1, None]}, ["--const=mask=1"], "1x512"),
    ],
)
def test_a_refusal_has_options_that_work_when_pasted(tmp_path, inputs, given, expected):
    (message,) = refusal(negating(inputs), tmp_path / "net", *given).splitlines()
    assert all(f"input '{name}'" in message for name in inputs)
    command = [CASTNN, "compile", "net.onnx", "-o", "net", "--emit=source", *given]
    pasted = message.partition(", as in ")[2]
    assert call("sh", "-c", f'"$@" {pasted}', "sh", *command, cwd=tmp_path).stderr == ""
    assert shapes_of(json.loads((tmp_path / "net/net.json").read_text())) == [expected]


@pytest.mark.parametrize(("first", "expected"), [(0, ["1..512x3", "0x3"]), ("a batch", ["1..8x3"])])
def test_advice_on_a_first_size_works_when_pasted(tmp_path, first, expected):
    onnx.save(negating({"my x": [first, 3]}).model(), tmp_path / "net.onnx")
    command = [CASTNN, "compile", "net.onnx", "-o", "net", "--emit=source"]
    advice = re.findall(r"--\w+ '.*?'", call(*command, cwd=tmp_path, status=None).stderr)
    for pasted, shape in zip(advice, expected, strict=True):
        call("sh", "-c", f'"$@" {pasted}', "sh", *command, cwd=tmp_path)
        assert shapes_of(json.loads((tmp_path / "net/net.json").read_text())) == [shape]


def test_spaces_around_sizes_change_nothing(tmp_path):
    onnx.save(negating({"x": ["n", "m"]}).model(), model := tmp_path / "model.onnx")
    clean, spaced = (
        call(CASTNN, "compile", model, "--emit-ir=imported", "--shape", shape).stdout
        for shape in ("x=3x4..8/2", "x= 3 x 4 .. 8 / 2 ")
    )
    assert "2 * s0<2..4>" in clean and clean == spaced
