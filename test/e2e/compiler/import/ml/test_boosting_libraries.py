"""XGBoost's and LightGBM's exports give what those libraries predict."""

from functools import cache

import lightgbm
import numpy as np
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

from cases.learners import classes_of, side_by_side, table
from harness import assert_close
from harness.builds import quick

CATEGORY, FEATURES = 4, 6


@cache
def exports():
    """The model, rows with missing values and unseen categories, and what each library gives."""
    x, y = table(900, FEATURES)
    random = np.random.default_rng(1)
    x[:, CATEGORY] = random.integers(12, size=len(x))
    y = y + random.normal(0, 2, 12)[x[:, CATEGORY].astype(int)] + 3 * (x[:, 5] > 1)
    x[x[:, 5] > 2, 5] = np.nan
    x[random.random(x.shape) < 0.1] = np.nan
    rows, x, y = x[:150].copy(), x[150:], y[150:]
    rows[:5, CATEGORY] = 40

    common = {"n_estimators": 7, "n_jobs": 1}
    kinds = ["c" if column == CATEGORY else "q" for column in range(FEATURES)]
    categorical = {"enable_categorical": True, "feature_types": kinds}
    light = common | {"verbose": -1, "min_data_per_group": 5}
    learners = {
        "xgboost": (xgboost.XGBRegressor(**common), y),
        "xgboost_categories": (xgboost.XGBRegressor(**common, **categorical), y),
        "xgboost_binary": (xgboost.XGBClassifier(**common, max_depth=3), classes_of(y, 4) // 3),
        "xgboost_classes": (xgboost.XGBClassifier(**common, max_depth=4), classes_of(y, 3)),
        "lightgbm": (lightgbm.LGBMRegressor(**light), y),
        "lightgbm_binary": (lightgbm.LGBMClassifier(**light), classes_of(y, 2)),
        "lightgbm_classes": (lightgbm.LGBMClassifier(**light), classes_of(y, 3)),
    }
    types = [("X", FloatTensorType([None, FEATURES]))]
    models, wanted = {}, []
    for name, (learner, target) in learners.items():
        if name.startswith("xgboost"):
            models[name] = onnxmltools.convert_xgboost(learner.fit(x, target), initial_types=types)
        else:
            learner.fit(x, target, categorical_feature=[CATEGORY])
            models[name] = onnxmltools.convert_lightgbm(learner, initial_types=types, zipmap=False)
        if hasattr(learner, "predict_proba"):
            wanted += [learner.predict(rows), learner.predict_proba(rows)]
        else:
            wanted.append(learner.predict(rows)[:, None])
    for name in "xgboost_categories", "lightgbm":
        assert b"BRANCH_EQ" in models[name].SerializeToString()
    return side_by_side(models), rows, wanted


def test_predictions(build, target):
    model, rows, wanted = exports()
    bundle = build(model, quick(target), f"--shape=X=1..{len(rows)}x{FEATURES}")
    for count in 1, len(rows):
        got = bundle.run({"X": rows[:count]})
        for output, ours, theirs in zip(model.graph.output, got, wanted, strict=True):
            assert_close(ours, theirs[:count], 1e-5, output.name)
