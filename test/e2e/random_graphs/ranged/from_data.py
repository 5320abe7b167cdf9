"""Has the data decide a graph's sizes: inputs come at their bounds, and Slices cut them down."""

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from harness.series import Feed

from ..case import describe
from .case import RangedCase


def model_with_slices(case: RangedCase) -> ModelProto:
    """Each symbol becomes an input of its name."""
    model, slices = case.model(), []
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.int64([0]), "first"))
    for name, value in case.feed.items():
        cut = name
        for axis, symbol in enumerate(case.axes.get(name, ())):
            if symbol in case.symbols:
                whole, axes = f"{cut}_uncut", f"{cut}_axis"
                graph.initializer.append(numpy_helper.from_array(np.int64([axis]), axes))
                slices.insert(0, helper.make_node("Slice", [whole, "first", symbol, axes], [cut]))
                cut = whole
        next(entry for entry in graph.input if entry.name == name).CopyFrom(describe(cut, value))
    graph.input.extend(describe(symbol, np.int64([0])) for symbol in case.used_symbols())
    nodes = [*slices, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
    return model


def feed_with_sizes(case: RangedCase, feed: Feed) -> Feed:
    """What the Slices leave out is NaN."""
    whole = {}
    for name, spoiler in case.spoiler().items():
        padded = spoiler.copy()
        padded[tuple(map(slice, feed[name].shape))] = feed[name]
        axes = zip(case.axes.get(name, ()), feed[name].shape, strict=False)
        sizes = [(symbol, np.int64([size])) for symbol, size in axes if symbol in case.symbols]
        whole |= {name + "_uncut" * len(sizes): padded, **dict(sizes)}
    return whole
