"""A compile that fails, is killed or races another leaves a whole bundle, and all other files."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from bundle_cases import PROGRAMS, small_network
from harness import CASTNN, ROOT, TARGETS, call, castnn, reference


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Folder:
    """Holds the bundle of one model and a file of the user's. `command` compiles another model."""

    def __init__(self, root):
        self.root, self.out = root, root / "out"
        self.out.mkdir()
        (self.out / "notes.txt").write_text("mine")
        versions = []
        for seed in (1, 0):
            onnx.save(small_network(4, seed).model(), root / f"{seed}.onnx")
            castnn(*self.command(seed=seed)[1:], "--emit", "source")
            versions.append(contents(self.out))
        self.new, self.old = versions
        assert self.old != self.new

    def command(self, *options, seed=1):
        model = self.root / f"{seed}.onnx"
        return [CASTNN, "compile", model, "-o", self.out, "--name", "net", *options]

    def leftovers(self):
        return list(self.root.glob(".castnn-*"))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_a_failing_compiler(folder):
    done = call(*folder.command("--cxxflags", "-include no-such-header.h"), status=1)
    assert "no-such-header.h" in done.stderr
    assert contents(folder.out) == folder.old
    assert not folder.leftovers()


@pytest.mark.parametrize("limit", [0, 12_000, 40_000])
def test_a_write_that_fails(folder, limit):
    done = subprocess.run(
        folder.command(),
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 1, done.stderr
    assert contents(folder.out) == folder.old
    assert not folder.leftovers()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_signal_while_the_compiler_runs(folder, number):
    compiler = folder.root / "stuck"
    compiler.write_text('#!/bin/sh\ntouch "$0.started"\nexec sleep 600\n')
    compiler.chmod(0o755)
    process = subprocess.Popen(
        folder.command("--cxx", compiler),
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not compiler.with_suffix(".started").exists():
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, number)
    assert process.wait() != 0
    assert contents(folder.out) == folder.old
    assert bool(folder.leftovers()) == (number == signal.SIGKILL)

    call(*folder.command("--emit", "source"))
    assert not folder.leftovers()


def test_a_hangup_that_nohup_ignores(folder):
    compiler = folder.root / "hangs-up"
    compiler.write_text('#!/bin/sh\nkill -HUP $PPID\necho "it went on"\nexit 3\n')
    compiler.chmod(0o755)
    assert "it went on" in call("nohup", *folder.command("--cxx", compiler), status=1).stderr


@pytest.mark.parametrize("depfile", ["missing/net.d", "out", "1.onnx", "/dev/full"])
def test_a_depfile_that_cannot_be_written(folder, depfile):
    call(*folder.command("--emit=source", "--depfile", folder.root / depfile), status=1)
    assert contents(folder.out) == folder.old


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


def test_trouble_at_any_point_of_the_replacement(folder):
    trouble = folder.root / "trouble.so"
    call("gcc", "-shared", "-fPIC", PROGRAMS / "rename_trouble.c", "-o", trouble)

    def compile_with(kind, at):
        env = {"LD_PRELOAD": trouble, "TROUBLE": kind, "TROUBLE_AT": at}
        return call(*folder.command("--emit", "source"), env=env, status=None).returncode

    moves = 2 * (len(folder.old) - 1)
    for at in (1, moves // 2, moves // 2 + 1, moves):
        for kind in ("fail", "kill-self"):
            assert compile_with(kind, at) == 1
            assert contents(folder.out) == folder.old
    assert compile_with("kill-parent", moves // 2) == -signal.SIGKILL
    assert contents(folder.out) == folder.new


def test_compiles_into_one_folder_take_turns(folder):
    commands = [folder.command("--emit", "source", seed=k % 2) for k in range(6)]
    processes = [subprocess.Popen(command) for command in commands]
    assert [process.wait() for process in processes] == [0] * 6
    assert contents(folder.out) in (folder.old, folder.new)
    assert not folder.leftovers()


SCORE = """import castnn, numpy, sys
print(castnn.compile(sys.argv[1], target="generic", options=["--cxxflags=-O0"])(
    numpy.ones((1, 16, 4, 4), numpy.float32))[0][0, 0])"""


def test_compiles_that_share_a_cache(folder):
    cache = folder.root / "cache"
    env = {"CASTNN": CASTNN, "CASTNN_CACHE": cache, "PYTHONPATH": ROOT / "tools/python"}

    def score(seed):
        return float(
            call(sys.executable, "-c", SCORE, folder.root / f"{seed}.onnx", env=env).stdout
        )

    seeds, feed = [0, 0, 1], {"x": np.ones((1, 16, 4, 4), np.float32)}
    wanted = [reference(small_network(4, seed), feed)[0][0, 0] for seed in seeds]
    with ThreadPoolExecutor(len(seeds)) as pool:
        assert list(pool.map(score, seeds)) == pytest.approx(wanted, 1e-4)
    assert sum(entry.is_dir() for entry in cache.iterdir()) == 2
