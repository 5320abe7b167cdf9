"""One model of a bundle: what it takes and gives, and how a call reaches the library."""

import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._library import TENSOR, Library
from ._sessions import Sessions
from ._sizes import Size, closed_range
from ._tensors import (
    Outputs,
    TensorInfo,
    bind_input,
    bind_output,
    check_buffer,
    tensor_info,
    view_output,
)

Buffers = Array | Sequence[Array | None] | Mapping[str, Array]
_TYPE_OFFSET = struct.calcsize("PN")


def _input_shapes(manifest: dict[str, Any]) -> list[dict[str, tuple[Size, ...]]]:
    def shape(entry: dict[str, Any]) -> tuple[Size, ...]:
        ranges = [closed_range(r["low"], r["high"], r["step"]) for r in entry.get("ranges", [])]
        return tuple(ranges or entry["shape"])

    found = []
    for variant in manifest.get("variants", [manifest]):
        shapes = {entry["name"]: shape(entry) for entry in variant["inputs"]}
        if shapes not in found:  # Each target has them all.
            found.append(shapes)
    return found


def _by_name(
    names: Collection[str], inputs: Sequence[Any], named: dict[str, Any]
) -> dict[str, Any]:
    if len(inputs) > len(names):
        raise TypeError(f"got {len(inputs)} inputs; the model has {len(names)}")
    for name, value in zip(names, inputs, strict=False):
        if name in named:
            raise TypeError(f"input {name!r} is given twice")
        named[name] = value
    return named


def _split_maps(feed: Mapping[str, Any], maps: set[str]) -> dict[str, Any]:
    """The library takes each map as two vectors."""
    split = dict(feed)
    for name in maps & feed.keys():
        if not isinstance(entries := split.pop(name), Mapping):
            raise TypeError(f"input {name!r} is {type(entries).__name__}, and must be a dict")
        split |= {f"{name}.keys": list(entries), f"{name}.values": list(entries.values())}
    return split


