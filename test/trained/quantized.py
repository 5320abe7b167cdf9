#!/usr/bin/env python3
"""Quantises trained models with ONNX Runtime's tools, and measures how far each is from its float
original under castnn and under ONNX Runtime.

The exit status is 1 if castnn refuses a model, or is further off than ONNX Runtime.
"""

import argparse
import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from check import ROOT, CastnnError, compiled
from models import Feed, minilm_sentences, photo_crops, published_minilm, trained_resnet50
from numpy.typing import NDArray
from reference import onnx_runtime

SLACK = 1.1
"""One step of rounding that falls differently grows through the layers, so two engines that are
both right differ by a few percent in their errors."""


@dataclass
class Original:
    path: Path
    feeds: list[Feed]

    def results(self, run: Callable[[Feed], Any]) -> NDArray[np.float64]:
        return np.array([run(feed)[0] for feed in self.feeds], np.float64)

    @cached_property
    def exact(self) -> NDArray[np.float64]:
        return self.results(partial(onnx_runtime(self.path).run, None))

    def error(self, run: Callable[[Feed], Any]) -> float:
        """The relative L2 error of the first output, over all inputs."""
        return float(np.linalg.norm(self.results(run) - self.exact) / np.linalg.norm(self.exact))


class Calibration:
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantize_statically(form: str, source: Path, path: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_static(
        source,
        path,
        Calibration(photo_crops(seed=0)),
        quant_format=quantization.QuantFormat[form],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def quantize_dynamically(source: Path, path: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QInt8)


def resnet50(folder: Path) -> Original:
    return Original(trained_resnet50(folder), photo_crops(seed=1))


def minilm(_: Path) -> Original:
    return Original(published_minilm()[0], minilm_sentences())


CASES: dict[str, tuple[Callable[[Path], Original], Callable[[Path, Path], None]]] = {
    "resnet50-qdq": (resnet50, partial(quantize_statically, "QDQ")),
    "resnet50-qoperator": (resnet50, partial(quantize_statically, "QOperator")),
    "minilm-dynamic": (minilm, quantize_dynamically),
}


def is_as_close(name: str, options: argparse.Namespace) -> bool:
    load, quantize = CASES[name]
    original, path = load(options.folder), options.folder / f"{name}.onnx"
    if not path.exists():
        quantize(original.path, path.with_suffix(".unfinished"))
        path.with_suffix(".unfinished").rename(path)

    # Some of its integer kernels saturate on CPUs without VNNI, so the better way counts.
    theirs = [original.error(partial(onnx_runtime(path, way).run, None)) for way in (True, False)]
    try:
        ours = original.error(compiled(path, original.feeds[0], options.target).run)
    except CastnnError as failure:
        print(f"{name:20} FAILS: {failure}", flush=True)
        return False
    passes = ours <= SLACK * min(theirs)
    print(
        f"{name:20} {'as close' if passes else 'FURTHER OFF'}: castnn {ours:.4f}, "
        f"ONNX Runtime {theirs[0]:.4f}, and with its optimisations off {theirs[1]:.4f}",
        flush=True,
    )
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--target", default="native", help="one that runs on this host")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "trained")
    options = parser.parse_args()
    if unknown := sorted(set(options.models) - set(CASES)):
        parser.error(f"unknown models {unknown}; choose from {list(CASES)}")
    logging.disable(logging.WARNING)  # The quantiser repeats its advice for each model.
    options.folder.mkdir(parents=True, exist_ok=True)
    verdicts = [is_as_close(name, options) for name in options.models or CASES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
