"""The targets under test, and what it takes to build and run each one on this host."""

import platform
from dataclasses import dataclass, replace
from pathlib import Path

from .programs import ROOT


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
    triple: str = ""
    """Where that is not the host's, as Clang and Debian's cross compilers take it."""
    pointer_bytes: int = 8
    note: str = ""
    """For the test report: how the run differs from one on the real thing."""

    def __str__(self):
        return self.name

    @property
    def compilers(self):
        """GCC and Clang, for `--cxx`. WebAssembly has only the second."""
        if self.name == "wasm":
            return ["clang++-22"]
        if self.triple:
            return [f"{self.triple}-g++", f"clang++-22 --target={self.triple}"]
        return ["g++", "clang++-22"]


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


NEON32 = Target(
    "arm-neon32",
    cc=("arm-linux-gnueabihf-gcc", "-static"),
    emulator=("qemu-arm", "-cpu", "cortex-a9"),
    triple="arm-linux-gnueabihf",
    pointer_bytes=4,
    note="ran under qemu-arm, as a CPU without VFPv4",
)
WASM = Target(
    "wasm",
    cc=(
        *("clang-22", "--target=wasm32-wasi", "-Wno-deprecated", "-Wl,-z,stack-size=262144"),
        *("-Wl,--stack-first", "-include", str(Path(__file__).with_name("wasi_start.h"))),
    ),
    emulator=("node", "--no-warnings", str(ROOT / "tools/castnn/execute/program/wasi.mjs")),
    pointer_bytes=4,
    note="ran under Node, which has no unreadable pages",
)


def _targets():
    if platform.machine() == "aarch64":
        return [Target("generic"), Target("arm-neon"), Target("opencl"), NEON32, WASM]
    neon = Target(
        "arm-neon",
        cc=("aarch64-linux-gnu-gcc", "-static"),
        emulator=("qemu-aarch64",),
        triple="aarch64-linux-gnu",
        note="ran under qemu-aarch64",
    )
    on_host = [Target("generic"), Target("x86-avx2"), _avx512()]
    return [*on_host, neon, Target("opencl"), _amx(), NEON32, WASM]


TARGETS = {target.name: target for target in _targets()}
USUAL_TARGETS = [name for name in TARGETS if name != "x86-amx"]
"""In fp32, x86-amx has the kernels of x86-avx512. Tests of its own cover the rest."""
SAMPLED_TARGETS = ["arm-neon32", "wasm"]
"""Their schedules are much like others'. Unless asked for, they take a fixed share of the tests."""
NATIVE = Target("native")
