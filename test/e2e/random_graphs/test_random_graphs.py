"""Random graphs, optimised and not. A failure shrinks to a small model.

With --full, each target gets 1,000 graphs of its own from each family. CASTNN_GRAPH_SEEDS=FIRST:END
names others.
"""

import os

import pytest

from harness import TARGETS, builds
from random_graphs import generate, generate_for_16_bits, generate_numerics, schedule, shrink
from random_graphs.schedule import TOLERANCES
from random_graphs.trial import Trial

FULL_SHARE = 1000
QUICK_SHARES = {generate: 10, generate_numerics: 16}


def pytest_generate_tests(metafunc):
    """One test for each program, so that they can run side by side."""
    if "batch" not in metafunc.fixturenames:
        return
    programs = []
    for draw, share in QUICK_SHARES.items():
        seeds = range(FULL_SHARE if metafunc.config.getoption("--full") else share)
        if chosen := os.environ.get("CASTNN_GRAPH_SEEDS"):
            seeds = range(*map(int, chosen.split(":")))
        for batch in schedule.batches(seeds):
            name = f"{draw.__name__}-{batch.start}:{batch.stop}"
            programs.append(pytest.param(draw, batch, id=name))
    metafunc.parametrize(("draw", "batch"), programs)


def seeds_for(target, batch):
    if "CASTNN_GRAPH_SEEDS" in os.environ:
        return batch
    return [list(TARGETS).index(target.name) * FULL_SHARE + number for number in batch]


def check(trial, draw, batch, folder):
    if failure := trial.failure([draw(seed) for seed in seeds_for(trial.target, batch)], folder):
        pytest.fail(failure, pytrace=False)


def test_random_graphs(target, draw, batch, tmp_path):
    for trial in schedule.trials(target, batch):
        check(trial, draw, batch, tmp_path)


@pytest.mark.parametrize(
    ("build", "options", "operators", "numerics"),
    [
        pytest.param(builds.quick, schedule.WINOGRAD, range(25, 29), range(24, 47), id="winograd"),
        pytest.param(builds.quick, schedule.SIZE, range(75, 79), range(80, 88), id="size"),
        pytest.param(schedule.sanitized, (), range(50, 54), range(56, 64), id="sanitized"),
    ],
)
def test_a_few_graphs_in_each_configuration(target, build, options, operators, numerics, tmp_path):
    check(Trial(build(target), options), generate, operators, tmp_path)
    check(Trial(build(target), options), generate_numerics, numerics, tmp_path)


@pytest.mark.parametrize(
    "seeds",
    [range(3), *(pytest.param(range(k, k + 10), marks=pytest.mark.full) for k in range(3, 43, 10))],
    ids=lambda seeds: f"{seeds.start}:{seeds.stop}",
)
@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_random_graphs_in_16_bits(target, precision, seeds, tmp_path):
    check(schedule.reduced(target, precision), generate_for_16_bits, seeds, tmp_path)


@pytest.mark.parametrize(
    "seeds",
    [range(2), *(pytest.param(range(k, k + 5), marks=pytest.mark.full) for k in range(2, 82, 5))],
    ids=lambda seeds: f"{seeds.start}:{seeds.stop}",
)
@pytest.mark.parametrize("precision", TOLERANCES)
def test_random_graphs_on_tensor_cores(precision, seeds, tmp_path, monkeypatch):
    monkeypatch.setenv("CASTNN_OPENCL_EMULATE", "warpgroups")
    trial = schedule.reduced(TARGETS["opencl"], precision, large_tiles=seeds.start % 2 == 1)
    check(trial, generate_for_16_bits, seeds, tmp_path)


@pytest.mark.parametrize("family", [generate, generate_numerics])
def test_a_seed_always_gives_the_same_graph(family):
    assert family(6).model() == family(6).model() != family(8).model()


def test_shrinking_leaves_only_what_fails():
    def fails(case):
        return any(node.op_type == "Conv" for node in case.nodes)

    case = next(case for case in map(generate, range(50)) if fails(case) and len(case.nodes) > 5)
    assert [node.op_type for node in shrink(case, fails).nodes] == ["Conv"]
