"""Shape arithmetic for test models, and the status for a size that a model cannot take."""

import numpy as np
import pytest

from .bundle import RunError

SHAPE_MISMATCH = 5


def ints(*values):
    return np.array(values, np.int64)


def size_of(graph, x, axis):
    """One size of `x`, as a vector of one."""
    return graph.Gather(graph.Shape(x), ints(axis))


def assert_mismatch(bundle, feed, reason):
    with pytest.raises(RunError, match=reason) as failure:
        bundle.run(feed)
    assert failure.value.status == SHAPE_MISMATCH


def data_dependent_outputs(bundle):
    return [output["name"] for output in bundle.manifest["outputs"] if "data_dependent" in output]
