#!/usr/bin/env python3
"""Compares castnn with its peers on this CPU, in up to three steps.

  compile   builds each model's bundle and inputs, and notes what that cost
  measure   has the engines take turns, and saves the figures after each model
  report    prints the saved figures as Markdown, and draws them

Needs `tools/setup.sh models`, and an otherwise idle machine.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import chart
import networks
import numpy as np
import onnx
import tables
from engines import Engine, EngineError, cpu_name, take_turns
from figures import TITLES, ByEngine, Figures, ModelFigures
from mobile_peers import CONVERTERS
from synthetic import random_array

ROOT = Path(__file__).resolve().parents[1]
STEPS = ["compile", "measure", "report"]


def in_another_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Keeps this process small: its peak memory counts toward that of a program that it starts."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def is_wanted(options: argparse.Namespace, name: str) -> bool:
    return any(w in name for w in options.only) and not any(w in name for w in options.skip)


def find_models(options: argparse.Namespace) -> list[Path]:
    if not options.models:
        in_another_process(networks.export, ROOT / "build/networks", partial(is_wanted, options))
    folders = options.models or [ROOT / "build/networks"]
    found = [model.resolve() for folder in folders for model in sorted(folder.glob("*.onnx"))]
    return [model for model in found if is_wanted(options, model.stem)]


def suite_entry(model: Path) -> Any:
    """A suite.json may give each model of its folder `shapes` and `const`, by input name."""
    suite = model.with_name("suite.json")
    return json.loads(suite.read_text()).get(model.stem, {}) if suite.exists() else {}


def prepare_peers(model: Path, folder: Path) -> Path:
    """Writes the inputs, and gives the peers' model, which knows as many sizes as castnn did."""
    proto, entry = onnx.load(model, load_external_data=False), suite_entry(model)
    inputs = json.loads((folder / "net/net.json").read_text())["inputs"]
    shapes = {tensor["name"]: tensor["shape"] for tensor in inputs}
    random, feed, has_unknown_sizes = np.random.default_rng(0), {}, False
    for value in proto.graph.input:
        kind = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if value.name in entry.get("const", {}):
            feed[value.name] = np.array(entry["const"][value.name], dtype)
        elif (shape := shapes.get(value.name)) is not None:
            feed[value.name] = random_array(random, dtype, shape, integers=2)
            for dim, size in zip(kind.shape.dim, shape, strict=False):
                has_unknown_sizes |= dim.dim_value != size
                dim.dim_value = size
    np.savez(folder / "feed.npz", allow_pickle=False, **feed)
    # With fixed sizes the peers refuse a branch that is wrong for them, though it is never taken.
    if not has_unknown_sizes or any(node.op_type == "If" for node in proto.graph.node):
        return model
    onnx.load_external_data_for_model(proto, str(model.parent))
    onnx.save(proto, folder / "fixed.onnx")
    return folder / "fixed.onnx"


def compile_model(options: argparse.Namespace, model: Path) -> bool:
    folder, entry = options.work / model.stem, suite_entry(model)
    (folder / "compiled.json").unlink(missing_ok=True)
    command = [options.castnn, "compile", model, "-o", folder / "net", "--name", "net"]
    command += [f"--shape={k}={'x'.join(map(str, v))}" for k, v in entry.get("shapes", {}).items()]
    command += [f"--const={name}={value}" for name, value in entry.get("const", {}).items()]
    command += ["--target=x86-avx2"] * options.avx2 + shlex.split(options.compile_options)
    began = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    compiled = {"seconds": time.perf_counter() - began, "bytes": usage.ru_maxrss * 1024}
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode == 0:
        peers = {"model": str(in_another_process(prepare_peers, model, folder))}
        (folder / "compiled.json").write_text(json.dumps(compiled | peers))
    return process.returncode == 0


def keep_least(costs: ByEngine, engine: str, value: float) -> None:
    costs[engine] = min(costs.get(engine, value), value)


