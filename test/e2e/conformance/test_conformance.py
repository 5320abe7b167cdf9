"""ONNX's backend tests: all on the host's main target, and a fixed share on the others.

--full runs all on every target. expected_failures.toml lists what does not pass.
"""

import re
from fnmatch import fnmatchcase

import pytest

from conformance import (
    EXPECTATIONS,
    BoundedCase,
    all_cases,
    expectation_for,
    run_alone,
    run_drawing,
    run_together,
)
from harness import ROOT, TARGETS
from harness.builds import quick

MAIN = TARGETS.get("x86-avx2") or TARGETS["arm-neon"]
PROGRAM_SIZE = 120
SHARE = 16


def pytest_generate_tests(metafunc):
    if "part" not in metafunc.fixturenames:
        return
    # Neighbours have many kernels in common, which one program compiles once.
    starts = range(0, len(all_cases()), PROGRAM_SIZE)
    parts = []
    for name in metafunc.config.getoption("--targets").split(","):
        target = TARGETS[name]
        marks = [] if target == MAIN else [pytest.mark.full]
        for start in starts:
            cases = all_cases()[start : start + PROGRAM_SIZE]
            parts.append(pytest.param((target, cases), id=f"{name}-{start}", marks=marks))
        if target != MAIN and not metafunc.config.getoption("--full"):
            parts.append(pytest.param((target, all_cases()[::SHARE]), id=f"{name}-share"))
    metafunc.parametrize("part", parts)


def test_backend_tests(part, tmp_path):
    target, cases = part
    runners = {"refused": run_alone, "draws": run_drawing}
    runner_of = {case.name: runners.get(expectation_for(case, target).outcome) for case in cases}
    apart = [case for case in cases if runner_of[case.name]]
    others = [case for case in cases if case not in apart]
    outcomes = [runner_of[case.name](case, target, tmp_path / case.name) for case in apart]
    outcomes += run_together(others, target, tmp_path) if others else []

    surprises = []
    for case, outcome in zip(apart + others, outcomes, strict=True):
        expected = expectation_for(case, target)
        if outcome.kind != expected.outcome or not re.search(expected.says, outcome.detail):
            surprises.append(f"{case.name} {outcome.kind} ({expected.outcome}?) {outcome.detail}")
    if surprises:
        pytest.fail("\n".join(surprises), pytrace=False)


def test_operators_mind_a_size_that_the_data_decides(tmp_path):
    """The last backend test of each, with junk past the first axis's end."""
    cases = {
        case.model.graph.node[0].op_type: case
        for case in all_cases()
        if expectation_for(case, MAIN).outcome == "passes" and BoundedCase.suits(case)
    }
    bounded = [BoundedCase(case) for case in cases.values()]
    assert len(bounded) > 100
    outcomes = run_together(bounded, quick(MAIN), tmp_path)
    problems = [f"{x.name}: {y.detail}" for x, y in zip(bounded, outcomes, strict=True) if y.detail]
    assert not problems, "\n".join(problems)


def test_each_expected_failure_names_a_test_and_a_reason():
    for entry in EXPECTATIONS:
        assert entry.reason and set(entry.targets) <= set(TARGETS) | {"x86-avx2", "x86-avx512"}
        assert entry.outcome in ("differs", "draws") or (entry.outcome == "refused" and entry.says)
        for pattern in entry.tests:
            assert any(fnmatchcase(case.name, pattern) for case in all_cases()), pattern


def test_the_manual_has_the_figures():
    manual = " ".join((ROOT / "docs" / "conformance.md").read_text().split())
    passing = [case for case in all_cases() if expectation_for(case, MAIN).outcome == "passes"]
    assert f"{len(passing):,} of the {len(all_cases()):,}" in manual
    assert f"In {sum(bool(case.fixed) for case in passing)} of them" in manual
