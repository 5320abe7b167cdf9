"""Runs a bundle on many inputs in one process and one session; see series.c."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import helper

from .bundle import Bundle, RunError
from .programs import call

Feed = dict[str, np.ndarray]
Result = list[np.ndarray] | RunError
TENSOR = struct.Struct("<Qii8q")
STATUS = struct.Struct("<i")


class SeriesCrash(AssertionError):
    """The program died, or one of its own checks failed, after `finished` runs."""

    def __init__(self, message: str, finished: int) -> None:
        super().__init__(message)
        self.finished = finished


class Series:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.program = bundle.build_driver(Path(__file__).with_name("series.c"))

    def run(self, feeds: list[Feed], threads: int, spoiler: Feed | None = None) -> list[Result]:
        """Before each feed, the `spoiler` runs; without one, the workspace is filled."""
        scratch, bundle = self.program.parent, self.bundle
        names = [entry["name"] for entry in bundle.manifest["inputs"]]
        given = [spoiler, *feeds] if spoiler else feeds
        (scratch / "feeds").write_bytes(
            b"".join(pack_tensor(f[name]) for f in given for name in names)
        )
        (scratch / "results").write_bytes(b"")
        command = [*bundle.target.emulator, self.program, threads, "run" if spoiler else "fill"]
        env = {"CASTNN_WEIGHTS_DIR": bundle.folder}
        done = call(*command, status=None, env=env, cwd=scratch, timeout=120)
        results = list(
            unpack_results((scratch / "results").read_bytes(), len(bundle.manifest["outputs"]))
        )
        if done.returncode or done.stdout:
            message = f"the driver exited {done.returncode}: {done.stdout}{done.stderr}"
            raise SeriesCrash(message, len(results))
        return results


def pack_tensor(x: np.ndarray) -> bytes:
    dtype, dims = helper.np_dtype_to_tensor_dtype(x.dtype), [*x.shape, *[0] * (8 - x.ndim)]
    return TENSOR.pack(x.nbytes, dtype, x.ndim, *dims) + x.tobytes()


def unpack_results(data: bytes, output_count: int) -> Iterator[Result]:
    at = 0
    while at < len(data):
        (status,) = STATUS.unpack_from(data, at)
        at += STATUS.size
        if status:
            end = data.index(0, at)
            yield RunError(status, data[at:end].decode())
            at = end + 1
            continue
        outputs = []
        for _ in range(output_count):
            size, dtype, rank, *dims = TENSOR.unpack_from(data, at)
            at += TENSOR.size + size
            elements = np.frombuffer(data[at - size : at], helper.tensor_dtype_to_np_dtype(dtype))
            outputs.append(elements.reshape(dims[:rank]))
        yield outputs
