"""Models with ranges of sizes and seeded weights, written as a folder that ranges.py takes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from synthetic import Network


def _convolution(net: Network, x: str, shape: list[int], stride: int = 1, group: int = 1) -> str:
    """`shape` is that of the weights, without its last axis."""
    filters, depth, side = shape
    weights = net.weight(*shape, side, scale=(depth * side * side) ** -0.5)
    window = {"pads": [side // 2] * 4, "strides": [stride] * 2, "group": group}
    return net.add("Conv", x, weights, net.weight(filters, scale=0.1), **window)


def residual_network(net: Network) -> None:
    x, channels = _convolution(net, "x", [32, 3, 3], stride=2), 32
    for _ in range(3):
        x = net.add("Relu", _convolution(net, x, [2 * channels, channels, 3], stride=2))
        channels *= 2
        y = net.add("Relu", _convolution(net, x, [channels, channels, 3]))
        x = net.add("Relu", net.add("Add", x, _convolution(net, y, [channels, channels, 3])))


def mobile_network(net: Network) -> None:
    x, channels = _convolution(net, "x", [16, 3, 3], stride=2), 16
    for filters, stride in [(24, 2), (24, 1), (48, 2), (48, 1), (96, 2), (96, 1)]:
        wide = 4 * channels
        x = net.add("HardSwish", _convolution(net, x, [wide, channels, 1]))
        x = net.add("HardSwish", _convolution(net, x, [wide, 1, 3], stride, group=wide))
        x, channels = _convolution(net, x, [filters, wide, 1]), filters
    net.add("GlobalAveragePool", x)


def text_encoder(net: Network) -> None:
    x, width, heads = "x", 384, 12

    def dense(y: str, rows: int = width, columns: int = width) -> str:
        y = net.add("MatMul", y, net.weight(rows, columns, scale=rows**-0.5))
        return net.add("Add", y, net.weight(columns, scale=0.1))

    def head(y: str, order: list[int]) -> str:
        y = net.add("Reshape", dense(y), net.constant([0, 0, heads, width // heads]))
        return net.add("Transpose", y, perm=order)

    def residual(y: str, change: str) -> str:
        scale = net.constant(np.ones(width, np.float32))
        return net.add("LayerNormalization", net.add("Add", y, change), scale)

    for _ in range(4):
        scores = net.add("MatMul", head(x, [0, 2, 1, 3]), head(x, [0, 2, 3, 1]))
        scores = net.add("Mul", scores, net.constant(np.float32((width / heads) ** -0.5)))
        y = net.add("MatMul", net.add("Softmax", scores), head(x, [0, 2, 1, 3]))
        y = net.add("Transpose", y, perm=[0, 2, 1, 3])
        x = residual(x, dense(net.add("Reshape", y, net.constant([0, 0, width]))))
        x = residual(x, dense(net.add("Relu", dense(x, columns=4 * width)), rows=4 * width))


def bidirectional_lstm(net: Network) -> None:
    weights = [net.weight(2, 4 * 128, depth, scale=depth**-0.5) for depth in (64, 128)]
    net.add("LSTM", "x", *weights, hidden_size=128, direction="bidirectional")


@dataclass
class Workload:
    build: Callable[[Network], None]
    shape: list[int | str]
    ranges: dict[str, str]
    inputs: list[list[int]]


PICTURE: list[int | str] = [1, 3, "height", "width"]
WORKLOADS = [
    Workload(
        residual_network,
        PICTURE,
        {"height": "32..960/32", "width": "32..960/32"},
        [[1, 3, 64, 96], [1, 3, 352, 480]],
    ),
    Workload(
        mobile_network,
        PICTURE,
        {"height": "16..1024", "width": "16..1024"},
        [[1, 3, 75, 100], [1, 3, 375, 500]],
    ),
    Workload(
        text_encoder,
        ["batch", "tokens", 384],
        {"batch": "1..32", "tokens": "1..256"},
        [[1, 9, 384], [4, 65, 384]],
    ),
    Workload(
        bidirectional_lstm,
        ["steps", "batch", 64],
        {"batch": "1..16", "steps": "1..512"},
        [[12, 1, 64], [150, 5, 64]],
    ),
]


def write_suite(folder: Path, wanted: Callable[[str], bool]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    suite = {}
    for workload in WORKLOADS:
        if not wanted(name := workload.build.__name__):
            continue
        workload.build(net := Network())
        net.save(workload.shape, folder / f"{name}.onnx")
        for number, shape in enumerate(workload.inputs):
            x = net.random.standard_normal(shape, np.float32)
            np.savez(folder / f"{name}.{number}.npz", x=x)
        suite[name] = {"args": [f"--dim={size}={text}" for size, text in workload.ranges.items()]}
    (folder / "suite.json").write_text(json.dumps(suite))
