#!/usr/bin/env python3
"""Measures speed, error and the size of the weights in each precision, beside OpenVINO's fp32,
bf16 and int8, and prints Markdown tables.

The engines take turns, and a latency is the median over the rounds. An error is the relative L2
distance of the first output from castnn's in fp32. Needs `tools/setup.sh models`, and an otherwise
idle machine.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import networks
import numpy as np
import onnx
from engines import Engine, cpu_name, take_turns
from quantize import quantize_fully, quantize_to_nibbles, quantize_weights
from synthetic import Network, random_feed
from tables import table

ROOT = Path(__file__).resolve().parents[1]
CPU = Path("/proc/cpuinfo").read_text()


def write_decoder(path: Path) -> None:
    """One row through 100 million weights, as a language model's layers take one token."""
    net, x, width = Network(), "x", 2048
    for _ in range(24):
        x = net.add(
            "Relu", net.add("MatMul", x, net.weight(width, width, scale=(2 / width) ** 0.5))
        )
    net.save([1, width], path)


@dataclass
class Variant:
    title: str
    engine: str = "castnn"
    precision: str = "fp32"
    target: str = "native"
    convert: Callable[[Path, Path], None] | None = None
    cpu_flag: str = ""
    """Without it, the variant is left out."""


VARIANTS = {
    "fp32": Variant("fp32"),
    "fp16": Variant("`--precision fp16`", precision="fp16"),
    "bf16": Variant("`--precision bf16`", precision="bf16"),
    "weights8": Variant("int8 weights", convert=quantize_weights),
    "weights4": Variant("int4 weights", convert=quantize_to_nibbles),
    "int8": Variant("int8 throughout", convert=quantize_fully),
    "int8-vnni": Variant(
        "the same with `--target x86-avx512`",
        target="x86-avx512",
        convert=quantize_fully,
        cpu_flag="amx_int8",  # Elsewhere `native` is the same.
    ),
    "openvino": Variant("OpenVINO, fp32", "openvino"),
    "openvino-bf16": Variant("OpenVINO, bf16", "openvino:bf16", cpu_flag="avx512_bf16"),
    "openvino-int8": Variant("OpenVINO, int8", "openvino", convert=quantize_fully),
    "openvino-int8-bf16": Variant(
        "OpenVINO, int8 and bf16", "openvino:bf16", convert=quantize_fully, cpu_flag="avx512_bf16"
    ),
}


def prepare(options: argparse.Namespace, model: Path, key: str) -> Path | None:
    """What the variant's engine loads; None if the model has no such variant."""
    logging.disable(logging.WARNING)  # ONNX Runtime's quantisers name every node.
    variant = VARIANTS[key]
    folder: Path = options.work / model.stem / key
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "feed.npz", allow_pickle=False, **random_feed(onnx.load(model), seed=0))
    if variant.convert:
        variant.convert(model, model := folder / "model.onnx")
    if variant.engine != "castnn" or not model.exists():
        return model if model.exists() else None
    command = [options.castnn, "compile", model, "-o", folder / "net", "--name", "net"]
    subprocess.run(
        [*command, "--precision", variant.precision, "--target", variant.target], check=True
    )
    return folder / "net"


def measure(options: argparse.Namespace, folder: Path, sources: dict[str, Path]) -> dict[str, str]:
    """The model's cell in each variant's row."""
    with ExitStack() as stack:
        engines = {}
        for key, source in sources.items():
            engine = Engine(VARIANTS[key].engine, source, folder / key, options.threads)
            engines[key] = stack.enter_context(closing(engine))
        latencies = take_turns(engines, options.rounds, options.seconds)

    cells, exact = {}, np.load(folder / "fp32/castnn.npy").astype(float)
    for key, source in sources.items():
        result = np.load(folder / key / f"{VARIANTS[key].engine}.npy")
        error = np.linalg.norm(result - exact) / np.linalg.norm(exact)
        cells[key] = f"{latencies[key] * 1e3:.3g} ms" + f", {error:.0e}" * (key != "fp32")
        if source.is_dir():
            weights = json.loads((source / "net.json").read_text())["weight_bytes"]
            cells[key] += f", {weights / 1e6:.0f} MB"
    return cells


def find_models(options: argparse.Namespace, pool: ProcessPoolExecutor) -> list[Path]:
    if options.models:
        return [model.resolve() for model in options.models]
    folder, names = ROOT / "build/networks", ["resnet50", "mobilenet_v2", "minilm"]
    options.work.mkdir(parents=True, exist_ok=True)
    jobs = [pool.submit(networks.export, folder, {name}.__contains__) for name in names]
    write_decoder(options.work / "decoder.onnx")
    for job in jobs:
        job.result()
    return [*(folder / f"{name}.onnx" for name in names), options.work / "decoder.onnx"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "models", nargs="*", type=Path, help="fp32 models of fixed shapes (default: a standard set)"
    )
    add("--variants", nargs="+", choices=list(VARIANTS), default=list(VARIANTS))
    add("--threads", type=int, default=1)
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=0.12, help="how long one engine's turn lasts")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--work", type=Path, default=ROOT / "build/precision", help="the folder for the bundles")
    options = parser.parse_args()
    keys = [
        k for k, v in VARIANTS.items() if k in ["fp32", *options.variants] and v.cpu_flag in CPU
    ]

    with ProcessPoolExecutor() as pool:
        models = find_models(options, pool)
        jobs = {m: {key: pool.submit(prepare, options, m, key) for key in keys} for m in models}
    columns = []
    for model in models:
        print(f"{model.stem}: measuring", file=sys.stderr)
        sources = {key: path for key, job in jobs[model].items() if (path := job.result())}
        columns.append(measure(options, options.work / model.stem, sources))

    print(f"{cpu_name()}; threads: {options.threads}. Latency, error and weights:\n")
    rows = [[VARIANTS[key].title, *(cells.get(key, "") for cells in columns)] for key in keys]
    print(table(["Precision", *(model.stem for model in models)], rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
