"""What skl2onnx writes for numeric estimators, with a batch that varies."""

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn import (
    base,
    calibration,
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    pipeline,
    preprocessing,
    svm,
    tree,
)

from cases.learners import OPSETS, classes_of, side_by_side, table
from harness import NATIVE, assert_outputs_close, reference
from harness.builds import quick

FEW = {"n_estimators": 5, "random_state": 0}
LOGISTIC, TREE = linear_model.LogisticRegression(), tree.DecisionTreeClassifier(random_state=0)
PAIR = [("linear", LOGISTIC), ("tree", TREE)]
# The number of classes, or 0 for a regression or a transformer, and the estimator.
FAMILIES = {
    "common": [
        (
            3,
            pipeline.make_pipeline(
                impute.SimpleImputer(), preprocessing.StandardScaler(), LOGISTIC
            ),
        ),
        (2, ensemble.RandomForestClassifier(10, random_state=0)),
        (2, ensemble.GradientBoostingClassifier(**FEW)),
        (3, neighbors.KNeighborsClassifier()),
        (0, pipeline.make_pipeline(decomposition.PCA(3), cluster.KMeans(3, random_state=0))),
    ],
    "trees": [
        (3, ensemble.ExtraTreesClassifier(**FEW)),
        (3, ensemble.GradientBoostingClassifier(**FEW)),
        (0, ensemble.RandomForestRegressor(**FEW)),
        (0, ensemble.IsolationForest(n_estimators=2, random_state=0)),
        (3, ensemble.AdaBoostClassifier(n_estimators=2, random_state=0)),
        (0, ensemble.AdaBoostRegressor(n_estimators=3, random_state=0)),
        (3, ensemble.BaggingClassifier(n_estimators=2, random_state=0)),
    ],
    "linear": [
        (2, linear_model.RidgeClassifier()),
        (3, linear_model.SGDClassifier(loss="modified_huber", random_state=0)),
        (0, linear_model.BayesianRidge()),
        (3, svm.LinearSVC()),
        (3, discriminant_analysis.LinearDiscriminantAnalysis()),
        (3, discriminant_analysis.QuadraticDiscriminantAnalysis()),
        (3, naive_bayes.GaussianNB()),
        (2, naive_bayes.BernoulliNB()),
        (0, cross_decomposition.PLSRegression()),
        (3, neural_network.MLPClassifier(8, max_iter=20, random_state=0)),
    ],
    "kernels": [
        (3, svm.SVC()),
        (2, svm.NuSVC(kernel="poly")),
        (0, svm.OneClassSVM()),
        (0, gaussian_process.GaussianProcessRegressor(alpha=0.1)),
        (0, decomposition.KernelPCA(2, kernel="rbf")),
        (3, mixture.GaussianMixture(2, random_state=0)),
        (0, neighbors.KNeighborsRegressor(weights="distance")),
        (0, neighbors.LocalOutlierFactor(novelty=True)),
    ],
    "combinations": [
        (3, calibration.CalibratedClassifierCV(LOGISTIC, cv=2)),
        (2, calibration.CalibratedClassifierCV(LOGISTIC, method="isotonic", cv=2)),
        (3, ensemble.VotingClassifier(PAIR, voting="soft", flatten_transform=False)),
        (3, ensemble.VotingClassifier(PAIR, flatten_transform=False)),
        (3, ensemble.StackingClassifier(PAIR, cv=2)),
        (3, multiclass.OneVsRestClassifier(LOGISTIC)),
        (3, multiclass.OneVsOneClassifier(LOGISTIC)),
    ],
    "transformers": [
        (0, preprocessing.MinMaxScaler()),
        (0, preprocessing.RobustScaler()),
        (0, preprocessing.Normalizer()),
        (0, preprocessing.Binarizer()),
        (0, preprocessing.PolynomialFeatures(2)),
        (0, preprocessing.PowerTransformer()),
        (0, preprocessing.KBinsDiscretizer(3, encode="ordinal", strategy="uniform")),
        (0, decomposition.TruncatedSVD(2, random_state=0)),
        (0, impute.KNNImputer()),
        (3, feature_selection.SelectKBest(k=2)),
        (
            0,
            compose.make_column_transformer(
                (preprocessing.StandardScaler(), [4, 1]), remainder="passthrough"
            ),
        ),
    ],
}


def export(classes, estimator, x, y):
    fitted = base.clone(estimator).fit(x, classes_of(y, classes) if classes else y)
    has_zipmap = base.is_classifier(fitted) and not isinstance(fitted, svm.LinearSVC)
    options = {"zipmap": False} if has_zipmap else {}
    return to_onnx(fitted, x[:1], target_opset=OPSETS, options={id(fitted): options})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "family",
    [pytest.param(name, marks=() if name == "common" else pytest.mark.full) for name in FAMILIES],
)
def test_exports(build, family):
    x, y = table()
    rows = x[:40]
    model = side_by_side(
        {
            f"{type(estimator).__name__}{number}": export(classes, estimator, x[40:], y[40:])
            for number, (classes, estimator) in enumerate(FAMILIES[family])
        }
    )
    bundle = build(model, quick(NATIVE), "--shape=X=1..64x6")
    names = [output.name for output in model.graph.output]
    for feed in {"X": rows[:7]}, {"X": rows}:
        assert_outputs_close(bundle.run(feed), reference(model, feed), 1e-4, names)


def test_labels_that_are_strings(build):
    x, y = table()
    words = np.array(["low", "médian", "high"])[classes_of(y, 3)]
    estimators = TREE, svm.SVC(), neighbors.KNeighborsClassifier()
    models = {type(estimator).__name__: export(0, estimator, x, words) for estimator in estimators}
    model, feed = side_by_side(models), {"X": x[:40]}
    got, wanted = build(model, quick(NATIVE), "--shape=X=1..64x6").run(feed), reference(model, feed)
    assert [list(labels) for labels in got[::2]] == [list(labels) for labels in wanted[::2]]
    assert set(got[0]) == set(words)
    assert_outputs_close(got[1::2], wanted[1::2], 1e-4)