def measure_model(options: argparse.Namespace, folder: Path) -> ModelFigures:
    compiled = json.loads((folder / "compiled.json").read_text())
    result = ModelFigures(compiled["seconds"], compiled["bytes"])
    files = {"castnn": [folder / "net/libnet.so"]}
    if json.loads((folder / "net/net.json").read_text())["weights"] == "external":
        files["castnn"].append(folder / "net/net_weights.bin")
    for peer in options.peers:
        model = Path(compiled["model"])
        files[peer] = CONVERTERS[peer](model, folder) if peer in CONVERTERS else [model]
    # Reading each file gives its size, and leaves it in the page cache for every engine alike.
    sizes = {file: len(file.read_bytes()) for file in set().union(*files.values())}

    def start(name: str, threads: int) -> Engine:
        engine = Engine(
            name, folder / "net" if name == "castnn" else files[name][0], folder, threads
        )
        if threads == options.threads[0]:
            keep_least(result.first_result, name, engine.costs["first_result"])
            keep_least(result.memory, name, engine.costs["memory"])
        result.deployed[name] = engine.costs["runtime_bytes"] + sum(sizes[f] for f in files[name])
        return engine

    for threads in options.threads:
        with ExitStack() as stack:
            engines = {}
            for name in list(files):
                try:
                    engines[name] = stack.enter_context(closing(start(name, threads)))
                except EngineError as failure:
                    if name == "castnn":
                        raise
                    print(f"{folder.name}: {failure}", file=sys.stderr)
                    del files[name]
            result.latency[str(threads)] = take_turns(engines, options.rounds, options.seconds)
    for name in list(files) * (options.starts - 1):
        start(name, options.threads[0]).close()

    if len(files) > 1:
        ours, theirs = (np.load(folder / f"{e}.npy").astype(float) for e in list(files)[:2])
        result.error = float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) or 1))
    return result


def describe_setup(options: argparse.Namespace, folders: list[Path]) -> str:
    targets = {json.loads((folder / "net/net.json").read_text())["target"] for folder in folders}
    if len(targets) != 1 or (options.avx2 and targets != {"x86-avx2"}):
        sys.exit(f"{options.work} has bundles for {sorted(targets)}; run the compile step again")
    peers = [
        f"{TITLES[peer]} {version(peer)}" + " held to AVX2" * (options.avx2 and peer == "openvino")
        for peer in options.peers
    ]
    return f"{cpu_name()}; castnn for {targets.pop()}, {', '.join(peers)}"


def measure(options: argparse.Namespace, models: list[Path]) -> bool:
    """Keeps the saved figures of other models, if they are from the same setup."""
    if options.avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    folders = [options.work / model.stem for model in models]
    ready = [folder for folder in folders if (folder / "compiled.json").exists()]
    figures = Figures(describe_setup(options, ready), options.peers)
    if options.json.exists() and (saved := Figures.load(options.json)).setup == figures.setup:
        figures = saved
    for folder in folders:
        figures.models.pop(folder.name, None)
        began = time.perf_counter()
        try:
            figures.models[folder.name] = measure_model(options, folder)
            print(
                f"{folder.name}: measured in {time.perf_counter() - began:.0f} s", file=sys.stderr
            )
        except (EngineError, FileNotFoundError, subprocess.CalledProcessError) as failure:
            print(f"{folder.name} is left out: {failure}", file=sys.stderr)
        figures.save(options.json)
    return all(folder.name in figures.models for folder in folders)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help="by default all three")
    add("--models", nargs="+", type=Path, help="folders of .onnx files (default: a standard set)")
    add("--only", nargs="+", default=[""], help="models whose names contain one of these")
    add("--skip", nargs="+", default=[], help="leave out names that contain one of these")
    add("--avx2", action="store_true", help="x86-avx2 against OpenVINO alone, held to AVX2")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--peers", nargs="+", choices=list(TITLES)[1:], help="default: the first two")
    add("--rounds", type=int, default=7, help="a latency is the median of this many turns")
    add("--seconds", type=float, default=0.12, help="how long one engine's turn lasts")
    add("--starts", type=int, default=2, help="the first result is the fastest of this many")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--compile-options", default="", help="such as --compile-options='--optimize size'")
    add("--work", type=Path, default=ROOT / "build/compare", help="the folder for the bundles")
    add("--json", type=Path, help="the file of figures (default: in the folder for the bundles)")
    add("--chart", type=Path, help="the SVG file to draw")
    options = parser.parse_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"there is no step {', '.join(unknown)}")
    options.steps = options.steps or STEPS
    options.work = options.work.resolve()
    options.peers = options.peers or (["openvino"] if options.avx2 else list(TITLES)[1:3])
    options.json = options.json or options.work / ("avx2.json" if options.avx2 else "figures.json")
    return options


def main() -> int:
    options, results = parse_options(), []
    models = [] if options.steps == ["report"] else find_models(options)
    if "compile" in options.steps:
        for model in models:
            print(f"{model.stem}: compiling", file=sys.stderr)
            results.append(compile_model(options, model))
    if "measure" in options.steps:
        results.append(measure(options, models))
    if "report" in options.steps:
        figures = Figures.load(options.json)
        figures.models = {k: v for k, v in figures.models.items() if is_wanted(options, k)}
        print(tables.markdown(figures))
        if options.chart:
            options.chart.write_text(chart.svg(figures))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
