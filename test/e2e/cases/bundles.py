"""The model and the C programs that the tests of bundles and their runtime share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import Graph, assert_close, call, reference

PROGRAMS = Path(__file__).parents[1] / "programs"
STRICT = "-Wall -Wextra -Werror"
UNSUPPORTED_CPU, BAD_WEIGHTS = 3, 8
OUT_OF_MEMORY, THREAD_ERROR = 2, 7


def small_network(side=48, seed=0):
    """From `x` to `y`, with enough work at the default size for several threads."""
    graph = Graph(seed=seed)
    x = graph.input([1, 16, side, side], "x")
    x = graph.Relu(graph.Conv(x, graph.normal(32, 16, 3, 3, scale=0.1), pads=[1] * 4))
    x = graph.Flatten(graph.GlobalAveragePool(x))
    x = graph.Gemm(x, graph.normal(32, 10, scale=0.3), graph.normal(10))
    graph.output(*graph.Softmax(x, outputs=["y"]))
    return graph


def uses_threads(bundle):
    """Guards the tests of threads against a model that turns out too small for them."""
    return "#define CASTNN_NO_THREADS" not in (bundle.folder / "net.cpp").read_text()


@dataclass
class Report:
    """What programs/portable.c printed."""

    status: int
    target: str
    messages: str


def run_portable(graph, folder, *command, weights=None, env=None):
    """Runs a build of programs/portable.c in `folder`. If it succeeds, its answer must be right."""
    graph.feed["x"].tofile(folder / "x.raw")
    arguments = ["x.raw", "y.raw", *([weights] if weights else [])]
    status, target, messages = call(*command, *arguments, cwd=folder, env=env).stdout.split("\n", 2)
    if status == "0":
        (want,) = reference(graph)
        assert_close(np.fromfile(folder / "y.raw", np.float32).reshape(want.shape), want, 1e-4)
    return Report(int(status), target, messages.strip())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
