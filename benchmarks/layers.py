#!/usr/bin/env python3
"""Times single layers on one thread, beside ONNX Runtime, and checks that their results agree.

Prints each speed-up as it goes, and then a table by family. Needs an otherwise idle machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tables
from engines import ENVIRONMENT, median_seconds, start_onnxruntime
from layer_families import FAMILIES
from layer_graphs import Node, build

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, ENVIRONMENT["PYTHONPATH"])


def agree(ours: Any, theirs: Any) -> bool:
    """Two engines may round to uint8 one step apart."""
    largest = float(np.abs(theirs.astype(float)).max(initial=0))
    tolerance = 1e-3 * largest if theirs.dtype.kind == "f" else int(theirs.dtype == np.uint8)
    return bool(ours.shape == theirs.shape and np.allclose(ours, theirs, 0, tolerance))


def measure(layer: Node, options: argparse.Namespace) -> tuple[float, float]:
    """The least of the rounds' latencies, for castnn and for ONNX Runtime."""
    import castnn
    import onnxruntime

    model, feed = build(layer)
    with tempfile.TemporaryDirectory() as folder:
        file, bundle = f"{folder}/layer.onnx", f"{folder}/bundle"
        onnx.save(model, file)
        command = [options.castnn, "compile", file, "-o", bundle, "--target", options.target]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        ours, theirs = castnn.load(bundle, 1), start_onnxruntime(onnxruntime, file, 1)
    if not all(map(agree, ours.run(feed), theirs(feed))):
        sys.exit(f"the results differ: {layer}")
    # ONNX Runtime's arena uses its outputs' memory again too.
    buffers = [np.empty(output.shape, output.dtype) for output in ours.outputs]
    runs = partial(ours.run, feed, buffers), partial(theirs, feed)
    rounds = [[median_seconds(run, options.seconds) for run in runs] for _ in range(options.rounds)]
    return min(first for first, _ in rounds), min(second for _, second in rounds)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=[""], help="families, or texts that a layer's line contains")
    add("--target", default="native")
    add("--rounds", type=int, default=4, help="how many turns each engine takes")
    add("--seconds", type=float, default=0.02, help="how long one turn lasts")
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    return parser.parse_args()


def main() -> None:
    options, rows = parse_options(), []
    for family, layers in FAMILIES.items():
        ratios = []
        for layer in layers():
            if any(text == family or text in str(layer) for text in options.only):
                ours, theirs = measure(layer, options)
                ratios.append(theirs / ours)
                times = f"{ours * 1e3:.3f} / {theirs * 1e3:.3f} ms"
                print(f"{ratios[-1]:6.2f}x  {times}  {layer}", flush=True)
        if ratios:
            figures = min(ratios), statistics.geometric_mean(ratios)
            rows.append([family, str(len(ratios)), *(f"{ratio:.2f}x" for ratio in figures)])
    print("\n" + tables.table(["Family", "Layers", "Least speed-up", "Geometric mean"], rows))


if __name__ == "__main__":
    main()
