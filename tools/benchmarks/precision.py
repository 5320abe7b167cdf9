#!/usr/bin/env python3
"""Measures speed, error and the size of the weights in each precision, beside OpenVINO's fp32 and
bf16, and prints Markdown tables.

The engines take turns, and a latency is the median over the rounds. An error is the relative L2
distance of the first output from castnn's in fp32. Needs `tools/setup.sh models`, and an otherwise
idle machine.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import networks
import numpy as np
import onnx
from engines import Engine
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
CPU = Path("/proc/cpuinfo").read_text()


def write_decoder(path: Path) -> None:
    """One row through 100 million weights, as a language model's layers take one token."""
    random, width, layers = np.random.default_rng(0), 2048, 24
    weights = random.standard_normal((layers, width, width), np.float32) * (2 / width) ** 0.5
    nodes = []
    for k in range(layers):
        nodes.append(helper.make_node("MatMul", [f"x{k}", f"w{k}"], [f"y{k}"], f"matmul{k}"))
        nodes.append(helper.make_node("Relu", [f"y{k}"], [f"x{k + 1}"]))
    x, y = (helper.make_tensor_value_info(f"x{k}", 1, [1, width]) for k in (0, layers))
    initializers = [numpy_helper.from_array(w, f"w{k}") for k, w in enumerate(weights)]
    graph = helper.make_graph(nodes, "decoder", [x], [y], initializers)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path
    )


def random_feed(model: onnx.ModelProto, seed: int) -> dict[str, Any]:
    random, feed = np.random.default_rng(seed), {}
    for value in model.graph.input:
        kind = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        shape = [dim.dim_value for dim in kind.shape.dim]
        drawn = random.normal(size=shape) if dtype.kind == "f" else random.integers(999, size=shape)
        feed[value.name] = drawn.astype(dtype)
    return feed


def quantize_weights(source: Path, path: Path) -> None:
    """To int8, with a scale for each output channel."""
    model = onnx.load(source)
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in list(model.graph.node):
        if node.op_type in ("Conv", "MatMul") and node.input[1] in initializers:
            name = node.input[1]
            tensor, axis = initializers.pop(name), 0 if node.op_type == "Conv" else -1
            weights = numpy_helper.to_array(tensor)
            channels = np.moveaxis(weights, axis, -1)
            scales = np.abs(channels).max(tuple(range(weights.ndim - 1))) / 127
            codes = np.moveaxis(np.round(channels / scales), -1, axis).astype(np.int8)
            parts = [f"{name}.codes", f"{name}.scales"]
            tensor.CopyFrom(numpy_helper.from_array(codes, parts[0]))
            model.graph.initializer.append(numpy_helper.from_array(scales, parts[1]))
            model.graph.node.insert(
                0, helper.make_node("DequantizeLinear", parts, [name], axis=axis)
            )
    onnx.save(model, path)


def quantize_to_nibbles(source: Path, path: Path) -> None:
    """The weights of matmuls, in blocks of 32. A convolutional network gets no such model."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = onnx.load(source)
    if all(node.op_type != "Conv" for node in model.graph.node):
        quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))


def quantize_fully(source: Path, path: Path) -> None:
    """Statically for a convolutional network, and else dynamically."""
    from onnxruntime import quantization

    model, types = onnx.load(source), quantization.QuantType
    if all(node.op_type != "Conv" for node in model.graph.node):
        quantization.quantize_dynamic(source, path, weight_type=types.QInt8)
        return
    feeds = (random_feed(model, seed) for seed in range(1, 5))
    reader = argparse.Namespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(
        source, path, reader, per_channel=True, activation_type=types.QUInt8
    )


@dataclass
class Variant:
    title: str
    engine: str = "castnn"
    precision: str = "fp32"
    target: str = "native"
    convert: Callable[[Path, Path], None] | None = None
    environment: dict[str, str] = field(default_factory=dict)
    cpu_flag: str = ""
    """Without it, the variant is left out."""


VARIANTS = {
    "fp32": Variant("fp32"),
    "fp16": Variant("`--precision fp16`", precision="fp16"),
    "bf16": Variant("`--precision bf16`", precision="bf16"),
    "bf16-dot": Variant(
        "the same with `--target x86-avx512`",
        precision="bf16",
        target="x86-avx512",
        cpu_flag="amx_bf16",  # Elsewhere `native` is the same.
    ),
    "weights8": Variant("int8 weights", convert=quantize_weights),
    "weights4": Variant("int4 weights", convert=quantize_to_nibbles),
    "int8": Variant("int8 throughout", convert=quantize_fully),
    "openvino": Variant("OpenVINO, fp32", "openvino"),
    "openvino-bf16": Variant("OpenVINO, bf16", "openvino:bf16", cpu_flag="avx512_bf16"),
    "openvino-no-amx": Variant(
        "OpenVINO, bf16 without AMX",
        "openvino:bf16",
        environment={"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"},
        cpu_flag="amx_bf16",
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
            with mock.patch.dict(os.environ, VARIANTS[key].environment):
                engine = Engine(VARIANTS[key].engine, source, folder / key, options.threads)
            engines[key] = stack.enter_context(closing(engine))
        rounds = [
            {key: engine.latency(options.seconds) for key, engine in engines.items()}
            for _ in range(options.rounds)
        ]

    cells, exact = {}, np.load(folder / "fp32/castnn.npy").astype(float)
    for key, source in sources.items():
        result = np.load(folder / key / f"{VARIANTS[key].engine}.npy")
        error = np.linalg.norm(result - exact) / np.linalg.norm(exact)
        latency = statistics.median(turn[key] for turn in rounds)
        cells[key] = f"{latency * 1e3:.3g} ms" + f", {error:.0e}" * (key != "fp32")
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

    name = next((line.partition(": ")[2] for line in CPU.splitlines() if "model name" in line), "")
    print(f"{name}; threads: {options.threads}. Latency, error and weights:\n")
    rows = [["Precision", *(model.stem for model in models)], ["---"] * (len(models) + 1)]
    rows += [[VARIANTS[key].title, *(cells.get(key, "") for cells in columns)] for key in keys]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