class _Ports:
    """The inputs and outputs that a call passes."""

    def __init__(self, inputs: list[TensorInfo], outputs: list[TensorInfo]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.input_names = dict.fromkeys(info.name for info in inputs).keys()
        self.output_names = tuple(info.name for info in outputs)
        self.max_bytes = [info.max_bytes for info in outputs]

    def buffers(self, out: Buffers) -> list[Array | None]:
        names = self.output_names
        if isinstance(out, Mapping):
            if unknown := [name for name in out if name not in names]:
                raise TypeError(f"got buffers for {unknown}; the run gives {list(names)}")
            buffers = [out.get(name) for name in names]
        else:
            buffers = [out] if isinstance(out, np.ndarray) else list(out)
        if len(buffers) != len(names):
            raise TypeError(f"got {len(buffers)} buffers; the run gives {list(names)}")
        for info, buffer in zip(self.outputs, buffers, strict=True):
            if buffer is not None:
                check_buffer(info, buffer)
        return buffers


class Signature:
    def __init__(self, library: Library, manifest: dict[str, Any], prefix: str) -> None:
        """`manifest` is the model's part of it, and `prefix` starts its functions' suffixes."""
        inputs = [tensor_info(entry) for entry in manifest["inputs"]]
        outputs = [tensor_info(entry) for entry in manifest["outputs"]]
        self.prefix = prefix
        self.inputs, self.outputs = inputs, outputs
        self.metadata: dict[str, str] = manifest.get("metadata", {})
        self.maps = {entry["map"] for entry in manifest["inputs"] if "map" in entry}
        self._names_with_maps = list(
            dict.fromkeys(entry.get("map", entry["name"]) for entry in manifest["inputs"])
        )
        self.ports = _Ports(inputs, outputs)
        self.input_shapes = _input_shapes(manifest)
        self.capacity: int | None = manifest.get("decoder", {}).get("capacity")
        self.has_state = library.has(f"{prefix}reset_state")
        self._run = library.tensor_function(f"{prefix}run_tensors")

        # A call that leaves out the pairs of `--state` has the session keep them.
        self.streaming: _Ports | None = None
        pairs = [entry.get("state_output") for entry in manifest["inputs"]]
        if any(pair is not None for pair in pairs) and self.has_state:
            self.streaming = _Ports(
                [info for info, pair in zip(inputs, pairs, strict=True) if pair is None],
                [info for number, info in enumerate(outputs) if number not in pairs],
            )

        self.output_shapes = None
        self._latest: tuple[list[bytes], list[int]] | None = None
        is_static = self.input_shapes == [{info.name: info.shape for info in inputs}]
        if not is_static and library.has(f"{prefix}output_shapes"):  # not in 0.1.0
            self.output_shapes = library.tensor_function(f"{prefix}output_shapes")

    def call(self, sessions: Sessions, inputs: Sequence[Any], named: dict[str, Any]) -> Outputs:
        ports = self.ports
        out = None if "out" in ports.input_names else named.pop("out", None)
        if self.maps and any(isinstance(value, Mapping) for value in inputs):
            return self.run(sessions, _by_name(self._names_with_maps, inputs, named), out)
        if not named and len(inputs) == len(ports.inputs):
            return self._run_on(sessions, ports, inputs, out)
        if self.streaming and len(inputs) + len(named) == len(self.streaming.inputs):
            ports = self.streaming
        return self.run(sessions, _by_name(ports.input_names, inputs, named), out)

    def run(self, sessions: Sessions, feed: Mapping[str, Any], out: Buffers | None) -> Outputs:
        if self.maps:
            feed = _split_maps(feed, self.maps)
        ports = self.ports if feed.keys() == self.ports.input_names else self._other_ports(feed)
        return self._run_on(sessions, ports, map(feed.__getitem__, ports.input_names), out)

    def _run_on(
        self, sessions: Sessions, ports: _Ports, values: Iterable[ArrayLike], out: Buffers | None
    ) -> Outputs:
        state = self.prefix if self.capacity or ports is self.streaming else None
        owners: list[Array] = []
        inputs = list(map(bind_input, ports.inputs, values, repeat(owners)))
        if out is None:
            sizes = self._output_bytes(sessions, ports, inputs, state)
            results: list[Array] = list(map(np.empty, sizes, repeat(np.uint8)))
        else:
            given = ports.buffers(out)
            results = [buffer for buffer in given if buffer is not None]
            if len(results) < len(given):
                sizes = self._output_bytes(sessions, ports, inputs, state)
                results = [
                    np.empty(size, np.uint8) if buffer is None else buffer
                    for size, buffer in zip(sizes, given, strict=True)
                ]
        filled = sessions.call(self._run, inputs, list(map(bind_output, results)), state)
        outputs = Outputs(map(view_output, ports.outputs, results, TENSOR.iter_unpack(filled)))
        outputs.names = ports.output_names
        return outputs

    def _other_ports(self, feed: Mapping[str, ArrayLike]) -> _Ports:
        message = f"got inputs {list(feed)}; the model takes {list(self.ports.input_names)}"
        if not self.streaming:
            raise TypeError(message)
        if feed.keys() != self.streaming.input_names:
            raise TypeError(f"{message}, or {list(self.streaming.input_names)} to keep its state")
        return self.streaming

    def _output_bytes(
        self, sessions: Sessions, ports: _Ports, inputs: list[bytes], state: str | None
    ) -> list[int]:
        """Shapes tend to repeat, so the last answer is kept, unless a state may change it."""
        if not self.output_shapes:
            return ports.max_bytes
        shapes, latest = [tensor[_TYPE_OFFSET:] for tensor in inputs], self._latest
        if state is not None or not latest or latest[0] != shapes:
            blank = [bytes(TENSOR.size)] * len(ports.outputs)
            outputs = sessions.call(self.output_shapes, inputs, blank, state)
            latest = self._latest = shapes, [tensor[1] for tensor in TENSOR.iter_unpack(outputs)]
        return latest[1]
