#!/usr/bin/env python3
"""Compares `--target opencl` with CLBlast, cuBLAS and cuDNN on one NVIDIA GPU, in one run.

All work in fp32 with TF32 off, on data that is on the device. A time is the median of single runs,
each waited for. castnn is not tuned, and each of its results is checked against ONNX Runtime's.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_float, c_size_t, c_void_p
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import networks
import numpy as np
import onnx
import torch
from opencl_session import Session

NETWORKS = ["resnet18", "resnet50", "vgg16", "mobilenet_v2"]
WORK = [("matmul", side) for side in (1024, 2048, 4096)]
WORK += [(name, batch) for batch in (1, 32) for name in NETWORKS]


def inputs_of(name: str, size: int) -> list[Any]:
    shapes = [(size, size)] * 2 if name == "matmul" else [(size, 3, 224, 224)]
    random = np.random.default_rng(0)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def prepare(name: str, size: int, castnn: Path, folder: Path) -> None:
    """Exports and compiles the work, saves ONNX Runtime's result, and fills the program cache."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    torch.set_num_threads(2)
    model, inputs = folder.with_suffix(".onnx"), inputs_of(name, size)
    if name == "matmul":
        square = f"float[{size}, {size}]"
        text = f"matmul ({square} a, {square} b) => ({square} c) {{ c = MatMul(a, b) }}"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), model)
    else:
        network, example = networks.build(name)[0].eval(), torch.from_numpy(inputs[0])
        torch.onnx.export(network, (example,), model, opset_version=17, dynamo=False)
    options = ["--name", "net", "--target", "opencl"]
    subprocess.run([castnn, "compile", model, "-o", folder, *options], check=True)
    Session(folder).close()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 4
    reference = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    feed = {entry.name: array for entry, array in zip(reference.get_inputs(), inputs, strict=True)}
    np.save(folder.with_suffix(".npy"), reference.run(None, feed)[0])


def torch_run(name: str, inputs: list[Any]) -> Callable[[], None]:
    function = torch.matmul if name == "matmul" else networks.build(name)[0].eval().cuda()
    tensors = [torch.from_numpy(array).cuda() for array in inputs]
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        for _ in range(3):  # cuDNN picks its algorithms here.
            function(*tensors)
        with torch.cuda.graph(graph):
            function(*tensors)

    def run(keep_alive: Any = (function, tensors)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return run


def clblast_run(session: Session, side: int) -> Callable[[], None]:
    sgemm = ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    row_major, as_is, n = 101, 111, c_size_t(side)
    a, b, c = ((c_void_p(t.buffer), c_size_t(0), n) for t in [*session.inputs, *session.outputs])
    arguments = row_major, as_is, as_is, n, n, n, c_float(1), *a, *b, c_float(0), *c

    def run() -> None:
        session.check(sgemm(*arguments, byref(session.queue), None))
        session.finish()

    return run


def milliseconds(runs: list[Callable[[], None]], seconds: float) -> list[float]:
    """Times the runs in alternating rounds."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(3):
        for run, samples in zip(runs, times, strict=True):
            run()
            deadline = time.perf_counter() + seconds / 3
            while (began := time.perf_counter()) < deadline:
                run()
                samples.append(time.perf_counter() - began)
    return [1e3 * statistics.median(samples) for samples in times]


def measure(name: str, size: int, folder: Path, seconds: float) -> str:
    began = time.perf_counter()
    session = Session(folder)
    creation = time.perf_counter() - began
    inputs, expected = inputs_of(name, size), np.load(folder.with_suffix(".npy"))
    session.bind(inputs)
    session.run()
    error = np.linalg.norm(session.result() - expected) / np.linalg.norm(expected)
    if not error < 1e-4:
        raise SystemExit(f"{folder.name} differs from ONNX Runtime's result by {error:.1e}")
    runs = [session.run, torch_run(name, inputs)]
    if name == "matmul":
        runs.append(clblast_run(session, size))
    ours, *peers = milliseconds(runs, seconds)
    session.close()
    cells = [f"{peer:.3f} ({peer / ours:.2f}x)" for peer in peers] + [""] * (2 - len(peers))
    label = f"MatMul {size}" if name == "matmul" else f"{name}, batch {size}"
    return f"| {label} | {ours:.3f} | {' | '.join(cells)} | {error:.0e} | {creation:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--castnn", type=Path, default=Path("build/bin/castnn"))
    parser.add_argument("--folder", type=Path, default=Path("build/gpu-benchmark"))
    parser.add_argument("--seconds", type=float, default=0.5, help="for each engine and model")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    folders = {work: arguments.folder.absolute() / "{}_{}".format(*work) for work in WORK}
    with ProcessPoolExecutor(len(WORK), get_context("spawn")) as pool:
        jobs = [pool.submit(prepare, *work, arguments.castnn, folders[work]) for work in WORK]
        for job in jobs:
            job.result()

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. Times are in ms.\n")
    print("| Work | castnn | cuBLAS or cuDNN | CLBlast | Error | `create`, warm, in s |")
    print("| --- | --- | --- | --- | --- | --- |")
    for work in WORK:
        print(measure(*work, folders[work], arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
