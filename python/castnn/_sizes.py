"""Sizes as Python writes them, numbers and ranges, and as the compiler's options do."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Size = int | range
Shape = Sequence[Size]
SizeTexts = dict[str, dict[str, list[str]]]
"""For --shape and for --dim, what the option lists for each name."""


def _is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Iterable) and not isinstance(value, range | str)


def _is_multiples(sizes: range) -> bool:
    """The compiler's ranges hold the multiples of their step."""
    return not sizes[1:] or sizes.start % sizes.step == 0


def _size_text(size: object, place: str) -> str:
    if not isinstance(size, range):
        return str(size)
    if not size:
        raise ValueError(f"{place}: {size} holds no size")
    if not _is_multiples(size):
        raise ValueError(f"{place}: {size} must start at a multiple of its step")
    low, high = sorted([size[0], size[-1]])
    if low == high:
        return str(low)
    return f"{low}..{high}" + f"/{abs(size.step)}" * (abs(size.step) != 1)


def _shape_texts(name: str, given: Any) -> list[str]:
    place = f"shapes[{name!r}]"
    if isinstance(given, str):
        return [given]
    if not _is_list(given):
        raise TypeError(f"{place} is {given!r}, and must be a tuple with a size for each axis")
    given = list(given)
    shapes = given if given and all(map(_is_list, given)) else [given]
    if any(_is_list(size) for shape in shapes for size in shape):
        raise TypeError(f"{place}: an axis takes a number or a range; list whole shapes instead")
    return ["x".join(_size_text(size, place) for size in shape) for shape in shapes]


def _dim_texts(symbol: str, given: Any) -> list[str]:
    sizes: list[object] = []
    for size in given if _is_list(given) else [given]:
        sizes += size if isinstance(size, range) and not _is_multiples(size) else [size]
    return [_size_text(size, f"dims[{symbol!r}]") for size in sizes]


def size_texts(shapes: Mapping[str, object], dims: Mapping[str, object]) -> SizeTexts:
    return {
        "--shape": {name: _shape_texts(name, given) for name, given in shapes.items()},
        "--dim": {symbol: _dim_texts(symbol, given) for symbol, given in dims.items()},
    }


def size_options(texts: SizeTexts) -> list[str]:
    options = []
    for name, shapes in texts["--shape"].items():
        for shape in shapes:
            options += ["--shape", f"{name}={shape}"]
    for symbol, sizes in texts["--dim"].items():
        options += ["--dim", f"{symbol}={','.join(sizes)}"]
    return options


def closed_range(low: int, high: int, step: int) -> Size:
    return low if low == high else range(low, high + 1, step)


def size_source(text: str) -> str:
    """Python's source for a size of an option. A placeholder, such as N, stays."""
    if ends := re.fullmatch(r"(\d+)\.\.(\d+)(?:/(\d+))?", text):
        return repr(closed_range(int(ends[1]), int(ends[2]), int(ends[3] or 1)))
    return re.sub(r"(\w+)\.\.(\w+)", r"range(\1, \2 + 1)", text)


def shape_source(text: str) -> str:
    if re.search(r"[^\w./]|\dX", text):  # The call had it as a string, in another spelling.
        return repr(text)
    sizes = [size_source(size) for size in text.split("x") if size]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
