"""The three operators of decision trees, on every target and in the evaluator."""

import numpy as np
import pytest
from onnx.numpy_helper import from_array

from cases.classical_ml import TRANSFORMS, MlGraph
from cases.trees import MODES, Branch, by_ids, by_positions, grow, near_thresholds, predict
from harness import (
    NATIVE,
    Target,
    assert_close,
    assert_outputs_close,
    check_ranges,
    ops_at_bound,
    reference,
    refusal,
)
from harness.builds import quick, sanitized

FEATURES = 6


def forest(g, count, depth, targets, **options):
    return [grow(g.random, depth, FEATURES, targets, **options) for _ in range(count)]


def regressor(g, x, trees, targets=1, as_tensor=None, **attributes):
    attributes |= by_ids(trees, "target_", as_tensor)
    g.ml("TreeEnsembleRegressor", x, n_targets=targets, **attributes)


def classifier(g, x, trees, labels, **attributes):
    g.ml(
        "TreeEnsembleClassifier",
        x,
        classlabels_int64s=labels,
        **by_ids(trees, "class_"),
        **attributes,
    )


def totals_of(trees, rows, targets, dtype=np.float32):
    totals = np.zeros((len(rows), targets), dtype)
    for total, row in zip(totals, rows, strict=True):
        for tree in trees:
            for target, weight in predict(tree, row):
                total[target] += dtype(weight)
    return totals


def test_sums_are_those_of_onnx_runtime_bit_for_bit(build, target):
    """Every mode at and beside its threshold, in each form of the kernel."""
    g = MlGraph(rows=150)
    x = near_thresholds(g, FEATURES)
    regressor(g, x, forest(g, 19, 4, lambda: [0], modes=MODES[:4]), base_values=[0.5])
    regressor(g, x, forest(g, 11, 9, lambda: [0]))
    regressor(g, x, forest(g, 9, 3, lambda: range(21)), 21)
    boosted = [
        tree for k in (0, 2, 1, 2) for tree in forest(g, 3, 3, lambda k=k: [k], modes=MODES[:4])
    ]
    classifier(g, x, boosted, [5, 6, 7], base_values=g.floats(3))
    doubles = near_thresholds(g, FEATURES, np.float64)
    regressor(g, doubles, forest(g, 3, 5, lambda: [0, 1]), 2, np.float64)
    sizes = [{"n": n} for n in (1, 5, 33, 64, 66, 150)]
    bundle = check_ranges(build, g, quick(target), sizes=sizes, tolerance=0)
    assert not ops_at_bound(bundle)
    assert ("tiled" in bundle.algorithms.values()) == (target.name != "opencl")


def test_tree_ensemble(build, target):
    g = MlGraph(ml_opset=5)
    expected = []
    for dtype in np.float32, np.float64:
        x = near_thresholds(g, FEATURES, dtype)
        trees = forest(g, 9, 5, lambda: [int(g.random.integers(3))], modes=MODES)
        # No float32 is 0.1, and the nearest lies above it.
        g.feed[x][:9, 0] = 0.1
        trees += [Branch(mode, 0, [0.1], False, [(0, 1.0)], [(0, 9.0)]) for mode in MODES]
        trees += [Branch(mode, 1, [np.nan], False, [(1, 1.0)], [(1, 9.0)]) for mode in MODES[:6]]
        g.ml("TreeEnsemble", x, n_targets=3, **by_positions(trees, np.float64))
        expected.append(totals_of(trees, g.feed[x], 3, dtype))
    for got, want in zip(build(g, quick(target), *g.options).run(g.feed), expected, strict=True):
        assert_close(got, want, 0)


def test_aggregates_and_post_transforms(build):
    g = MlGraph(ml_opset=5)
    x = near_thresholds(g, FEATURES)
    for aggregate, transform in [(0, 4), (1, 1), (2, 2), (3, 0), (1, 3)]:
        trees = forest(g, 4, 3, lambda: [int(g.random.integers(4))], weight=g.random.random)
        attributes = {"aggregate_function": aggregate, "post_transform": transform}
        g.ml("TreeEnsemble", x, n_targets=4, **by_positions(trees, np.float32), **attributes)
    got = build(g, quick(NATIVE), *g.options).run(g.feed)
    # ONNX Runtime has the numbers of SOFTMAX and LOGISTIC the other way round.
    for node in g.nodes:
        [transform] = [given for given in node.attribute if given.name == "post_transform"]
        transform.i = {1: 2, 2: 1}.get(transform.i, transform.i)
    assert_outputs_close(got, reference(g), 1e-4)


