#!/usr/bin/env python3
"""Fits a scikit-learn pipeline to wines; writes it, and the wines that it never saw."""

from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

BUILD = Path(__file__).parent / "build"
MISSING_SHARE = 0.05


def main() -> None:
    wines, cultivars = load_wine(return_X_y=True)
    wines = wines.astype(np.float32)
    wines[np.random.default_rng(0).random(wines.shape) < MISSING_SHARE] = np.nan
    known, held_out, known_cultivars, held_out_cultivars = train_test_split(
        wines, cultivars, test_size=40, random_state=0
    )
    forest = RandomForestClassifier(50, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), forest).fit(known, known_cultivars)
    right = np.sum(pipeline.predict(held_out) == held_out_cultivars)
    print(f"scikit-learn gets {right} of {len(held_out)} held-out wines right.")

    BUILD.mkdir(exist_ok=True)
    model = to_onnx(pipeline, known[:1], options={"zipmap": False})
    (BUILD / "wine.onnx").write_bytes(model.SerializeToString())
    np.savetxt(BUILD / "held_out.txt", np.c_[held_out_cultivars, held_out], "%.9g")


if __name__ == "__main__":
    main()
