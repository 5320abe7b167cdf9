"""Python's strings as the `castnn_string`s of the C API."""

import ctypes

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array

STRING = 8
"""ONNX's number for the type."""
# With this, bytes that are not UTF-8 come back as they went in.
_ENCODING = "utf-8", "surrogateescape"


def encode_strings(name: str, value: ArrayLike, owners: list[Array]) -> Array:
    """The value's shape with a last axis of address and size. The characters join `owners`."""
    array = np.asarray(value, object)
    encoded = [x.encode(*_ENCODING) if isinstance(x, str) else x for x in array.flat]
    for element in encoded:
        if not isinstance(element, bytes):
            raise TypeError(f"input {name!r} holds {element!r}, and must hold only str or bytes")
    characters = np.frombuffer(b"".join(encoded) + b"\0", np.uint8)
    owners.append(characters)
    sizes = np.fromiter(map(len, encoded), np.uintp, len(encoded))
    addresses = np.cumsum(sizes, dtype=np.uintp) - sizes + np.uintp(characters.ctypes.data)
    return np.stack([addresses, sizes], 1).reshape(*array.shape, 2)


def decode_strings(data: Array, shape: tuple[int, ...]) -> Array:
    """The session and the run's inputs must still be there."""
    fields = np.ndarray((*shape, 2), np.uintp, data).reshape(-1, 2)
    places = list(zip(*fields.T.tolist(), strict=True))
    texts = {place: ctypes.string_at(*place).decode(*_ENCODING) for place in set(places)}
    return np.fromiter(map(texts.__getitem__, places), object, len(places)).reshape(shape)
