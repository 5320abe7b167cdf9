"""Times one engine on one model. Runs as a process of its own, and prints the result as JSON.

All three engines are called from Python on the same arrays, so all pay a few microseconds a call.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[dict[str, Any]], Any]


def start_castnn(castnn: Any, bundle: str, threads: int) -> Run:
    run: Run = castnn.load(bundle, threads).run
    return run


def start_onnxruntime(onnxruntime: Any, model: str, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def start_openvino(openvino: Any, model: str, threads: int) -> Run:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    settings["INFERENCE_PRECISION_HINT"] = "f32"  # it would take bf16 where the CPU has it
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)


ENGINES = {"castnn": start_castnn, "onnxruntime": start_onnxruntime, "openvino": start_openvino}
# The libraries that a C or C++ program must ship, under each peer's Python package.
RUNTIME_FILES = {
    "onnxruntime": ["capi/libonnxruntime.so*"],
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


def measure(engine: str, model: str, feed_file: str, threads: int, seconds: float) -> Any:
    feed = dict(np.load(feed_file))
    module = importlib.import_module(engine)  # not counted: much of it is Python's own cost
    resident = memory_bytes("VmRSS")

    began = time.perf_counter()
    run = ENGINES[engine](module, model, threads)
    outputs = run(feed)
    first_result = time.perf_counter() - began
    np.save(Path(feed_file).with_name(f"{engine}.npy"), outputs[0])

    run(feed)
    moments = [time.perf_counter()]
    while len(moments) < 4 or moments[-1] < moments[0] + seconds:
        run(feed)
        moments.append(time.perf_counter())

    package = Path(module.__file__ or "").parent
    libraries = [next(package.glob(pattern)) for pattern in RUNTIME_FILES.get(engine, [])]
    return {
        "latency": statistics.median(np.diff(moments).tolist()),
        "first_result": first_result,
        "memory": memory_bytes("VmHWM") - resident,
        "runtime_bytes": sum(library.stat().st_size for library in libraries),
    }


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
