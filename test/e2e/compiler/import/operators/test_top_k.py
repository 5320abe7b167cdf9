"""TopK by each of its methods, against a stable sort."""

import numpy as np

from harness import NATIVE, Graph
from harness.builds import quick


def awkward(g, dtype, *shape):
    """With many ties, and the type's extremes."""
    if np.dtype(dtype).kind == "f":
        x = np.round(g.normal(*shape, scale=30)).astype(dtype) / 7
        special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    else:
        limits = np.iinfo(dtype)
        x = g.random.integers(limits.min, limits.max, shape, dtype)
        special = [limits.min, limits.max, 0]
    x.flat[g.random.integers(0, x.size, 3 * len(special))] = np.array(special * 3, dtype)
    return x


def assert_top(values, positions, x, k, axis, largest):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    np.testing.assert_array_equal(positions, order)
    assert values.tobytes() == np.take_along_axis(x, order, axis).tobytes()


def test_each_method_and_type(build, target):
    g, cases = Graph(), []
    for dtype, shape, axis, k, largest in [
        ("f4", (9, 70), 1, 1, True),
        ("f4", (9, 5), 1, 1, False),
        ("f4", (3, 1301), 1, 7, False),
        ("f4", (45, 3), 0, 32, True),
        ("f4", (2, 5003), 1, 33, True),
        ("f4", (2, 301), 1, 301, False),
        ("f8", (1001,), 0, 5, True),
        ("f8", (1000, 2), 0, 100, True),
        ("u8", (2, 150), 1, 120, False),
        ("i1", (2, 150), 1, 150, True),
        ("u4", (2, 700), 1, 3, True),
    ]:
        x = awkward(g, dtype, *shape)
        g.output(*g.TopK(g.input(x), np.int64([k]), axis=axis, largest=largest, outputs=2))
        cases.append((x, k, axis, largest))
    outputs = build(g, quick(target)).run(g.feed)
    for values, positions, case in zip(outputs[::2], outputs[1::2], cases, strict=True):
        assert_top(values, positions, *case)


def test_a_run_chooses_the_method(build):
    g = Graph()
    x, k = g.input([2, 1500], "x", [2, "n"]), g.input(np.int64([1]), "k")
    g.output(*g.TopK(x, k, outputs=2))
    bundle = build(g, quick(NATIVE), "--dim", "n=1..1500")
    for length, count in [(1500, 3), (1500, 149), (1500, 150), (333, 333), (63, 2), (9, 0)]:
        rows = awkward(g, "f4", 2, length)
        assert_top(*bundle.run({"x": rows, "k": np.int64([count])}), rows, count, 1, True)
