"""The targets under test, and what it takes to build and run each one on this host."""

import platform
from dataclasses import dataclass, replace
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


EMULATED_AMX = Target("x86-amx", ("-DCASTNN_EMULATE_VECTORS", f"-I{Path(__file__).parent}"))
CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()


def _amx():
    if "amx_bf16" in CPU_FLAGS:
        return Target("x86-amx")
    return replace(EMULATED_AMX, note="this CPU has no AMX, so its instructions were emulated")


def _avx512():
    if "avx512f" in CPU_FLAGS:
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
    return [Target("generic"), Target("x86-avx2"), _avx512(), neon, Target("opencl"), _amx()]


TARGETS = {target.name: target for target in _targets()}
USUAL_TARGETS = [name for name in TARGETS if name != "x86-amx"]
"""In fp32, x86-amx has the kernels of x86-avx512. Tests of its own cover the rest."""
NATIVE = Target("native")
