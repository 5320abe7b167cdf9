"""A project's compiler flags leave a bundle right, and sources refuse fast math by hand."""

import shutil
import sys

import numpy as np
import pytest

from cases.bundles import PROGRAMS, UNSUPPORTED_CPU
from harness import CASTNN, TARGETS, Target, call, castnn, compile_model

# Fast math spoils Exp and IsNaN, a fused product the root, and a reciprocal the quotient.
MODEL = """<ir_version: 10, opset_import: ["": 19]>
g (float[16] x, float[16] same) => (float[64] y) <float d = {41}> {
  e = Exp(x)
  q = Div(x, x) nan = IsNaN(q) n = Cast<to=1>(nan)
  a = Mul(x, x) b = Mul(same, same) difference = Sub(a, b) root = Sqrt(difference)
  quotient = Div(x, d)
  y = Concat<axis=0>(e, n, root, quotient)
}"""
X = np.float32([0, 41, *np.linspace(-3.3, 3.1, 14)])
HARMFUL = (
    "-Ofast -ffast-math -ffinite-math-only -funsafe-math-optimizations -fassociative-math "
    "-freciprocal-math -ffp-contract=fast -march=skylake-avx512 -mavx2 -mbmi2 -std=c++14 -flto"
)
COMPILERS = ["g++", "clang++-22"]
PROJECT = f"""cmake_minimum_required(VERSION 3.21)
project(app C CXX)
set(CMAKE_CXX_STANDARD 14)
add_executable(packaged same_inputs.c)
add_executable(from_sources same_inputs.c)
add_compile_options(-O2 -fno-fast-math -ffp-contract=off {HARMFUL})
add_subdirectory(net)
find_package(castnn REQUIRED)
castnn_add_model(model MODEL net.onnxtxt NAME net TARGET x86-avx2)
target_link_libraries(packaged PRIVATE model)
target_link_libraries(from_sources PRIVATE castnn::net)
"""


def check(*command):
    status, *numbers = call(*command, *X).stdout.split()
    assert status == "0"
    exp, is_nan, root, quotient = np.float32(numbers).reshape(4, 16)
    np.testing.assert_allclose(exp, np.exp(X), 1e-5)
    np.testing.assert_array_equal([is_nan, root, quotient], [X == 0, X * 0, X / np.float32(41)])


def assert_loading_keeps_denormals(library):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); assert (sys.float_info.min / 2) * 2"
    call(sys.executable, "-c", script, library)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_cmake_project_with_harmful_flags(tmp_path, compiler):
    compile_model(MODEL, tmp_path / "net", Target("x86-avx2"), "--emit=source")
    shutil.copy(PROGRAMS / "same_inputs.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    out = tmp_path / "out"
    settings = {
        "CMAKE_PREFIX_PATH": CASTNN.parents[1],
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_CXX_FLAGS": HARMFUL,
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_CXX_FLAGS_RELEASE": "-Ofast",
        "BUILD_SHARED_LIBS": "ON",
    }
    call("cmake", "-S", tmp_path, "-B", out, *(f"-D{k}={v}" for k, v in settings.items()))
    call("cmake", "--build", out)
    for program in (out / "packaged", out / "from_sources"):
        check("qemu-x86_64", "-cpu", "Haswell", program)
        said = call("qemu-x86_64", "-cpu", "qemu64", program, *X).stdout
        assert int(said) == UNSUPPORTED_CPU
    for library in (out / "net/libnet.so", out / "model.castnn/libnet.so"):
        assert_loading_keeps_denormals(library)


def test_harmful_flags_in_the_environment(tmp_path):
    (tmp_path / "net.onnxtxt").write_text(MODEL)
    env = {"CXX": f"g++ {HARMFUL}", "CXXFLAGS": HARMFUL}
    castnn("compile", "net.onnxtxt", "-o", ".", "--target=generic", cwd=tmp_path, env=env)
    call("gcc", PROGRAMS / "same_inputs.c", "-I.", "libnet.a", "-lm", "-o", "app", cwd=tmp_path)
    check("qemu-x86_64", "-cpu", "qemu64", tmp_path / "app")
    assert_loading_keeps_denormals(tmp_path / "libnet.so")


def test_flags_for_a_newer_arm_cpu(build, tmp_path):
    bundle = build(MODEL, TARGETS["arm-neon"], "--cxxflags=-O3 -ffast-math -mcpu=neoverse-v1")
    program = bundle.link(PROGRAMS / "same_inputs.c", tmp_path / "app")
    check("qemu-aarch64", "-cpu", "cortex-a53", program)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_sources_refuse_fast_math_with_advice_that_works(build, tmp_path, compiler):
    folder = build(MODEL, Target("generic"), "--emit=source").folder
    sources = sorted(folder.glob("*.cpp"))
    command = [compiler, "-std=c++17", "-O2", "-mfma", "-fno-exceptions", "-I", folder]
    flags = ["-Ofast", "-ffast-math", "-ffinite-math-only", "-funsafe-math-optimizations"]
    flags += ["-freciprocal-math", "-fno-signed-zeros"]
    for flag in flags:
        said = call(*command, flag, "-fsyntax-only", folder / "net.cpp", status=1).stderr
        assert "put -fno-fast-math last" in said
    call(*command, *flags, "-fno-fast-math", "-c", *sources, cwd=tmp_path)
    objects = tmp_path.glob("*.o")
    call("gcc", PROGRAMS / "same_inputs.c", "-I", folder, *objects, "-lm", "-o", tmp_path / "app")
    check("qemu-x86_64", "-cpu", "Haswell", tmp_path / "app")
