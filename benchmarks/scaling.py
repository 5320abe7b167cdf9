#!/usr/bin/env python3
"""Shows how the time and memory of `castnn compile` grow with a model's nodes and weights.

Each family of models is compiled to source at two sizes, the second ten times the first. Growth is
linear if the time rises tenfold at most. Memory is compared with three times the packed weights
plus 300 MB.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto
from synthetic import Network

MB = 10**6
DEFAULT_CASTNN = Path(__file__).resolve().parents[1] / "build" / "bin" / "castnn"


def residual_convolutions(net: Network, nodes: int) -> list[int]:
    x = "x"
    for _ in range(nodes // 4):
        y = net.add("Conv", x, net.weight(16, 16, 3, 3), pads=[1] * 4)
        scale, bias, mean = (net.weight(16) for _ in range(3))
        variance = net.constant(1 + net.random.random(16, np.float32))
        y = net.add("BatchNormalization", y, scale, bias, mean, variance)
        x = net.add("Relu", net.add("Add", x, y))
    return [1, 16, 14, 14]


def elementwise_chain(net: Network, nodes: int) -> list[int]:
    x = "x"
    for _ in range(nodes // 2):
        x = net.add("Tanh", net.add("Add", x, net.weight(64)))
    return [8, 64]


def parallel_branches(net: Network, nodes: int) -> list[int]:
    """Every branch is live until the end, which is the worst case for the memory plan."""
    branches = [net.add("Softmax", net.add("Mul", "x", net.weight(64))) for _ in range(nodes // 3)]
    total = net.add("Concat", *(net.add("MatMul", y, y) for y in branches), axis=0)
    net.add("ReduceMax", total)
    return [64, 64]


def transformer_layers(net: Network, nodes: int) -> list[int]:
    x, tokens, width, heads = "x", 24, 32, 2

    def dense(y: str) -> str:
        return net.add("Add", net.add("MatMul", y, net.weight(width, width)), net.weight(width))

    def head(y: str, order: list[int]) -> str:
        y = net.add("Reshape", dense(y), net.constant([tokens, heads, -1]))
        return net.add("Transpose", y, perm=order)

    while len(net.nodes) < nodes:
        y = net.add("LayerNormalization", x, net.weight(width))
        scores = net.add("MatMul", head(y, [1, 0, 2]), head(y, [1, 2, 0]))
        y = net.add("MatMul", net.add("Softmax", scores), head(y, [1, 0, 2]))
        y = net.add("Transpose", y, perm=[1, 0, 2])
        x = net.add("Add", x, dense(net.add("Reshape", y, net.constant([tokens, width]))))
    return [tokens, width]


def dense_layers(net: Network, megabytes: int) -> list[int]:
    """The weights are transposed and scaled, so every one of them is rewritten before packing."""
    x, width = "x", 2500
    for _ in range(megabytes * MB // (4 * width * width)):
        y = net.add("Gemm", x, net.weight(width, width), transB=1)
        x = net.add("Relu", net.add("Mul", y, net.weight(width)))
    return [4, width]


def half_layers(net: Network, megabytes: int) -> list[int]:
    x, width = "x", 2500
    for _ in range(megabytes * MB // (2 * width * width)):
        weights = net.constant(net.random.random((width, width), np.float32).astype(np.float16))
        x = net.add("Relu", net.add("MatMul", x, net.add("Cast", weights, to=TensorProto.FLOAT)))
    return [4, width]


def nibble_layers(net: Network, megabytes: int) -> list[int]:
    """Four bits for each weight, which would take eight times the memory as floats."""
    x, width, block = "x", 4096, 128
    sizes = {"K": width, "N": width, "bits": 4, "block_size": block}
    for _ in range(round(megabytes * MB / (width * width / 2))):
        codes = net.constant(
            net.random.integers(0, 256, (width, width // block, block // 2), np.uint8)
        )
        scales = net.weight(width, width // block)
        x = net.add("MatMulNBits", x, codes, scales, domain="com.microsoft", **sizes)
    return [1, width]


Family = Callable[[Network, int], list[int]]
FAMILIES: list[tuple[Family, int, str]] = [
    (residual_convolutions, 500, "nodes"),
    (elementwise_chain, 500, "nodes"),
    (parallel_branches, 500, "nodes"),
    (transformer_layers, 500, "nodes"),
    (dense_layers, 100, "MB"),
    (half_layers, 100, "MB"),
    (nibble_layers, 100, "MB"),
]


def write_model(family: Family, size: int, path: Path) -> None:
    net = Network()
    net.save(family(net, size), path)


def measure(options: argparse.Namespace, family: Family, size: int) -> tuple[float, float, float]:
    """CPU seconds, the peak of resident memory and the packed weights, both in MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child inherits its parent's peak, so this process never holds the weights.
        writer = multiprocessing.Process(target=write_model, args=(family, size, folder / "m.onnx"))
        writer.start()
        writer.join()
        command = [options.castnn, "compile", folder / "m.onnx", "-o", folder / "out"]
        command += ["--emit", "source", "--target", options.target]
        command += ["--precision", options.precision]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"castnn failed on {family.__name__} at {size}")
        weights = json.loads((folder / "out" / "m.json").read_text())["weight_bytes"]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MB, weights / MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--castnn", type=Path, default=DEFAULT_CASTNN)
    parser.add_argument("--target", default="native")
    parser.add_argument("--precision", default="fp32")
    options = parser.parse_args()
    print("| Model | Size | CPU time | Growth | Peak memory | Limit |")
    print("| --- | --- | --- | --- | --- | --- |")
    for family, small, unit in FAMILIES:
        earlier = None
        for size in (small, 10 * small):
            seconds, peak, weights = measure(options, family, size)
            growth = f"{seconds / earlier:.1f}x" if earlier else ""
            earlier = seconds
            print(
                f"| {family.__name__.replace('_', ' ')} | {size:,} {unit} | {seconds:.2f} s "
                f"| {growth} | {peak:,.0f} MB | {3 * weights + 300:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
