"""Decides whether a compiled graph gave the right results."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from harness import RunError

from .builder import MAX_DRIFT, SMALL, magnitude


def wrong_places(got, want, tolerance):
    if want.dtype.kind != "f" or want.size == 0:
        return got != want
    tolerance = tolerance or 5 * MAX_DRIFT.get(want.dtype.type, MAX_DRIFT[np.float32])
    with np.errstate(all="ignore"):
        is_near = np.abs(got - want) <= tolerance * magnitude(want)
    return ~np.where(np.isfinite(want), is_near, got == want)


def difference(got, want, tolerance=None):
    """In words, or None."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    wrong = wrong_places(got, want, tolerance)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    return f"is wrong in {wrong.sum()} of {wrong.size}; at {first}, {got[first]} for {want[first]}"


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
    for name, got in zip(case.outputs, outputs, strict=True):
        fault = difference(got, case.values[name], tolerance)
        if fault and not evaluator_agrees(case, name, got):
            return f"{name} {fault}"
    return None
