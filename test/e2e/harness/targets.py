"""The targets under test, and what it takes to build and run each one on this host."""

import platform
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Target:
    name: str
    cxxflags: tuple[str, ...] = ()
    """Passed to castnn, for the bundle's C++ compiler."""
    cc: tuple[str, ...] = ("gcc",)
    """Compiles and links a C program against the bundle."""
    cxx: str = ""
    """The bundle's C++ compiler, unless it is castnn's choice."""
    emulator: tuple[str, ...] = ()
    """Or any other command that starts the program."""
    note: str = ""
    """For the test report: how the run differs from one on the real thing."""

    def __str__(self):
        return self.name


def _avx512():
    if "avx512f" in Path("/proc/cpuinfo").read_text().split():
        return Target("x86-avx512")
    return Target(
        "x86-avx512",
        cxxflags=("-DCASTNN_EMULATE_VECTORS",),
        note="this CPU has no AVX-512, so its kernels ran on portable 16-lane vectors",
    )


def _targets():
    if platform.machine() == "aarch64":
        return [Target("generic"), Target("arm-neon"), Target("opencl")]
    neon = Target(
        "arm-neon",
        cc=("aarch64-linux-gnu-gcc", "-static"),
        emulator=("qemu-aarch64",),
        note="ran under qemu-aarch64",
    )
    return [Target("generic"), Target("x86-avx2"), _avx512(), neon, Target("opencl")]


TARGETS = {target.name: target for target in _targets()}
NATIVE = Target("native")
