"""A bundle's shared library and its sessions, through ctypes, which releases the GIL in calls."""

import ctypes
import itertools
import os
import struct
import tempfile
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._advice import in_python


class RunError(RuntimeError):
    """The library refused or failed. `status` is the C API's `castnn_status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


MAX_RANK = 8
TENSOR = struct.Struct(f"PNii{MAX_RANK}q")
"""`castnn_tensor`: data, bytes, dtype, rank and dims. Packing it is faster than ctypes' fields."""
_TYPE_OFFSET = struct.calcsize("PN")


class Options(ctypes.Structure):
    """`castnn_options`; `size` tells a library of another release which fields there are."""

    _fields_ = (
        ("size", c_size_t),
        ("threads", c_int32),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("parallel_for", c_void_p),
        ("parallel_for_user", c_void_p),
        ("weights_path", c_char_p),
        ("weights", c_void_p),
        ("weights_bytes", c_size_t),
        ("opencl_device", c_char_p),
        ("opencl_context", c_void_p),
        ("opencl_queue", c_void_p),
        ("opencl_cache", c_char_p),
        ("target", c_char_p),
        ("profile", c_void_p),
        ("profile_user", c_void_p),
        ("skip_weights_check", c_int32),
        ("reserved", c_int32),
        ("seed", ctypes.c_uint64),
    )


class Library:
    """Runs calls on idle sessions, and makes another when all are busy."""

    def __init__(
        self,
        path: Path,
        name: str,
        threads: int,
        weights: Path | None,
        check_weights: bool,
        seed: int,
    ) -> None:
        # The loader gives back any loaded library of the same path, even if the file has been
        # replaced since. Under a path that is new it goes by the file itself.
        with tempfile.TemporaryDirectory() as scratch:
            alias = Path(scratch) / path.name
            alias.symlink_to(path)
            self._handle = ctypes.CDLL(str(alias))

        def function(suffix: str, result: Any, *parameters: Any) -> Callable[..., Any]:
            return ctypes.CFUNCTYPE(result, *parameters)((f"{name}_{suffix}", self._handle))

        tensors = (c_char_p, c_size_t)
        self._create = function("create", c_int32, POINTER(Options), POINTER(c_void_p))
        self._run = function("run_tensors", c_int32, c_void_p, *tensors, *tensors)
        self.tells_output_bytes = hasattr(self._handle, f"{name}_output_shapes")  # not in 0.1.0
        if self.tells_output_bytes:
            self._output_shapes = function("output_shapes", c_int32, c_void_p, *tensors, *tensors)
        self._latest_shapes: tuple[list[bytes], list[int]] | None = None
        self._error = function("error", c_char_p, c_void_p)
        self._destroy = function("destroy", None, c_void_p)
        self._options = Options(size=ctypes.sizeof(Options), threads=threads)
        self._options.weights_path = os.fsencode(weights) if weights else None
        self._options.skip_weights_check = not check_weights
        # Calls at the same time run on different sessions, which must not draw the same numbers.
        self._seeds = itertools.count(seed, 2**32)
        self._process = os.getpid()
        self._idle = [self._new_session()]

    def run(self, inputs: list[bytes], outputs: list[bytes]) -> bytes:
        """Takes packed tensors, and gives the outputs' with their shapes filled in."""
        return self._call(self._run, inputs, outputs)

    def output_bytes(self, inputs: list[bytes], count: int) -> list[int]:
        """The room that each output needs. Shapes tend to repeat, so the last answer is kept."""
        shapes, latest = [tensor[_TYPE_OFFSET:] for tensor in inputs], self._latest_shapes
        if not latest or latest[0] != shapes:
            outputs = self._call(self._output_shapes, inputs, [bytes(TENSOR.size)] * count)
            latest = shapes, [tensor[1] for tensor in TENSOR.iter_unpack(outputs)]
            self._latest_shapes = latest
        return latest[1]

    def _call(self, entry: Callable[..., int], inputs: list[bytes], outputs: list[bytes]) -> bytes:
        packed = b"".join(outputs)
        filled = (ctypes.c_char * len(packed)).from_buffer_copy(packed)
        try:
            session = self._idle_sessions().pop()
        except IndexError:
            session = self._new_session()
        try:
            if status := entry(session, b"".join(inputs), len(inputs), filled, len(outputs)):
                raise self._failure(session, status)
        finally:
            self._idle.append(session)
        return filled.raw

    def close(self) -> None:
        """Frees the sessions and unloads the library, which must not be in use."""
        while self._idle_sessions():
            self._destroy(self._idle.pop())
        ctypes.CDLL(None).dlclose(c_void_p(self._handle._handle))

    def _idle_sessions(self) -> list[c_void_p]:
        if self._process != os.getpid():  # their threads did not come along through the fork
            self._process, self._idle = os.getpid(), []
        return self._idle

    def _new_session(self) -> c_void_p:
        session = c_void_p()
        options = Options.from_buffer_copy(self._options)
        options.seed = next(self._seeds)
        if status := self._create(options, session):
            failure = self._failure(session, status)
            self._destroy(session)
            raise failure
        return session

    def _failure(self, session: c_void_p, status: int) -> RunError:
        return RunError(in_python(self._error(session).decode(errors="replace")), status)
