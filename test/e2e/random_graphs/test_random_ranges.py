"""Random graphs whose sizes vary. With --full, each target gets 100 more of its own."""

import os

import numpy as np
import pytest

from harness import TARGETS, RangedGraph, RunError, builds, reference
from harness.series import Series
from random_graphs.ranged.generate import generate_ranged
from random_graphs.ranged.judge import SHAPE_MISMATCH, Judge
from random_graphs.ranged.schedule import CONFIGURATIONS, configuration_of
from random_graphs.ranged.sizes import Symbol, sizes_to_try

FULL_SHARE = 100
SHRINK_SECONDS = 30
# Between them they reach attention, fused blocks, Winograd, int8 and a recurrent layer.
FIXED_SEEDS = [
    *[("default", 11), ("default", 101), ("winograd", 84), ("size", 36)],
    *[("none", 99), ("fp16", 45), ("bf16", 72), ("sanitized", 16)],
    *[("from-data", 11), ("from-data", 101)],
]


def pytest_generate_tests(metafunc):
    if "number" in metafunc.fixturenames:
        chosen = os.environ.get("CASTNN_GRAPH_SEEDS")
        marks = [] if chosen else [pytest.mark.full]
        numbers = range(*map(int, chosen.split(":"))) if chosen else range(FULL_SHARE)
        metafunc.parametrize("number", [pytest.param(number, marks=marks) for number in numbers])


def check(configuration, seed, target, folder):
    if failure := CONFIGURATIONS[configuration].failure(seed, target, folder, SHRINK_SECONDS):
        pytest.fail(f"{folder}: {failure}", pytrace=False)


@pytest.mark.parametrize(("configuration", "seed"), FIXED_SEEDS)
def test_a_few_ranged_graphs_in_each_configuration(target, configuration, seed, tmp_path):
    check(configuration, seed, target, tmp_path)


def test_ranged_graphs(target, number, tmp_path):
    first = (
        0 if "CASTNN_GRAPH_SEEDS" in os.environ else list(TARGETS).index(target.name) * FULL_SHARE
    )
    check(configuration_of(first + number), first + number, target, tmp_path)


def test_a_seed_always_gives_the_same_ranged_graph():
    first, again, other = map(generate_ranged, (6, 6, 8))
    assert first.model() == again.model() != other.model()
    assert first.sizes == again.sizes


def test_sizes_hold_the_ends_and_keep_to_the_ranges():
    symbols = {"n": Symbol(range(5)), "w": Symbol(range(8, 97, 4))}
    points = sizes_to_try(np.random.default_rng(0), symbols, edges=4)
    assert points[:2] == [{"n": 4, "w": 96}, {"n": 0, "w": 8}]
    assert {"n": 0, "w": 96} in points and {"n": 4, "w": 8} in points
    assert all(size in symbols[name].sizes for point in points for name, size in point.items())


def test_the_judge_finds_a_wrong_element_and_a_wrong_status():
    case = generate_ranged(2)
    judge, feed = Judge(case, None), case.feed_at(case.sizes[2])
    right = reference(case.model(), feed)
    assert judge.fault(feed, right) is None
    assert judge.fault(feed, RunError(SHAPE_MISMATCH, "refused"))
    right[-1].flat[-1] += 1
    assert "is wrong in 1 of" in judge.fault(feed, right)


def test_a_series_goes_on_after_a_size_that_is_not_valid(build):
    graph = RangedGraph(n=range(2, 9), m=range(2, 9))
    graph.output(graph.Add(graph.input(["n"]), graph.input(["m"])))
    series = Series(build(graph, builds.quick(TARGETS["generic"]), *graph.options))
    feeds = [graph.feed_at(n=3, m=4), graph.feed_at(n=5, m=5)]
    for spoiler in (None, graph.feed):
        refused, (total,) = series.run(feeds, 1, spoiler)
        assert refused.status == SHAPE_MISMATCH
        assert np.array_equal(total, sum(feeds[1].values()))
