"""Which graph, which options and which C++ build each seed gets."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import Target, builds

from ..schedule import SIZE, TOLERANCES, UNOPTIMIZED, WINOGRAD, sanitized, usual
from .case import RangedCase
from .generate import KINDS, KINDS_FOR_16_BITS, KINDS_FOR_WINOGRAD, generate_ranged
from .trial import RangedTrial


class Configuration(NamedTuple):
    share: int
    """Of the seeds, in percent."""
    options: tuple[str, ...] = ()
    build: Callable[[Target], Target] = builds.quick
    tolerance: float | None = None
    kinds: list = KINDS
    from_data: bool = False

    def draw(self, seed: int) -> RangedCase:
        return generate_ranged(seed, np.float16 if self.tolerance else np.float32, self.kinds)

    def failure(self, seed: int, target: Target, folder: Path, shrink_seconds: float) -> str | None:
        trial = RangedTrial(self.build(target), self.options, self.tolerance, self.from_data)
        return trial.failure(self.draw(seed), folder, shrink_seconds)


def _in_16_bits(share: int, precision: str) -> Configuration:
    options, tolerance = ("--precision", precision), TOLERANCES[precision]
    return Configuration(share, options, tolerance=tolerance, kinds=KINDS_FOR_16_BITS)


CONFIGURATIONS = {
    "default": Configuration(27),
    "from-data": Configuration(25, from_data=True),
    "winograd": Configuration(12, WINOGRAD, kinds=KINDS_FOR_WINOGRAD),
    "size": Configuration(9, SIZE),
    "none": Configuration(9, UNOPTIMIZED),
    "fp16": _in_16_bits(5, "fp16"),
    "bf16": _in_16_bits(3, "bf16"),
    "sanitized": Configuration(7, build=sanitized),
    "usual": Configuration(3, build=usual),
}


def configuration_of(seed: int) -> str:
    """Drawn, so that it keeps in step with neither the kind of graph nor the target."""
    shares = [configuration.share / 100 for configuration in CONFIGURATIONS.values()]
    return str(np.random.default_rng([seed, 1]).choice(list(CONFIGURATIONS), p=shares))
