"""A graph with the ranges of its inputs, and the sizes at which to run it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..case import Case
from .sizes import Sizes, Symbol, cut


@dataclass(frozen=True)
class RangedCase(Case):
    """`values` are those at the bounds. An input at other sizes is a corner of its value."""

    symbols: dict[str, Symbol] = field(default_factory=dict)
    sizes: list[Sizes] = field(default_factory=list)
    exact: set[str] = field(default_factory=set)
    """Results that get no noise: arithmetic on sizes, and masks."""

    def used_symbols(self) -> dict[str, Symbol]:
        used = {axis for name in self.feed for axis in self.axes.get(name, ())}
        return {name: symbol for name, symbol in self.symbols.items() if name in used}

    def range_options(self) -> list[str]:
        return [f"--dim={name}={symbol}" for name, symbol in self.used_symbols().items()]

    def feed_at(self, sizes: Sizes) -> dict[str, np.ndarray]:
        return {
            name: cut(value, [sizes.get(axis, axis) for axis in self.axes.get(name, ())])
            for name, value in self.feed.items()
        }

    def spoiler(self) -> dict[str, np.ndarray]:
        """Inputs at the bounds that leave NaN behind. Integers stay, since they may be indices."""
        feed = self.feed.items()
        return {name: np.full_like(x, np.nan) if x.dtype.kind == "f" else x for name, x in feed}

    def with_values(self, values: dict[str, np.ndarray]) -> Self:
        return replace(self, values=self.values | values)
