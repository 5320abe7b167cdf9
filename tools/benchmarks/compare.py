#!/usr/bin/env python3
"""Compares castnn with ONNX Runtime and OpenVINO on this CPU, and prints Markdown tables.

The engines take turns, each in a fresh process, and every figure is the median over the rounds.
Needs `tools/setup.sh models`, and an otherwise idle machine.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import networks
import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
TITLES = {"castnn": "castnn", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
ENGINE_ENVIRONMENT = {
    "PYTHONPATH": str(ROOT / "tools/python"),
    "OPENBLAS_NUM_THREADS": "1",  # or NumPy's idle threads compete for the cores
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}
Figures = dict[str, float]


@dataclass
class Result:
    name: str
    compile_seconds: float
    compile_bytes: int
    deployed_bytes: Figures = field(default_factory=dict)
    by_threads: dict[int, dict[str, Figures]] = field(default_factory=dict)
    error: float = float("nan")
    """The relative L2 distance of castnn's first output from ONNX Runtime's."""


def compile_bundle(options: argparse.Namespace, model: Path, bundle: Path) -> Result:
    command = [options.castnn, "compile", model, "-o", bundle, "--name", "net"]
    began = time.perf_counter()
    process = subprocess.Popen([*command, *shlex.split(options.compile_options)])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise RuntimeError("castnn did not compile it")
    return Result(model.stem, time.perf_counter() - began, usage.ru_maxrss * 1024)


def write_inputs(bundle: Path, file: Path) -> None:
    random, feed = np.random.default_rng(0), {}
    for entry in json.loads((bundle / "net.json").read_text())["inputs"]:
        dtype, shape = onnx.helper.tensor_dtype_to_np_dtype(entry["dtype"]), entry["shape"]
        values = random.normal(size=shape) if dtype.kind == "f" else random.integers(2, size=shape)
        feed[entry["name"]] = values.astype(dtype)
    np.savez(file, **feed)


def time_engine(engine: str, model: Path, feed: Path, threads: int, seconds: float) -> Figures:
    request = json.dumps([engine, str(model), str(feed), threads, seconds])
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("engines.py"), request],
        env=os.environ | ENGINE_ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        raise RuntimeError(f"{engine} failed: {done.stderr.strip()}")
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    return figures


def benchmark(options: argparse.Namespace, model: Path, scratch: Path) -> Result:
    bundle, feed = scratch / "net", scratch / "feed.npz"
    result = compile_bundle(options, model, bundle)
    write_inputs(bundle, feed)
    sources = {"castnn": bundle} | dict.fromkeys(options.peers, model)
    for threads in options.threads:
        rounds = [
            {e: time_engine(e, path, feed, threads, options.seconds) for e, path in sources.items()}
            for _ in range(options.rounds)
        ]
        result.by_threads[threads] = {
            engine: {key: statistics.median(r[engine][key] for r in rounds) for key in figures}
            for engine, figures in rounds[0].items()
        }
    result.deployed_bytes["castnn"] = (bundle / "libnet.so").stat().st_size
    for peer in options.peers:
        result.deployed_bytes[peer] = rounds[0][peer]["runtime_bytes"] + model.stat().st_size
    if "onnxruntime" in options.peers:
        ours, theirs = (np.load(scratch / f"{e}.npy").astype(float) for e in list(TITLES)[:2])
        result.error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    return result


def print_table(
    title: str, columns: Iterable[str], results: list[Result], row: Callable[[Result], list[str]]
) -> None:
    header = ["Model", *columns]
    rows = [header, ["---"] + ["---:"] * (len(header) - 1), *([r.name, *row(r)] for r in results)]
    print(f"\n{title}\n\n" + "\n".join(f"| {' | '.join(cells)} |" for cells in rows))


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}"


def print_report(options: argparse.Namespace, results: list[Result]) -> None:
    engines = ["castnn", *options.peers]
    titles = [TITLES[engine] for engine in engines]
    cpu = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    peers = ", ".join(f"{TITLES[peer]} {version(peer)}" for peer in options.peers)
    print(f"{cpu[0].partition(': ')[2] if cpu else os.uname().machine}; {peers}.")

    def latency_row(threads: int) -> Callable[[Result], list[str]]:
        def row(result: Result) -> list[str]:
            times = [result.by_threads[threads][engine]["latency"] for engine in engines]
            return [*map(milliseconds, times), f"{min(times[1:]) / times[0]:.2f}x"]

        return row

    for threads in options.threads:
        title = f"Latency in ms, {threads} thread{'s' * (threads > 1)}:"
        print_table(
            title, [*titles, "Speed-up over the faster peer"], results, latency_row(threads)
        )

    def costs_row(result: Result) -> list[str]:
        figures = [result.by_threads[options.threads[0]][engine] for engine in engines]
        return [
            " / ".join(milliseconds(f["first_result"]) for f in figures),
            " / ".join(f"{f['memory'] / 1e6:.0f}" for f in figures),
            " / ".join(f"{result.deployed_bytes[engine] / 1e6:.1f}" for engine in engines),
            f"{result.compile_seconds:.1f} s, {result.compile_bytes / 1e6:.0f} MB",
            f"{result.error:.0e}",
        ]

    columns = ["First result, ms", "Peak memory, MB", "Deployed, MB", "Compile", "Error"]
    print_table(f"Other costs, as {' / '.join(titles)}:", columns, results, costs_row)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, help="a folder of .onnx files (default: export a standard set)")
    add("--only", nargs="+", default=[""], help="models whose names contain one of these")
    add("--skip", nargs="+", default=[], help="leave out names that contain one of these")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--peers", nargs="+", choices=list(TITLES)[1:], default=list(TITLES)[1:])
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.5, help="how long one engine's turn lasts")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--compile-options", default="", help="such as --compile-options='--target x86-avx2'")
    add("--json", type=Path, help="also write the figures to this file")
    return parser.parse_args()


def main() -> int:
    options = parse_options()

    def wanted(name: str) -> bool:
        return any(w in name for w in options.only) and not any(w in name for w in options.skip)

    folder = options.models or ROOT / "build/networks"
    if not options.models:
        networks.export(folder, wanted)
    models = [model for model in sorted(folder.glob("*.onnx")) if wanted(model.stem)]
    results = []
    for model in models:
        print(f"{model.stem}...", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                results.append(benchmark(options, model, Path(scratch)))
            except RuntimeError as failure:
                print(f"{model.stem} is left out: {failure}")
    print_report(options, results)
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    return 0 if models and len(results) == len(models) else 1


if __name__ == "__main__":
    sys.exit(main())
