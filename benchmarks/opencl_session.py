"""Runs an OpenCL bundle named `net` on buffers that stay on the device, through ctypes."""

import ctypes
import json
from ctypes import byref, c_int32, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

DTYPES = {"float32": 1, "int64": 7}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("buffer", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("dims", ctypes.c_int64 * 8),
    )


class Session:
    def __init__(self, bundle: Path) -> None:
        self.manifest = json.loads((bundle / "net.json").read_text())
        self.opencl = ctypes.CDLL("libOpenCL.so.1")
        self.net = ctypes.CDLL(str(bundle / "libnet.so"))
        self.net.net_error.restype = ctypes.c_char_p
        self.net.net_opencl_context.restype = self.net.net_opencl_queue.restype = c_void_p
        self.opencl.clCreateBuffer.restype = c_void_p
        self.handle = c_void_p()
        self.check(self.net.net_create(None, byref(self.handle)))
        self.context = c_void_p(self.net.net_opencl_context(self.handle))
        self.queue = c_void_p(self.net.net_opencl_queue(self.handle))
        self.inputs, self.outputs = (Tensor * 0)(), (Tensor * 0)()

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(f"status {status}: {self.net.net_error(self.handle).decode()}")

    def bind(self, inputs: list[Any]) -> None:
        """Copies the inputs to the device, and makes room there for float outputs."""
        outputs = [np.zeros(entry["shape"], np.float32) for entry in self.manifest["outputs"]]
        self.inputs = (Tensor * len(inputs))(*map(self._upload, inputs))
        self.outputs = (Tensor * len(outputs))(*map(self._upload, outputs))

    def run(self) -> None:
        inputs = self.inputs, c_size_t(len(self.inputs))
        outputs = self.outputs, c_size_t(len(self.outputs))
        self.check(self.net.net_run_opencl(self.handle, *inputs, *outputs))
        self.finish()

    def finish(self) -> None:
        self.check(self.opencl.clFinish(self.queue))

    def result(self) -> Any:
        array = np.empty(self.manifest["outputs"][0]["shape"], np.float32)
        source = c_void_p(self.outputs[0].buffer), 1, c_size_t(0), c_size_t(array.nbytes)
        self.check(
            self.opencl.clEnqueueReadBuffer(self.queue, *source, array.ctypes, 0, None, None)
        )
        return array

    def close(self) -> None:
        for tensor in [*self.inputs, *self.outputs]:
            self.opencl.clReleaseMemObject(c_void_p(tensor.buffer))
        self.net.net_destroy(self.handle)

    def _upload(self, array: Any) -> Tensor:
        read_write_and_copy = c_uint64(1 | 32)
        buffer = self.opencl.clCreateBuffer(
            self.context, read_write_and_copy, c_size_t(array.nbytes), array.ctypes, None
        )
        return Tensor(buffer, DTYPES[array.dtype.name], array.ndim, array.shape)
