#!/usr/bin/env python3
"""Simulates the hot loop of each kind of GEMM with llvm-mca, and counts its register spills."""

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from onnx import TensorProto
from synthetic import Network

ROOT = Path(__file__).resolve().parents[1]
ITERATIONS = 200


@dataclass(frozen=True)
class Machine:
    triple: str
    cores: tuple[str, ...]
    """As llvm-mca names them."""
    fma: str
    spill: str
    """Matches an instruction that moves a vector register to or from the stack."""
    floor: float = 0.9
    flags: tuple[str, ...] = ()
    starts_two: bool = True
    """Of `fma` a cycle. If not, the peak is the simulated pace of the loop's products alone."""


X86_SPILL = r"%[yz]mm.*\(%r[sb]p\)|\(%r[sb]p\).*%[yz]mm"
VECTOR_STORE = r"vmov[au]ps\s+%[yz]mm\d+, [^%]*\(|st(r|p|ur)\s+q|vst"
MACHINES = {
    "arm-neon": Machine(
        "aarch64-linux-gnu", ("neoverse-n1", "neoverse-n2"), r"fmla\s", r"\sq\d+,.*\[(sp|x29)\b"
    ),
    "arm-neon32": Machine(
        "arm-linux-gnueabihf",
        ("cortex-a9", "cortex-a57"),
        r"vmla\.f32",
        r"v(ld|st).*\bsp\b",
        floor=0.65,
        flags=("-march=armv7-a", "-mfpu=neon", "-marm"),
        starts_two=False,
    ),
    "x86-avx2": Machine("x86_64-linux-gnu", ("znver3",), r"vfmadd", X86_SPILL),
    "x86-avx512": Machine("x86_64-linux-gnu", ("icelake-server",), r"vfmadd", X86_SPILL),
}


