#!/usr/bin/env python3
"""Measures what a range of sizes costs over one shape, and prints a Markdown table.

A small and a middling input each run in the bundle for the whole range, and in one compiled for
that input alone. The two take turns, so this needs an otherwise idle machine. Compile time and
library size are compared with the middling input's bundle.

A folder of models has NAME.onnx, inputs in NAME.0.npz, NAME.1.npz and so on, and a suite.json such
as {"NAME": {"args": ["--dim", "tokens=1..512"]}}. The small input is the one with the fewest
elements, and the middling one is the median, or the larger of two.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from engines import Engine, EngineError, cpu_name, take_turns
from figures import threads_title
from ranged_models import write_suite
from tables import table

ROOT = Path(__file__).resolve().parents[1]
INPUTS = ["small", "middling"]


@dataclass
class Cost:
    ranged: float
    fixed: float

    @property
    def ratio(self) -> float:
        return self.ranged / self.fixed

    def cell(self, unit: float) -> str:
        return f"{self.ranged / unit:.4g} / {self.fixed / unit:.4g} = {self.ratio:.2f}x"


@dataclass
class Comparison:
    shapes: dict[str, str]
    """Those of the model's first input, for the small and the middling case."""
    latency: dict[tuple[str, int], Cost]
    """By the case and the number of threads."""
    compile_seconds: Cost
    library_bytes: Cost


def pick_inputs(model: Path) -> dict[str, Path]:
    files = sorted(model.parent.glob(f"{model.stem}.*.npz"))
    if not files:
        raise FileNotFoundError(f"there is no {model.with_suffix('.0.npz')}")
    files.sort(key=lambda file: sum(array.size for array in np.load(file).values()))
    return dict(zip(INPUTS, [files[0], files[len(files) // 2]], strict=True))


def without_sizes(arguments: list[str]) -> list[str]:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--dim", "--shape")
    return parser.parse_known_args(arguments)[1]


def build(options: argparse.Namespace, model: Path, bundle: Path, arguments: list[str]) -> float:
    """Gives the seconds that it took."""
    command = [options.castnn, "compile", model, "-o", bundle, "--name", "net", *arguments]
    command += ["--target", options.target, *shlex.split(options.compile_options)]
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def latency(options: argparse.Namespace, ranged: Path, case: Path, threads: int) -> Cost:
    with ExitStack() as stack:
        engines = {
            kind: stack.enter_context(closing(Engine("castnn", bundle, case, threads)))
            for kind, bundle in {"ranged": ranged, "fixed": case / "net"}.items()
        }
        return Cost(**take_turns(engines, options.rounds, options.seconds))


def compare(options: argparse.Namespace, model: Path, arguments: list[str]) -> Comparison:
    folder, files = options.work / model.stem, pick_inputs(model)
    ranged = folder / "net"
    seconds = {"ranged": build(options, model, ranged, arguments)}
    names = [entry["name"] for entry in json.loads((ranged / "net.json").read_text())["inputs"]]
    shapes, latencies = {}, {}
    for case, file in files.items():
        feed = np.load(file)
        sizes = {name: "x".join(map(str, feed[name].shape)) for name in names}
        fixed = [*without_sizes(arguments), *(f"--shape={n}={text}" for n, text in sizes.items())]
        seconds[case] = build(options, model, folder / case / "net", fixed)
        shutil.copyfile(file, folder / case / "feed.npz")
        shapes[case] = sizes[names[0]]
        for threads in options.threads:
            latencies[case, threads] = latency(options, ranged, folder / case, threads)
    libraries = [
        (bundle / "libnet.so").stat().st_size for bundle in (ranged, folder / "middling/net")
    ]
    return Comparison(
        shapes, latencies, Cost(seconds["ranged"], seconds["middling"]), Cost(*libraries)
    )


def report(options: argparse.Namespace, results: dict[str, Comparison]) -> str:
    def mean(costs: list[Cost]) -> str:
        return f"{geometric_mean(cost.ratio for cost in costs):.2f}x"

    speeds, builds = [], []
    for case in INPUTS:
        for name, result in results.items():
            cells = [result.latency[case, threads].cell(1e-3) for threads in options.threads]
            speeds.append([name, result.shapes[case], *cells])
        means = [mean([r.latency[case, n] for r in results.values()]) for n in options.threads]
        speeds.append(["**Geometric mean**", case, *means])
    for name, result in results.items():
        builds.append([name, result.compile_seconds.cell(1), result.library_bytes.cell(1e6)])
    compiling = mean([result.compile_seconds for result in results.values()])
    size = mean([result.library_bytes for result in results.values()])
    return "\n\n".join(
        [
            f"{cpu_name()}; castnn for {options.target}. Cells read range / one shape.",
            table(
                ["Model", "Input", *(f"{threads_title(str(n))}, ms" for n in options.threads)],
                speeds,
            ),
            table(
                ["Model", "Compile, s", "Library, MB"],
                [*builds, ["**Geometric mean**", compiling, size]],
            ),
        ]
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--models", type=Path, help="a folder with a suite.json (default: a standard set)")
    add("--only", nargs="+", default=[""], help="models whose names contain one of these")
    add("--skip", nargs="+", default=[], help="leave out names that contain one of these")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--target", default="native", help="one that runs on this host")
    add("--rounds", type=int, default=7, help="a latency is the median of this many turns")
    add("--seconds", type=float, default=0.12, help="how long one bundle's turn lasts")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--compile-options", default="", help="such as --compile-options='--optimize size'")
    add("--work", type=Path, default=ROOT / "build/ranges", help="the folder for the bundles")
    options = parser.parse_args()
    if options.models and not (options.models / "suite.json").is_file():
        parser.error(f"{options.models} has no suite.json")
    return options


def main() -> int:
    options, results = parse_options(), {}

    def is_wanted(name: str) -> bool:
        return any(w in name for w in options.only) and not any(w in name for w in options.skip)

    folder = options.models or options.work / "models"
    if not options.models:
        write_suite(folder, is_wanted)
    suite = json.loads((folder / "suite.json").read_text())
    if not (names := list(filter(is_wanted, suite))):
        sys.exit("no model is left by --only and --skip")
    for name in names:
        print(f"{name}: compiling and measuring", file=sys.stderr)
        try:
            results[name] = compare(options, folder / f"{name}.onnx", suite[name]["args"])
        except (subprocess.CalledProcessError, EngineError, FileNotFoundError) as failure:
            print(f"{name} is left out: {failure}", file=sys.stderr)
    if results:
        print(report(options, results))
    return 0 if len(results) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
