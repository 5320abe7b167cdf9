"""--platform, and Zig as the compiler where there is no other."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from cases.bundles import PROGRAMS, run_portable, small_network
from cases.portability import varied_network
from harness import ROOT, Target, assert_outputs_close, call, castnn, reference, refusal
from harness.javascript import run_with_loader

PORTABLE = PROGRAMS / "portable.c"
DIGITS = ROOT / "samples/digits/digits.onnx"
NETWORK = varied_network()
ZIG = Path(sys.executable).with_name("python-zig")
FULL = pytest.mark.full


@pytest.fixture(autouse=True)
def zig_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(ZIG.parent), prepend=":")


def targets_of(bundle):
    return [variant["target"] for variant in bundle.manifest.get("variants", [bundle.manifest])]


def exports(*command):
    return set(call("llvm-nm-22", "--defined-only", "-j", *command).stdout.split())


@pytest.mark.parametrize(
    ("platform", "compiler", "emulator", "chosen"),
    [
        ("linux-x86_64", "gcc", ["qemu-x86_64", "-cpu", "Haswell"], "x86-avx2"),
        ("linux-arm64", "aarch64-linux-gnu-gcc", ["qemu-aarch64"], "arm-neon"),
        ("linux-armv7", "arm-linux-gnueabihf-gcc", ["qemu-arm"], "arm-neon32"),
        (
            "linux-armv7",
            "arm-linux-gnueabihf-gcc",
            ["qemu-arm", "-cpu", "cortex-a9,neon=off"],
            "generic",
        ),
    ],
    ids=["x86_64", "arm64", "armv7", "armv7 without NEON"],
)
def test_linux_libraries_need_only_glibc_2_17(
    build, tmp_path, platform, compiler, emulator, chosen
):
    folder = build(NETWORK, Target("native"), "--platform", platform).folder
    library = folder / "libnet.so"
    headers = call("llvm-objdump-22", "-p", library).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 17
    needed = set(re.findall(r"NEEDED\s+lib(\w+)", headers))
    assert needed <= {"c", "m", "pthread", "dl"}
    assert {name for name in exports("-D", library) if not name.startswith("net_")} <= {
        "_init",
        "_fini",
    }

    root = [] if compiler == "gcc" else ["-L", f"/usr/{compiler.removesuffix('-gcc')}"]
    for linked in ([library, f"-Wl,-rpath,{folder}"], [folder / "libnet.a", "-lm"]):
        call(compiler, "-I", folder, PORTABLE, *linked, "-o", tmp_path / "app")
        assert run_portable(NETWORK, tmp_path, *emulator, *root, tmp_path / "app").target == chosen


def link_with_zig(triple, folder, program, *libraries):
    call(
        ZIG, "cc", "-target", triple, "-O2", "-s", "-I", folder, PORTABLE, *libraries, "-o", program
    )


def test_musl(build, tmp_path):
    folder = build(NETWORK, Target("x86-avx2"), "--platform", "linux-x86_64-musl").folder
    assert "GLIBC" not in call("llvm-objdump-22", "-p", folder / "libnet.so").stdout
    linked = ["-dynamic", folder / "libnet.so", f"-Wl,-rpath,{folder}"]
    link_with_zig("x86_64-linux-musl", folder, tmp_path / "app", *linked)
    assert "ld-musl" in call("llvm-readelf-22", "-l", tmp_path / "app").stdout
    assert run_portable(NETWORK, tmp_path, tmp_path / "app").status == 0


@FULL
@pytest.mark.parametrize(
    "platform", ["linux-arm64-musl", "linux-armv7-musl", "linux-riscv64", "linux-riscv64-musl"]
)
def test_other_linux_bundles_run_under_castnn(tmp_path, platform):
    castnn("compile", DIGITS, "-o", tmp_path / "net", "--platform", platform)
    image = np.random.default_rng(0).random([1, 1, 8, 8], np.float32)
    np.save(tmp_path / "image.npy", image)
    castnn("run", tmp_path / "net", "--input", tmp_path / "image.npy", "-o", tmp_path)
    assert_outputs_close(
        [np.load(tmp_path / "probabilities.npy")], reference(DIGITS, {"image": image})
    )


def test_windows_on_x86(build, tmp_path, wine):
    bundle = build(NETWORK, Target("native"), "--platform", "windows-x86_64")
    folder = bundle.folder
    assert targets_of(bundle) == ["x86-avx512", "x86-avx2", "generic"]
    assert {path.name for path in folder.iterdir()} == {*bundle.manifest["files"], "net.json"}
    imports = re.findall(
        r"DLL Name: (.*)", call("llvm-objdump-22", "-p", folder / "net.dll").stdout
    )
    assert all(re.match("KERNEL32.dll|api-ms-win-crt-", name) for name in imports), imports
    for library in ("libnet.a", "libnet.dll.a"):
        linked = [folder / library, "-o", folder / "app.exe"]
        call("x86_64-w64-mingw32-gcc", "-I", folder, PORTABLE, *linked)
        assert run_portable(NETWORK, tmp_path, "wine", folder / "app.exe", env=wine).status == 0


@FULL  # Zig first takes half a minute to build MinGW's libraries for it.
def test_windows_on_arm_is_built(build):
    bundle = build(NETWORK, Target("native"), "--platform", "windows-arm64")
    assert targets_of(bundle) == ["arm-neon"]
    headers = call("llvm-objdump-22", "-p", bundle.folder / "net.dll").stdout
    assert "coff-arm64" in headers and "net_run_tensors" in headers


@pytest.mark.parametrize(("cpu", "chosen"), [("arm64", "arm-neon"), ("x86_64", "x86-avx2")])
def test_macos_libraries_are_built(build, tmp_path, cpu, chosen):
    folder = build(NETWORK, Target(chosen), "--platform", f"macos-{cpu}").folder
    library = folder / "libnet.dylib"
    headers = call("llvm-objdump-22", "--macho", "--private-headers", library).stdout
    assert re.search(rf"MH_MAGIC_64\s+{cpu.upper()} .* DYLIB", headers)
    assert "minos 11.0" in headers
    assert re.findall(r"name (\S+\.dylib)", headers) == [
        "@rpath/libnet.dylib",
        "/usr/lib/libSystem.B.dylib",
    ]
    assert cpu != "arm64" or "LC_CODE_SIGNATURE" in headers  # It does not load unsigned.
    assert "_net_run_tensors" in exports("-g", library)
    triple = f"{cpu.replace('arm64', 'aarch64')}-macos.11.0"
    link_with_zig(triple, folder, tmp_path / "app", folder / "libnet.a")
    assert f"is for macos-{cpu}" in castnn("bench", folder, status=1).stderr


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("macos-arm64", ["aarch64-apple-darwin", "MacOS ARM64", "darwin/arm64", "osx-arm64"]),
        ("macos-x86_64-12.3", ["macosx_12_3_x86_64", "x86_64-apple-macos12.3"]),
        ("windows-x86_64", ["win_amd64", "x86_64-pc-windows-gnu", "x86_64-w64-mingw32", "win-x64"]),
        ("linux-arm64", ["linux/arm64/v8", "aarch64-unknown-linux-gnu", "manylinux2014_aarch64"]),
        ("linux-x86_64-glibc2.28", ["manylinux_2_28_x86_64", "x86_64-linux-gnu.2.28"]),
        ("linux-armv7", ["linux/arm/v7", "arm-linux-gnueabihf", "linux_armv7l"]),
        ("linux-x86_64-musl", ["x86_64-unknown-linux-musl", "musllinux_1_2_x86_64"]),
        ("wasm", ["wasm32-wasi", "wasm32-wasip1"]),
    ],
)
def test_a_platform_has_many_spellings(build, name, spellings):
    graph = small_network(2)
    for spelling in [name, *spellings]:
        bundle = build(graph, Target("generic"), "--platform", spelling, "--emit=source")
        assert bundle.manifest["platform"] == name, spelling


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--platform=macos"], "'macos' is no platform; give macos-arm64"),
        (["--platform=macos-armv7"], "is no platform"),
        (["--platform=x86_64-pc-windows-msvc"], "is no platform"),
        (["--platform=aarch64-linux-android"], "is no platform"),
        (["--platform=linux-x86_64-glibc2.5"], "the oldest release for linux-x86_64 is 2.17"),
        (["--platform=macos-arm64", "--cxx=g++"], "leave one out"),
        (["--platform=macos-arm64", "--target=avx2"], "'x86-avx2' does not run on macos-arm64"),
    ],
)
def test_a_wrong_platform_is_refused(tmp_path, options, phrase):
    done = castnn("compile", DIGITS, "-o", tmp_path / "net", *options, status=None)
    assert done.returncode != 0 and phrase in done.stderr
    assert not (tmp_path / "net").exists()


@pytest.fixture
def bare_path(monkeypatch, tmp_path):
    """A folder that is the whole PATH, with no compiler in it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for program in ("qemu-aarch64", "node"):
        (folder / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("CXX", raising=False)
    return folder


@pytest.mark.parametrize("chosen", ["native", "wasm", pytest.param("arm-neon", marks=FULL)])
def test_with_no_compiler_the_advice_to_install_zig_works(bare_path, tmp_path, chosen):
    assert "`pip install ziglang`" in refusal(NETWORK, tmp_path / "net", target=Target(chosen))
    (bare_path / ZIG.name).symlink_to(ZIG)
    assert " ok " in castnn("verify", DIGITS, "--target", chosen).stdout


def test_zig_builds_both_modules_and_keeps_no_copy_of_the_weights(
    bare_path, build, monkeypatch, tmp_path
):
    (bare_path / ZIG.name).symlink_to(ZIG)
    bundle = build(NETWORK, Target("wasm"))
    monkeypatch.setenv("ZIG_LOCAL_CACHE_DIR", str(tmp_path / "cache"))
    weights = (build(NETWORK).folder / "net_weights.bin").read_bytes()
    assert not any(
        weights in file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file()
    )

    monkeypatch.undo()  # Chromium needs the usual PATH.
    for relaxed in (False, True):
        results = run_with_loader(bundle, NETWORK.feed, relaxed)
        assert_outputs_close(results, reference(NETWORK), 1e-4)
