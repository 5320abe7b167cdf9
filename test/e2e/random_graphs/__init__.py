"""Seeded random ONNX graphs, and the shrinking of one that fails."""

from .case import Case, combine
from .generate import generate, generate_for_16_bits
from .judge import first_fault
from .numerics import generate_numerics
from .shrink import shrink

__all__ = [
    "Case",
    "combine",
    "first_fault",
    "generate",
    "generate_for_16_bits",
    "generate_numerics",
    "shrink",
]
