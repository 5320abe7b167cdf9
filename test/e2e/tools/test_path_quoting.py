"""Paths with spaces, quotes and shell syntax stay text in every command and in CMake files."""

import json

import numpy as np
import onnx
import pytest

from harness import Graph, call, castnn

AWKWARD = "a b 'c' \"d\" $(touch e) `f` *?<g>&#%,=é模型"


def shift_model(folder, name):
    g = Graph()
    g.output(
        g.Add(g.input([300], AWKWARD), np.arange(300, dtype=np.float32), outputs=[f"/{name}"])[0]
    )
    onnx.save(
        g.model(), folder / f"{name}.onnx", save_as_external_data=True, location=f"{name}.bin"
    )
    np.save(folder / f"{name}.npy", np.ones(300, np.float32))


@pytest.mark.parametrize(
    ("name", "compiler"), [(f"@{AWKWARD}\\", "g++"), (f"-{AWKWARD};\n", "clang++-22")], ids="@-"
)
def test_every_path_of_a_command(tmp_path, name, compiler):
    """A compiler reads an argument that starts with @ as a file of options."""
    folder = tmp_path / name
    folder.mkdir()
    shift_model(folder, name)
    temporary = tmp_path / name.replace("%", "")  # The compilers themselves trip over that.
    temporary.mkdir()
    where = {"cwd": folder, "env": {"TMPDIR": temporary}}
    given = f"./{name}" if name.startswith("-") else name

    done = castnn("compile", f"{given}.onnx", f"-o={name}", "--cxx", compiler, "--json", **where)
    files = json.loads(done.stdout)["depends_on"]
    assert [file.rpartition("/")[2] for file in files] == [f"{name}.onnx", f"{name}.bin"]
    options = [f"--input={name}.npy", f"-o={name}.out", "--cxx", compiler, "--json"]
    (output,) = json.loads(castnn("run", given, *options, **where).stdout)["outputs"]
    assert np.load(folder / output["file"]).tolist() == list(range(1, 301))

    castnn("inspect", f"{given}.onnx", f"--html={name}.html", **where)
    assert "<g>" not in (folder / f"{name}.html").read_text()
    made = {path.name.removeprefix(name) for path in folder.iterdir()}
    assert made == {"", ".onnx", ".bin", ".npy", ".out", ".html"}


@pytest.mark.parametrize("weights", ["embedded", "external"])
def test_cmake_builds_a_bundle_in_such_a_folder(tmp_path, weights):
    shift_model(tmp_path, "model")
    folder = tmp_path / "a b 'c' $d &%é模型"  # CMake itself cannot work in all folders.
    options = ["--name", "net", "--emit", "source", "--weights", weights]
    castnn("compile", tmp_path / "model.onnx", "-o", folder, *options)
    call("cmake", "-S", folder, "-B", folder / "out", "-GNinja")
    call("cmake", "--build", folder / "out")
    (tmp_path / "app.c").write_text(
        '#include "net.h"\nint main(void) { net_session *s; return net_create(0, &s); }\n'
    )
    libraries = [folder / "out/libnet.a", "-lm", "-lpthread", "-ldl"]
    call("gcc", "app.c", "-I", folder, *libraries, "-o", "app", cwd=tmp_path)
    call(tmp_path / "app", cwd=tmp_path, env={"CASTNN_WEIGHTS_DIR": folder})
