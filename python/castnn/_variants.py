"""What to compile a model for, given the inputs that it has met so far."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ._declarations import Dimension

Shapes = Mapping[str, Sequence[int]]
Declared = Mapping[str, Sequence[Dimension]]
"""The shapes that the model gives its inputs, where it does."""
Axis = tuple[str, int]

# Memory is reserved for the top of a range, but a run touches only the part that it needs.
_LEAST_LENGTH = 256
_LEAST_BATCH = 16
_LEAST_ROWS = 1024
_WIDEST_ROW = 4096
_MOST_CHANNELS = 4


class Headroom(Enum):
    """Each is tried if the model does not compile with the one before."""

    AMPLE = auto()
    TIGHT = auto()
    NONE = auto()


@dataclass(frozen=True)
class Variant:
    """The options of one compile. JSON can hold its fields."""

    met: Shapes
    """The shapes of the run that called for it."""
    ranges: Mapping[str, Sequence[Sequence[int]]]
    """The least and the greatest size along each axis of each input."""
    constants: Mapping[str, str]
    """A digest of each input whose value is compiled in."""
    bound: int | None

    def admits(self, inputs: Declared, shapes: Shapes) -> bool:
        """The compiler takes axes with one name and one range to have one size."""
        named: dict[object, int] = {}
        if shapes.keys() != self.ranges.keys():
            return False
        for name, shape in shapes.items():
            if len(shape) != len(self.ranges[name]):
                return False
            for axis, (size, (low, high)) in enumerate(zip(shape, self.ranges[name], strict=True)):
                symbol = _symbol(inputs, (name, axis))
                if not low <= size <= high or named.setdefault((symbol, low, high), size) != size:
                    return False
        return True

    def replaces(self, other: "Variant") -> bool:
        """Code for one shape is the fastest for it, and stays until its bound is too low."""
        if self.constants != other.constants or _ranks(self.met) != _ranks(other.met):
            return False
        pairs = [
            pair
            for name, axes in other.ranges.items()
            for pair in zip(self.ranges[name], axes, strict=True)
        ]
        covers = all(wide[0] <= narrow[0] and narrow[1] <= wide[1] for wide, narrow in pairs)
        return covers and (self.bound != other.bound or any(low < high for _, (low, high) in pairs))


def _ranks(shapes: Shapes) -> dict[str, int]:
    return {name: len(shape) for name, shape in shapes.items()}


def _declared_size(inputs: Declared, axis: Axis) -> Dimension:
    name, number = axis
    return inputs[name][number] if number < len(inputs.get(name, ())) else None


def _symbol(inputs: Declared, axis: Axis) -> str | Axis:
    """An axis with no name stands for itself."""
    name = _declared_size(inputs, axis)
    return name if isinstance(name, str) and name != "?" else axis


def _is_open(inputs: Declared, axis: Axis) -> bool:
    size = _declared_size(inputs, axis)
    return not isinstance(size, int) or size == 0


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def bound_for(reached: int, headroom: Headroom) -> int:
    """For the sizes that the data decides, of which the largest so far has `reached` that."""
    if headroom is Headroom.AMPLE:
        return _power_of_two(max(4 * reached, 2048))
    return max(_power_of_two(reached) if headroom is Headroom.TIGHT else reached, 64)


def _ample_top(axis: int, shape: Sequence[int], size: int, ranged: Sequence[int]) -> int:
    """The headroom along an input's `ranged` axes multiplies, so each of several gets less."""
    inner_axes = sum(number > 0 for number in ranged)
    growth = 4 if len(ranged) == 1 else 2 if inner_axes == 1 else 1.25
    if axis > 0:
        least = _LEAST_LENGTH if inner_axes <= 2 else _LEAST_BATCH
    elif len(ranged) == 1 and math.prod(shape[1:]) <= _WIDEST_ROW:
        least = _LEAST_ROWS
    else:
        least = _LEAST_BATCH
    return _power_of_two(max(int(size * growth), least))


def _likely_to_vary(axis: Axis, sizes: Mapping[Axis, Sequence[int]], varying: set[Axis]) -> bool:
    """A picture's height follows its width. A batch says nothing of the other axes."""
    name, number = axis
    beside = [(name, other) for other in (number - 1, number + 1) if min(number, other) > 0]
    return sizes[axis][0] > _MOST_CHANNELS and not varying.isdisjoint(beside)


def ranges_for(
    inputs: Declared,
    shapes: Shapes,
    earlier: Sequence[Variant],
    fixed: Sequence[str],
    headroom: Headroom,
) -> dict[str, list[list[int]]]:
    """Ranges cost speed, so a size stays as it is until it has varied. Those in `fixed` cannot."""
    ranges = {name: [[size, size] for size in shape] for name, shape in shapes.items()}
    ranks = _ranks(shapes)
    earlier = [each for each in earlier if _ranks(each.met) == ranks]
    runs = [*(each.met for each in earlier), shapes]
    sizes = {
        (name, axis): tuple(run[name][axis] for run in runs)
        for name, rank in ranks.items()
        for axis in range(rank)
        if name not in fixed and _is_open(inputs, (name, axis))
    }
    varying = {axis for axis, met in sizes.items() if len(set(met)) > 1}
    if headroom is Headroom.NONE or not varying:
        return ranges

    is_ample = headroom is Headroom.AMPLE
    ranged = [a for a in sizes if a in varying or (is_ample and _likely_to_vary(a, sizes, varying))]
    # Axes with one name vary together unless a run has shown otherwise.
    groups: dict[tuple[str | Axis, tuple[int, ...]], list[Axis]] = defaultdict(list)
    for axis in ranged:
        groups[_symbol(inputs, axis), sizes[axis]].append(axis)
    taken: set[tuple[object, int, int]] = set()
    for (symbol, met), axes in groups.items():
        low, high = min(met), _power_of_two(max(met))
        if is_ample:
            low = min(low, 1)
            high = min(
                _ample_top(number, shapes[name], max(met), [k for n, k in ranged if n == name])
                for name, number in axes
            )
            high = max([high, *(each.ranges[n][k][1] for each in earlier for n, k in axes)])
        while (symbol, low, high) in taken:
            high += 1
        taken.add((symbol, low, high))
        for name, number in axes:
            ranges[name][number] = [low, high]
    return ranges
