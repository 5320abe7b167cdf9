"""Ordinary layers, by family: several axes, modes, number types and awkward sizes of each."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from layer_graphs import Node, boxes, integers, w, x
from onnx import TensorProto

Layers = Iterator[Node]
PICTURE = (1, 3, 600, 800)
FEATURES = (1, 48, 100, 100)


def within_network(layer: Callable[[Node], Node], channels: int, *sizes: int) -> Node:
    """Between two pointwise convolutions, so that the layer has the layout that castnn prefers."""
    ones = [1] * len(sizes)
    inner = layer(Node("Conv", x(1, 8, *sizes), w(channels, 8, *ones)))
    return Node("Conv", inner, w(8, channels, *ones))


def convolution(data: Any, *filters: int, dilation: int = 1, **attributes: Any) -> Node:
    pads = [size // 2 * dilation for size in filters[2:]] * 2
    if dilation > 1:
        attributes["dilations"] = [dilation] * len(filters[2:])
    return Node("Conv", data, w(*filters), pads=pads, **attributes)


def elementwise() -> Layers:
    anywhere = "Sin Cos Tan Atan Sinh Cosh Asinh Erf Tanh Exp Sigmoid Softplus Softsign Mish Elu"
    for name in f"{anywhere} Selu Celu Gelu HardSwish Sign Floor IsNaN".split():
        yield Node(name, x(700, 999))
    for name in ("Asin", "Acos", "Atanh", "Log", "Sqrt", "Reciprocal"):
        yield Node(name, x(700, 999, low=0.1, high=0.9))
    for name in ("Sin", "Exp", "Log", "Sqrt", "Tanh", "Abs"):
        yield Node(name, x(500, 600, dtype="float64", low=0.1))
    yield Node("Pow", x(700, 999, low=0.1), x(700, 999))
    yield Node("Pow", x(700, 999, low=0.1), 0.45)
    yield Node("Mod", x(700, 999), x(700, 999, low=1), fmod=1)
    for dtype in ("float64", "int32", "int64", "uint8"):
        for name in ("Add", "Max", "Less"):
            yield Node(name, integers(700, 999, dtype=dtype), integers(999, dtype=dtype))
    yield Node("Div", integers(700, 999, dtype="int32"), np.int32(7))
    yield Node("Equal", integers(700, 999), 3)
    yield Node("And", x(700, 999, dtype="bool"), x(700, 999, dtype="bool"))
    yield Node("Where", x(700, 999, dtype="bool"), integers(700, 999), 0)
    for source in ("int64", "uint8", "bool", "float64"):
        yield Node("Cast", integers(700, 999, dtype=source), to=TensorProto.FLOAT)
    for target in (TensorProto.INT64, TensorProto.INT8, TensorProto.FLOAT16, TensorProto.BOOL):
        yield Node("Cast", x(700, 999), to=target)


def matmuls() -> Layers:
    for dtype in ("float32", "float64"):
        yield Node("MatMul", x(1, 900, dtype=dtype), w(900, 700, dtype=dtype))
        yield Node("MatMul", x(300, 500, dtype=dtype), w(500, 200, dtype=dtype))
        yield Node("MatMul", x(12, 90, 70, dtype=dtype), x(12, 70, 90, dtype=dtype))
        yield Node("Gemm", x(200, 300, dtype=dtype), x(150, 300, dtype=dtype), transB=1)
    for dtype in ("int32", "int64"):
        yield Node("MatMul", integers(150, 200, dtype=dtype), integers(200, 170, dtype=dtype))
    yield Node("MatMul", x(1, 1500), x(1500, 1100))
    yield Node("MatMul", x(4, 1500), x(1500, 1100))
    yield Node("MatMul", x(600, 600), x(600, 600))
    yield Node("MatMul", x(40, 30000), x(30000, 40))
    yield Node("MatMul", x(100000, 3), w(3, 3))
    yield Node("MatMul", x(20000, 200), w(200, 2))
    yield Node("MatMul", x(500, 20, 20), x(500, 20, 1))
    yield Node("Gemm", x(3000, 120), x(3000, 90), transA=1)
    yield Node("Gemm", x(1, 400), x(5000, 400), transB=1)
    yield Node("Einsum", x(3000, 400), x(3000, 400), equation="nd,nd->n")
    yield Node("Einsum", x(900), x(1100), equation="i,j->ij")


def reductions() -> Layers:
    cube = (50, 300, 90)
    for axis in range(3):
        for name in ("ReduceSum", "ReduceMax", "ReduceL2"):
            yield Node(name, x(*cube), [axis])
        for name in ("ArgMax", "Softmax", "LogSoftmax"):
            yield Node(name, x(*cube), axis=axis)
        yield Node("CumSum", x(*cube), axis)
        yield Node("TopK", x(*cube), [5], axis=axis, outputs=2)
    for dtype in ("float64", "int64", "int32"):
        for axis in range(2):
            yield Node("ReduceSum", integers(800, 700, dtype=dtype), [axis])
        yield Node("CumSum", integers(800, 700, dtype=dtype), 0, reverse=1, exclusive=1)
    yield Node("ReduceMean", x(300000, 3), [1])
    yield Node("ReduceMin", x(300000, 3), [0])
    yield Node("ArgMin", x(10, 100000), axis=1, select_last_index=1)
    yield Node("ArgMax", x(100000, 10), axis=1)
    yield Node("Softmax", x(40, 6625))
    for count in (1, 100, 20000):
        yield Node("TopK", x(2, 20000), [count], outputs=2, largest=0)
    yield Node("NonZero", x(900, 800, dtype="bool"))
    yield Node("Compress", x(20000, 40), x(20000, dtype="bool"), axis=0)


def norms() -> Layers:
    def exported_group_norm(data: Any) -> Node:
        groups = Node("Reshape", data, [0, 16, -1])
        normal = Node("InstanceNormalization", groups, w(16), w(16))
        scaled = Node("Mul", Node("Reshape", normal, list(FEATURES)), w(48, 1, 1))
        return Node("Add", scaled, w(48, 1, 1))

    layers: list[Callable[[Any], Node]] = [
        exported_group_norm,
        lambda data: Node("GroupNormalization", data, w(48), w(48), num_groups=8),
        lambda data: Node("InstanceNormalization", data, w(48), w(48)),
        lambda data: Node("LRN", data, size=5),
        lambda data: Node("LpNormalization", data, axis=1),
    ]
    for layer in layers:
        yield layer(x(*FEATURES))
        yield within_network(layer, *FEATURES[1:])
    yield Node("LayerNormalization", x(30000, 24), w(24), w(24))


def movement() -> Layers:
    for order in ([0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1, 3], [0, 1, 3, 2], [3, 2, 1, 0]):
        yield Node("Transpose", x(4, 40, 96, 128), perm=order)
    for dtype in ("float32", "uint8", "int64", "float16"):
        yield Node("Transpose", integers(1024, 1500, dtype=dtype))
    yield Node("Transpose", integers(1, 600, 800, 3, dtype="uint8"), perm=[0, 3, 1, 2])
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Node("Pad", x(*PICTURE), [0, 0, 5, 5] * 2, mode=mode)
    yield Node("Pad", x(*FEATURES), [0, 0, 1, 1] * 2, mode="reflect")
    yield Node("Gather", w(9000, 300), integers(1500, below=9000))
    yield Node("Gather", x(40, 500, 30), integers(400, below=500), axis=1)
    yield Node("GatherElements", x(500, 900), integers(500, 700, below=900), axis=1)
    yield Node("ScatterND", x(9000, 100), integers(5000, 1), x(5000, 100), reduction="max")
    yield Node("ScatterElements", x(900, 64), integers(4000, 64), x(4000, 64), reduction="add")
    yield Node("Concat", x(200000, 2), x(200000, 1), axis=1)
    yield Node("Split", x(200000, 4), axis=1, num_outputs=2, outputs=2)
    yield Node("Slice", x(*PICTURE), [0, 1], [600, 800], [2, 3], [2, 2])
    yield Node("Slice", x(*PICTURE), [-1], [-801], [3], [-1])
    yield Node("Tile", x(300, 7), [20, 30])
    yield Node("Expand", x(900, 1), [900, 800])
    yield Node("Trilu", x(900, 900))
    yield Node("DepthToSpace", x(*FEATURES), blocksize=2)
    yield Node("SpaceToDepth", x(*FEATURES), blocksize=4)
    yield Node("Col2Im", x(1, 400, 2500), [50, 50], [5, 5], pads=[2] * 4)
    yield Node("Col2Im", x(2, 768, 196), [224, 224], [16, 16], strides=[16, 16])


def sampling() -> Layers:
    for mode in ("nearest", "linear", "cubic"):
        yield Node("Resize", x(*PICTURE), None, None, [1, 3, 250, 330], mode=mode)
        yield Node("GridSample", x(1, 24, 60, 60), x(1, 70, 70, 2, low=-1, high=1), mode=mode)
    for mode in ("linear", "cubic"):
        yield Node("Resize", x(*PICTURE), None, None, [1, 3, 160, 200], mode=mode, antialias=1)
    yield Node("Resize", x(*FEATURES), None, [1.0, 1, 2, 2])
    yield Node("Resize", x(1, 80, 700), None, [1.0, 1, 3], mode="linear")
    yield Node("Resize", integers(*PICTURE, dtype="uint8"), None, [1, 1, 0.6, 0.6], mode="linear")
    yield Node("GridSample", x(*PICTURE), x(1, 300, 400, 2, low=-1, high=1))
    yield Node("GridSample", x(1, 8, 16, 30, 30), x(1, 16, 30, 30, 3, low=-1, high=1))
    for ratio in (0, 2):
        regions = boxes(60, side=80), integers(60, below=1)
        sizes = {"output_height": 14, "output_width": 14, "sampling_ratio": ratio}
        yield Node("RoiAlign", x(*FEATURES), *regions, **sizes)
    yield Node("DeformConv", x(1, 40, 50, 50), w(56, 40, 3, 3), x(1, 18, 50, 50), pads=[1] * 4)
    for count, classes, threshold in ((25200, 3, 0.99), (3000, 20, 0.1), (1000, 1, 0.0)):
        scored = boxes(1, count, side=600), x(1, classes, count, low=0, high=1)
        yield Node("NonMaxSuppression", *scored, [200], [0.5], [threshold])


def pools() -> Layers:
    for name in ("MaxPool", "AveragePool"):
        for shape in (PICTURE, FEATURES):
            for size, stride in ((2, 2), (3, 2), (5, 1)):
                window: dict[str, Any] = {"kernel_shape": [size] * 2, "strides": [stride] * 2}
                yield Node(name, x(*shape), pads=[(size - 1) // 2] * 4, **window)
        yield Node(name, x(4, 60, 3000), kernel_shape=[4], strides=[4])
        yield Node(name, x(1, 20, 24, 40, 40), kernel_shape=[2] * 3, strides=[2] * 3)
        yield Node(f"Global{name}", x(1, 1000, 13, 13))
    yield Node("MaxPool", x(*FEATURES), kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield Node("MaxPool", integers(*FEATURES, dtype="uint8"), kernel_shape=[3, 3])
    yield within_network(lambda a: Node("MaxPool", a, kernel_shape=[13] * 2), 256, 40, 40)


def convolutions() -> Layers:
    for outputs, size in ((1, 1), (2, 3), (3, 9), (20, 1), (96, 1), (48, 3)):
        yield convolution(x(*FEATURES), outputs, 48, size, size)
    yield convolution(x(*FEATURES), 48, 1, 3, 3, group=48)
    yield convolution(x(*FEATURES), 48, 1, 7, 7, group=48, strides=[2, 2])
    yield convolution(x(*FEATURES), 48, 4, 3, 3, group=12)
    yield convolution(x(*FEATURES), 48, 48, 1, 7)
    yield convolution(x(*PICTURE), 3, 3, 1, 1)
    yield convolution(x(1, 1, 500, 500), 2, 1, 3, 3)
    for dilation in (2, 6, 18, 36):
        yield convolution(x(1, 128, 45, 45), 128, 128, 3, 3, dilation=dilation)
    for dilation in (1, 27, 1024):
        yield convolution(x(1, 48, 5000), 96, 48, 3, dilation=dilation)
    yield convolution(x(1, 256, 900), 256, 1, 31, group=256)
    yield convolution(x(1, 16, 12, 40, 40), 16, 1, 3, 3, 3, group=16)
    for outputs, size in ((1, 2), (3, 3), (32, 2), (32, 4)):
        yield Node("ConvTranspose", x(*FEATURES), w(48, outputs, size, size), strides=[2, 2])
    yield Node("ConvTranspose", x(1, 128, 300), w(128, 64, 16), strides=[8])
    yield Node("ConvTranspose", x(1, 200, 3000), w(200, 2, 20), strides=[10])


def quantized() -> Layers:
    def layer(name: str, shape: tuple[int, ...], filters: tuple[int, ...], **rest: Any) -> Node:
        data = Node("DequantizeLinear", integers(*shape, dtype="uint8"), 0.03, np.uint8(40))
        weights = Node("DequantizeLinear", w(*filters, dtype="int8"), 0.001)
        return Node("QuantizeLinear", Node(name, data, weights, **rest), 0.2, np.uint8(128))

    yield layer("MatMul", (1, 1024), (1024, 2000))
    yield layer("MatMul", (200, 512), (512, 1000))
    yield layer("Conv", FEATURES, (64, 48, 1, 1))
    yield layer("Conv", FEATURES, (64, 48, 3, 3), strides=[2, 2])
    yield layer("Conv", FEATURES, (48, 1, 3, 3), group=48)
    yield Node("QuantizeLinear", x(*PICTURE), 0.03, np.uint8(128))
    yield Node("DynamicQuantizeLinear", x(700, 999), outputs=3)


def sequences() -> Layers:
    for name, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for batch, width in ((1, 300), (24, 160)):
            weights = w(1, gates * width, 80), w(1, gates * width, width)
            yield Node(name, x(40, batch, 80), *weights, hidden_size=width)
    yield Node("DFT", x(100, 400, 1), onesided=1)
    yield Node("STFT", x(1, 48000, 1), 160, w(512))


_FAMILIES = [elementwise, matmuls, reductions, norms, movement, sampling, pools, convolutions]
FAMILIES = {family.__name__: family for family in [*_FAMILIES, quantized, sequences]}
