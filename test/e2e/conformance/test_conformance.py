"""ONNX's backend tests: all on the host's main target, and a fixed share on the others.

--full runs all on every target. expected_failures.toml lists what does not pass.
"""

from fnmatch import fnmatchcase

import pytest

from conformance import (
    EXPECTATIONS,
    BoundedCase,
    all_cases,
    expectation_for,
    in_programs,
    run_cases,
    run_together,
    surprises_among,
)
from harness import ROOT, TARGETS
from harness.builds import quick

MAIN = TARGETS.get("x86-avx2") or TARGETS["arm-neon"]
SHARE = 16


def pytest_generate_tests(metafunc):
    if "part" not in metafunc.fixturenames:
        return
    parts = []
    for name in metafunc.config.getoption("--targets").split(","):
        target = TARGETS[name]
        marks = [] if target == MAIN else [pytest.mark.full]
        for start, cases in in_programs(all_cases()).items():
            parts.append(pytest.param((target, cases), id=f"{name}-{start}", marks=marks))
        if target != MAIN and not metafunc.config.getoption("--full"):
            parts.append(pytest.param((target, all_cases()[::SHARE]), id=f"{name}-share"))
    metafunc.parametrize("part", parts)


def test_backend_tests(part, tmp_path):
    target, cases = part
    if surprises := surprises_among(run_cases(cases, target, tmp_path), target):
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
