"""NumPy arrays as the tensors of the C API."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import PACKED_BITS, Array, numpy_type, pack, unpack
from ._library import MAX_RANK, TENSOR
from ._strings import STRING, decode_strings, encode_strings

_NO_DIMS = (0,) * MAX_RANK


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. Where its size can vary, `shape` and `max_bytes` are the largest.

    For a sequence they are those of its first item, or of the tensor that holds all its items.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    max_bytes: int
    onnx_type: int
    is_sequence: bool = False
    is_optional: bool = False
    labels: tuple[int | str, ...] = ()
    """For an output that stands for a ZipMap, the class of each column."""

    def as_dicts(self, matrix: Array) -> list[dict[int | str, float]]:
        """This output as the ZipMap gives it: for each row, the score of each label."""
        if not self.labels:
            raise TypeError(f"{self.name!r} is no output of a ZipMap, and so has no labels")
        return [dict(zip(self.labels, row, strict=True)) for row in matrix.tolist()]


def tensor_info(entry: dict[str, Any]) -> TensorInfo:
    dtype, shape = entry["dtype"], tuple(entry["shape"])
    labels = tuple(entry.get("labels", ()))
    return TensorInfo(
        entry["name"], numpy_type(dtype), shape, entry["max_bytes"], dtype, labels=labels
    )


def _address(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # The slower way also takes read-only and empty arrays.
        return array.ctypes.data


def _convert(info: TensorInfo, numbers: ArrayLike) -> Array:
    """Python's numbers take the input's type, but lose no fraction on the way."""
    array = np.asarray(numbers, info.dtype)
    if info.dtype.kind in "iub" and not np.array_equal(array, numbers):
        raise TypeError(f"input {info.name!r} is {info.dtype}, which cannot hold these numbers")
    return array


def as_array(info: TensorInfo, value: ArrayLike) -> Array:
    return np.asarray(value) if hasattr(value, "dtype") else _convert(info, value)


def bind_input(info: TensorInfo, value: ArrayLike, owners: list[Array]) -> bytes:
    """A tensor that points at the value. The array that owns its memory joins `owners`."""
    if info.onnx_type == STRING:
        array = encode_strings(info.name, value, owners)
        shape = array.shape[:-1]
    else:
        array = as_array(info, value)
        if array.dtype != info.dtype and array.dtype.newbyteorder() != info.dtype:
            raise TypeError(f"input {info.name!r} is {array.dtype}, and must be {info.dtype}")
        shape, flags = array.shape, array.flags
        if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
            array = np.array(array, info.dtype, order="C")
    if len(shape) > MAX_RANK:
        raise ValueError(f"input {info.name!r} has shape {shape}, not {info.shape}")
    if bits := PACKED_BITS.get(info.onnx_type):
        array = pack(array, bits)
    owners.append(array)
    dims = shape + _NO_DIMS[len(shape) :]
    return TENSOR.pack(_address(array), array.nbytes, info.onnx_type, len(shape), *dims)


def bind_output(data: Array) -> bytes:
    return TENSOR.pack(_address(data), data.nbytes, 0, 0, *_NO_DIMS)


def check_buffer(info: TensorInfo, buffer: object) -> None:
    """The library writes into the caller's buffer, so nothing about it can be converted."""
    place = f"the buffer for output {info.name!r}"
    if info.onnx_type in PACKED_BITS:
        raise TypeError(f"{place} cannot be used, as the library packs {info.dtype} into bytes")
    if info.onnx_type == STRING:
        raise TypeError(f"{place} cannot be used, as the library gives no Python strings")
    if not isinstance(buffer, np.ndarray) or buffer.dtype != info.dtype:
        found = buffer.dtype if isinstance(buffer, np.ndarray) else type(buffer).__name__
        raise TypeError(f"{place} is {found}, and must be a NumPy array of {info.dtype}")
    if not buffer.flags.carray:
        raise ValueError(f"{place} must be writeable, aligned and in row-major order")


def view_output(info: TensorInfo, data: Array, tensor: tuple[int, ...]) -> Array:
    rank = tensor[3]
    shape = tensor[4 : 4 + rank]
    if info.onnx_type == STRING:
        return decode_strings(data, shape)
    if bits := PACKED_BITS.get(info.onnx_type):
        data = unpack(data, bits, math.prod(shape))
    elif data.shape == shape and data.dtype == info.dtype:
        return data
    return np.ndarray(shape, info.dtype, data)


class Outputs(list[Array]):
    """A run's results in the model's order. An output's name is an index too."""

    names: tuple[str, ...]

    def keys(self) -> tuple[str, ...]:
        """With it, `dict(outputs)` works."""
        return self.names

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> Array: ...
    @overload
    def __getitem__(self, key: slice, /) -> list[Array]: ...
    def __getitem__(self, key: SupportsIndex | str | slice, /) -> Array | list[Array]:
        if not isinstance(key, str):
            return list.__getitem__(self, key)
        if key not in self.names:
            raise KeyError(f"there is no output {key!r}; the run gave {list(self.names)}")
        return list.__getitem__(self, self.names.index(key))
