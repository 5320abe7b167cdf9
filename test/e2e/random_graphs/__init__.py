"""Seeded random ONNX graphs, and the shrinking of one that fails."""

from .case import Case, combine
from .generate import generate
from .shrink import shrink

__all__ = ["Case", "combine", "generate", "shrink"]
