"""What CPack, pip and tools/wheel.sh make."""

import re
import shutil
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from cases.cmake_project import configure
from harness import CASTNN, ROOT, call

BUILD = CASTNN.parents[1]
DIGITS = ROOT / "samples/digits/digits.onnx"
TOOLS = Path(sys.executable).parent


def assert_has_notices(text):
    for holder in [
        "LLVM Exceptions",
        "Google Inc.",
        "Henry Spencer",
        "Yann Collet",
        "Unicode, Inc.",
    ]:
        assert holder in text


def test_no_library_without_a_notice_is_in_the_program():
    """LLVM's archives name zlib and Zstandard, but the linker keeps nothing of them."""
    symbols = call("nm", CASTNN).stdout
    assert "llvm_regexec" in symbols and not re.search(r" (ZSTD_|inflate|deflate)", symbols)


def assert_stands_alone(program):
    assert "LLVM" not in call("ldd", program).stdout
    assert " ok " in call(program, "verify", DIGITS, cwd="/").stdout


def test_deb_and_tarball(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (deb,), (tarball,) = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    needs = call("dpkg-deb", "--field", deb, "Depends").stdout
    assert "g++" in needs
    assert "llvm" not in needs
    call("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert_stands_alone(tmp_path / "root/usr/bin/castnn")
    assert_has_notices((tmp_path / "root/usr/share/doc/castnn/copyright").read_text())
    listing = call("tar", "-tf", tarball).stdout
    for path in ["bin/castnn", "include/castnn.hpp", "castnn-config.cmake", "doc/castnn/copyright"]:
        assert path in listing


@pytest.mark.full
def test_pip_installs_from_git_into_a_fresh_environment(tmp_path):
    """pip clones the last commit, builds the wheel and deletes the clone."""
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv/bin"
    call(tools / "pip", "install", f"git+file://{ROOT}", timeout=7200)
    script = f"import castnn; print(castnn.compile('{DIGITS}')([[[[0.0] * 8] * 8]])[0].sum())"
    env = {"CASTNN": "", "CASTNN_CACHE": tmp_path / "cache", "PYTHONPATH": ""}
    assert float(call(tools / "python", "-c", script, cwd="/", env=env).stdout) == pytest.approx(1)
    assert call(tools / "castnn", "--version", env=env).stdout.startswith("castnn ")
    prefix = next(tools.parent.glob("lib/*/site-packages/castnn"))
    assert_stands_alone(prefix / "bin/castnn")
    call("cmake", "--build", configure(tmp_path / "app", prefix))


def test_a_build_names_all_that_is_missing_before_it_starts(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}"]
    hidden += [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY")]
    said = call("cmake", "-S", ROOT, "-B", tmp_path / "out", "-GNinja", *hidden, status=1).stderr
    packages = re.search(r"apt-get install (.*)", said)[1].split()
    assert {"libmlir-22-dev", "llvm-22-dev", "libprotobuf-dev", "libzstd-dev"} <= set(packages)
    assert set(packages) <= set((ROOT / "tools/debian-packages.txt").read_text().split())
    assert said.count("CMake Error") == 1


def test_the_oldest_build_backend_that_is_asked_for_reads_the_project(tmp_path):
    (backend,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    call(TOOLS / "pip", "install", "--target", tmp_path / "old", backend.replace(">=", "=="))
    script = (
        "import sys, scikit_build_core.build as b; b.prepare_metadata_for_build_wheel(sys.argv[1])"
    )
    call(sys.executable, "-c", script, tmp_path, cwd=ROOT, env={"PYTHONPATH": tmp_path / "old"})
    metadata = next(tmp_path.glob("castnn-*.dist-info/METADATA")).read_text()
    assert "License-File: package/notices/llvm.txt" in metadata
    assert re.search("Requires-Dist: ziglang.*extra == .zig.", metadata)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(ROOT / "tools/wheel.sh", folder, timeout=7200)
    return next(folder.glob("castnn-*-py3-none-manylinux_2_28_*.whl"))


@pytest.mark.full
def test_the_wheel_is_manylinux_and_has_its_notices(wheel):
    verdict = " ".join(call(TOOLS / "auditwheel", "show", wheel).stdout.split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)', verdict)[1]) <= 28
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if re.search("/licenses/.*[^/]$", name)]
        assert_has_notices("".join(archive.read(name).decode() for name in names))


@pytest.mark.full
def test_the_wheel_with_its_extra_works_on_glibc_2_28_with_no_compiler(wheel, tmp_path):
    """The root has conda-forge's glibc, Python and, for NumPy, libstdc++. This needs micromamba."""
    root, sysroot = tmp_path / "root", tmp_path / "sysroot"
    create = ["micromamba", "create", "-y", "-q", "-c", "conda-forge", "-p"]
    call(*create, sysroot, "sysroot_linux-64=2.28")
    shutil.copytree(sysroot / "x86_64-conda-linux-gnu/sysroot", root, symlinks=True)
    call(
        *create, root / "python", "--relocate-prefix", "/python", "python=3.11", "pip", "libstdcxx"
    )
    for part in ["usr/include", "usr/bin", "sbin", "usr/sbin"]:
        shutil.rmtree(root / part, ignore_errors=True)
    for part in ["tmp", "proc", "dev", "wheels"]:
        (root / part).mkdir(exist_ok=True)
    glibc = ["--platform=manylinux_2_28_x86_64", "--platform=manylinux2014_x86_64"]
    wanted = ["--only-binary=:all:", "--python-version=3.11", *glibc, f"{wheel}[zig]"]
    call(TOOLS / "pip", "download", "-d", root / "wheels", *wanted)
    shutil.copy(DIGITS, root)

    def inside(*command):
        mounts = 'mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc"'
        enter = f'{mounts} && exec env -i HOME=/tmp PATH=/none {shutil.which("chroot")} "$0" "$@"'
        return call(
            "unshare", "--map-root-user", "--mount", "sh", "-c", enter, root, *command
        ).stdout

    python = "/python/bin/python3"
    assert (
        inside(python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
        == "glibc 2.28\n"
    )
    inside(python, "-m", "pip", "install", "--no-index", "--find-links=/wheels", "castnn[zig]")
    script = "import castnn; print(castnn.compile('digits.onnx')([[[[0.0] * 8] * 8]])[0].sum())"
    assert float(inside(python, "-c", script)) == pytest.approx(1)
    assert " ok " in inside("/python/bin/castnn", "verify", "digits.onnx")
