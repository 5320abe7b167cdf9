"""Maps that move data: transposes in blocks, short rows by shuffles, and pieces at the edges."""

import numpy as np
import pytest

from harness import TARGETS, Graph, RunError, Target, check_against_reference
from harness.builds import quick, sanitized
from harness.ranges import RangedGraph, check_ranges


def numbered(g, shape, dtype=np.float32):
    """An input whose neighbouring elements differ."""
    return g.input(g.random.integers(0, 2 if dtype is bool else 127, shape).astype(dtype))


def transposes():
    g = Graph()
    # One tile and less; overlapping tiles; several blocks with a rest; rows in one cache set.
    for shape in [(16, 16), (5, 21), (37, 6), (9, 17), (131, 587), (512, 24), (70, 1030)]:
        g.output(g.Transpose(g.input(shape)))
    g.output(g.Transpose(g.input([512, 275])))  # its rows would share a set of the cache
    for perm in [(0, 2, 3, 1), (0, 3, 1, 2), (3, 1, 0, 2), (2, 1, 0, 3)]:
        g.output(g.Transpose(g.input([2, 19, 5, 18]), perm=perm))
    for dtype in (np.uint8, np.int32, np.int64, np.float16, bool):
        g.output(g.Transpose(numbered(g, (35, 83), dtype)))
    # Arithmetic on one and on two transposed operands, and on one that is reversed or strided.
    x = g.input([90, 531])
    g.output(g.Tanh(g.Add(x, g.Transpose(g.input([531, 90])))))
    g.output(g.Sum(x, g.Transpose(g.input([531, 90])), g.Transpose(g.input([531, 90]))))
    for steps in ([-1, 1], [1, 2]):
        starts, ends = [-1 if steps[0] < 0 else 0, 0], [-99 if steps[0] < 0 else 99, 999]
        g.output(g.Transpose(g.Slice(x, *map(np.int64, (starts, ends, [0, 1], steps)))))
    g.output(g.Transpose(g.input([2, 21, 3, 16]), perm=[0, 2, 1, 3]))
    codes = g.random.integers(-128, 128, (150, 19), np.int8)
    g.output(g.Transpose(g.input(codes)), g.Cast(g.Transpose(g.input(codes)), to=1))
    g.output(g.Flatten(g.Transpose(g.input([3, 7, 9, 20]), perm=[0, 3, 1, 2])))
    return g


def short_rows():
    g = Graph()
    for channels in (2, 3, 4, 5):
        g.output(g.Transpose(g.input([2, channels, 7, 13]), perm=[0, 2, 3, 1]))
        g.output(g.Transpose(g.input([2, 7, 13, channels]), perm=[0, 3, 1, 2]))
    g.output(g.Transpose(g.input([3000, 3])), g.Transpose(g.input([41, 2, 2]), perm=[0, 2, 1]))
    g.output(g.Transpose(numbered(g, (3, 101), np.uint8)))
    g.output(g.Cast(g.Transpose(numbered(g, (101, 3), np.uint8)), to=1))
    g.output(g.Mul(g.Sub(g.input([67, 3]), g.input([3])), g.input([67, 1])))
    for block in (2, 3):
        g.output(g.DepthToSpace(g.input([1, 2 * block**2, 3, 37]), blocksize=block, mode="CRD"))
        g.output(g.SpaceToDepth(g.input([1, 2, 2 * block, 19 * block]), blocksize=block))
    x = g.input([11, 101])
    for start, end, step in [(100, -999, -1), (1, 101, 2), (99, 0, -3), (0, 101, 9), (4, 7, 1)]:
        g.output(g.Slice(x, *map(np.int64, ([start], [end], [1], [step]))))
    g.output(g.Tile(g.input([5, 3]), np.int64([2, 21])))
    g.output(g.Tile(g.input([3, 7]), np.int64([2, 17])))  # one period of sixteen lanes, and a rest
    g.output(g.Expand(g.input([75, 1]), np.int64([75, 2])))
    for widths in ([1, 1], [1, 1, 1], [2, 2], [3, 1, 2], [8, 1]):
        g.output(g.Concat(*(g.input([2051, width]) for width in widths), axis=1))
    g.output(*g.Split(g.input([75, 4]), np.int64([1, 3]), axis=1, outputs=2))
    return g


def test_a_repeated_short_row_takes_no_division_for_each_lane(build):
    g = Graph()
    g.output(g.Tile(g.input([30, 7]), np.int64([2, 30])))
    folder = build(g, Target("x86-avx512"), "--emit=source").folder
    source = (folder / "net_plan0_kernels_0.cpp").read_text()
    assert "vf_store(" in source and "% 7" not in source


