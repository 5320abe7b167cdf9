"""No command writes over a file that it reads, or leaves half a file."""

import resource
import subprocess

import numpy as np
import onnx
import pytest

from cases.bundles import contents, small_network
from harness import CASTNN, ROOT, TARGETS, call, castnn


def test_a_depfile_in_a_folder_that_the_compile_makes(tmp_path):
    options = ["-o", "new/net", "--emit=source", "--depfile", "new/net.d"]
    castnn("compile", ROOT / "samples/digits/digits.onnx", *options, cwd=tmp_path)
    assert "digits.onnx" in (tmp_path / "new/net.d").read_text()


@pytest.mark.parametrize("command", ["inspect --html", "bench --trace", "tune -o"])
def test_no_command_writes_over_the_model(tmp_path, command):
    model = small_network(8).model()
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="side")
    (tmp_path / "link").symlink_to("m.onnx")
    before = contents(tmp_path)
    for file in before:
        done = castnn(*command.split(), file, "m.onnx", cwd=tmp_path, status=1)
        assert "would destroy the model" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    [
        "bench m.onnx --input file --trace",
        "tune m.onnx --target generic --input x=file -o",
        "tune m.onnx --tuning file -o",
        "inspect m.onnx --profile file --html",
        "inspect m.onnx --const x=file --html",
        "compile m.onnx -o net --device-profile file --depfile",
    ],
)
def test_no_command_writes_over_a_file_that_it_reads(tmp_path, command):
    onnx.save(small_network(4).model(), tmp_path / "m.onnx")
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to("file")
    (tmp_path / "twin").hardlink_to(tmp_path / "file")
    before = contents(tmp_path)
    for name in ("file", "link", "twin", f"{tmp_path}/./file"):
        assert "would destroy" in castnn(*command.split(), name, cwd=tmp_path, status=1).stderr
    assert contents(tmp_path) == before


def test_run_and_bench_keep_their_inputs_and_the_bundle(build, tmp_path):
    model = """<ir_version: 10, opset_import: ["": 19]>
        g (float[2] x) => (float[2] a, float[2] y) { a = Abs(x) y = Relu(x) }"""
    bundle = build(model, TARGETS["generic"], "--cxxflags=-O0").folder
    data, links = tmp_path / "data", tmp_path / "links"
    data.mkdir()
    links.mkdir()
    np.save(data / "y.npy", np.float32([-1, -2]))
    (links / "y.npy").symlink_to(data / "y.npy")
    before = [contents(folder) for folder in (data, links, bundle)]
    for folder in (".", links, "../new/../data"):
        done = castnn("run", bundle, "--input", "y.npy", "-o", folder, cwd=data, status=1)
        assert "would destroy an input" in done.stderr
    for file in bundle.iterdir():
        assert "part of the bundle" in castnn("bench", bundle, "--trace", file, status=1).stderr
    assert [contents(folder) for folder in (data, links, bundle)] == before


def test_a_page_that_does_not_fit_leaves_the_earlier_one(tmp_path):
    (tmp_path / "page").write_text("earlier")
    done = subprocess.run(
        [CASTNN, "inspect", ROOT / "samples/digits/digits.onnx", "--html", tmp_path / "page"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (done.returncode, contents(tmp_path)) == (1, {"page": b"earlier"})


def test_a_file_is_written_through_a_link_and_keeps_its_mode(tmp_path):
    page = tmp_path / ("p" * 255)
    page.touch(0o600)
    (tmp_path / "link").symlink_to(page)
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    inspect = [CASTNN, "inspect", ROOT / "samples/digits/digits.onnx", "--html"]
    call(*inspect, tmp_path / "link")
    assert page.stat().st_mode & 0o777 == 0o600
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*inspect, tmp_path / "stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "earlier\n" + page.read_text()
    assert page.read_text().startswith("<!DOCTYPE")
