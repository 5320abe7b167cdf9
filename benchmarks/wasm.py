#!/usr/bin/env python3
"""Times WebAssembly bundles under Node on one thread, beside `generic` built natively and as
scalar WebAssembly, and prints a Markdown table.

The builds take turns, and a latency is the median over the rounds. Needs `tools/setup.sh models`,
and an otherwise idle machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import networks
from engines import cpu_name
from tables import table

ROOT = Path(__file__).resolve().parents[1]
MOST_OVER_NATIVE = 1.3
MOST_OVER_SCALAR = 0.5
BUILDS = {
    "wasm": ["--target", "wasm"],
    "GCC": ["--target", "generic", "--cxx", "g++"],
    "Clang": ["--target", "generic", "--cxx", "clang++-22"],
    "scalar": ["--target", "generic", "--platform", "wasm"],
}


def output_of(*command: str | Path | float) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def latency(options: argparse.Namespace, folder: Path, build: str) -> float:
    if build in ("GCC", "Clang"):
        settings = ["--threads", "1", "--seconds", options.seconds, "--json"]
        report = json.loads(output_of(options.castnn, "bench", folder / build, *settings))
        return float(report["median_seconds"])
    flag = "--experimental-wasm-relaxed-simd"  # Node 21 has it on.
    node = ["node", *[flag] * (build == "relaxed" and flag in output_of("node", "--v8-options"))]
    loader = folder / ("wasm" if build == "relaxed" else build) / "net.mjs"
    script = Path(__file__).with_name("wasm_latency.mjs")
    return float(output_of(*node, script, loader, options.seconds, *["strict"] * (build == "wasm")))


def measure(options: argparse.Namespace, model: Path) -> tuple[list[str], bool]:
    folder = options.work / model.stem
    for build, arguments in BUILDS.items():
        output_of(options.castnn, "compile", model, "-o", folder / build, "--name=net", *arguments)
    builds = ["wasm", "relaxed", "GCC", "Clang", "scalar"]
    turns = [{b: latency(options, folder, b) for b in builds} for _ in range(options.rounds)]
    times = {build: statistics.median(turn[build] for turn in turns) for build in builds}
    over_native = times["wasm"] / min(times["GCC"], times["Clang"])
    over_scalar = times["wasm"] / times["scalar"]
    code = sum((folder / "wasm" / name).stat().st_size for name in ("net.wasm", "net.mjs"))
    cells = [model.stem, *(f"{seconds * 1e3:.1f}" for seconds in times.values())]
    cells += [f"{over_native:.2f}", f"{over_scalar:.2f}", f"{code / 1e3:.0f}"]
    return cells, over_native <= MOST_OVER_NATIVE and over_scalar <= MOST_OVER_SCALAR


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", type=Path, help="models of fixed shapes (default: a standard set)")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=0.4, help="how long one build's turn lasts")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--work", type=Path, default=ROOT / "build/wasm", help="the folder for the bundles")
    options = parser.parse_args()
    if not options.models:
        folder, names = ROOT / "build/networks", ["mobilenet_v2", "resnet18", "minilm"]
        networks.export(folder, names.__contains__)
        options.models = [folder / f"{name}.onnx" for name in names]

    rows, verdicts = zip(*(measure(options, model) for model in options.models), strict=True)
    print(f"{cpu_name()}; Node {output_of('node', '--version').strip()}. Times are in ms.\n")
    titles = ["SIMD128", "Relaxed", "Native, GCC", "Native, Clang", "Scalar"]
    print(table(["Model", *titles, "Over native", "Over scalar", "Code, KB"], list(rows)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
