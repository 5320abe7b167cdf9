"""Other ways to build a target's bundles than the default: quickly, or with checks."""

import shutil
import tempfile
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path

from .programs import call

SMALL_STACK = 256 * 1024
CLANG = "clang++-22"
# A precompiled header serves only the options that it was made with.
LANGUAGE = "-std=c++17 -ffp-contract=off -fno-math-errno -fno-exceptions -fno-rtti -fPIC"
X86_BASELINE = "-mno-sse3 -mno-bmi -mno-bmi2 -mno-lzcnt -mno-movbe -mno-popcnt -mno-gfni"
INTRINSICS = {"x86-avx2": "immintrin.h", "x86-avx512": "immintrin.h", "arm-neon": "arm_neon.h"}
_PRECOMPILING = threading.Lock()


def with_flags(target, *flags):
    return replace(target, cxxflags=target.cxxflags + flags)


def unoptimized(target):
    """At -O0, and run on a stack of 256 KB."""
    # A device's compiler runs on the caller's stack, and WebAssembly gets its own when linked.
    if target.name in ("opencl", "wasm"):
        return with_flags(target, "-O0")
    limit = ("-s", str(SMALL_STACK)) if target.emulator else ("prlimit", f"--stack={SMALL_STACK}")
    return replace(with_flags(target, "-O0"), emulator=target.emulator + limit)


def quick(target):
    """The same in a quarter of the time."""
    return _sped_up(unoptimized(target))


def sanitized(target):
    """Under ASan and UBSan. ASan cannot run in an emulator, so that gets UBSan alone."""
    checks = "undefined,float-cast-overflow"
    if target.emulator:
        flags = f"-fsanitize={checks}", "-fsanitize-undefined-trap-on-error"
    else:
        flags = f"-fsanitize=address,{checks}", "-fno-sanitize-recover=all"
    return _instrumented(target, *flags)


def thread_sanitized(target):
    return _instrumented(target, "-fsanitize=thread")


def _instrumented(target, *flags):
    target = _sped_up(with_flags(target, "-O0", *flags))
    # The driver links the sanitizer's library, which must be that of the same compiler.
    return replace(target, cc=("clang-22",)) if target.cxx and not target.emulator else target


def _sped_up(target):
    """At -O0 Clang is the faster, and parsing the intrinsics would take most of the time."""
    if target.name == "wasm":
        return target
    if shutil.which(CLANG):
        cross = [f"--target={target.triple}"] * bool(target.triple)
        target = replace(with_flags(target, *cross, "-Qunused-arguments"), cxx=CLANG)
    elif target.triple:
        return target
    if target.name not in INTRINSICS:
        return target
    target = with_flags(target, *LANGUAGE.split())
    if target.name.startswith("x86"):
        target = with_flags(target, *X86_BASELINE.split())
    with _PRECOMPILING:  # A second folder, made by another thread, would not be kept.
        folder = _precompiled(target.cxx or "c++", INTRINSICS[target.name], target.cxxflags)
    return with_flags(target, "-include", f"{folder.name}/intrinsics.h")


@cache
def _precompiled(compiler, header, flags):
    """The folder, which lasts as long as this process."""
    folder = tempfile.TemporaryDirectory(prefix="castnn-pch-")
    source = Path(folder.name, "intrinsics.h")
    source.write_text(f"#include <{header}>\n")
    result = source.with_suffix(".h.pch" if compiler == CLANG else ".h.gch")
    call(compiler, *flags, "-x", "c++-header", source, "-o", result)
    return folder
