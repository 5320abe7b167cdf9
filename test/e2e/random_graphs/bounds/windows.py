"""Convolutions and pools of plain arrays, by ONNX's attributes."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Attributes = dict[str, Any]


def windows(x: np.ndarray, attributes: Attributes, padding: float = 0) -> np.ndarray:
    """Batch x channels x positions... x taps, with all the taps on one axis."""
    rank = x.ndim - 2
    pads = attributes.get("pads", [0] * 2 * rank)
    strides, dilations = (attributes.get(name, [1] * rank) for name in ("strides", "dilations"))
    widths = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    spans = [(k - 1) * d + 1 for k, d in zip(attributes["kernel_shape"], dilations, strict=True)]
    view = sliding_window_view(
        np.pad(x, widths, constant_values=padding), spans, tuple(range(2, x.ndim))
    )
    view = view[:, :, *(slice(None, None, step) for step in [*strides, *dilations])]
    return view.reshape(*view.shape[: x.ndim], -1)


def convolve(x: np.ndarray, weights: np.ndarray, attributes: Attributes) -> np.ndarray:
    groups, patches = attributes.get("group", 1), windows(x, attributes)
    batch, channels, *positions, taps = patches.shape
    patches = patches.reshape(batch, groups, channels // groups, math.prod(positions), taps)
    columns = patches.swapaxes(3, 4).reshape(batch, groups, -1, math.prod(positions))
    rows = weights.reshape(groups, len(weights) // groups, -1)
    return (rows @ columns).reshape(batch, len(weights), *positions)


def flipped_weights(weights: np.ndarray, attributes: Attributes) -> np.ndarray:
    """A transposed convolution's weights, as those of the convolution that equals it."""
    grouped = weights.reshape(attributes.get("group", 1), -1, *weights.shape[1:]).swapaxes(1, 2)
    return np.flip(grouped.reshape(-1, *grouped.shape[2:]), tuple(range(2, weights.ndim)))


def convolve_spread(x: np.ndarray, weights: np.ndarray, attributes: Attributes) -> np.ndarray:
    """A transposed convolution without dilations, given its `flipped_weights`."""
    rank, taps, strides = x.ndim - 2, attributes["kernel_shape"], attributes["strides"]
    sizes = [(size - 1) * stride + 1 for size, stride in zip(x.shape[2:], strides, strict=True)]
    spread = np.zeros((*x.shape[:2], *sizes))
    spread[:, :, *(slice(None, None, stride) for stride in strides)] = x
    extra = [0] * rank + attributes.get("output_padding", [0] * rank)
    pads = np.array(taps * 2) - 1 - attributes["pads"] + extra
    return convolve(spread, weights, attributes | {"pads": pads, "strides": [1] * rank})
