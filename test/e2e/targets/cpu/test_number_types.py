"""Regions in vectors: every number type, computed indices, and lanes that part ways."""

import itertools

import numpy as np
import pytest
from onnx import helper

from harness import Graph, assert_outputs_close, check_against_reference
from harness.builds import quick
from harness.bundle import RunError

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, np.float32, np.float64]
# Whole vectors and a partial one, whatever the lanes.
LENGTH = 83


def integers(g, dtype):
    """Small numbers, which take the short ways through conversions and divisions, then any."""
    limits = np.iinfo(dtype)
    x = g.random.integers(limits.min, limits.max, LENGTH, dtype, endpoint=True)
    x[:32] = g.random.integers(max(limits.min, -100), 100, 32)
    x[g.random.permutation(np.arange(32, LENGTH))[:5]] = [limits.min, limits.max, 0, 1, ~dtype(0)]
    return x


def check(build, target, g, expected):
    g.output(*expected)
    bundle = build(g, quick(target))
    assert_outputs_close(bundle.run(g.feed), list(expected.values()), 0, list(expected))
    return "".join(path.read_text() for path in bundle.folder.glob("*kernels*.cpp"))


def truncated_quotient(a, b):
    exact = [
        abs(int(x)) // abs(int(y)) * (1 if (x < 0) == (y < 0) else -1) if y else 0
        for x, y in zip(a, b, strict=True)
    ]
    return np.array([q % 2**64 for q in exact], np.uint64).astype(a.dtype)


@np.errstate(all="ignore")
def test_integer_arithmetic(build, cpu_target):
    g, expected = Graph(opset=18), {}
    for dtype in INTEGERS:
        a, b = integers(g, dtype), integers(g, dtype)
        x, y = g.input(a), g.input(b)
        expected[g.BitwiseXor(g.Sub(g.Mul(x, y), g.BitwiseAnd(x, y)), g.Add(x, y))] = (
            a * b - (a & b)
        ) ^ (a + b)
        expected[g.Sub(g.Max(x, y), g.Min(x, y))] = np.maximum(a, b) - np.minimum(a, b)
        expected[g.Div(x, y)] = truncated_quotient(a, b)
        expected[g.Add(g.Mod(x, y), g.Div(x, dtype(7)))] = a % b + truncated_quotient(
            a, np.full_like(a, 7)
        )
        expected[g.Where(g.Less(x, y), g.Abs(x), g.Sign(y))] = np.where(a < b, abs(a), np.sign(b))
        expected[g.Xor(g.GreaterOrEqual(x, y), g.Equal(x, dtype(1)))] = (a >= b) ^ (a == 1)
        if np.iinfo(dtype).min == 0:
            counts = b % dtype(np.iinfo(dtype).bits)
            shifted = (g.BitShift(x, g.input(counts), direction=way) for way in ("LEFT", "RIGHT"))
            expected[g.BitwiseOr(*shifted)] = a << counts | a >> counts
    source = check(build, cpu_target, g, expected)
    assert all(name in source for name in ("vg_store(", "_fields<", "vi_pack(", "vl_store("))


@np.errstate(all="ignore")
def test_casts_between_all_types(build, cpu_target):
    g, expected = Graph(), {}
    for source in [bool, *INTEGERS, *FLOATS]:
        if source in INTEGERS:
            a = integers(g, source)
        else:
            a = (g.random.uniform(0, 127, LENGTH) * (g.random.random(LENGTH) < 0.7)).astype(source)
        x = g.input(a)
        for to in [bool, np.int8, np.uint16, *INTEGERS[4:], *FLOATS[1:]]:
            expected[g.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))] = a.astype(to)
    for source, to in itertools.product(FLOATS[1:], INTEGERS[4:]):
        limits = np.iinfo(to)
        a = g.random.uniform(limits.min * 0.99, limits.max * 0.99, LENGTH).astype(source)
        cast = g.Cast(g.input(a), to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))
        expected[cast] = a.astype(to)
    check(build, cpu_target, g, expected)


@np.errstate(all="ignore")
def test_float64_and_bool_operators(build, cpu_target):
    g = Graph()
    a, b = g.random.standard_normal((2, LENGTH)) * 5
    a[[3, 20, 40, 81]], b[[5, 20, 41, 82]] = [np.nan, np.inf, 2.5, -np.inf], [np.nan, 0, 1e300, 3]
    mask, halves = g.random.random(LENGTH) < 0.5, g.normal(2, LENGTH).astype(np.float16)
    x, y, m = g.input(a), g.input(b), g.input(mask)
    expected = {
        g.Div(g.Sub(g.Mul(x, y), g.Neg(x)), g.Sqrt(g.Abs(y))): (a * b + a) / np.sqrt(abs(b)),
        g.Add(g.Round(x), g.Mul(g.Floor(y), g.Ceil(x))): np.rint(a) + np.floor(b) * np.ceil(a),
        g.Sub(g.Max(x, y), g.Min(g.Relu(x), y)): np.maximum(a, b) - np.minimum(np.maximum(a, 0), b),
        g.Where(g.LessOrEqual(x, y), x, g.Where(m, y, g.Sign(x))): np.where(
            a <= b, a, np.where(mask, b, np.sign(a))
        ),
        g.Or(g.And(g.Not(m), g.Greater(x, y)), g.IsNaN(x)): ~mask & (a > b) | np.isnan(a),
        g.Equal(m, g.IsInf(x)): mask == np.isinf(a),
        g.Where(m, g.input(halves[0]), g.input(halves[1])): np.where(mask, *halves),
        g.Mod(x, y, fmod=1): np.fmod(a, b),
    }
    assert "vd_store(" in check(build, cpu_target, g, expected)


def test_indices_and_loops_that_vary_by_lane(build, cpu_target):
    g = Graph()
    columns = g.input(g.random.integers(-50, 50, LENGTH))
    elements = g.input(g.random.integers(0, 5, (3, LENGTH), np.int32))
    for dtype in (np.float32, np.int32, np.int64, np.uint8, bool):
        table = g.input(g.random.integers(0, 2 if dtype is bool else 100, (3, 50)).astype(dtype))
        g.output(g.Gather(table, columns, axis=1))
    x = g.input([5, LENGTH])
    g.output(g.GatherElements(x, elements), g.Trilu(x, g.input(np.int64(20))))
    g.output(g.ScatterElements(x, elements, g.input([3, LENGTH]), reduction="add"))
    g.output(g.OneHot(g.input(np.array([0, 40, 82])), np.int64(LENGTH), np.float32([0, 1])))
    g.output(g.Pow(columns, g.input(g.random.integers(0, 9, LENGTH))))
    for dtype in (np.float32, np.float64, np.int32):
        rows = g.input((g.normal(70, LENGTH) * 20).astype(dtype))
        g.output(g.CumSum(rows, np.int64(0)), g.ArgMax(rows, axis=0))
    check_against_reference(build(g, quick(cpu_target)), g)


def test_an_index_is_checked_in_every_lane(build, cpu_target):
    g = Graph()
    indices = np.zeros(LENGTH, np.int64)
    g.output(g.Gather(g.input([50]), g.input(indices, "indices")))
    bundle = build(g, quick(cpu_target))
    for lane, wrong in [(0, 50), (15, -51), (LENGTH - 1, 2**32)]:
        with pytest.raises(RunError, match="index"):
            bundle.run(g.feed | {"indices": np.where(np.arange(LENGTH) == lane, wrong, 0)})
