"""Operations that differ only in the slice that they take share one kernel."""

import re

import numpy as np
import pytest

from harness import Graph, castnn, check_against_reference
from harness.builds import quick


def unrolled_lstm(steps, inputs, hidden, batch="static"):
    """As a loop over PyTorch's LSTMCell is exported. Each step also adds a row of a constant."""
    graph = Graph()
    declared = None if batch == "static" else ["batch", steps, inputs]
    x = graph.input([2, steps, inputs], declared=declared)
    w = graph.weight(graph.normal(inputs, 4 * hidden, scale=0.3))
    r = graph.weight(graph.normal(hidden, 4 * hidden, scale=0.3))
    biases = graph.weight(graph.normal(steps, 4 * hidden))
    h = c = graph.weight(graph.normal(1, hidden))
    outputs = []
    for step in map(np.int64, range(steps)):
        given = graph.Add(
            graph.MatMul(graph.Gather(x, step, axis=1), w), graph.Gather(biases, step)
        )
        gates = graph.Add(given, graph.MatMul(h, r))
        i, f, g, o = graph.Split(gates, axis=1, outputs=4)
        c = graph.Add(graph.Mul(graph.Sigmoid(f), c), graph.Mul(graph.Sigmoid(i), graph.Tanh(g)))
        h = graph.Mul(graph.Sigmoid(o), graph.Tanh(c))
        outputs.append(graph.Unsqueeze(h, np.array([0])))
    graph.output(graph.Concat(*outputs, axis=0))
    return graph


def kernel_count(graph, folder, target, *options):
    model = folder / "unrolled.onnx"
    model.write_bytes(graph.model().SerializeToString())
    ir = castnn("compile", model, "--target", target.name, "--emit-ir", "kernels", *options).stdout
    return len(re.findall(r"func\.func @", ir))


@pytest.mark.parametrize("inputs, hidden", [(16, 8), (7, 5)])
def test_more_steps_need_no_more_kernels(tmp_path, target, inputs, hidden):
    few, many = (kernel_count(unrolled_lstm(n, inputs, hidden), tmp_path, target) for n in (12, 24))
    assert 0 < few == many


def test_more_steps_of_a_varying_batch_need_no_more_kernels(tmp_path, target):
    graphs = [unrolled_lstm(steps, 16, 8, batch="varying") for steps in (6, 12)]
    few, many = (kernel_count(graph, tmp_path, target, "--dim", "batch=1..4") for graph in graphs)
    assert 0 < few == many


def test_each_step_reads_its_own_slice(build, target):
    graph = unrolled_lstm(7, 7, 5)
    check_against_reference(build(graph, quick(target)), graph)
