#!/usr/bin/env python3
"""Times forests, boosted trees and an SVM on one thread, and prints a Markdown table.

The peers are ONNX Runtime, the library that fitted the model, and TL2cgen with quantised
thresholds and annotated branches. Each call gets other rows than the last, so that no branch
predictor can learn them. All engines are called from Python, which dominates a single row.
"""

import argparse
import itertools
import os
import pickle
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from engines import cpu_name, median_seconds, start_castnn, start_onnxruntime
from tables import table

ROOT = Path(__file__).resolve().parents[1]
MODELS = ["xgboost", "lightgbm", "forest", "svm"]
ENGINES = ["castnn", "ONNX Runtime", "Its library", "TL2cgen"]
FEATURES, KNOWN_ROWS, NEW_ROWS = 40, 4000, 8000

Predictor = Callable[[np.ndarray], Any]


def data() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows to fit to, their classes, and rows to predict."""
    from sklearn.datasets import make_classification

    x, y = make_classification(KNOWN_ROWS + NEW_ROWS, FEATURES, n_informative=20, random_state=0)
    x = x.astype(np.float32)
    return x[:KNOWN_ROWS], y[:KNOWN_ROWS], x[KNOWN_ROWS:]


def fit(name: str, x: np.ndarray, y: np.ndarray, trees: int) -> tuple[Any, Any]:
    """The learner, and its export."""
    import lightgbm
    import onnxmltools
    import skl2onnx
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn import ensemble, svm

    types = [("X", FloatTensorType([None, FEATURES]))]
    if name == "xgboost":
        learner = xgboost.XGBRegressor(n_estimators=trees, max_depth=6, n_jobs=1).fit(x, y)
        return learner, onnxmltools.convert_xgboost(learner, initial_types=types)
    if name == "lightgbm":
        learner = lightgbm.LGBMRegressor(n_estimators=trees, n_jobs=1, verbose=-1).fit(x, y)
        return learner, onnxmltools.convert_lightgbm(learner, initial_types=types)
    forest = ensemble.RandomForestRegressor(
        trees // 4, max_depth=12, max_features=6, random_state=0
    )
    learner = (forest if name == "forest" else svm.SVR()).fit(x, y)
    return learner, skl2onnx.to_onnx(learner, x[:1])


def compile_with_tl2cgen(name: str, learner: Any, x: np.ndarray, folder: Path) -> None:
    import tl2cgen
    import treelite

    if name == "xgboost":
        model = treelite.frontend.from_xgboost(learner.get_booster())
    elif name == "lightgbm":
        model = treelite.frontend.from_lightgbm(learner.booster_)
    else:
        model = treelite.sklearn.import_model(learner)
    counts = folder / "branches.json"
    tl2cgen.annotate_branch(model, tl2cgen.DMatrix(x.astype(model.input_type)), counts, nthread=1)
    settings = {"quantize": 1, "annotate_in": str(counts), "parallel_comp": 8}
    tl2cgen.export_lib(model, "gcc", folder / "tl2cgen.so", settings, nthread=1)


def prepare(options: argparse.Namespace, name: str) -> None:
    folder = options.work / name
    folder.mkdir(parents=True, exist_ok=True)
    x, y, _ = data()
    learner, model = fit(name, x, y, options.trees)
    (folder / "learner.pickle").write_bytes(pickle.dumps(learner))
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    command = [options.castnn, "compile", folder / "net.onnx", "-o", folder / "net"]
    command += ["--target", options.target, f"--shape=X=1..{max(options.rows)}x{FEATURES}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    (folder / "tl2cgen.so").unlink(missing_ok=True)
    if name != "svm" and not options.without_tl2cgen:
        compile_with_tl2cgen(name, learner, x, folder)


def start_engines(name: str, folder: Path) -> dict[str, Predictor]:
    import castnn
    import onnxruntime

    ours = start_castnn(castnn, str(folder / "net"), 1)
    theirs = start_onnxruntime(onnxruntime, str(folder / "net.onnx"), 1)
    learner = pickle.loads((folder / "learner.pickle").read_bytes())
    own = learner.predict
    if name == "xgboost":
        own = partial(learner.get_booster().inplace_predict, validate_features=False)
    elif name == "lightgbm":
        own = partial(learner.booster_.predict, num_threads=1)
    engines: list[Predictor] = [lambda x: ours({"X": x}), lambda x: theirs({"X": x}), own]
    if (folder / "tl2cgen.so").exists():
        import tl2cgen

        compiled = tl2cgen.Predictor(folder / "tl2cgen.so", nthread=1)
        dtype = compiled.threshold_type
        engines.append(lambda x: compiled.predict(tl2cgen.DMatrix(x.astype(dtype, copy=False))))
    return dict(zip(ENGINES, engines, strict=False))


def latency(predict: Predictor, batches: np.ndarray, seconds: float) -> float:
    cycle = itertools.cycle(list(batches))
    return median_seconds(lambda: predict(next(cycle)), seconds)


def measure(options: argparse.Namespace, name: str) -> list[list[str]]:
    engines = start_engines(name, options.work / name)
    *_, x = data()
    sample = x[: max(options.rows)]
    [got] = engines["castnn"](sample)
    np.testing.assert_allclose(got.ravel(), engines["Its library"](sample), atol=1e-4)
    lines = []
    for rows in options.rows:
        batches = x[: len(x) // rows * rows].reshape(-1, rows, FEATURES)
        rounds = [
            {engine: latency(run, batches, options.seconds) for engine, run in engines.items()}
            for _ in range(options.rounds)
        ]
        times = {engine: statistics.median(turn[engine] for turn in rounds) for engine in engines}
        cells = [f"{times[engine] * 1e6:,.0f}" if engine in times else "-" for engine in ENGINES]
        ours = times.pop("castnn")
        lines.append([name, f"{rows:,}", *cells, f"{min(times.values()) / ours:.1f}x"])
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("step", nargs="?", choices=["compile", "measure"], help="by default, both")
    add("--only", nargs="+", choices=MODELS, default=MODELS)
    add("--rows", nargs="+", type=int, default=[1, 100, 2000], help=f"at most {NEW_ROWS}")
    add("--trees", type=int, default=200, help="of a boosted model; the forest has a quarter")
    add("--without-tl2cgen", action="store_true", help="whose C takes long to compile")
    add("--target", default="native", help="one that runs on this host")
    add("--rounds", type=int, default=5, help="a latency is the median of this many turns")
    add("--seconds", type=float, default=0.05, help="how long one engine's turn lasts")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--work", type=Path, default=ROOT / "build/trees", help="the folder for the models")
    options = parser.parse_args()
    sys.path.insert(0, str(ROOT / "python"))
    if options.step != "measure":
        for name in options.only:
            prepare(options, name)
    if options.step != "compile":
        lines = [line for name in options.only for line in measure(options, name)]
        print(f"{cpu_name()}. Microseconds a call; the speed-up is over the fastest peer.\n")
        print(table(["Model", "Rows", *ENGINES, "Speed-up"], lines))


if __name__ == "__main__":
    main()
