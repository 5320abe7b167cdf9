"""Other ways to build a target's bundles than the default: quickly, or with checks."""

import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from .programs import call

SMALL_STACK = 256 * 1024
CLANG = "clang++-22"
# A precompiled header serves only the language options that it was made with.
LANGUAGE = "-std=c++17 -ffp-contract=off -fno-math-errno -fno-exceptions -fno-rtti -fPIC"
INTRINSICS = {"x86-avx2": "immintrin.h", "x86-avx512": "immintrin.h", "arm-neon": "arm_neon.h"}


def with_flags(target, *flags):
    return replace(target, cxxflags=target.cxxflags + flags)


def unoptimized(target):
    """At -O0, and run on a stack of 256 KB."""
    if target.name == "opencl":  # the device's compiler runs on the caller's stack
        return with_flags(target, "-O0")
    limit = ("-s", str(SMALL_STACK)) if target.emulator else ("prlimit", f"--stack={SMALL_STACK}")
    return replace(with_flags(target, "-O0"), emulator=target.emulator + limit)


def quick(target):
    """The same in a quarter of the time, where there is Clang."""
    return _with_clang(unoptimized(target)) if shutil.which(CLANG) else unoptimized(target)


def sanitized(target):
    """Under ASan and UBSan. ASan cannot run in an emulator, so that gets UBSan alone."""
    checks = "undefined,float-cast-overflow"
    if target.emulator:
        flags = f"-fsanitize={checks}", "-fsanitize-undefined-trap-on-error"
    else:
        flags = f"-fsanitize=address,{checks}", "-fno-sanitize-recover=all"
    target = with_flags(target, "-O0", *flags)
    # Without Clang, GCC's sanitizers serve; they do not look into masked loads and stores.
    if not shutil.which(CLANG):
        return target
    return _with_clang(target if target.emulator else replace(target, cc=("clang-22",)))


def thread_sanitized(target):
    return _with_clang(replace(with_flags(target, "-O0", "-fsanitize=thread"), cc=("clang-22",)))


def _with_clang(target):
    """Parsing the intrinsics takes most of the time at -O0, so they are precompiled."""
    if target.name == "arm-neon":
        target = with_flags(target, "--target=aarch64-linux-gnu")
    if target.name in INTRINSICS:
        target = with_flags(target, *LANGUAGE.split(), "-Qunused-arguments")
        folder = _precompiled(INTRINSICS[target.name], target.cxxflags)
        target = with_flags(target, "-include-pch", f"{folder.name}/intrinsics.pch")
    return replace(target, cxx=CLANG)


@cache
def _precompiled(header, flags):
    """The folder, which lasts as long as this process."""
    folder = tempfile.TemporaryDirectory(prefix="castnn-pch-")
    source = Path(folder.name, "intrinsics.h")
    source.write_text(f"#include <{header}>\n")
    call(CLANG, *flags, "-x", "c++-header", source, "-o", source.with_suffix(".pch"))
    return folder
