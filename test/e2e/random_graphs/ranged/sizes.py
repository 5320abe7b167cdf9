"""The ranges of a graph's symbols, and the sizes at which it is run."""

from dataclasses import dataclass

import numpy as np

Sizes = dict[str, int]
TILES = [*range(2, 13), 16, 32, 64]


@dataclass(frozen=True)
class Symbol:
    sizes: range
    follows: str | None = None
    """A symbol that this one must equal or broadcast with, though the model does not say so."""

    def __str__(self) -> str:
        return f"{self.sizes[0]}..{self.sizes[-1]}/{self.sizes.step}"


def cut(value: np.ndarray, shape: list[int]) -> np.ndarray:
    return np.array(value[tuple(map(slice, shape))], order="C")


def around_an_edge(random: np.random.Generator, sizes: range) -> list[int]:
    """The sizes of the range that are next below, at and next above a multiple of some tile."""
    tile = int(random.choice([tile for tile in TILES if tile <= max(sizes[-1], 2)]))
    multiples = range(-(-max(sizes[0], 1) // tile), sizes[-1] // tile + 1) or [1]
    edge = tile * int(multiples[0] if random.random() < 0.4 else random.choice(multiples))
    below, above = [s for s in sizes if s < edge], [s for s in sizes if s > edge]
    return [*below[-1:], *[edge] * (edge in sizes), *above[:1]]


def sizes_to_try(
    random: np.random.Generator, symbols: dict[str, Symbol], edges: int
) -> list[Sizes]:
    """Each axis at its ends, and at so many edges; large and small take turns."""
    free = {name: symbol.sizes for name, symbol in symbols.items() if symbol.follows not in symbols}
    lowest, highest = ({name: sizes[end] for name, sizes in free.items()} for end in (0, -1))
    points = [highest, lowest]
    points += [highest | {name: lowest[name]} for name in free]
    points += [lowest | {name: highest[name]} for name in free]
    columns = [
        random.permutation([size for _ in range(edges) for size in around_an_edge(random, sizes)])
        for sizes in free.values()
    ]
    for k in range(max(map(len, columns), default=0)):
        points.append({name: int(c[k % len(c)]) for name, c in zip(free, columns, strict=True)})

    followers = {name: symbol.follows for name, symbol in symbols.items() if name not in free}
    points = [p | {name: p[leader] for name, leader in followers.items()} for p in points]
    for name, leader in followers.items():
        point, sizes = points[random.integers(len(points))], symbols[name].sizes
        points += [points[0] | {name: sizes[0]}, points[0] | {leader: lowest[leader]}]
        points += [point | {name: sizes[0]}, point | {name: int(random.choice(sizes))}]

    distinct = {tuple(point.values()): point for point in points}
    ordered = [distinct[key] for key in sorted(distinct, key=lambda key: np.prod(np.add(key, 1)))]
    return [ordered.pop(0 if turn % 2 else -1) for turn in range(len(ordered))]
