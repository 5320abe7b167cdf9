#!/usr/bin/env python3
"""Compares `--target opencl` with compiled PyTorch on one NVIDIA GPU, in each precision.

PyTorch runs `torch.compile` with frozen weights, as a CUDA graph. The data is on the device. A time
is the median of single runs, each waited for, in alternating rounds. castnn is not tuned, and each
of its results is checked against PyTorch's in strict fp32.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import networks
import numpy as np
from opencl_session import Session

NETWORKS = ["resnet50", "mobilenet_v2", "vit_small", "convnext_tiny", "minilm"]
BATCHES = [1, 32]
TOLERANCES = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2, "bf16": 1e-1}
Run = Callable[[], None]


@dataclass(frozen=True)
class Work:
    network: str
    batch: int
    precision: str


@dataclass(frozen=True)
class Outcome:
    error: float
    milliseconds: list[float]
    """castnn's, the peer's, and the baseline's if there is one."""


def export(name: str, folder: Path) -> None:
    import torch

    network, example = networks.build(name)
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    with warnings.catch_warnings(action="ignore"):
        path = folder / f"{name}.onnx"
        torch.onnx.export(network.eval(), example, path, opset_version=17, dynamo=False, **names)


def session_of(work: Work, castnn: Path, folder: Path, x: Any) -> Session:
    bundle = folder / f"{castnn.name}_{work.network}_{work.batch}_{work.precision}"
    options = ["--name", "net", "--target", "opencl", "--precision", work.precision]
    options += ["--dim", f"batch={work.batch}"]
    model = folder / f"{work.network}.onnx"
    subprocess.run([castnn.absolute(), "compile", model, "-o", bundle, *options], check=True)
    session = Session(bundle)
    session.bind([x])
    session.run()
    return session


def compiled(network: Any, x: Any, precision: str) -> Run:
    """TF32 and 16 bits are fastest channels-last, and strict fp32 is not."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    kind = {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)
    layout = torch.contiguous_format if precision == "fp32" else torch.channels_last
    if x.is_floating_point():
        network, x = network.to(memory_format=layout), x.to(kind, memory_format=layout)
    function, graph = torch.compile(network.to(kind)), torch.cuda.CUDAGraph()
    for _ in range(3):
        function(x)
    with torch.cuda.graph(graph):
        function(x)

    def run(keep_alive: Any = (function, x)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return run


def milliseconds(runs: list[Run], seconds: float) -> list[float]:
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(3):
        for run, samples in zip(runs, times, strict=True):
            run()
            deadline = time.perf_counter() + seconds / 3
            while (began := time.perf_counter()) < deadline:
                run()
                samples.append(time.perf_counter() - began)
    return [1e3 * statistics.median(samples) for samples in times]


def measure(work: Work, arguments: argparse.Namespace, ready: Any, turn: Any) -> Outcome:
    """All work is prepared side by side, and then timed in turns."""
    import torch

    try:
        network, example = networks.build(work.network, attention="sdpa")
        shape = [work.batch, *example.shape[1:]]
        x = torch.randn(shape) if example.is_floating_point() else torch.randint(1000, shape)
        session = session_of(work, arguments.castnn, arguments.folder, x.numpy())
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        with torch.no_grad():
            expected = network.eval().cuda()(x.cuda()).cpu().numpy()
            runs = [session.run, compiled(network, x.cuda(), work.precision)]
        if arguments.baseline and work.precision == "fp32":
            runs.append(session_of(work, arguments.baseline, arguments.folder, x.numpy()).run)
    finally:
        ready.wait()
    error = np.linalg.norm(session.result() - expected) / np.linalg.norm(expected)
    with turn:
        outcome = Outcome(float(error), milliseconds(runs, arguments.seconds))
        print(work, outcome, file=sys.stderr, flush=True)
    return outcome


def print_table(outcomes: dict[Work, Outcome], precisions: list[str], peer: int) -> None:
    def ratio(work: Work) -> float:
        return outcomes[work].milliseconds[peer] / outcomes[work].milliseconds[0]

    def cell(work: Work) -> str:
        times = outcomes[work].milliseconds
        return f"{times[0]:.3f} / {times[peer]:.3f} = {ratio(work):.2f}x"

    print(f"\n| Work | {' | '.join(precisions)} |\n| --- |{' --- |' * len(precisions)}")
    for batch in BATCHES:
        for name in NETWORKS:
            cells = [cell(Work(name, batch, precision)) for precision in precisions]
            print(f"| {name}, batch {batch} | {' | '.join(cells)} |")
        ratios = [[ratio(Work(name, batch, each)) for name in NETWORKS] for each in precisions]
        means = [f"**{statistics.geometric_mean(column):.2f}x**" for column in ratios]
        print(f"| **Geometric mean, batch {batch}** | {' | '.join(means)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--castnn", type=Path, default=Path("build/bin/castnn"))
    parser.add_argument("--baseline", type=Path, help="another castnn, to compare with in fp32")
    parser.add_argument("--folder", type=Path, default=Path("build/gpu-benchmark"))
    parser.add_argument(
        "--precisions", nargs="+", choices=TOLERANCES, default=["fp32", "tf32", "fp16"]
    )
    parser.add_argument("--seconds", type=float, default=0.3, help="for each engine and model")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.environ |= {"TORCHINDUCTOR_FREEZING": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    os.environ |= {"OMP_NUM_THREADS": "1"}

    everything = [Work(*each) for each in product(NETWORKS, BATCHES, arguments.precisions)]
    context = get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(everything), context) as pool:
        list(pool.map(export, NETWORKS, [arguments.folder] * len(NETWORKS)))
        shared = arguments, manager.Barrier(len(everything)), manager.Lock()
        jobs = {work: pool.submit(measure, work, *shared) for work in everything}
        outcomes = {work: job.result() for work, job in jobs.items()}

    print("A cell has castnn's milliseconds, PyTorch's, and how many times as fast castnn is.")
    print_table(outcomes, arguments.precisions, peer=1)
    if arguments.baseline:
        print_table(outcomes, ["fp32"], peer=2)
    for precision in arguments.precisions:
        errors = [outcomes[work].error for work in everything if work.precision == precision]
        print(f"The largest relative L2 error in {precision} is {np.max(errors):.1e}.")
    if wrong := [w for w in everything if not outcomes[w].error < TOLERANCES[w.precision]]:
        raise SystemExit(f"these results are beyond their tolerance: {wrong}")


if __name__ == "__main__":
    main()
