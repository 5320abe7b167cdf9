"""OpenCL and the process around it: threads, forks, and programs that have privileges."""

import os
import re
import shutil

import pytest

from cases.bundles import PROGRAMS, STRICT, run_portable
from harness import TARGETS, Graph, call, compile_model
from harness.builds import quick, with_flags

OPENCL = quick(TARGETS["opencl"])


def relu():
    graph = Graph()
    graph.output(*graph.Relu(graph.input([8], "x"), outputs=["y"]))
    return graph


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return compile_model(relu(), tmp_path_factory.mktemp("process") / "net", OPENCL)


def check_threads_and_fork(folder, libraries):
    program = folder / "opencl_process"
    call("cc", "-I", folder, PROGRAMS / "opencl_process.c", "-lpthread", "-ldl", "-o", program)
    for cache in ["off"] + [folder / "cache"] * 4:
        lines = call(program, *libraries, env={"CASTNN_OPENCL_CACHE": cache}).stdout.splitlines()
        reports = [line.partition(" from one")[0] for line in lines]
        assert reports == ["0 "] * 2 * len(libraries) + [
            "14 opencl: this process was forked"
        ] * len(libraries)


def test_bundles_start_the_driver_in_turn_and_not_after_a_fork(bundle, tmp_path):
    copies = [shutil.copy(bundle.folder / "libnet.so", tmp_path / f"{k}.so") for k in range(3)]
    check_threads_and_fork(bundle.folder, copies)
    sections = call("size", "-A", bundle.folder / "libnet.a").stdout
    assert not re.findall(r"^\.(?:data(?!\.rel\.ro)|bss)\S*\s+[1-9]", sections, re.MULTILINE)


def test_the_branch_for_other_systems_than_linux(build):
    folder = build(relu(), with_flags(OPENCL, "-U__linux__", *STRICT.split())).folder
    check_threads_and_fork(folder, [folder / "libnet.so"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a program to another group")
def test_a_privileged_program_ignores_the_environment(bundle, tmp_path):
    program = bundle.link(PROGRAMS / "portable.c", tmp_path / "app")
    folders = {name: tmp_path / name for name in ("CASTNN_OPENCL_CACHE", "XDG_CACHE_HOME", "HOME")}
    env = folders | {"CASTNN_OPENCL_LIBRARY": "no-such-library", "CASTNN_OPENCL_DEVICE": "63"}
    assert "no-such-library" in run_portable(relu(), tmp_path, program, env=env).messages
    os.chown(program, -1, os.getegid() + 1)
    program.chmod(0o2755)
    assert run_portable(relu(), tmp_path, program, env=env).target == "opencl"
    # The driver has a cache of its own.
    assert not folders["CASTNN_OPENCL_CACHE"].exists() and not list(tmp_path.rglob("castnn"))
