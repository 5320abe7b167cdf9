"""Random decision trees, in both of ONNX's encodings."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from onnx.numpy_helper import from_array

MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"]
TINY = float(np.float32(1e-45))
THRESHOLDS = [-np.inf, -1.5, -TINY, -0.0, 0.0, TINY, 1.0, 2.0, 3.0, float(np.float32(3e38)), np.inf]


@dataclass(eq=False)
class Branch:
    """A child is another Branch, or a leaf: a list of (target, weight)."""

    mode: str
    feature: int
    values: list
    missing_is_true: bool
    if_true: object
    if_false: object


def near_thresholds(g, features, dtype=np.float32):
    """An input whose values are thresholds, their neighbours, and NaN."""
    values = np.array(THRESHOLDS, dtype)
    values = np.r_[values, values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)]
    values = np.r_[values, [np.nan, -np.nan] * 2].astype(dtype)
    return g.input(["n", features], values=lambda shape: g.random.choice(values, shape))


def grow(random, depth, features, targets, modes=MODES[:6], weight=None, stop=0.15):
    """`targets` gives those that a leaf votes for."""
    if depth == 0 or random.random() < stop:
        return [
            (target, float(np.float32(weight() if weight else random.normal())))
            for target in targets()
        ]
    mode = random.choice(modes)
    values = random.choice(THRESHOLDS, 4 if mode == "MEMBER" else 1).tolist()
    children = [grow(random, depth - 1, features, targets, modes, weight, stop) for _ in range(2)]
    return Branch(mode, int(random.integers(features)), values, random.random() < 0.4, *children)


def predict(tree, row):
    """The leaf that a row reaches, by the specification."""
    while isinstance(tree, Branch):
        x, first = float(row[tree.feature]), tree.values[0]
        answers = x <= first, x < first, x >= first, x > first, x == first, x != first
        holds = (*answers, x in tree.values)[MODES.index(tree.mode)]
        tree = tree.if_true if holds or (np.isnan(x) and tree.missing_is_true) else tree.if_false
    return tree


def _nodes_of(tree):
    nodes, seen = [tree], {id(tree): 0}
    for node in nodes:
        for child in (node.if_true, node.if_false) if isinstance(node, Branch) else ():
            if seen.setdefault(id(child), len(nodes)) == len(nodes):
                nodes.append(child)
    return nodes, seen


def _add_row(lists, prefix, **row):
    for name, value in row.items():
        lists[prefix + name].append(value)


def by_ids(trees, prefix, as_tensor=None):
    """The attributes of TreeEnsembleClassifier ("class_") or TreeEnsembleRegressor ("target_")."""
    lists = defaultdict(list)
    for number, tree in enumerate(trees):
        nodes, ids = _nodes_of(tree)
        for own, node in enumerate(nodes):
            is_leaf = not isinstance(node, Branch)
            branch = Branch("", 0, [0.0], False, tree, tree) if is_leaf else node
            _add_row(
                lists,
                "nodes_",
                treeids=number,
                nodeids=own,
                featureids=branch.feature,
                modes="LEAF" if is_leaf else f"BRANCH_{node.mode}",
                values=branch.values[0],
                missing_value_tracks_true=int(branch.missing_is_true),
                truenodeids=ids[id(branch.if_true)],
                falsenodeids=ids[id(branch.if_false)],
            )
            for target, weight in node if is_leaf else ():
                _add_row(lists, prefix, treeids=number, nodeids=own, ids=target, weights=weight)
    for name in ("nodes_values", prefix + "weights") if as_tensor else ():
        lists[f"{name}_as_tensor"] = from_array(np.array(lists.pop(name), as_tensor))
    return dict(lists)


def by_positions(trees, dtype):
    """The attributes of TreeEnsemble. Each leaf has one vote."""
    lists = defaultdict(list)
    trees = [t if isinstance(t, Branch) else Branch("LT", 0, [0], False, t, t) for t in trees]
    nodes = [node for tree in trees for node in _nodes_of(tree)[0]]
    branches = [node for node in nodes if isinstance(node, Branch)]
    leaves = [node for node in nodes if not isinstance(node, Branch)]
    positions = {id(node): k for kind in (branches, leaves) for k, node in enumerate(kind)}
    for node in branches:
        _add_row(
            lists,
            "nodes_",
            featureids=node.feature,
            modes=MODES.index(node.mode),
            splits=node.values[0],
            missing_value_tracks_true=int(node.missing_is_true),
        )
        for side, child in ("nodes_true", node.if_true), ("nodes_false", node.if_false):
            _add_row(lists, side, nodeids=positions[id(child)], leafs=int(isinstance(child, list)))
        if node.mode == "MEMBER":
            lists["membership_values"] += [*node.values, np.nan]
    for [(target, weight)] in leaves:
        _add_row(lists, "leaf_", targetids=target, weights=weight)
    for name in {"nodes_splits", "leaf_weights", "membership_values", "nodes_modes"} & set(lists):
        lists[name] = from_array(np.array(lists[name], np.uint8 if "modes" in name else dtype))
    return dict(lists, tree_roots=[positions[id(tree)] for tree in trees])