@dataclass(frozen=True)
class Layer:
    operator: str
    input: tuple[int, ...]
    weights: tuple[int, ...]
    algorithm: str = "auto"
    precision: str = "fp32"

    def save(self, path: Path) -> None:
        net = Network()
        if self.operator == "MatMulInteger":
            weights = net.constant(net.random.integers(-127, 128, self.weights, np.int8))
            product = net.add(self.operator, net.add("Cast", "x", to=TensorProto.INT8), weights)
            net.add("Cast", product, to=TensorProto.FLOAT)
            return net.save(list(self.input), path)
        pads = [self.weights[-1] // 2] * 4 if self.operator == "Conv" else None
        y = net.add("Relu", net.add(self.operator, "x", net.weight(*self.weights), pads=pads))
        # Pooling keeps a convolution in NHWC, as it is inside a network.
        net.add("ReduceMax", y, axes=list(range(2, len(self.input))))
        net.save(list(self.input), path)


LAYERS = {
    "matmul": Layer("MatMul", (1, 120, 512), (512, 512)),
    "direct": Layer("Conv", (1, 64, 30, 30), (128, 64, 3, 3), "direct"),
    "winograd": Layer("Conv", (1, 128, 40, 48), (128, 128, 3, 3), "winograd-f4x3"),
}

# NEON's optional instructions, with a layer, the cores that have each, and the least share.
MATMUL = LAYERS["matmul"]
INT8_MATMUL = replace(MATMUL, operator="MatMulInteger")
OPTIONAL = {
    "sdot": (INT8_MATMUL, ("neoverse-n1", "neoverse-n2"), 0.8),
    "smmla": (INT8_MATMUL, ("neoverse-n2",), 0.8),
    "bfmmla": (replace(MATMUL, precision="bf16"), ("neoverse-n2",), 0.65),
    "fmlal": (replace(MATMUL, precision="fp16"), ("neoverse-n2",), 0.85),
}


def loops_of(target: str) -> dict[str, tuple[Machine, Layer]]:
    machine = MACHINES[target]
    loops = {name: (machine, layer) for name, layer in LAYERS.items()}
    for name, (layer, cores, floor) in OPTIONAL.items() if target == "arm-neon" else []:
        loops[f"matmul, {name}"] = (
            replace(machine, cores=cores, fma=rf"{name}\s", floor=floor),
            layer,
        )
    if target == "arm-neon32":
        loops["matmul, vmull"] = (replace(machine, fma=r"v(mull|padal)\.s"), INT8_MATMUL)
    return loops


def output_of(*command: str | Path, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def innermost_loops(assembly: str) -> list[list[str]]:
    """The instructions of each block that branches back to its own start."""
    loops: list[list[str]] = []
    label = None
    block: list[str] = []
    for line in assembly.splitlines():
        if started := re.match(r"(\.L\w+):", line):
            label, block = started[1], []
        elif re.match(r"\s+[a-z]", line):
            block.append(re.sub(r"\s(//|# |@ ).*", "", line))
            if block[-1].split()[-1] == label:
                loops.append([f"{label}:", *block])
    return loops


def count(pattern: str, loop: list[str]) -> int:
    return sum(bool(re.search(pattern, line)) for line in loop)


def count_spills(loop: list[str], machine: Machine) -> int:
    """A frame register that the loop advances is an ordinary pointer."""
    if count(r"add\s+x29, x29", loop):
        loop = [line for line in loop if "[x29" not in line]
    return count(machine.spill, loop)


def microkernel_loop(assembly: str, machine: Machine) -> list[str]:
    """Of the loops that store no results, the one with the most FMAs: the full-tile microkernel."""
    stores = rf"^(?!.*({machine.spill})).*({VECTOR_STORE})"
    pure = [loop for loop in innermost_loops(assembly) if not count(stores, loop)]
    return max(pure, key=lambda loop: count(machine.fma, loop))


def simulated_cycles(loop: list[str], machine: Machine, core: str) -> float:
    report = output_of(
        "llvm-mca-22",
        f"-mtriple={machine.triple}",
        *["-mattr=+neon"] * machine.triple.startswith("arm-"),
        f"-mcpu={core}",
        *["-mattr=+fp16fml"] * (core == "neoverse-n2"),
        f"-iterations={ITERATIONS}",
        text="\n".join(loop),
    )
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ITERATIONS


def share_of_peak(loop: list[str], machine: Machine, core: str) -> float:
    products = [line for line in loop if re.search(machine.fma, line)]
    best = len(products) / 2 if machine.starts_two else simulated_cycles(products, machine, core)
    return best / simulated_cycles(loop, machine, core)


def measure(castnn: Path, target: str, name: str, folder: Path) -> bool:
    machine, layer = loops_of(target)[name]
    layer.save(folder / "layer.onnx")
    options = ["--target", target, "--conv-algorithm", layer.algorithm, "--emit", "source"]
    options += ["--precision", layer.precision]
    output_of(castnn, "compile", folder / "layer.onnx", "-o", folder / "bundle", *options)
    compilers = {
        "GCC": [f"{machine.triple}-g++"],
        "Clang": ["clang++-22", f"--target={machine.triple}"],
    }
    holds = True
    for compiler, command in compilers.items():
        assembly = "".join(
            output_of(*command, *machine.flags, "-std=c++17", "-O2", "-S", "-o", "-", source)
            for source in sorted(folder.glob("bundle/*kernels*.cpp"))
        )
        loop = microkernel_loop(assembly, machine)
        spills = count_spills(loop, machine)
        shares = {core: share_of_peak(loop, machine, core) for core in machine.cores}
        figures = ", ".join(f"{core} {share:.0%}" for core, share in shares.items())
        print(f"| {target} | {name} | {compiler} | {spills} | {figures} |", flush=True)
        holds &= spills == 0 and min(shares.values()) >= machine.floor
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--castnn", type=Path, default=ROOT / "build/bin/castnn")
    parser.add_argument(
        "--targets", nargs="+", choices=MACHINES, default=["arm-neon", "arm-neon32"]
    )
    options = parser.parse_args()
    print("| Target | Loop | Compiler | Spills | Simulated share of peak |")
    print("| --- | --- | --- | --- | --- |")
    holds = True
    for target in options.targets:
        for name in loops_of(target):
            with tempfile.TemporaryDirectory() as folder:
                holds &= measure(options.castnn, target, name, Path(folder))
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
