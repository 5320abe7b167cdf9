"""Checks a run's inputs against what the model declares, before anything is compiled for them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import Array, numpy_type
from ._declarations import Declarations, Dimension, Value
from ._strings import STRING

Feed = dict[str, Any]
"""Each input as an array, a list of arrays for a sequence, a dict for a map, or None."""


def _as_array(declared: Value, given: Any) -> Array:
    dtype = numpy_type(declared.element)
    if hasattr(given, "is_tensor"):  # an OrtValue
        given = given.numpy()
    if declared.element == STRING or not hasattr(given, "dtype"):
        return np.asarray(given, dtype)
    array = np.asarray(given)
    if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
        raise TypeError(f"input {declared.name!r} is {array.dtype}, and must be {dtype}")
    return array


def _as_declared(declared: Value, given: Any) -> Any:
    if given is None:
        if not declared.is_optional:
            raise TypeError(f"input {declared.name!r} is not optional, and cannot be None")
        return None
    if declared.kind == "map":
        return given
    if declared.kind == "seq":
        return [_as_array(declared, item) for item in given]
    array = _as_array(declared, given)
    # ONNX Runtime does not check the rank of a scalar.
    return array.reshape(()) if declared.shape == () and array.size == 1 else array


def prepare_feed(model: Declarations, given: Mapping[str, Any]) -> Feed:
    if given.keys() != model.inputs.keys():
        _check_names(model, given)
    return {name: _as_declared(value, given.get(name)) for name, value in model.inputs.items()}


def _check_names(model: Declarations, given: Mapping[str, Any]) -> None:
    missing = [n for n, value in model.inputs.items() if n not in given and not value.is_optional]
    if missing:
        raise ValueError(f"the inputs {missing} are missing; the feed has {list(given)}")
    for name in given:
        if name in model.weights:
            raise ValueError(
                f"{name!r} is a weight, which is compiled in; to feed it, make it an input of the "
                "model that has no initializer"
            )
        if name not in model.inputs:
            raise ValueError(f"there is no input {name!r}; the model takes {list(model.inputs)}")


def declared_shapes(model: Declarations) -> dict[str, tuple[Dimension, ...]]:
    """By the names of `shapes_of`."""
    return {
        name: (None, *value.shape) if value.kind == "seq" else value.shape
        for name, value in model.inputs.items()
        if value.shape is not None and value.kind != "map"
    }


def shapes_of(feed: Feed) -> dict[str, list[int]]:
    """As `compile` takes them. The length of a sequence can vary if its items have one shape."""
    shapes = {}
    for name, value in feed.items():
        if isinstance(value, np.ndarray):
            shapes[name] = list(value.shape)
        elif isinstance(value, list) and len({item.shape for item in value}) <= 1:
            shapes[name] = [len(value), *(value[0].shape if value else ())]
        elif isinstance(value, list):
            shapes |= {f"{name}[{number}]": list(item.shape) for number, item in enumerate(value)}
    return shapes


def check_shapes(model: Declarations, feed: Feed) -> None:
    for name, value in feed.items():
        declared = model.inputs[name].shape
        if declared is None or not isinstance(value, np.ndarray):
            continue
        if value.ndim != len(declared) or any(
            isinstance(wanted, int) and wanted not in (0, size)
            for wanted, size in zip(declared, value.shape, strict=True)
        ):
            raise ValueError(
                f"input {name!r} has shape {list(value.shape)}, and must be {list(declared)}"
            )
