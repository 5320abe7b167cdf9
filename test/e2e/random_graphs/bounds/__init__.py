"""A graph's results in float64, each with how far a right float32 evaluation can be from it."""

from .estimate import Estimate
from .evaluate import estimate_outputs, has_bounds

__all__ = ["Estimate", "estimate_outputs", "has_bounds"]
