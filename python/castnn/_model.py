"""A compiled model that takes and gives NumPy arrays."""

import ctypes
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
from ._library import MAX_RANK, TENSOR, Library
from ._sizes import Size, closed_range

_NO_DIMS = (0,) * MAX_RANK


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


def _input_shapes(manifest: dict[str, Any]) -> list[dict[str, tuple[Size, ...]]]:
    def shape(entry: dict[str, Any]) -> tuple[Size, ...]:
        ranges = [closed_range(r["low"], r["high"], r["step"]) for r in entry.get("ranges", [])]
        return tuple(ranges or entry["shape"])

    found = []
    for variant in manifest.get("variants", [manifest]):
        shapes = {entry["name"]: shape(entry) for entry in variant["inputs"]}
        if shapes not in found:  # Each target has them all.
            found.append(shapes)
    return found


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


def _bind_input(info: TensorInfo, value: ArrayLike, owners: list[Array]) -> bytes:
    """A tensor that points at the value. The array that owns its memory joins `owners`."""
    array = np.asarray(value) if hasattr(value, "dtype") else _convert(info, value)
    if array.dtype != info.dtype and array.dtype.newbyteorder() != info.dtype:
        raise TypeError(f"input {info.name!r} is {array.dtype}, and must be {info.dtype}")
    shape, flags = array.shape, array.flags
    if len(shape) > MAX_RANK:
        raise ValueError(f"input {info.name!r} has shape {shape}, not {info.shape}")
    if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = np.array(array, info.dtype, order="C")
    if bits := PACKED_BITS.get(info.onnx_type):
        array = pack(array, bits)
    owners.append(array)
    dims = shape + _NO_DIMS[len(shape) :]
    return TENSOR.pack(_address(array), array.nbytes, info.onnx_type, len(shape), *dims)


def _view_output(info: TensorInfo, data: Array, tensor: tuple[int, ...]) -> Array:
    rank = tensor[3]
    shape = tensor[4 : 4 + rank]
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


def loaded_files(manifest: Path) -> list[Path]:
    """What a model needs of a bundle: the manifest, the library, and any external weights."""
    fields = json.loads(manifest.read_bytes())
    files = [manifest, manifest.with_name(f"lib{fields['name']}.so")]
    if fields["weights"] == "external" and fields["weight_bytes"] > 0:
        files.append(manifest.with_name(f"{fields['name']}_weights.bin"))
    return files


def _identity(file: Path) -> tuple[int, int]:
    return file.stat().st_ino, file.stat().st_mtime_ns


class Model:
    """Made by `compile` or `load`. Any number of threads may call it at once.

    `input_shapes` has a dictionary for each set of shapes that the model was compiled for. It gives
    each input a number or a `range` for each axis.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str],
        threads: int = 0,
        *,
        check_weights: bool = True,
        seed: int = 0,
    ) -> None:
        path = Path(bundle).absolute()
        manifest = path if path.is_file() else _find_manifest(path)
        self.folder = manifest.parent
        self.manifest: dict[str, Any] = json.loads(manifest.read_bytes())
        self.inputs = [_tensor_info(entry) for entry in self.manifest["inputs"]]
        self.outputs = [_tensor_info(entry) for entry in self.manifest["outputs"]]
        self.input_shapes = _input_shapes(self.manifest)
        self.threads = threads
        self.seed = seed
        self._names = dict.fromkeys(info.name for info in self.inputs)

        self._entry: _cache.Entry | None = None
        self._files = {file: _identity(file) for file in loaded_files(manifest)}
        _, library, *external = self._files
        weights = external[0] if external else None
        self._library = Library(
            library, self.manifest["name"], threads, weights, check_weights, seed
        )
        # At exit a daemon thread may still be inside the library.
        weakref.finalize(self, self._library.close).atexit = False

        largest = {info.name: info.shape for info in self.inputs}
        self._asks_output_bytes = self._library.tells_output_bytes and self.input_shapes != [
            largest
        ]
        self._max_bytes = [info.max_bytes for info in self.outputs]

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
        if feed.keys() != self._names.keys():
            raise TypeError(f"got inputs {list(feed)}; the model takes {list(self._names)}")
        owners: list[Array] = []
        inputs = [_bind_input(info, feed[info.name], owners) for info in self.inputs]
        sizes = self._max_bytes
        if self._asks_output_bytes:
            sizes = self._library.output_bytes(inputs, len(sizes))
        results = [np.empty(size, np.uint8) for size in sizes]
        outputs = [TENSOR.pack(_address(data), len(data), 0, 0, *_NO_DIMS) for data in results]
        tensors = TENSOR.iter_unpack(self._library.run(inputs, outputs))
        return list(map(_view_output, self.outputs, results, tensors))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the machine code, so the receiver needs neither model nor compiler."""
        if any(_identity(file) != identity for file, identity in self._files.items()):
            raise RuntimeError(f"the bundle in {self.folder} has changed since it was loaded")
        files = {file.name: file.read_bytes() for file in self._files}
        return _unpickle, (files, self.threads, self.seed)

    def __repr__(self) -> str:
        def listed(infos: list[TensorInfo], shapes: Mapping[str, tuple[Size, ...]]) -> str:
            return ", ".join(
                f"{i.name}: {i.dtype}{list(shapes.get(i.name, i.shape))}" for i in infos
            )

        ranges = self.input_shapes[0] if len(self.input_shapes) == 1 else {}
        return f"<castnn.Model ({listed(self.inputs, ranges)}) -> ({listed(self.outputs, {})})>"


def load_entry(entry: _cache.Entry, threads: int, seed: int) -> Model:
    """The model keeps the entry: a further session reads its weights, and a pickle all of it."""
    model = Model(entry.folder, threads, seed=seed)
    model._entry = entry
    return model


def _unpickle(files: dict[str, bytes], threads: int, seed: int = 0) -> Model:
    def write(folder: Path) -> None:
        for name, content in files.items():
            (folder / name).write_bytes(content)

    return load_entry(_cache.find(_cache.entry_name(files)) or _cache.add(write), threads, seed)


def load(
    bundle: str | os.PathLike[str], threads: int = 0, *, check_weights: bool = True, seed: int = 0
) -> Model:
    """Loads a folder that `castnn compile` wrote. No compiler is needed.

    With `threads` 0, CASTNN_NUM_THREADS decides, else the cores that the process may use. Without
    `check_weights`, damaged weights go unnoticed, and only those that a run needs are read.
    `seed` decides the random numbers that the model draws.
    """
    return Model(bundle, threads, check_weights=check_weights, seed=seed)
