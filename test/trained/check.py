#!/usr/bin/env python3
"""Compiles trained models, and compares their results with ONNX Runtime's on real inputs.

Networks are exported with both of PyTorch's exporters, once, into a folder that later runs reuse.
The exit status is 1 if castnn refuses a model or differs.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from models import NETWORKS, Feed, published_minilm
from reference import EXPORTERS, export, onnx_runtime

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))
os.environ.setdefault("CASTNN", str(ROOT / "build" / "bin" / "castnn"))

import castnn as castnn  # noqa: E402 (the other checks import it from here)

TOLERANCE = 1e-4
"""The relative L2 error allowed in each output."""
CastnnError = (castnn.CompileError, castnn.RunError)


def files_of(name: str, options: argparse.Namespace) -> Iterator[tuple[str, Path, Feed]]:
    if name == "minilm":
        yield "published", *published_minilm()
        return
    network = NETWORKS[name]()
    for exporter in options.exporter or EXPORTERS:
        path = options.folder / f"{name}-{exporter}.onnx"
        if not path.exists():
            module = network.load()
            try:
                export(module, network.feed, network.outputs, exporter, path)
            except RuntimeError as error:
                report(name, exporter, f"PyTorch cannot export it ({type(error).__name__})")
                continue
        yield exporter, path, network.feed


def compiled(path: Path, feed: Feed, target: str) -> castnn.Model:
    return castnn.compile(path, target=target, shapes={key: x.shape for key, x in feed.items()})


def worst_error(path: Path, feed: Feed, target: str) -> float:
    expected = onnx_runtime(path).run(None, feed)
    model = compiled(path, feed, target)
    errors: list[Any] = [
        np.linalg.norm(got - want) / np.linalg.norm(want) if got.shape == want.shape else np.inf
        for got, want in zip(model(**feed), expected, strict=True)
    ]
    return float(np.max(errors))


def report(name: str, source: str, text: str) -> None:
    print(f"{name:16} {source:12} {text}", flush=True)


def parse_options(parser: argparse.ArgumentParser, names: list[str]) -> argparse.Namespace:
    """Adds the choice of models, the target and the folder to a check's own options."""
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--target", default="native", help="one that runs on this host")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "trained")
    options = parser.parse_args()
    if unknown := sorted(set(options.models) - set(names)):
        parser.error(f"unknown models {unknown}; choose from {names}")
    options.folder.mkdir(parents=True, exist_ok=True)
    options.models = options.models or names
    return options


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exporter", action="append", choices=EXPORTERS, help="by default both")
    options = parse_options(parser, ["minilm", *NETWORKS])

    matches = []
    for name in options.models:
        for source, path, feed in files_of(name, options):
            try:
                error = worst_error(path, feed, options.target)
                verdict = f"{'matches' if error <= TOLERANCE else 'DIFFERS'}, error {error:.1e}"
            except CastnnError as failure:
                error, verdict = np.inf, f"FAILS: {failure}"
            report(name, source, verdict)
            matches.append(error <= TOLERANCE)
    return 0 if matches and all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())