def edges():
    g = Graph(opset=19)
    for mode in ("constant", "edge", "reflect", "wrap"):
        for shape, pads in [
            ((5, 61), (2, 9, 1, 4)),
            ((6, 40, 3), (1, 2, 0, 2, 5, 0)),
            ((40000,), (1, 200)),
            ((90, 3), (0, 0, 0, 1)),
        ]:
            g.output(g.Pad(g.input(shape), np.int64(pads), mode=mode))
    g.output(g.Pad(g.input([9, 20]), np.int64([0, 3, 0, 70]), mode="edge"))
    g.output(g.Pad(g.input([9, 50]), np.int64([-1, -7, 2, 70]), np.float32(0.5)))
    g.output(g.Exp(g.Pad(g.input([9, 70]), np.int64([1, 33, 1, 2]), mode="reflect")))
    g.output(g.Pad(numbered(g, (9, 50), np.uint8), np.int64([1, 2, 1, 2]), mode="edge"))
    g.output(g.Pad(numbered(g, (5, 150), np.uint8), np.int64([1, 2, 1, 2]), np.uint8(200)))
    g.output(g.Expand(g.input(np.int8([[-3], [77]])), np.int64([2, 150])))
    g.output(g.Gather(numbered(g, (9, 150), np.int8), g.input(np.int64([3, -1, 0]))))
    g.output(g.Pad(numbered(g, (9, 50), np.int64), np.int64([1, 5, 1, 2])))
    return g


@pytest.mark.parametrize("graph", [transposes, short_rows, edges])
def test_elements_reach_their_places(build, cpu_target, graph):
    g = graph()
    check_against_reference(build(g, quick(cpu_target)), g)


@pytest.mark.full
@pytest.mark.parametrize("graph", [transposes, short_rows, edges])
def test_no_access_leaves_its_buffer(build, cpu_target, graph):
    g = graph()
    check_against_reference(build(g, sanitized(cpu_target)), g)


def test_sizes_that_vary(build, cpu_target):
    g = RangedGraph(rows=range(1, 601), columns=range(1, 141))
    x = g.input(["columns", "rows"])
    g.output(g.Transpose(x), g.Add(g.input(["rows", "columns"]), g.Transpose(x)))
    g.output(g.Transpose(g.input([3, "rows"])), g.Transpose(g.input(["rows", 3])))
    g.output(g.Transpose(g.input(["rows", 20])), g.Transpose(g.input([20, "rows"])))
    g.output(g.Pad(g.input(["rows", 30]), np.int64([0, 3, 0, 4]), mode="reflect"))
    pairs = [(1, 1), (600, 140), (512, 64), (519, 71), (520, 72), (7, 131), (527, 15)]
    sizes = [{"rows": rows, "columns": columns} for rows, columns in pairs]
    check_ranges(build, g, quick(cpu_target), sizes=sizes)


def test_a_row_of_a_gather_still_checks_its_index(build):
    g = Graph()
    g.output(g.Gather(g.input([9, 70]), g.input(np.int64([3, -9, 8]), "rows")))
    bundle = build(g, quick(TARGETS["generic"]))
    check_against_reference(bundle, g)
    with pytest.raises(RunError, match="out of range"):
        bundle.run(g.feed | {"rows": np.int64([3, 9, 8])})


def test_scalar_gathers_count_from_the_end_and_check_both_ends(build):
    g = Graph()
    columns = np.arange(-9, 9).reshape(2, 9)
    g.output(g.GatherElements(g.input([2, 9]), g.input(columns, "columns"), axis=1))
    bundle = build(g, quick(TARGETS["generic"]))
    check_against_reference(bundle, g)
    for wrong in (9, -10, 2**32, -(2**63)):
        with pytest.raises(RunError, match="out of range"):
            bundle.run(g.feed | {"columns": np.where(columns == 3, wrong, columns)})


def test_a_downscale_blends_whole_lines_unless_it_needs_few_of_their_columns(build):
    for width, kernels in [(33, 2), (9, 1)]:
        g = Graph()
        sizes = np.int64([1, 3, 25, width])
        g.output(g.Resize(g.input([1, 3, 60, 80]), None, None, sizes, mode="linear"))
        bundle = build(g, quick(TARGETS["generic"]))
        assert len(bundle.manifest["kernels"]) == kernels
        check_against_reference(bundle, g)
