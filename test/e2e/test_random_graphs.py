"""Random graphs, optimised and not, against ONNX Runtime. A failure shrinks to a small model.

With --full, each target gets 1,000 graphs of its own. CASTNN_GRAPH_SEEDS=FIRST:END names others.
"""

import os

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from harness import TARGETS, Graph, RunError, check_against_reference
from random_graphs import combine, generate, shrink
from random_graphs.builder import MAX_DRIFT, magnitude

GRAPHS_PER_PROGRAM = 20
QUICK_SHARE, FULL_SHARE = 8, 1000


def agrees(got, want):
    if got.shape != want.shape or got.dtype != want.dtype:
        return False
    if want.dtype.kind != "f" or want.size == 0:
        return np.array_equal(got, want)
    return bool(np.all(np.abs(got - want) <= 5 * MAX_DRIFT * magnitude(want)))


def first_fault(case, compile_case):
    """Describes what is wrong with the compiled case, if anything is."""
    try:
        outputs = compile_case(case).run(case.feed)
    except (AssertionError, RunError) as error:
        return str(error)
    for name, got in zip(case.outputs, outputs, strict=True):
        if not agrees(got, case.values[name]) and not reference_agrees(case, name, got):
            return f"{name} is\n{got}\nand not\n{case.values[name]}"
    return None


def reference_agrees(case, name, got):
    """Where castnn and ONNX Runtime differ, ONNX's own evaluator decides."""
    try:
        return agrees(got, np.asarray(ReferenceEvaluator(case.model()).run([name], case.feed)[0]))
    except Exception:  # it lacks some operators, and then has no say
        return False


def seeds_for(target, full):
    if chosen := os.environ.get("CASTNN_GRAPH_SEEDS"):
        return range(*map(int, chosen.split(":")))
    first = list(TARGETS).index(target.name) * FULL_SHARE
    return range(first, first + (FULL_SHARE if full else QUICK_SHARE))


@pytest.mark.parametrize("options", [[], ["--optimize", "none"]], ids=["optimized", "plain"])
def test_random_graphs(build, target, full, options, tmp_path):
    def fault(case):
        return first_fault(case, lambda case: build(case.model(), target, *options))

    seeds = seeds_for(target, full)
    for start in range(0, len(seeds), GRAPHS_PER_PROGRAM):
        cases = [generate(seed) for seed in seeds[start : start + GRAPHS_PER_PROGRAM]]
        if not fault(combine(cases)):
            continue
        while len(cases) > 1 and (half := failing_half(cases, fault)):
            cases = half
        small = shrink(combine(cases), fault)
        onnx.save(small.model(), tmp_path / "shrunk.onnx")
        text = onnx.printer.to_text(small.model())[:4000]
        pytest.fail(f"{tmp_path / 'shrunk.onnx'}: {fault(small)}\n{text}", pytrace=False)


def failing_half(cases, fault):
    halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
    return next((half for half in halves if fault(combine(half))), None)


def test_a_seed_always_gives_the_same_graph():
    assert generate(7).model() == generate(7).model() != generate(8).model()


def test_shrinking_leaves_only_what_fails():
    def fails(case):
        return any(node.op_type == "Conv" for node in case.nodes)

    case = next(case for case in map(generate, range(50)) if fails(case) and len(case.nodes) > 5)
    assert [node.op_type for node in shrink(case, fails).nodes] == ["Conv"]


@pytest.mark.parametrize("channels", [1, 9])
def test_an_epilogue_without_vector_form_on_a_single_lane(build, cpu_target, channels):
    graph = Graph()
    y = graph.Conv(graph.input([1, 3, 4, 12]), graph.normal(channels, 3, 3, 3), pads=[1] * 4)
    graph.output(graph.Softplus(y))
    check_against_reference(build(graph, cpu_target), graph)
