"""Random graphs on the data that real programs meet, and that normal values never resemble."""

from .generate import generate_numerics

__all__ = ["generate_numerics"]
