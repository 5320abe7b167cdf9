"""Generated sources say where they came from, and are fit to read."""

import hashlib

import numpy as np
import onnx

from harness import TARGETS, Graph, castnn, check_against_reference
from harness.builds import quick


def generated_sources(folder):
    return {
        file.name: file.read_text() for file in folder.glob("net*") if file.suffix in (".cpp", ".h")
    }


def test_each_source_names_its_compiler_model_and_options(tmp_path):
    g = Graph()
    x = g.input([3, 40], "x", declared=["rows", 40])
    g.output(g.Mul(g.MatMul(x, g.normal(40, 9), name="dense"), g.input([], "gain")))
    onnx.save(g.model(), model := tmp_path / "my model.onnx")
    np.save(tmp_path / "gain.npy", np.float32(2))
    options = ["--target", "generic,opencl", "--dim", "rows=1,3", "--precision", "fp16"]
    options += ["--const", f"gain={tmp_path / 'gain.npy'}", "--name", "net", "--emit", "source"]
    castnn("compile", model, "-o", tmp_path / "out", *options)

    origin = [
        castnn("--version").stdout.strip(),
        f"my model.onnx, SHA-256 {hashlib.sha256(model.read_bytes()).hexdigest()}",
        "--target generic,opencl --dim rows=1,3 --const gain=gain.npy --precision fp16",
    ]
    sources = generated_sources(tmp_path / "out")
    for name, text in sources.items():
        assert all(line in text[:500] for line in origin), name
        assert str(tmp_path) not in text
    with_kernels = [text for text in sources.values() if "f32[3,40], f32[40,9] -> f32[3,9]" in text]
    assert len(with_kernels) == 2


def test_no_line_is_long(build, target):
    g = Graph()
    awkward = 'a "long" \\ name /* of */ a node // é模型 ' * 30
    inputs = [g.input([4, 9], "x" * 600), g.input([4, 9], awkward)]
    y = g.Sum(*inputs, *(g.input([4, 9]) for _ in range(60)), name=awkward)
    for _ in range(40):
        y = g.Add(g.Mul(y, np.float32(0.5)), inputs[0])
    g.output(*g.Tanh(y, outputs=["y" * 600], name="z" * 600))
    bundle = build(g, quick(target))
    for name, text in generated_sources(bundle.folder).items():
        assert max(map(len, text.splitlines())) <= 200, name
    check_against_reference(bundle, g)


def test_a_file_name_stays_text(build, tmp_path):
    g = Graph()
    g.output(g.Relu(g.input([4])))
    onnx.save(g.model(), model := tmp_path / "a*\\\n#error ??.onnx")
    check_against_reference(build(model, quick(TARGETS["generic"])), g)
