"""Runs the backend tests that come with the `onnx` package, many in one program."""

from .bounded import BoundedCase
from .cases import Case, all_cases
from .expectations import EXPECTATIONS, expectation_for
from .runner import Outcome, run_alone, run_drawing, run_together

__all__ = [
    "EXPECTATIONS",
    "BoundedCase",
    "Case",
    "Outcome",
    "all_cases",
    "expectation_for",
    "run_alone",
    "run_drawing",
    "run_together",
]
