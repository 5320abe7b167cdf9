"""Which options and which C++ build each program of a long run gets."""

from collections.abc import Callable
from pathlib import Path

from harness import Target, builds

from .case import Case
from .trial import Trial

GRAPHS_PER_PROGRAM = 25
BUILD_TURNS = 8
WINOGRAD = ("--conv-algorithm", "winograd")
SIZE = ("--optimize", "size")
UNOPTIMIZED = ("--optimize", "none")
LARGE_TILES = ("--device-profile", str(Path(__file__).with_name("one_unit.json")))
TOLERANCES = {"fp16": 0.03, "bf16": 0.25, "tf32": 0.03}
# The optimised programs take turns. Few layers here are large enough to get Winograd unasked.
GOALS = [(), WINOGRAD, (), SIZE, ()]


def batches(seeds: range) -> list[range]:
    return [seeds[k : k + GRAPHS_PER_PROGRAM] for k in range(0, len(seeds), GRAPHS_PER_PROGRAM)]


def sanitized(target: Target) -> Target:
    """OpenCL's kernels are not C++, so nothing checks them here."""
    return builds.quick(target) if target.name == "opencl" else builds.sanitized(target)


def usual(target: Target) -> Target:
    return builds.quick(target) if target.name == "opencl" else target


def trials(target: Target, batch: range) -> list[Trial]:
    """The optimised program and the plain one. Most are built quickly, at -O0."""
    number, quick = batch.start // GRAPHS_PER_PROGRAM, builds.quick
    turns = {0: (usual, quick), 2: (sanitized, quick), 4: (quick, usual), 6: (sanitized, sanitized)}
    optimized, plain = turns.get(number % BUILD_TURNS, (quick, quick))
    return [Trial(optimized(target), GOALS[number % len(GOALS)]), Trial(plain(target), UNOPTIMIZED)]


def reduced(target: Target, precision: str, large_tiles: bool = False) -> Trial:
    options = ("--precision", precision, *(LARGE_TILES if large_tiles else ()))
    return Trial(builds.quick(target), options, TOLERANCES[precision])


def first_failure(
    draw: Callable[[int], Case], target: Target, batch: range, folder: Path, precision: str | None
) -> str | None:
    cases = [draw(seed) for seed in batch]
    if precision:
        large_tiles = target.name == "opencl" and batch.start // GRAPHS_PER_PROGRAM % 2 == 1
        return reduced(target, precision, large_tiles).failure(cases, folder)
    failures = (trial.failure(cases, folder) for trial in trials(target, batch))
    return next(filter(None, failures), None)
