"""The forms that Resize, Col2Im and the scatters take at different sizes."""

import numpy as np

from harness import Graph, assert_close, check_against_reference, reference
from harness.builds import quick


def test_resize_with_few_and_many_taps(build, target):
    g = Graph(opset=19)
    for shape, sizes in [
        ((1, 2, 50, 70), (1, 2, 11, 19)),
        ((1, 41, 37, 3), (1, 13, 9, 3)),
        ((1, 1, 9, 400), (1, 1, 20, 5)),
    ]:
        x = g.input(shape)
        for mode in ("linear", "cubic"):
            attributes = {"mode": mode, "antialias": 1, "exclude_outside": 1}
            g.output(g.Resize(x, None, None, np.int64(sizes), **attributes))
        g.output(g.Resize(x, None, None, np.int64(sizes), mode="linear"))
    check_against_reference(build(g, quick(target)), g, tolerance=1e-4)


def test_integers_are_resized_as_their_floats(build, target):
    g, floats = Graph(opset=19), Graph(opset=19)
    for dtype, shape, sizes, antialias in [
        (np.uint8, (1, 30, 45, 3), (1, 21, 19, 3), 0),
        (np.int8, (1, 2, 9, 13), (1, 2, 20, 31), 0),
        (np.uint8, (1, 2, 60, 50), (1, 2, 9, 17), 1),
    ]:
        x = g.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        attributes = {"mode": "linear", "antialias": antialias, "exclude_outside": antialias}
        for graph, value in ((g, x), (floats, x.astype(np.float32))):
            graph.output(
                graph.Resize(graph.input(value), None, None, np.int64(sizes), **attributes)
            )
    for got, want in zip(build(g, quick(target)).run(g.feed), reference(floats), strict=True):
        assert np.abs(got - want).max() < 0.501


def test_col2im_with_and_without_phases(build, target):
    g = Graph(opset=18)
    for image, block, strides, dilations, pads in [
        ((9, 37), (3, 3), (1, 1), (1, 2), (1, 2, 1, 2)),
        ((12, 41), (4, 3), (2, 2), (1, 1), (1, 3, 2, 0)),
        ((8, 36), (4, 2), (4, 5), (1, 1), (0, 0, 0, 0)),
        ((9, 21), (2, 3), (2, 2), (2, 3), (0, 1, 1, 0)),
        ((90,), (40,), (1,), (1,), (7, 0)),
    ]:
        padded = np.add(image, np.reshape(pads, (2, -1)).sum(0))
        positions = (padded - np.subtract(block, 1) * dilations - 1) // strides + 1
        x = g.input([2, 3 * int(np.prod(block)), int(positions.prod())])
        attributes = {"strides": strides, "dilations": dilations, "pads": pads}
        g.output(g.Col2Im(x, np.int64(image), np.int64(block), **attributes))
    check_against_reference(build(g, quick(target)), g)


def test_scatters_of_short_and_long_rows(build, target):
    g, wanted = Graph(opset=18), []
    for item in ((), (15,), (2, 53)):
        # Targets with no term, with few, and with enough for their sums to be compensated.
        rows = np.int64([0] * 200 + [1] * 33 + [2] * 32 + [3] * 34 + [5, -1])
        g.random.shuffle(rows)
        x, updates = g.normal(7, *item), g.normal(len(rows), *item)
        operands = g.input(x), g.input(rows[:, None]), g.input(updates)
        for reduction, function in (("add", np.add), ("max", np.maximum), ("none", None)):
            g.output(g.ScatterND(*operands, reduction=reduction))
            wanted.append(x.astype(np.float64))
            for row, update in zip(rows, updates, strict=True):
                wanted[-1][row] = function(wanted[-1][row], update) if function else update
    x, columns, updates = g.normal(2, 7), np.stack([rows, rows[::-1]]), g.normal(2, len(rows))
    sums = x.astype(np.float64)
    np.add.at(sums, ([[0], [1]], columns), updates)
    for axis, turn in ((1, np.asarray), (0, np.transpose)):
        operands = (g.input(turn(operand).copy()) for operand in (x, columns, updates))
        g.output(g.ScatterElements(*operands, axis=axis, reduction="add"))
        wanted.append(turn(sums))
    for got, want in zip(build(g, quick(target)).run(g.feed), wanted, strict=True):
        assert_close(got, want.astype(np.float32))
