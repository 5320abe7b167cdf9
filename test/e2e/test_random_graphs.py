"""Random graphs, optimised and not, against ONNX Runtime. A failure shrinks to a small model.

With --full, each target gets 1,000 graphs of its own. CASTNN_GRAPH_SEEDS=FIRST:END names others.
"""

import os
import shutil

import pytest

from harness import TARGETS, builds, compile_model
from harness.bundle import confirming_empty_inputs
from random_graphs import combine, first_fault, generate, generate_for_16_bits, shrink

GRAPHS_PER_PROGRAM = 25
QUICK_SHARE, FULL_SHARE = 10, 1000
# The optimised programs take turns. Few layers here are large enough to get Winograd unasked.
GOALS = [[], ["--conv-algorithm", "winograd"], [], ["--optimize", "size"], []]


def pytest_generate_tests(metafunc):
    """One test for each program, so that they can run side by side."""
    if "batch" not in metafunc.fixturenames:
        return
    seeds = range(FULL_SHARE if metafunc.config.getoption("--full") else QUICK_SHARE)
    if chosen := os.environ.get("CASTNN_GRAPH_SEEDS"):
        seeds = range(*map(int, chosen.split(":")))
    batches = [seeds[k : k + GRAPHS_PER_PROGRAM] for k in range(0, len(seeds), GRAPHS_PER_PROGRAM)]
    metafunc.parametrize("batch", batches, ids=lambda batch: f"{batch.start}:{batch.stop}")


def seeds_for(target, batch):
    if "CASTNN_GRAPH_SEEDS" in os.environ:
        return batch
    return [list(TARGETS).index(target.name) * FULL_SHARE + number for number in batch]


def builds_for(target, batch):
    """How to build the optimised and the plain program. Most are built quickly, at -O0."""
    usual, quick = target, builds.quick(target)
    if target.name == "opencl":  # its kernels are not C++
        return quick, quick
    match batch.start // GRAPHS_PER_PROGRAM % 8:
        case 0:
            return usual, quick
        case 2:
            return builds.sanitized(target), quick
        case 6:
            return builds.sanitized(target), builds.sanitized(target)
        case 4:
            return quick, usual
    return quick, quick


def test_random_graphs(target, batch, tmp_path):
    cases = [generate(seed) for seed in seeds_for(target, batch)]
    optimized, plain = builds_for(target, batch)
    check(cases, tmp_path, optimized, *GOALS[batch.start // GRAPHS_PER_PROGRAM % len(GOALS)])
    check(cases, tmp_path, plain, "--optimize", "none")


@pytest.mark.full
@pytest.mark.parametrize("first", range(0, 40, 10))
@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 0.03), ("bf16", 0.25)])
def test_random_graphs_in_16_bits(target, precision, tolerance, first, tmp_path):
    cases = [generate_for_16_bits(seed) for seed in seeds_for(target, range(first, first + 10))]
    check(cases, tmp_path, builds.quick(target), "--precision", precision, tolerance=tolerance)


def check(cases, folder, target, *options, tolerance=None):
    def fault(case):
        def run():
            flags = [*options, *case.state_options(), *confirming_empty_inputs(case.feed)]
            return compile_model(case.model(), folder / "work/net", target, *flags).run(case.feed)

        try:
            return first_fault(case, run, tolerance)
        finally:
            shutil.rmtree(folder / "work")

    if not fault(combine(cases)):
        return
    while len(cases) > 1 and (half := failing_half(cases, fault)):
        cases = half
    small = shrink(combine(cases), fault)
    small.save(folder / "shrunk")
    report = f"{fault(small)}\n{small}\nBuilt with: {' '.join([*options, *target.cxxflags])}"
    (folder / "shrunk/fault.txt").write_text(report)
    pytest.fail(f"{folder / 'shrunk'}: {report}", pytrace=False)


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
