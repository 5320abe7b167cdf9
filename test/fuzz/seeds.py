"""The valid files that each fuzzer starts from. Most models are those of the end-to-end tests."""

import io
import json
import struct

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from conformance.cases import all_cases
from harness import ROOT
from random_graphs import generate

MAX_BYTES = 4096


def _conformance_models(stride):
    for case in all_cases()[::stride]:
        if case.path.stat().st_size <= MAX_BYTES and case.has_only_tensors:
            for name in sorted(case.fixed):
                case.inputs[name].name = name
                case.model.graph.initializer.append(case.inputs[name])
            yield case.model


def _unusual_storage():
    """A sparse weight, and one in the side file that the fuzzer keeps beside each model."""
    external = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2, 3])
    external.data_location = TensorProto.EXTERNAL
    for key, value in {"location": "side", "offset": "8", "length": "24"}.items():
        external.external_data.add(key=key, value=value)
    values = numpy_helper.from_array(np.float32([1, 2]), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([0, 4])), [2, 3])
    graph = helper.make_graph(
        [helper.make_node("Add", ["w", "s"], ["y"])],
        "storage",
        [],
        [helper.make_empty_tensor_value_info("y")],
        [external],
        sparse_initializer=[sparse],
    )
    return helper.make_model(graph)


def _models(stride):
    yield from _conformance_models(stride)
    yield from (generate(seed).model() for seed in range(0, 40, stride))


def _written_models():
    return [path.read_text() for path in sorted((ROOT / "test" / "fuzz").glob("*.onnxtxt"))]


def binary_models(stride):
    written = [onnx.parser.parse_model(text) for text in _written_models()]
    return [m.SerializeToString() for m in [_unusual_storage(), *written, *_models(stride)]]


def text_models(stride):
    printed = [onnx.printer.to_text(model) for model in _models(stride)]
    return [text.encode() for text in _written_models() + printed]


def tensors(stride):
    for dtype in ["?", "i1", ">u2", "<f2", ">f4", "<i8"]:
        for shape in [(), (0, 3), (2, 3, 2)]:
            array = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
            for version, order in [((1, 0), "C"), ((2, 0), "F"), ((3, 0), "C")]:
                file = io.BytesIO()
                np.lib.format.write_array(file, np.array(array, order=order), version)
                yield file.getvalue()
            native = array.astype(array.dtype.newbyteorder("="))
            yield numpy_helper.from_array(native).SerializeToString()


def profiles(stride):
    sizes = ["max_group_size", "local_bytes", "max_buffer_bytes", "registers", "compute_units"]
    speeds = ["lanes_per_unit", "clock_mhz", "memory_gb_per_second"]
    for number in [0, 256, 2**63 - 1, 2.0**63]:
        profile = {"format": 1, "name": "a \u00e9"} | dict.fromkeys(sizes + speeds, number)
        yield json.dumps(profile).encode()
        yield json.dumps({"opencl": [{"default": True, "profile": profile}]}).encode("utf-8-sig")


def records(stride):
    record = {"format": 1, "target": "opencl", "device": "a \u00e9", "variants": {"1x2": "a/b"}}
    yield json.dumps(record, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    yield json.dumps(record | {"seconds": {"1x2": {"a": 1.5e-6, "a/b": 2}}}).encode()


def weights(stride):
    """As WeightsFuzzer.cpp expects them."""
    yield struct.pack("<24s5Q", b"Written by castnn", 1, 192, 0x0123456789ABCDEF, 0, 0) + bytes(192)
