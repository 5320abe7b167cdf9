"""OpenCL rounds products, quotients and square roots as a CPU does, on any device."""

import numpy as np
import pytest

from harness import TARGETS, Graph, compile_model
from harness.builds import quick
from harness.opencl import pretend

SPECIAL = np.float32([0, -0.0, 1, -1, 3, np.inf, -np.inf, np.nan, 3e38, 2e-38, 1e-40, 2**-149])
COUNT = 1 << 14


def operands(count):
    """Each pair of special values, exact quotients and squares, and then any bits at all."""
    random = np.random.default_rng(count)
    a, b = random.integers(1 << 32, size=(2, count), dtype=np.uint32).view(np.float32)
    whole = np.arange(1, 2001, dtype=np.float32)
    below_two = np.float32(2) - whole * np.float32(2**-23)
    pairs = [
        (np.repeat(SPECIAL, SPECIAL.size), np.tile(SPECIAL, SPECIAL.size)),
        (whole, whole),
        (whole * whole, whole),
        (whole * 10, np.full_like(whole, 10)),
        (below_two, np.roll(below_two, 1)),
        (a, b),
    ]
    return [np.concatenate(column)[:count] for column in zip(*pairs, strict=True)]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    graph, expected = Graph(), []
    for count in (COUNT, COUNT + 1):  # In vectors, and as scalars.
        a, b = operands(count)
        x, y = graph.input(a), graph.input(b)
        graph.output(graph.Div(x, y), graph.Sqrt(x))
        graph.output(graph.Sub(graph.Mul(x, x), graph.Mul(y, y)))
        with np.errstate(all="ignore"):
            expected += [a / b, np.sqrt(a), a * a - b * b]
    folder = tmp_path_factory.mktemp("rounding") / "net"
    return graph, compile_model(graph, folder, quick(TARGETS["opencl"])), expected


@pytest.mark.parametrize("device", ["real", "divides-low", "divides-high"])
def test_results_have_ieees_bits(sample, device):
    graph, bundle, expected = sample
    outputs = bundle.run(graph.feed, env=pretend(device) | {"CASTNN_OPENCL_CACHE": "off"})
    for got, want in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(got, want)
        assert np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
