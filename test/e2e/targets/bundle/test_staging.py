"""A compile that fails, is killed or races another leaves a whole bundle, and all other files."""

import os
import resource
import signal
import subprocess
import time

import onnx
import pytest

from cases.bundles import PROGRAMS, contents, small_network
from harness import CASTNN, call, castnn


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
