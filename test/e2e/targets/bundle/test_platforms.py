"""The same bundle sources build and run on Windows, 32-bit ARM and older CPUs."""

import re
import shutil

import pytest

from cases.bundles import (
    PROGRAMS,
    STRICT,
    UNSUPPORTED_CPU,
    run_portable,
    small_network,
    uses_threads,
)
from harness import Target, call, compile_model

PORTABLE = PROGRAMS / "portable.c"
MINGW = "x86_64-w64-mingw32"
NO_OPENCL = {"CASTNN_OPENCL_LIBRARY": "no-such-library"}


def test_windows_static_library_and_dll(build, tmp_path, wine):
    graph = small_network()
    options = ["--cxx", f"{MINGW}-g++", "--cxxflags", STRICT]
    bundle = build(graph, Target("opencl,x86-avx2"), *options)
    assert uses_threads(bundle)
    folder = bundle.folder
    for library in ("libnet.a", "libnet.dll.a"):
        call(f"{MINGW}-gcc", "-I", folder, PORTABLE, folder / library, "-o", folder / "app.exe")
        report = run_portable(graph, tmp_path, "wine", folder / "app.exe", env=wine | NO_OPENCL)
        assert report.target == "x86-avx2"
        assert "opencl: no OpenCL library" in report.messages
        assert "Export Table" not in call(f"{MINGW}-objdump", "-p", folder / "app.exe").stdout

    # Wine's own OpenCL.dll forwards to the host's driver.
    assert run_portable(graph, tmp_path, "wine", folder / "app.exe", env=wine).target == "opencl"
    # It is not looked for in the working directory, unless a path says so.
    shutil.copy(folder / "net.dll", tmp_path / "planted.dll")
    for name, phrase in [("planted.dll", "cannot be loaded"), ("./planted.dll", "has no clGet")]:
        env = wine | {"CASTNN_OPENCL_LIBRARY": name}
        assert phrase in run_portable(graph, tmp_path, "wine", folder / "app.exe", env=env).messages
    imports = re.findall(
        r"DLL Name: (.*)", call(f"{MINGW}-objdump", "-p", folder / "net.dll").stdout
    )
    assert set(imports) == {"KERNEL32.dll", "msvcrt.dll"}


def test_32_bit_arm(build, tmp_path):
    graph = small_network()
    target = Target("generic", cxxflags=(STRICT,), cc=("arm-linux-gnueabihf-gcc", "-static"))
    bundle = build(graph, target, "--cxx", "arm-linux-gnueabihf-g++")
    assert uses_threads(bundle)
    program = bundle.link(PORTABLE, tmp_path / "app")
    assert run_portable(graph, tmp_path, "qemu-arm", program).status == 0


@pytest.mark.parametrize(
    ("triple", "symbol"),
    [
        ("arm64-apple-macos11", "_net_weights"),
        ("x86_64-apple-macos11", "_net_weights"),
        ("aarch64-linux-android24", "net_weights"),
        ("armv7a-linux-androideabi24", "net_weights"),
        ("x86_64-pc-windows-msvc", "net_weights"),
        ("i686-w64-mingw32", "_net_weights"),
    ],
)
def test_weights_assemble_in_each_object_format(weight_sources, tmp_path, triple, symbol):
    source, result = weight_sources / "net_weights.cpp", tmp_path / "weights.o"
    call("clang++-22", f"--target={triple}", "-I", weight_sources, "-c", source, "-o", result)
    assert re.search(rf" [RS] {symbol}$", call("llvm-nm-22", result).stdout, re.MULTILINE)
    assert (weight_sources / "net_weights.bin").read_bytes() in result.read_bytes()


@pytest.fixture(scope="module")
def weight_sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources") / "net"
    return compile_model(small_network(4), folder, Target("generic"), "--emit", "source").folder


def test_a_cpu_without_the_instructions_gets_a_status(build, tmp_path):
    graph = small_network(4)
    program = build(graph, Target("x86-avx2")).link(PORTABLE, tmp_path / "app")
    report = run_portable(graph, tmp_path, "qemu-x86_64", "-cpu", "Nehalem", program)
    assert report.status == UNSUPPORTED_CPU
    assert re.search("this CPU lacks .*avx2", report.messages)


def test_optional_instructions_of_a_precision_are_checked(build, tmp_path):
    graph = small_network(8)
    bundle = build(graph, Target("x86-avx2"), "--precision", "fp16", "--cxxflags", "-O0")
    program = bundle.link(PORTABLE, tmp_path / "app")
    report = run_portable(graph, tmp_path, "qemu-x86_64", "-cpu", "Haswell,-f16c", program)
    assert report.status == UNSUPPORTED_CPU
    assert "this CPU lacks f16c" in report.messages


def test_one_library_for_unknown_machines(build, tmp_path):
    graph = small_network(8)
    names = ["opencl", "x86-avx512", "x86-avx2", "arm-neon", "generic"]
    bundle = build(graph, Target(",".join(names)), "--cxxflags", STRICT)
    assert [variant["target"] for variant in bundle.manifest["variants"]] == names
    program = bundle.link(PORTABLE, tmp_path / "app")

    assert run_portable(graph, tmp_path, program).target == "opencl"
    for cpu, expected in [("Haswell", "x86-avx2"), ("Nehalem", "generic")]:
        report = run_portable(graph, tmp_path, "qemu-x86_64", "-cpu", cpu, program, env=NO_OPENCL)
        assert report.target == expected
        passed_over = [line.partition(": ")[0] for line in report.messages.splitlines()]
        assert passed_over == names[: names.index(expected)]
