"""Paths stay text wherever they go, and JSON reads the same however an editor saved it."""

import json

import numpy as np
import onnx
import pytest

from harness import ROOT, Graph, call, castnn, refusal

RELEASED = ROOT / "test/e2e/released/0.1.0"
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
    """A compiler reads a word that starts with @ as a file of options."""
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
    call(tmp_path / "app", cwd=tmp_path)


def resave(source, copy):
    copy.write_text(source.read_text(), encoding="utf-8-sig", newline="\r\n")
    return copy


def test_byte_order_mark_crlf_and_a_name_in_capitals(tmp_path):
    def report(model, profile, record):
        options = ["--target", "opencl", "--device-profile", profile, "--tuning", record]
        return castnn("inspect", model, *options).stdout

    files = [RELEASED / name for name in ["layers.onnxtxt", "profile.json", "record.json"]]
    assert report(*(resave(file, tmp_path / file.name.upper()) for file in files)) == report(*files)


def test_manifest_that_an_editor_has_saved_or_spoiled(build, tmp_path):
    bundle = build(RELEASED / "shift.onnxtxt")
    manifest, bench = bundle.folder / "net.json", ["bench", bundle.folder, "--seconds", 0.001]
    resave(manifest, manifest)
    assert "a run on" in castnn(*bench).stdout
    again = ["-o", bundle.folder, "--name", "net", "--emit", "source"]

    manifest.write_text(json.dumps(bundle.manifest | {"kernels": [], "variants": []}))
    assert "compile again" in castnn(*bench, "--trace", tmp_path / "trace", status=1).stderr
    manifest.write_text("[" * 1_000_000)
    assert "nested too deeply" in castnn(*bench, status=1).stderr
    assert (
        "internal error"
        not in castnn("compile", RELEASED / "shift.onnxtxt", *again, status=1).stderr
    )

    manifest.write_text(json.dumps(bundle.manifest), encoding="utf-8-sig")
    castnn("compile", RELEASED / "shift.onnxtxt", *again)


def test_side_file_behind_a_link_to_a_folder_outside(tmp_path):
    model = tmp_path / "model"
    (model / "data").mkdir(parents=True)
    g = Graph()
    g.output(g.Add(g.input([300]), g.normal(300)))
    onnx.save(g.model(), model / "m.onnx", save_as_external_data=True, location="data/side.bin")
    (model / "data").symlink_to((model / "data").rename(tmp_path / "outside"))
    assert "leaves the model's folder" in refusal(model / "m.onnx", tmp_path / "bundle")


def test_input_that_is_no_tensor_file():
    done = castnn("run", RELEASED / "shift.onnxtxt", "--input", RELEASED / "record.json", status=1)
    assert "record.json: it is no .npy file" in done.stderr
