"""Compiles graphs in one configuration, and shrinks and saves what fails."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import Target, compile_model
from harness.bundle import confirming_empty_inputs

from .case import Case, combine
from .judge import first_fault, with_expected_outputs
from .shrink import shrink


@dataclass(frozen=True)
class Trial:
    target: Target
    options: tuple[str, ...] = ()
    tolerance: float | None = None

    def fault(self, case: Case, folder: Path) -> str | None:
        def run() -> list[np.ndarray]:
            options = [*self.options, *case.state_options(), *confirming_empty_inputs(case.feed)]
            bundle = compile_model(case.model(), folder / "work/net", self.target, *options)
            return bundle.run(case.feed)

        try:
            return first_fault(case, run, self.tolerance)
        finally:
            shutil.rmtree(folder / "work")

    def failure(self, cases: list[Case], folder: Path) -> str | None:
        """A report on the first failure, which is saved in `folder`/shrunk."""

        def fails(case: Case) -> bool:
            return self.fault(case, folder) is not None

        if not (fault := self.fault(combine(cases), folder)):
            return None
        named = [case for case in cases if fault.partition(" ")[0] in case.outputs]
        small = shrink(named[0] if named and fails(named[0]) else _failing(cases, fails), fails)
        with_expected_outputs(small).save(folder / "shrunk")
        flags = " ".join(["--target", self.target.name, *self.options, *self.target.cxxflags])
        report = f"{self.fault(small, folder) or fault}\n{small}\nBuilt with: {flags}"
        (folder / "shrunk/fault.txt").write_text(report)
        return f"{folder / 'shrunk'}: {report}"


def _failing(cases: list[Case], fails: Callable[[Case], bool]) -> Case:
    """As few of the graphs as halving finds to fail together."""
    halves = [cases[: len(cases) // 2], cases[len(cases) // 2 :]] if len(cases) > 1 else []
    half = next((half for half in halves if fails(combine(half))), None)
    return _failing(half, fails) if half else combine(cases)