def test_regressors(build):
    g = MlGraph(rows=70)
    x = near_thresholds(g, FEATURES)
    for aggregate in "AVERAGE", "MIN", "MAX":
        trees = forest(g, 9, 3, lambda: [0], modes=MODES[:4])
        regressor(g, x, trees, aggregate_function=aggregate, base_values=[2.0])
    regressor(g, x, trees, post_transform="LOGISTIC")
    regressor(g, x, [[(0, 1.5)], [(0, 2.0)]])
    # A set of categories as LightGBM's exporter writes it: a chain whose true branches meet.
    member, chain = forest(g, 2, 2, lambda: [0], stop=0)
    for value, missing in (3.0, False), (0.0, True), (1.0, False):
        chain = Branch("EQ", 1, [value], missing, member, chain)
    regressor(g, x, [chain])
    bundle = build(g, sanitized(NATIVE), *g.options)
    *got, of_chain = bundle.run(g.feed)
    for ours, theirs in zip(got, reference(g), strict=False):
        assert_close(ours, theirs, 1e-6)
    assert_close(of_chain, totals_of([chain], g.feed[x], 1), 0)


def test_classifiers(build):
    g = MlGraph()
    x = near_thresholds(g, FEATURES)
    probabilities = forest(g, 4, 3, lambda: [0], weight=lambda: g.random.random() / 4)
    margins = forest(g, 4, 3, lambda: [0])
    for transform in TRANSFORMS[:3]:
        classifier(g, x, probabilities, [5, 7], post_transform=transform)
        classifier(g, x, margins, [5, 7], post_transform=transform, base_values=[0.25])
    classifier(g, x, forest(g, 4, 3, lambda: [1]), [5, 7])
    classifier(g, g.rows(FEATURES, np.int64, 2), margins, [5, 7])
    # Classes that get no vote, beside negative scores.
    classifier(g, x, forest(g, 2, 3, lambda: [int(g.random.integers(4))]), [4, 3, 2, 1])
    # Whole votes, which tie.
    votes = forest(g, 30, 3, lambda: [int(g.random.integers(3))], weight=lambda: 1 / 30)
    classifier(g, x, votes, [0, 1, 2], post_transform="SOFTMAX_ZERO")
    check_ranges(build, g, quick(NATIVE))


def test_two_classes_with_a_score_each_give_the_better_one(build):
    g = MlGraph()
    x = near_thresholds(g, FEATURES)
    trees = forest(g, 3, 3, lambda: [0, 1], weight=g.random.random)
    classifier(g, x, trees, [5, 7])
    labels, scores = build(g, quick(NATIVE), *g.options).run(g.feed)
    assert_close(scores, totals_of(trees, g.feed[x], 2), 0)
    assert_close(labels, np.int64([5, 7])[scores.argmax(1)])


def test_scaler_before_trees_rounds_as_written(build, target):
    g = MlGraph(rows=64)
    x = g.rows(1, scale=100)
    offset, scale = np.float32(0.3), np.float32(1 / 3.7)
    scaled = g.node("Scaler", x, domain="ai.onnx.ml", offset=[offset], scale=[scale])
    divided = g.Div(g.Add(g.Mul(x, scale), offset), np.float32(7))
    values = g.feed[x].ravel()
    for rows, exact in (
        (scaled, (values - offset) * scale),
        (divided, (values * scale + offset) / 7),
    ):
        stumps = [
            Branch(mode, 0, [float(t)], False, [(0, 1.0)], [(0, 0.0)])
            for t in exact
            for mode in ("LEQ", "LT")
        ]
        regressor(g, rows, stumps)
    check_ranges(build, g, quick(target), tolerance=0)


@pytest.mark.parametrize("option", ["--optimize=none", "--optimize=size", "--precision=bf16"])
def test_options_change_no_bit(build, option):
    g = MlGraph()
    x = near_thresholds(g, FEATURES)
    regressor(g, x, forest(g, 5, 3, lambda: [0], modes=MODES[:4]))
    regressor(g, x, forest(g, 3, 8, lambda: [0, 1]), 2)
    check_ranges(build, g, quick(NATIVE), option, tolerance=0)


def test_bare_metal_with_32_bit_indices(build):
    board = Target(
        "generic",
        cxxflags=("-O0", "-DCASTNN_BARE_METAL"),
        cxx="arm-linux-gnueabihf-g++",
        cc=("arm-linux-gnueabihf-gcc", "-static"),
        emulator=("qemu-arm",),
    )
    g = MlGraph()
    for dtype in np.float32, np.float64:
        regressor(g, near_thresholds(g, FEATURES, dtype), forest(g, 13, 7, lambda: [0]))
    check_ranges(build, g, board, tolerance=0)


