"""Sequences and optionals as lists and None, and the tensors that a bundle has in their place."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ._arrays import Array
from ._tensors import TensorInfo, as_array, tensor_info

Entry = dict[str, Any]
"""A tensor in the manifest."""
Shapes = dict[str, tuple[int, ...]]


def sizes_to_compile(values: Mapping[str, Any]) -> tuple[Shapes, dict[str, Any]]:
    """The `shapes` and the `constants` for inputs that are arrays, lists of arrays or None."""
    shapes: Shapes = {}
    constants = {}
    for name, value in values.items():
        if value is None:
            constants[f"{name}.present"] = False
        elif not isinstance(value, list):
            shapes[name] = value.shape
        elif value:
            shapes |= {f"{name}[{number}]": np.shape(item) for number, item in enumerate(value)}
        else:
            shapes[name] = (0,)
    return shapes, constants


def _ranges(entry: Entry) -> list[Entry]:
    fixed = [{"low": size, "high": size, "step": 1} for size in entry["shape"]]
    return list(entry.get("ranges", fixed))


def _blank_shapes(variants: list[Entry], feed: Mapping[str, Any]) -> Shapes:
    """A shape for each input that goes with those in `feed`, in the first variant that has them."""

    def given(variant: Entry) -> Iterator[tuple[Entry, int]]:
        for entry in variant["inputs"]:
            if entry["name"] in feed:
                yield from zip(_ranges(entry), np.shape(feed[entry["name"]]), strict=False)

    def admits(variant: Entry) -> bool:
        return all(n in range(r["low"], r["high"] + 1, r["step"]) for r, n in given(variant))

    variant = next(filter(admits, variants), variants[0])
    symbols = {axis["symbol"]: size for axis, size in given(variant) if "symbol" in axis}
    return {
        entry["name"]: tuple(
            symbols.get(r.get("symbol", -1), int(r["low"])) for r in _ranges(entry)
        )
        for entry in variant["inputs"]
    }


def _blank(shape: tuple[int, ...], port: TensorInfo) -> Array:
    return np.full(shape, "", object) if port.dtype == object else np.zeros(shape, port.dtype)


class Composite:
    """One sequence or optional."""

    def __init__(self, entries: list[Entry]) -> None:
        self.name: str = entries[0]["part"]["of"]
        self.axis: int = max(entry["part"].get("axis", 0) for entry in entries)
        self.items = [tensor_info(entry) for entry in entries if entry["part"]["role"] == "item"]
        self.parts = {entry["part"]["role"]: tensor_info(entry) for entry in entries}
        self.packed = self.parts.get("stack") or self.parts.get("joined")
        first = self.packed or self.parts.get("value") or next(iter(self.items), None)
        self.info = replace(
            first or self.parts["present"],
            name=self.name,
            is_sequence=bool(self.packed or self.items),
            is_optional="present" in self.parts,
        )

    def spread(self, value: Any) -> dict[str, Any]:
        """By port. Leaves out those whose elements do not matter."""
        feed: dict[str, Any] = {}
        if flag := self.parts.get("present"):
            feed[flag.name] = np.array(value is not None)
        elif value is None:
            raise TypeError(f"input {self.name!r} is not optional, and cannot be None")
        if value is None:
            return feed
        if port := self.parts.get("value"):
            feed[port.name] = value
        elif self.packed:
            feed |= self._pack(self.packed, [as_array(self.info, item) for item in value])
        elif self.items:
            if len(value) != len(self.items):
                raise ValueError(
                    f"input {self.name!r} has {len(value)} items, and was compiled for "
                    f"{len(self.items)}"
                )
            feed |= {port.name: item for port, item in zip(self.items, value, strict=True)}
        return feed

    def _pack(self, port: TensorInfo, items: list[Array]) -> dict[str, Array]:
        sizes = self.parts.get("sizes")
        if not items:
            shape = (*port.shape[: self.axis], 0, *port.shape[self.axis + 1 :])
            packed = np.empty(shape, port.dtype)
        else:
            try:
                packed = np.concatenate(items, self.axis) if sizes else np.stack(items)
            except ValueError:
                shapes = [item.shape for item in items]
                rule = f"differ only along axis {self.axis}" if sizes else "have one shape"
                raise ValueError(
                    f"input {self.name!r} has items of {shapes}, and was compiled for some that "
                    f"{rule}"
                ) from None
        if not sizes:
            return {port.name: packed}
        lengths = np.array([item.shape[self.axis] for item in items], np.int64)
        return {port.name: packed, sizes.name: lengths}

    def gather(self, results: Mapping[str, Array]) -> Array | list[Array] | None:
        found = {role: results[port.name] for role, port in self.parts.items()}
        if not found.get("present", True):
            return None
        if "value" in found:
            return found["value"]
        if "stack" in found:
            return [found["stack"][number, ...] for number in range(len(found["stack"]))]
        if "joined" in found:
            return np.split(found["joined"], np.cumsum(found["sizes"]), self.axis)[:-1]
        length = int(found.get("length", len(self.items)))
        return [results[port.name] for port in self.items[:length]]


class Composites:
    """Goes between a model's own inputs and outputs and its bundle's ports."""

    def __init__(self, manifest: Entry) -> None:
        self._variants = manifest.get("variants", [manifest])
        self._input_ports = list(map(tensor_info, manifest["inputs"]))
        self._inputs = self._by_port(manifest["inputs"])
        self._outputs = self._by_port(manifest["outputs"])
        self._takers = {whole.name: whole for whole in self._inputs.values()}

    @staticmethod
    def occur_in(manifest: Entry) -> bool:
        return any("part" in entry for entry in manifest["inputs"] + manifest["outputs"])

    @staticmethod
    def _by_port(entries: list[Entry]) -> dict[str, Composite]:
        found: dict[str, Composite] = {}
        parts = [entry for entry in entries if "part" in entry]
        for _, group in groupby(parts, lambda entry: entry["part"]["of"]):
            members = list(group)
            found |= dict.fromkeys((entry["name"] for entry in members), Composite(members))
        return found

    @staticmethod
    def _wholes(names: Sequence[str], wholes: dict[str, Composite]) -> list[int | Composite]:
        """Each composite once, and each other port as its number."""
        return list(dict.fromkeys(wholes.get(name, k) for k, name in enumerate(names)))

    def describe(self, ports: list[TensorInfo], *, outputs: bool) -> list[TensorInfo]:
        wholes = self._outputs if outputs else self._inputs
        found = self._wholes([port.name for port in ports], wholes)
        return [ports[each] if isinstance(each, int) else each.info for each in found]

    def spread(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """An optional that is left out is absent."""
        feed = {name: value for name, value in values.items() if name not in self._takers}
        for name, whole in self._takers.items():
            if name not in values and not whole.info.is_optional:
                raise TypeError(f"got inputs {list(values)}; the model also takes {name!r}")
            feed |= whole.spread(values.get(name))
        unused = [p for p in self._input_ports if p.name in self._inputs and p.name not in feed]
        shapes = _blank_shapes(self._variants, feed) if unused else {}
        return feed | {port.name: _blank(shapes[port.name], port) for port in unused}

    def gather(self, names: Sequence[str], arrays: Sequence[Array]) -> list[tuple[str, Any]]:
        """The outputs with their names, from the ports with theirs."""
        results = dict(zip(names, arrays, strict=True))
        return [
            (names[each], arrays[each])
            if isinstance(each, int)
            else (each.name, each.gather(results))
            for each in self._wholes(names, self._outputs)
        ]
