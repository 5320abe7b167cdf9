"""Decides whether a compiled graph gave the right results."""

from dataclasses import replace

import numpy as np
from onnx.reference import ReferenceEvaluator

from harness import RunError

from .bounds import Estimate, estimate_outputs
from .builder import MAX_DRIFT, SMALL, magnitude
from .case import Case


def wrong_places(got, want, tolerance):
    if want.dtype.kind != "f" or want.size == 0:
        return got != want
    tolerance = tolerance or 5 * MAX_DRIFT.get(want.dtype.type, MAX_DRIFT[np.float32])
    with np.errstate(all="ignore"):
        is_near = np.abs(got - want) <= tolerance * magnitude(want)
    return ~np.where(np.isfinite(want), is_near, got == want)


def difference(got, want, tolerance=None, estimate: Estimate | None = None):
    """In words, or None. With an `estimate`, `want` gives only the type and the shape."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    wrong = ~estimate.admits(got) if estimate else wrong_places(got, want, tolerance)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    right = f"{estimate.value[first]} +- {estimate.error[first]:.2g}" if estimate else want[first]
    return f"is wrong in {wrong.sum()} of {wrong.size}; at {first}, {got[first]} for {right}"


def evaluator_agrees(case, name, got):
    """Where castnn and ONNX Runtime differ, ONNX's own evaluator decides."""
    case = case.with_outputs([name])
    if any(case.values[value].size > SMALL for node in case.nodes for value in node.output):
        return False  # its loops would take minutes
    try:
        (want,) = ReferenceEvaluator(case.model()).run(None, case.feed)
    except Exception:  # it lacks some operators, and then has no say
        return False
    return not difference(got, np.asarray(want))


def first_fault(case, run, tolerance=None):
    """Describes what is wrong with the outputs that `run` gives, or with the way there."""
    try:
        outputs = run()
    except (AssertionError, RunError) as error:
        return str(error)
    estimates = estimate_outputs(case) if case.by_bounds else [None] * len(case.outputs)
    for name, got, estimate in zip(case.outputs, outputs, estimates, strict=True):
        fault = difference(got, case.values[name], tolerance, estimate)
        if fault and (estimate or not evaluator_agrees(case, name, got)):
            return f"{name} {fault}"
    return None


def with_expected_outputs(case: Case) -> Case:
    """With float64's results where those judge it, since ONNX Runtime's sums drift too."""
    if not case.by_bounds:
        return case
    values = dict(case.values)
    for name, (value, error) in zip(case.outputs, estimate_outputs(case), strict=True):
        values[name] = np.where(np.isinf(error), values[name], value).astype(values[name].dtype)
    return replace(case, values=values)
