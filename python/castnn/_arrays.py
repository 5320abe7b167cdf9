"""Converts between NumPy arrays and the element types and encoding of the C API."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# By ONNX's TensorProto.DataType. Those that NumPy lacks come from ml_dtypes.
_TYPE_NAMES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64",
    8: "object",
    9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 16: "bfloat16",
    17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz",
    21: "uint4", 22: "int4", 23: "float4_e2m1fn", 24: "float8_e8m0fnu", 25: "uint2", 26: "int2",
    27: "float6_e2m3fn", 28: "float6_e3m2fn",
}  # fmt: skip
_FIRST_EXTRA_TYPE = 16
# The C API packs these into bytes, low bits first; NumPy gives each element a byte.
PACKED_BITS = {21: 4, 22: 4, 23: 4, 25: 2, 26: 2, 27: 6, 28: 6}


def numpy_type(onnx_type: int) -> np.dtype[Any]:
    if onnx_type >= _FIRST_EXTRA_TYPE:
        importlib.import_module("ml_dtypes")
    return np.dtype(_TYPE_NAMES[onnx_type])


def pack(array: Array, bits: int) -> Array:
    planes = np.unpackbits(array.view(np.uint8).reshape(-1, 1), 1, count=bits, bitorder="little")
    return np.packbits(planes, bitorder="little")


def unpack(data: Array, bits: int, count: int) -> Array:
    planes = np.unpackbits(data, count=count * bits, bitorder="little").reshape(count, bits)
    return np.packbits(planes, 1, bitorder="little").reshape(count)
