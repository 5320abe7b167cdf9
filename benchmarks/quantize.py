"""Writes the quantised forms of an fp32 model."""

import argparse
import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from synthetic import random_feed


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

    # The quantisers write a file beside their source, where parallel calls would collide.
    source = Path(shutil.copyfile(source, path.with_name("fp32.onnx")))
    model, types = onnx.load(source), quantization.QuantType
    if all(node.op_type != "Conv" for node in model.graph.node):
        quantization.quantize_dynamic(source, path, weight_type=types.QInt8)
        return
    feeds = (random_feed(model, seed) for seed in range(1, 5))
    reader = argparse.Namespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(
        source, path, reader, per_channel=True, activation_type=types.QUInt8
    )
