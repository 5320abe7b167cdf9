"""Options as people type them, and the files that they have in place of a model or a tensor."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest

from harness import Graph, castnn, refusal


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    g = Graph()
    x = g.input([1, 3, 4], "x", declared=["n", 3, None])
    g.output(g.MatMul(g.Transpose(x, perm=[0, 2, 1]), g.normal(3, 2)))
    onnx.save(g.model(), path := tmp_path_factory.mktemp("spellings") / "m.onnx")
    return path


def printed_ir(model, *options):
    return castnn("compile", *options, model, "--emit-ir=selected").stdout


@pytest.mark.parametrize(
    "typed",
    [
        ["x=1,3,2..8"],
        ["x=[1, 3, 2..8]"],
        ["x=(1, 3, 2..8,)"],
        ["x=[1,", "3,", "2..8]"],
        ["x=1X3X2..8"],
        ["x=1 \N{MULTIPLICATION SIGN} 3 \N{MULTIPLICATION SIGN} 2..8"],
        ["x=1*3*2..8"],
    ],
)
def test_shapes(model, typed):
    assert printed_ir(model, "--shape", *typed) == printed_ir(model, "--shape=x=1x3x2..8")


@pytest.mark.parametrize(
    ("option", "typed", "usual"),
    [
        ("--target", "X86_AVX2", "x86-avx2"),
        ("--target", "AVX512, Generic", "x86-avx512,generic"),
        ("--target", "arm64", "arm-neon"),
        ("--target", "ARMv7", "arm-neon32"),
        ("--target", "WebAssembly", "wasm"),
        ("--target", "AArch64", "arm-neon"),
        ("--target", "GPU", "opencl"),
        ("--target", "cpu", "native"),
        ("--target", "x86_64", "x86-avx512,x86-avx2,generic"),
        ("--precision", "float16", "fp16"),
        ("--precision", "FP16", "fp16"),
        ("--precision", "bfloat16", "bf16"),
        ("--optimize", "None", "none"),
        ("--optimize", "SIZE", "size"),
        ("--conv-algorithm", "Winograd_F2x3", "winograd-f2x3"),
        ("--device-profile", "Mobile", "mobile"),
        ("--dim", "n=[1, 2]", "n=1,2"),
    ],
)
def test_words(model, tmp_path, option, typed, usual):
    def bundle(value, folder):
        target = ["--target=opencl"] if option == "--device-profile" else []
        options = ["--shape=x=1 3 4", *target, option, value, "--emit=source"]
        castnn("compile", model, "-o", tmp_path / folder, *options)
        return {file.name: file.read_bytes() for file in (tmp_path / folder).iterdir()}

    assert bundle(typed, "typed") == bundle(usual, "usual")


def test_numpys_default_types_become_the_inputs_types(tmp_path):
    g = Graph()
    inputs = {"half": np.float16, "count": np.int32, "fixed": np.float32, "listed": np.int8}
    for name, dtype in inputs.items():
        g.output(g.Identity(g.input(np.zeros((1, 2), dtype), name)))
    onnx.save(g.model(), tmp_path / "m.onnx")
    np.save(tmp_path / "real.npy", real := np.array([[0.1, -np.inf]]))
    np.save(tmp_path / "whole.npy", [[7, -(2**31)]])
    np.save(tmp_path / "large.npy", [[7, 2**31]])
    command = ["run", "m.onnx", "--cxxflags=-O0", "--target=generic", "-o", ".", "--json"]
    command += ["--input=half=real.npy", "--const=fixed=real.npy", "--const=listed=[3, -4]"]
    done = castnn(*command, "--input=count=whole.npy", cwd=tmp_path)
    got = [np.load(tmp_path / output["file"]) for output in json.loads(done.stdout)["outputs"]]
    wanted = [real, [[7, -(2**31)]], real, [[3, -4]]]
    for array, want, dtype in zip(got, wanted, inputs.values(), strict=True):
        np.testing.assert_array_equal(array, np.array(want, dtype), strict=True)
    said = castnn(*command, "--input=count=large.npy", cwd=tmp_path, status=1).stderr
    assert "large.npy: 2147483648 is no value of the type int32" in said


def zipped(member):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(member, "contents")
    return file.getvalue()


def npz():
    np.savez(file := io.BytesIO(), x=np.zeros(3))
    return file.getvalue()


def test_other_formats_are_named_for_what_they_are(model, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    onnxruntime.InferenceSession(model, options)
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        archive.add(model, "m.onnx")
    sound, stamped = model.read_bytes(), onnx.load(model)
    stamped.producer_name = "ORTModule"
    for contents, phrase in [
        ((tmp_path / "m.ort").read_bytes(), "ONNX Runtime's own .ort format"),
        ((tmp_path / "m.tar").read_bytes(), "tar archive"),
        (gzip.compress(sound), "`gunzip`"),
        (bz2.compress(sound), "`bunzip2`"),
        (lzma.compress(sound), "`unxz`"),
        (npz(), ".npz archive"),
        (zipped("m.onnx"), "`unzip` it"),
        (zipped("archive/data.pkl"), "PyTorch"),
        (pickle.dumps({}), "pickle"),
        (onnx.printer.to_text(stamped).encode(), "ends in .onnxtxt"),
        (stamped.SerializeToString()[:-20], "cut short"),
    ]:
        (path := tmp_path / "given.onnx").write_bytes(contents)
        message = refusal(path, tmp_path / "bundle")
        assert phrase in message
        assert ("damaged" in message) == (phrase == "cut short")

    for name, contents, phrase in [
        ("x.npz", npz(), "`unzip` it"),
        ("x.npy", npz(), ".npz archive"),
        ("x.npy.gz", gzip.compress(b"\x93NUMPY"), "`gunzip`"),
        ("x.png", b"\x89PNG\r\n\x1a\n", "PNG picture"),
    ]:
        (tmp_path / name).write_bytes(contents)
        message = castnn("run", model, "--input", tmp_path / name, status=1).stderr
        assert phrase in message and "damaged" not in message
