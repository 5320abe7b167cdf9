"""One engine with one model, in a process of its own.

All engines are called from Python on the same arrays, so all pay a few microseconds a call.
"""

import importlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mobile_peers import Run, start_mnn, start_ncnn

ENVIRONMENT = {
    "PYTHONPATH": str(Path(__file__).resolve().parents[1] / "python"),
    "OPENBLAS_NUM_THREADS": "1",  # or NumPy's idle threads compete for the cores
}
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}


def start_castnn(castnn: Any, bundle: str, threads: int) -> Run:
    run: Run = castnn.load(bundle, threads).run
    return run


def start_onnxruntime(onnxruntime: Any, model: str, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def start_openvino(openvino: Any, model: str, threads: int, precision: str = "f32") -> Run:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    settings["INFERENCE_PRECISION_HINT"] = precision  # The default is bf16 where the CPU has it.
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)


ENGINES: dict[str, Callable[[Any, str, int], Run]]
ENGINES = {"castnn": start_castnn, "onnxruntime": start_onnxruntime, "openvino": start_openvino}
ENGINES |= {"ncnn": start_ncnn, "MNN": start_mnn}
ENGINES["openvino:bf16"] = partial(start_openvino, precision="bf16")
# The libraries that a C or C++ program must ship, under each peer's Python package.
RUNTIME_FILES = {
    "onnxruntime": ["capi/libonnxruntime.so*"],
    "ncnn": ["ncnn*.so"],
    "MNN": ["../_mnncengine*.so"],
    "openvino": [
        "libs/libopenvino.so*",
        "libs/libopenvino_intel_cpu_plugin.so",
        "libs/libopenvino_onnx_frontend.so*",
        "libs/libtbb.so*",
    ],
}


def memory_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def median_seconds(run: Callable[[], object], seconds: float) -> float:
    """The first run refills the caches, and counts only where it is too long for that to matter."""
    moments = [time.perf_counter()]
    while moments[-1] < moments[0] + seconds:
        run()
        moments.append(time.perf_counter())
    times: list[float] = np.diff(moments).tolist()
    return statistics.median(times[1:] or times)


def serve(engine: str, model: str, folder: str, threads: int) -> None:
    """Answers with the costs of starting, and then for each line of seconds with a latency."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # An engine may print.
    feed = dict(np.load(Path(folder, "feed.npz")))
    if engine == "castnn":  # It has the constant inputs compiled in.
        inputs = json.loads(Path(model, "net.json").read_text())["inputs"]
        feed = {tensor["name"]: feed[tensor["name"]] for tensor in inputs}
    # Importing is not counted: much of it is Python's own cost.
    module = importlib.import_module(engine.partition(":")[0])
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    resident = memory_bytes("VmRSS")

    began = time.perf_counter()
    run = ENGINES[engine](module, model, threads)
    outputs = run(feed)
    costs = {"first_result": time.perf_counter() - began}
    costs["memory"] = max(memory_bytes("VmHWM") - resident, 4096)
    np.save(Path(folder, f"{engine}.npy"), outputs[0])
    package = Path(module.__file__ or "").parent
    libraries = [next(package.glob(pattern)) for pattern in RUNTIME_FILES.get(engine, [])]
    costs["runtime_bytes"] = sum(library.stat().st_size for library in libraries)

    print(json.dumps(costs), file=answers, flush=True)
    for line in sys.stdin:
        print(median_seconds(lambda: run(feed), float(line)), file=answers, flush=True)


class EngineError(Exception):
    pass


class Engine:
    """A process that is stopped between its turns, so that its idle threads cannot spin."""

    def __init__(self, name: str, model: Path, folder: Path, threads: int) -> None:
        self.log = folder / f"{name}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, __file__, name, model, folder, str(threads)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | ENVIRONMENT,
                text=True,
            )
        self.costs: dict[str, float] = json.loads(self._answer())

    def latency(self, seconds: float) -> float:
        self.process.send_signal(signal.SIGCONT)
        print(seconds, file=self.process.stdin, flush=True)
        return float(self._answer())

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()

    def _answer(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        if not line:
            self.close()
            raise EngineError(f"{self.log.stem} failed; see {self.log}")
        self.process.send_signal(signal.SIGSTOP)
        return line


def take_turns(engines: dict[str, Engine], rounds: int, seconds: float) -> dict[str, float]:
    """Each engine's median latency over the rounds."""
    turns = [{name: e.latency(seconds) for name, e in engines.items()} for _ in range(rounds)]
    return {name: statistics.median(turn[name] for turn in turns) for name in engines}


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
