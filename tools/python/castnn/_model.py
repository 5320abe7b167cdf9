"""A compiled model that takes and gives NumPy arrays."""

import json
import math
import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _cache
from ._arrays import PACKED_BITS, Array, numpy_type, pack, unpack
from ._library import Library, Tensor

_MAX_RANK = 8


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. Where its size can vary, `shape` and `max_bytes` are the largest."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    max_bytes: int
    onnx_type: int


def _tensor_info(entry: dict[str, Any]) -> TensorInfo:
    dtype, shape = entry["dtype"], tuple(entry["shape"])
    return TensorInfo(entry["name"], numpy_type(dtype), shape, entry["max_bytes"], dtype)


def _bind_input(info: TensorInfo, value: ArrayLike, tensor: Tensor) -> Array:
    """Points `tensor` at the value, and gives the array that owns the memory."""
    typed = hasattr(value, "dtype")
    array = np.asarray(value, None if typed else info.dtype)
    if array.dtype != info.dtype and array.dtype.newbyteorder() != info.dtype:
        raise TypeError(f"input {info.name!r} is {array.dtype}, and must be {info.dtype}")
    if array.ndim > _MAX_RANK:
        raise ValueError(f"input {info.name!r} has shape {array.shape}, not {info.shape}")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, info.dtype, order="C")
    tensor.dtype, tensor.rank = info.onnx_type, array.ndim
    tensor.dims[: array.ndim] = array.shape
    if bits := PACKED_BITS.get(info.onnx_type):
        array = pack(array, bits)
    tensor.data, tensor.bytes = array.ctypes.data, array.nbytes
    return array


def _view_output(info: TensorInfo, data: Array, tensor: Tensor) -> Array:
    shape = tensor.dims[: tensor.rank]
    if bits := PACKED_BITS.get(info.onnx_type):
        data = unpack(data, bits, math.prod(shape))
    return np.ndarray(shape, info.dtype, data)


def _find_manifest(folder: Path) -> Path:
    found = [path for path in folder.glob("*.json") if (folder / f"lib{path.stem}.so").exists()]
    if not found:
        raise FileNotFoundError(f"{folder} holds no bundle with a shared library")
    if len(found) > 1:
        raise ValueError(f"{folder} holds several bundles; name the .json file of one")
    return found[0]


def _identity(file: Path) -> tuple[int, int]:
    return file.stat().st_ino, file.stat().st_mtime_ns


class Model:
    """Made by `compile` or `load`. Any number of threads may call it at once."""

    def __init__(self, bundle: str | os.PathLike[str], threads: int = 0) -> None:
        path = Path(bundle).absolute()
        manifest = path if path.is_file() else _find_manifest(path)
        self.folder = manifest.parent
        self.manifest: dict[str, Any] = json.loads(manifest.read_bytes())
        self.inputs = [_tensor_info(entry) for entry in self.manifest["inputs"]]
        self.outputs = [_tensor_info(entry) for entry in self.manifest["outputs"]]
        self.threads = threads

        name = self.manifest["name"]
        library = self.folder / f"lib{name}.so"
        external = self.manifest["weights"] == "external" and self.manifest["weight_bytes"] > 0
        weights = self.folder / f"{name}_weights.bin" if external else None
        self._files = {file: _identity(file) for file in (manifest, library, weights) if file}
        self._library = Library(library, name, threads, weights)
        # At exit a daemon thread may still be inside the library.
        weakref.finalize(self, self._library.close).atexit = False

    def __call__(self, /, *inputs: ArrayLike, **named: ArrayLike) -> list[Array]:
        """The outputs, for inputs given in the model's order, by name, or both."""
        if len(inputs) > len(self.inputs):
            raise TypeError(f"got {len(inputs)} inputs; the model has {len(self.inputs)}")
        positional = {info.name: value for info, value in zip(self.inputs, inputs, strict=False)}
        if repeated := positional.keys() & named.keys():
            raise TypeError(f"inputs {sorted(repeated)} are given twice")
        return self.run(positional | named)

    def run(self, feed: Mapping[str, ArrayLike]) -> list[Array]:
        """The outputs in the model's order. Row-major inputs are read in place."""
        names = [info.name for info in self.inputs]
        if feed.keys() != set(names):
            raise TypeError(f"got inputs {list(feed)}; the model takes {names}")
        inputs, outputs = (Tensor * len(self.inputs))(), (Tensor * len(self.outputs))()
        owners = [
            _bind_input(info, feed[info.name], inputs[k]) for k, info in enumerate(self.inputs)
        ]
        results = [np.empty(info.max_bytes, np.uint8) for info in self.outputs]
        for k, data in enumerate(results):
            outputs[k].data, outputs[k].bytes = data.ctypes.data, data.nbytes
        self._library.run(inputs, outputs)
        del owners
        return list(map(_view_output, self.outputs, results, outputs))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the machine code, so the receiver needs neither model nor compiler."""
        if any(_identity(file) != identity for file, identity in self._files.items()):
            raise RuntimeError(f"the bundle in {self.folder} has changed since it was loaded")
        return _unpickle, ({file.name: file.read_bytes() for file in self._files}, self.threads)

    def __repr__(self) -> str:
        def listed(infos: list[TensorInfo]) -> str:
            return ", ".join(f"{info.name}: {info.dtype}{list(info.shape)}" for info in infos)

        return f"<castnn.Model ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


def _unpickle(files: dict[str, bytes], threads: int) -> Model:
    key = _cache.digest(files.values())

    def write(folder: Path) -> str:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return key

    entry = _cache.root() / key
    return Model(entry if entry.is_dir() else _cache.add(write), threads)


def load(bundle: str | os.PathLike[str], threads: int = 0) -> Model:
    """Loads a folder that `castnn compile` wrote. No compiler is needed.

    With `threads` 0, CASTNN_NUM_THREADS decides, else the cores that the process may use.
    """
    return Model(bundle, threads)
