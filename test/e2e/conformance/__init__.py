"""Runs the backend tests that come with the `onnx` package, many in one program."""

from .bounded import BoundedCase
from .cases import Case, all_cases
from .expectations import EXPECTATIONS, expectation_for
from .runner import Outcome, in_programs, run_cases, run_together, surprises_among

__all__ = [
    "EXPECTATIONS",
    "BoundedCase",
    "Case",
    "Outcome",
    "all_cases",
    "expectation_for",
    "in_programs",
    "run_cases",
    "run_together",
    "surprises_among",
]