def test_constant_rows_and_threads(build):
    """The evaluator folds the first. The second has enough work for many tasks."""
    g = MlGraph(rows=700)
    x = near_thresholds(g, FEATURES)
    deep = forest(g, 12, 8, lambda: [0, 1])
    regressor(g, g.feed[x][:20], deep, 2)
    regressor(g, x, deep, 2)
    regressor(g, x, forest(g, 200, 3, lambda: [0], modes=MODES[:4]))
    bundle = build(g, quick(NATIVE), *g.options)
    assert list(bundle.algorithms.values()).count("tiled") == 2
    for threads in 1, 3:
        for got, want in zip(bundle.run(g.feed, threads), reference(g), strict=True):
            assert_close(got, want, 0)


@pytest.mark.full
def test_links_that_need_more_than_32_bits(build):
    """Many features, and a tree so wide that children lie far from their parents."""
    leaves, features = 2**16, 2**16
    level = [[(0, float(k))] for k in range(leaves)]
    numbers = iter(range(features))
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=True)
        level = [Branch("LEQ", next(numbers), [0.0], False, *pair) for pair in pairs]
    g = MlGraph(rows=3)
    regressor(g, x := g.rows(features), level)
    [got] = build(g, quick(NATIVE), *g.options).run(g.feed)
    assert_close(got, totals_of(level, g.feed[x], 1), 0)


@pytest.mark.full
def test_forest_of_four_million_nodes(build):
    """Each node has its mode as a string, and a file may hold only so many other strings."""
    count = 4_000_001
    zeros, ids = [0] * count, list(range(count))
    lists = dict.fromkeys(["nodeids", "featureids", "truenodeids", "falsenodeids"], zeros)
    lists |= {"treeids": ids, "modes": [b"LEAF"] * count, "values": [0.0] * count}
    votes = {"treeids": ids[-2:], "nodeids": [0, 0], "ids": [0, 0], "weights": [1.0, 2.0]}
    attributes = {f"nodes_{name}": value for name, value in lists.items()}
    attributes |= {f"target_{name}": value for name, value in votes.items()}
    g = MlGraph(rows=2)
    g.ml("TreeEnsembleRegressor", g.rows(1), n_targets=1, **attributes)
    [got] = build(g, quick(NATIVE), *g.options, "--weights=external").run(g.feed)
    assert_close(got, np.float32([[3], [3]]), 0)


TREE = Branch(
    "LT", 0, [0.0], False, Branch("EQ", 1, [0.0], False, [(0, 1.0)], [(0, 2.0)]), [(0, 3.0)]
)
BY_IDS = "TreeEnsembleRegressor", by_ids([TREE], "target_")
BY_POSITIONS = "TreeEnsemble", by_positions([TREE], np.float32)
MALFORMED = {
    "'nodes_values' has 1 values, but needs 5": (*BY_IDS, {"nodes_values": [0.0]}),
    "has both": (*BY_IDS, {"nodes_values_as_tensor": from_array(np.zeros(5))}),
    "tree 0 has two nodes 1": (*BY_IDS, {"nodes_nodeids": [0, 1, 1, 3, 4]}),
    "tree 0 has no node 9": (*BY_IDS, {"nodes_truenodeids": [9, 3, 0, 0, 0]}),
    "form a cycle": (*BY_IDS, {"nodes_falsenodeids": [2, 1, 0, 0, 0]}),
    "no root": (*BY_IDS, {"nodes_modes": ["BRANCH_LT"] * 5}),
    'unknown mode "STEM"': (*BY_IDS, {"nodes_modes": ["STEM"] * 5}),
    "tests feature 6": (*BY_IDS, {"nodes_featureids": [6, 0, 0, 0, 0]}),
    "tests feature -1": (*BY_IDS, {"nodes_featureids": [0, -1, 0, 0, 0]}),
    "'target_ids' has the value 1": (*BY_IDS, {"target_ids": [0, 1, 0]}),
    "'base_values' has 2": (*BY_IDS, {"base_values": [0.0, 1.0]}),
    "'tree_roots' has the value 2": (*BY_POSITIONS, {"tree_roots": [2]}),
    "'nodes_truenodeids' has the value 3": (*BY_POSITIONS, {"nodes_truenodeids": [1, 3]}),
    "needs a set": (*BY_POSITIONS, {"nodes_modes": from_array(np.uint8([6, 0]))}),
    "unknown mode 7": (*BY_POSITIONS, {"nodes_modes": from_array(np.uint8([7, 0]))}),
    "must be from 0 to 3": (*BY_POSITIONS, {"aggregate_function": 4}),
}


@pytest.mark.parametrize("phrase", MALFORMED)
def test_malformed_trees(tmp_path, phrase):
    g = MlGraph(ml_opset=5)
    op_type, attributes, fault = MALFORMED[phrase]
    g.ml(op_type, g.rows(FEATURES), n_targets=1, **attributes | fault)
    assert phrase in refusal(g, tmp_path / "bundle", *g.options)
