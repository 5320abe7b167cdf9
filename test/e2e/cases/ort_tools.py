"""ONNX Runtime's optimisers and quantisers. Each rewrites the model at `path` in place."""

from functools import partial
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType


def block_size():
    """The channels in a block of ONNX Runtime's NCHWc layout on this machine."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return 8 if "sse2" in flags and "avx512f" not in flags else 16


def optimize(level, path, _feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


def fuse(model_type, path, _feed):
    from onnxruntime.transformers import optimizer

    optimizer.optimize_by_fusion(onnx.load(path), model_type).save_model_to_file(str(path))


FLOAT_BY_DEFAULT = {"DefaultTensorType": onnx.TensorProto.FLOAT}


def quantize_dynamically(path, _feed, **options):
    quantization.quantize_dynamic(path, path, extra_options=FLOAT_BY_DEFAULT, **options)


def quantize_statically(path, feed, **options):
    class Samples(quantization.CalibrationDataReader):
        feeds = iter([feed])

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(path, path, Samples(), extra_options=FLOAT_BY_DEFAULT, **options)


def quantize_blocks(path, _feed, **options):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=32, **options)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def quantize_bnb4(quant_type, path, _feed):
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(onnx.load(path), quant_type, block_size=32)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


TOOLS = {
    "basic": partial(optimize, "ORT_ENABLE_BASIC"),
    "extended": partial(optimize, "ORT_ENABLE_EXTENDED"),
    "layout": partial(optimize, "ORT_ENABLE_LAYOUT"),
    "all": partial(optimize, "ORT_ENABLE_ALL"),
    "fuse_bert": partial(fuse, "bert"),
    "fuse_unet": partial(fuse, "unet"),
    "dynamic": partial(quantize_dynamically, reduce_range=True),
    "dynamic_channels": partial(quantize_dynamically, per_channel=True, reduce_range=True),
    "dynamic_unsigned": partial(quantize_dynamically, weight_type=QuantType.QUInt8),
    "qdq": partial(quantize_statically, reduce_range=True),
    "qdq_channels": partial(
        quantize_statically, activation_type=QuantType.QUInt8, per_channel=True, reduce_range=True
    ),
    "qdq16": partial(quantize_statically, activation_type=QuantType.QUInt16),
    "qoperator": partial(
        quantize_statically,
        quant_format=QuantFormat.QOperator,
        activation_type=QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,
    ),
    "nbits": quantize_blocks,
    "nbits_qdq": partial(quantize_blocks, quant_format=QuantFormat.QDQ),
    "fp4": partial(quantize_bnb4, 0),
    "nf4": partial(quantize_bnb4, 1),
}
"""Weights have seven bits, since some of ONNX Runtime's kernels saturate with eight."""
