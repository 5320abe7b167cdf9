"""The fused attention kernels with grouped heads, hidden keys and 16-bit keys and values."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from harness import NATIVE, Graph, RangedGraph, assert_outputs_close, castnn, ops_at_bound
from harness.builds import quick, sanitized

LEAST = np.finfo(np.float32).min


def attend(g, query, key, value, mask, guarded=False):
    """Queries are heads x group x queries x depth, and the keys' group is 1."""
    if g.feed[key].dtype == np.float16:
        key, value = (g.Cast(x, to=TensorProto.FLOAT) for x in (key, value))
    key = g.Mul(g.Transpose(key, perm=[0, 1, 3, 2]), np.float32(0.3))
    weights = g.Softmax(g.Add(g.MatMul(query, key), mask))
    if guarded:
        weights = g.Where(g.IsNaN(weights), np.float32(0), weights)
    g.output(g.MatMul(weights, value))


def exact(query, key, value, mask, guarded=False):
    with np.errstate(invalid="ignore"):
        scores = (query @ key.swapaxes(2, 3) * np.float32(0.3) + mask).astype(np.float64)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        weights /= weights.sum(-1, keepdims=True)
        return ((np.nan_to_num(weights) if guarded else weights) @ value).astype(np.float32)


def window_mask(queries, keys, window):
    distance = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    return np.where((distance >= 0) & (distance < window), np.float32(0), LEAST)


def attention_ops(model, tmp_path, *options):
    onnx.save(model, path := tmp_path / "model.onnx")
    ir = castnn("compile", path, "--emit-ir", "optimized", *options).stdout
    return re.findall(r"graph\.attention .*", ir)


def fused_kernels(bundle):
    return sum(kernel["algorithm"] == "attention" for kernel in bundle.manifest["kernels"])


def windows_and_odd_rows():
    """Both kernels, with one block and several, and tails in every dimension."""
    g, wanted = Graph(), []
    for heads, group, queries, keys, depth, width, dtype, guarded in [
        (2, 3, 1, 301, 24, 19, np.float32, False),
        (2, 2, 7, 277, 190, 43, np.float16, True),
        (2, 3, 21, 75, 20, 9, np.float16, False),
        (2, 2, 17, 701, 200, 5, np.float32, True),
    ]:
        query = g.normal(heads, group, queries, depth, scale=depth**-0.5)
        key, value = (g.normal(heads, 1, keys, size).astype(dtype) for size in (depth, width))
        mask = window_mask(queries, keys, keys // 2)
        if queries > 1:
            mask[0], mask[1], mask[2, 1:-1] = -np.inf, LEAST, -np.inf
            mask[3, 5], mask[4, -9], mask[5, 7], mask[6, keys // 2 :: 3] = np.nan, np.inf, 1, LEAST
        attend(g, *map(g.input, (query, key, value, mask)), guarded)
        wanted.append(exact(query, key, value, mask, guarded))
    return g, wanted


def test_windows_and_odd_rows(build, cpu_target, tmp_path):
    g, wanted = windows_and_odd_rows()
    ops = attention_ops(g.model(), tmp_path)
    assert ["visible" in op for op in ops] == [True] * 4
    assert ["xf16>" in op for op in ops] == [False, True, True, False]
    bundle = build(g, quick(cpu_target))
    assert fused_kernels(bundle) == 4
    alone = bundle.run(g.feed, threads=1)
    assert_outputs_close(alone, wanted, 2e-5)
    for one, other in zip(alone, bundle.run(g.feed, threads=3), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.full
def test_no_access_leaves_a_tensor(build, cpu_target):
    g, wanted = windows_and_odd_rows()
    assert_outputs_close(build(g, sanitized(cpu_target)).run(g.feed), wanted, 2e-5)


def test_the_runs_of_a_head_share_its_packed_keys(build, cpu_target):
    """With one block and with several. A thread that starts within a head must pack it too."""
    g, wanted = Graph(), []
    for heads, queries, keys, depth in [(3, 197, 45, 20), (2, 100, 701, 200)]:
        query = g.normal(heads, 1, queries, depth, scale=depth**-0.5)
        key, value = g.normal(heads, 1, keys, depth), g.normal(heads, 1, keys, 19)
        attend(g, *map(g.input, (query, key, value)), np.float32(1))
        wanted.append(exact(query, key, value, 1))
    bundle = build(g, quick(cpu_target))
    assert fused_kernels(bundle) == 2
    source = "".join(file.read_text() for file in bundle.folder.glob("*kernels*.cpp"))
    # The second head's keys do not stay in a small board's cache.
    assert source.count("castnn_follows") == (1 if cpu_target.name == "arm-neon32" else 2)
    alone = bundle.run(g.feed, threads=1)
    assert_outputs_close(alone, wanted, 2e-5)
    for one, other in zip(alone, bundle.run(g.feed, threads=3), strict=True):
        np.testing.assert_array_equal(one, other)


def growing_keys(capacity):
    g = RangedGraph(queries=range(1, 41), keys=range(1, capacity + 1))
    key, value = g.input([2, 1, "keys", 16], "key"), g.input([2, 1, "keys", 24], "value")
    attend(g, g.input([2, 3, 1, 16], "one"), key, value, g.input([1, "keys"], "last"))
    many = g.input([2, 3, "queries", 16], "many")
    attend(g, many, key, value, g.input(["queries", "keys"], "mask"))
    return g


def feed_with_window(g, queries, keys, window):
    masks = {"mask": window_mask(queries, keys, window), "last": window_mask(1, keys, window)}
    return g.feed_at(queries=queries, keys=keys) | masks


def test_keys_that_grow(build, cpu_target):
    g = growing_keys(4003)
    bundle = build(g, quick(cpu_target), *g.options)
    assert fused_kernels(bundle) == 2 and ops_at_bound(bundle) == []
    for sizes in [(1, 1, 9), (7, 10, 99), (40, 129, 70), (3, 1100, 5000), (23, 4003, 1500)]:
        feed = feed_with_window(g, *sizes)
        shared = feed["key"], feed["value"]
        wanted = [exact(feed[q], *shared, feed[m]) for q, m in [("one", "last"), ("many", "mask")]]
        assert_outputs_close(bundle.run(feed), wanted, 2e-5)


def test_the_bound_of_the_keys_changes_no_bit(build):
    small, large = growing_keys(4003), growing_keys(20_000)
    feed = feed_with_window(small, 9, 1234, 900)
    results = [build(g, quick(NATIVE), *g.options).run(feed) for g in (small, large)]
    for one, other in zip(*results, strict=True):
        np.testing.assert_array_equal(one, other)
