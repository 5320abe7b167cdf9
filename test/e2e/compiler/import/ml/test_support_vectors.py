"""SVMClassifier and SVMRegressor."""

import numpy as np

from cases.classical_ml import MlGraph
from harness import NATIVE, check_ranges
from harness.builds import quick

FEATURES = 5


def machine(g, kernel, count, sums=1, gamma=0.3):
    return {
        "kernel_type": kernel,
        "kernel_params": [gamma, 0.5, 3.0],
        "support_vectors": g.floats(count, FEATURES),
        "coefficients": g.floats(sums, count),
    }


def classifier(g, x, kernel, counts, probabilities=False, **attributes):
    pairs = len(counts) * (len(counts) - 1) // 2
    if probabilities:
        attributes |= {"prob_a": g.floats(pairs, scale=2), "prob_b": g.floats(pairs)}
    g.ml(
        "SVMClassifier",
        x,
        **machine(g, kernel, sum(counts), len(counts) - 1),
        vectors_per_class=counts,
        rho=g.floats(pairs, scale=0.1),
        classlabels_ints=[10 - 3 * k for k in range(len(counts))],
        **attributes,
    )


def test_support_vector_machines(build, target):
    g = MlGraph()
    x = g.rows(FEATURES)
    for kernel in "LINEAR", "POLY", "RBF", "SIGMOID":
        g.ml("SVMRegressor", x, **machine(g, kernel, 21), n_supports=21, rho=[0.25])
    g.ml("SVMRegressor", x, **machine(g, "RBF", 21), n_supports=21, rho=[0.0], one_class=1)
    classifier(g, x, "RBF", [3, 4])
    classifier(g, x, "RBF", [3, 3, 0, 3], probabilities=True)
    check_ranges(build, g, quick(target), tolerance=1e-4)


def test_forms_of_the_scores(build):
    g = MlGraph()
    x = g.rows(FEATURES)
    classifier(g, x, "LINEAR", [3, 4], post_transform="LOGISTIC")
    classifier(g, x, "LINEAR", [3, 4], probabilities=True)
    classifier(g, g.rows(FEATURES, np.float64), "LINEAR", [3, 4, 2], post_transform="SOFTMAX")
    without_vectors = {"rho": [0.5], "kernel_params": [0.0] * 3}
    g.ml("SVMRegressor", x, coefficients=g.floats(FEATURES), **without_vectors)
    labels = {"classlabels_ints": [3, 4, 5]}
    g.ml("SVMClassifier", x, coefficients=g.floats(3, FEATURES), **labels, **without_vectors)
    check_ranges(build, g, quick(NATIVE), tolerance=1e-4)


def test_radial_kernel_does_not_cancel(build):
    """With features far from 0, vectors far from each other, or a row at infinity."""
    g = MlGraph()
    for offset, spread, count in (3000, 1, 5000), (0, 1000, 40):
        vectors = g.normal(count, FEATURES, scale=spread) + offset
        near = vectors[:37] + g.normal(37, FEATURES, scale=0.3)
        near[1, 2], near[2, 0] = np.inf, -1e30
        x = g.input(["n", FEATURES], values=lambda _, near=near: near)
        own = machine(g, "RBF", count) | {"support_vectors": vectors.ravel().tolist()}
        g.ml("SVMRegressor", x, **own, n_supports=count, rho=[0.25])
    check_ranges(build, g, quick(NATIVE), tolerance=2e-5)
