"""Runs seeds side by side, each in a process of its own, since ONNX Runtime may crash on one."""

import multiprocessing
import shutil
import sys
from multiprocessing.connection import wait
from pathlib import Path

from harness import TARGETS

from .schedule import CONFIGURATIONS, configuration_of

FAULT_FOUND = 3


def sweep(seeds: range, targets: list[str], jobs: int, out: Path, shrink_seconds: float) -> int:
    """Prints a line for each seed that fails, and gives their number."""
    turns = {seed: (targets[seed % len(targets)], configuration_of(seed)) for seed in seeds}
    # What the forks can share: the precompiled headers, and ONNX Runtime's start.
    for target, configuration in set(turns.values()):
        CONFIGURATIONS[configuration].build(TARGETS[target])
    CONFIGURATIONS["default"].draw(0)

    waiting, running, failed = list(reversed(seeds)), {}, 0
    while waiting or running:
        while waiting and len(running) < jobs:
            seed = waiting.pop()
            arguments = seed, *turns[seed], out, shrink_seconds
            process = multiprocessing.get_context("fork").Process(target=_try, args=arguments)
            process.start()
            running[process.sentinel] = seed, process
        for sentinel in wait(list(running)):
            seed, process = running.pop(sentinel)
            process.join()
            failed += process.exitcode != 0
            if process.exitcode not in (0, FAULT_FOUND):
                print(f"{seed}: the test itself exited {process.exitcode}", flush=True)
            if (done := len(seeds) - len(waiting) - len(running)) % 100 == 0:
                print(f"{done} of {len(seeds)} seeds have run, and {failed} failed", flush=True)
    return failed


def _try(seed: int, target: str, configuration: str, out: Path, shrink_seconds: float) -> None:
    folder = out / f"{seed}-{target}-{configuration}"
    failure = CONFIGURATIONS[configuration].failure(seed, TARGETS[target], folder, shrink_seconds)
    if failure:
        print(f"{folder.name}: {failure}", flush=True)
        sys.exit(FAULT_FOUND)
    shutil.rmtree(folder)
