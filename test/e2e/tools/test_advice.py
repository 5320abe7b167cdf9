"""What a message advises works when it is pasted into a shell. Sizes are in test_range_options."""

import json

import numpy as np
import onnx
import pytest

from harness import CASTNN, Graph, call, castnn

ODD = "it's a $name"
NESTED = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
net (float[2] x) => (float[2] y) {
  early = Relu(x)
  first = local.Call(early)
  second = local.Call(x)
  late = Other(second)
  y = Add(first, late)
}
<domain: "local", opset_import: ["" : 17]>
Call (a) => (b) { b = Unheard(a) }"""


@pytest.fixture
def paste(tmp_path):
    def run(command, pasted="", status=0):
        words = [CASTNN, *command.split()]
        return call("sh", "-c", f'"$@" {pasted}', "sh", *words, cwd=tmp_path, status=status)

    return run


def test_output_is_offered_only_where_something_comes_before(paste, tmp_path):
    g = Graph()
    x = g.input([2], "x")
    first = g.First(x, g.Neg(g.normal(2)))
    second = g.Second(*g.Relu(x, outputs=[ODD]), x, *g.Abs(x, outputs=["b"]), first)
    g.output(g.Third(g.Neg(second)))
    onnx.save(g.model(), tmp_path / "m.onnx")
    command = "compile m.onnx -o m --emit=source"
    lines = paste(command, status=1).stderr.splitlines()
    assert ["--output" in line for line in lines] == [False, True, False]
    paste(command, lines[1].partition(" use ")[2])
    outputs = json.loads((tmp_path / "m/m.json").read_text())["outputs"]
    assert [output["name"] for output in outputs] == [ODD, "b"]


def test_output_ends_the_model_before_the_call_that_holds_a_node(paste, tmp_path):
    (tmp_path / "m.onnxtxt").write_text(NESTED)
    other, unheard = paste("compile m.onnxtxt --emit-ir=imported", status=1).stderr.splitlines()
    assert "--output" not in other
    assert unheard.endswith("use --output early")
    paste("compile m.onnxtxt --emit-ir=imported --output early")


def test_const_and_input(paste, tmp_path):
    g = Graph()
    g.output(g.Unsqueeze(g.input([6], f"{ODD}!"), g.input(np.array([0, 2]), ODD)))
    onnx.save(g.model(), tmp_path / "m.onnx")
    np.save(tmp_path / "FILE.npy", np.arange(6.0))
    command = "run m.onnx --target=generic --cxxflags=-O0"
    const = paste(command, status=1).stderr.partition("fix it with ")[2].strip()
    const = const.replace("VALUE", "0,2")
    given = paste(command, const, status=1).stderr.partition("; add ")[2].strip()
    assert "[1, 6, 1]" in paste(command, f"{const} {given}").stdout


def test_a_command_is_not_advised_an_option_that_it_lacks(tmp_path):
    g = Graph()
    g.output(g.Neg(g.input([2])))
    onnx.save(g.model(), tmp_path / "m.onnx")
    for options, env in [(["--cxx=false"], {}), ([], {"PATH": tmp_path, "CXX": ""})]:
        said = castnn("bench", tmp_path / "m.onnx", *options, env=env, status=1).stderr
        assert said.count("--emit") == said.count("`castnn compile --emit source`") == 1
