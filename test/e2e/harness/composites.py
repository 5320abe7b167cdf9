"""Compiles and runs models with lists and None among their inputs and outputs."""

import numpy as np
from castnn._composites import Composites, sizes_to_compile

from .bundle import confirming_empty_inputs


def options_for(feed):
    """Those that the sequences, the empty optionals and the empty tensors in `feed` need."""
    arrays = {name: x for name, x in feed.items() if isinstance(x, np.ndarray)}
    shapes, constants = sizes_to_compile({k: x for k, x in feed.items() if k not in arrays})
    return [
        *confirming_empty_inputs(arrays),
        *(f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()),
        *(f"--const={name}={value}" for name, value in constants.items()),
    ]


def run_with_composites(bundle, feed):
    """As `bundle.run`, which gets and gives their parts."""
    composites = Composites(bundle.manifest)
    names = [entry["name"] for entry in bundle.manifest["outputs"]]
    return [value for _, value in composites.gather(names, bundle.run(composites.spread(feed)))]
