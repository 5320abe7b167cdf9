"""Linear models, and the steps that prepare their features."""

import numpy as np
import pytest

from cases.classical_ml import TRANSFORMS, MlGraph
from harness import NATIVE, RunError, assert_close, check_ranges, refusal
from harness.builds import quick


def test_linear_models(build, target):
    g = MlGraph()
    x = g.rows(5)
    for transform in TRANSFORMS:
        # A probit needs scores between 0 and 1.
        weights = {"coefficients": g.floats(3, 5, scale=0.02), "intercepts": [0.2, 0.25, 0.22]}
        g.ml(
            "LinearClassifier",
            x,
            **weights,
            classlabels_ints=[7, -1, 2**40],
            post_transform=transform,
        )
    g.ml("LinearRegressor", x, **weights, targets=3, post_transform="SOFTMAX")
    one_row = {"coefficients": g.floats(5), "intercepts": [0.1]}
    for transform in TRANSFORMS[:3]:
        g.ml("LinearClassifier", x, **one_row, classlabels_ints=[4, 9], post_transform=transform)
    g.ml("LinearClassifier", g.rows(5, np.int64, 9), **one_row, classlabels_ints=[4, 9])
    g.ml("LinearRegressor", x, **one_row, post_transform="LOGISTIC")
    g.ml("LinearRegressor", g.input([5]), coefficients=g.floats(5))
    check_ranges(build, g, quick(target), tolerance=1e-4)


def test_preprocessing(build, target):
    g = MlGraph()
    x, doubles, integers = g.rows(4), g.rows(4, np.float64), g.rows(4, np.int64, 2)
    g.feed[x][0] = 0
    for source in x, doubles, integers:
        g.ml("Scaler", source, offset=g.floats(4), scale=g.floats(4))
    g.ml("Scaler", x, offset=[1.0], scale=[3.0])
    for norm in "MAX", "L1", "L2":
        g.ml("Normalizer", x, norm=norm)
    g.ml("Normalizer", g.input([6]), norm="L2")
    g.ml("Binarizer", x, threshold=0.0)
    g.ml("Imputer", g.Sqrt(x), imputed_value_floats=g.floats(4), replaced_value_float=np.nan)
    g.ml("Imputer", x, imputed_value_floats=[9.0], replaced_value_float=0.0)
    g.ml("Imputer", integers, imputed_value_int64s=[5, 6, 7, 2**60 + 1], replaced_value_int64=-1)
    g.ml("ArrayFeatureExtractor", doubles, np.int64([[3], [0], [3]]))
    g.ml("ArrayFeatureExtractor", integers, np.array(2))
    g.ml("ArrayFeatureExtractor", np.int32([5, 6, 7, 8]), g.ArgMax(x, axis=1))
    g.ml("FeatureVectorizer", x, g.input(["n", 2, 3]), x, inputdimensions=[6, 5, 4])
    check_ranges(build, g, quick(target))


def test_a_feature_that_is_not_there_fails_the_run(build):
    g = MlGraph()
    picked = g.input([2], values=lambda _: np.int64([2, 0]))
    g.ml("ArrayFeatureExtractor", x := g.rows(3), picked)
    bundle = build(g, quick(NATIVE), *g.options)
    assert_close(bundle.run(g.feed)[0], g.feed[x][:, [2, 0]])
    for index in -1, 3:
        with pytest.raises(RunError):
            bundle.run(g.feed | {picked: np.int64([0, index])})


TWO_CLASSES = {"classlabels_ints": [0, 1], "rho": [0.0], "support_vectors": [1.0] * 6}
MALFORMED = {
    "lists no class labels": ("LinearClassifier", {"coefficients": [1.0] * 3}),
    "'intercepts' has 2 values, but needs 1": (
        "LinearRegressor",
        {"coefficients": [1.0] * 3, "intercepts": [0.0, 0.0]},
    ),
    "the input must": ("LinearRegressor", {"coefficients": [1.0] * 4}),
    "not 2 equal rows": ("LinearRegressor", {"coefficients": [1.0] * 7, "targets": 2}),
    "must be one of NONE": (
        "LinearRegressor",
        {"coefficients": [1.0] * 3, "post_transform": "EXP"},
    ),
    "'scale' has 2 values": ("Scaler", {"scale": [1.0, 2.0]}),
    "'imputed_value_floats' has 0": ("Imputer", {"imputed_value_int64s": [1]}),
    "'inputdimensions' has 2 values": ("FeatureVectorizer", {"inputdimensions": [1, 2]}),
    "'rho' is missing": ("SVMRegressor", {"coefficients": [1.0] * 3}),
    "not 2 equal vectors": (
        "SVMRegressor",
        {"rho": [0.0], "n_supports": 2, "support_vectors": [1.0]},
    ),
    "'vectors_per_class' has the value -1": (
        "SVMClassifier",
        TWO_CLASSES | {"vectors_per_class": [3, -1]},
    ),
    "'coefficients' has 1 values, but needs 2": (
        "SVMClassifier",
        TWO_CLASSES | {"vectors_per_class": [1, 1], "coefficients": [1.0]},
    ),
    "'prob_b' has 0 values": (
        "SVMClassifier",
        TWO_CLASSES | {"vectors_per_class": [1, 1], "coefficients": [1.0, 2.0], "prob_a": [1.0]},
    ),
}


@pytest.mark.parametrize("phrase", MALFORMED)
def test_malformed_node(tmp_path, phrase):
    g = MlGraph()
    op_type, attributes = MALFORMED[phrase]
    g.ml(op_type, g.rows(3), **attributes)
    assert phrase in refusal(g, tmp_path / "bundle", *g.options)
