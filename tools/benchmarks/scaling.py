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
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MB = 10**6
DEFAULT_CASTNN = Path(__file__).resolve().parents[2] / "build" / "bin" / "castnn"


class Network:
    """Collects nodes and seeded weights; the input is named x."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def weight(self, *shape: int) -> str:
        values = self.random.random(shape, np.float32)
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def save(self, shape: list[int], path: Path) -> None:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        y = helper.make_empty_tensor_value_info(self.nodes[-1].output[0])
        graph = helper.make_graph(self.nodes, "scaling", [x], [y], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
        onnx.save(model, path, save_as_external_data=True, location="weights")


def residual_convolutions(net: Network, nodes: int) -> list[int]:
    x = "x"
    for _ in range(nodes // 4):
        y = net.add("Conv", x, net.weight(16, 16, 3, 3), pads=[1] * 4)
        y = net.add("BatchNormalization", y, *(net.weight(16) for _ in range(4)))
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


def dense_layers(net: Network, megabytes: int) -> list[int]:
    """The weights are transposed and scaled, so every one of them is rewritten before packing."""
    x, width = "x", 2500
    for _ in range(megabytes * MB // (4 * width * width)):
        y = net.add("Gemm", x, net.weight(width, width), transB=1)
        x = net.add("Relu", net.add("Mul", y, net.weight(width)))
    return [4, width]


Family = Callable[[Network, int], list[int]]
FAMILIES: list[tuple[Family, int, str]] = [
    (residual_convolutions, 500, "nodes"),
    (elementwise_chain, 500, "nodes"),
    (parallel_branches, 500, "nodes"),
    (dense_layers, 100, "MB"),
]


def write_model(family: Family, size: int, path: Path) -> None:
    net = Network()
    net.save(family(net, size), path)


def measure(castnn: Path, family: Family, size: int) -> tuple[float, float, float]:
    """CPU seconds, the peak of resident memory and the packed weights, both in MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child inherits its parent's peak, so this process never holds the weights.
        writer = multiprocessing.Process(target=write_model, args=(family, size, folder / "m.onnx"))
        writer.start()
        writer.join()
        command = [castnn, "compile", folder / "m.onnx", "-o", folder / "out", "--emit", "source"]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"castnn failed on {family.__name__} at {size}")
        weights = json.loads((folder / "out" / "m.json").read_text())["weight_bytes"]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MB, weights / MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--castnn", type=Path, default=DEFAULT_CASTNN)
    castnn = parser.parse_args().castnn
    print("| Model | Size | CPU time | Growth | Peak memory | Limit |")
    print("| --- | --- | --- | --- | --- | --- |")
    for family, small, unit in FAMILIES:
        earlier = None
        for size in (small, 10 * small):
            seconds, peak, weights = measure(castnn, family, size)
            growth = f"{seconds / earlier:.1f}x" if earlier else ""
            earlier = seconds
            print(
                f"| {family.__name__.replace('_', ' ')} | {size:,} {unit} | {seconds:.2f} s "
                f"| {growth} | {peak:,.0f} MB | {3 * weights + 300:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
