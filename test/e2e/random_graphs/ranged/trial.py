"""Compiles a graph with ranges in one configuration, runs it, and shrinks and saves what fails."""

import json
import re
import shlex
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from onnx import ModelProto, numpy_helper

from harness import RunError, Target, compile_model
from harness.series import Feed, Result, Series, SeriesCrash

from .case import RangedCase
from .from_data import feed_with_sizes, model_with_slices
from .judge import Judge
from .shrink import smaller_cases
from .sizes import Sizes

MANY_THREADS = 3


class Fault(NamedTuple):
    kind: str
    text: str
    sizes: Sizes | None = None

    def __str__(self) -> str:
        place = "".join(f" {name}={size}" for name, size in (self.sizes or {}).items())
        return f"{self.kind}{place and ' at' + place}: {' '.join(self.text.split())[:400]}"


@dataclass(frozen=True)
class RangedTrial:
    target: Target
    options: tuple[str, ...] = ()
    tolerance: float | None = None
    from_data: bool = False
    """Whether the data decides the sizes, in place of the inputs' shapes."""

    def _model(self, case: RangedCase) -> ModelProto:
        return model_with_slices(case) if self.from_data else case.model()

    def _options(self, case: RangedCase) -> list[str]:
        return [*self.options, *([] if self.from_data else case.range_options())]

    def _given(self, case: RangedCase, feed: Feed) -> Feed:
        return feed_with_sizes(case, feed) if self.from_data else feed

    def fault(self, case: RangedCase, folder: Path, *options: str) -> Fault | None:
        """With `--emit source`, only the compiler is tried."""
        options = (*self._options(case), *options)
        try:
            bundle = compile_model(self._model(case), folder / "work/net", self.target, *options)
            return None if "--emit" in options else self._run(case, Series(bundle))
        except AssertionError as error:
            return _compile_fault(str(error).replace(f"{folder}/work/", ""))
        finally:
            shutil.rmtree(folder / "work")

    def _run(self, case: RangedCase, series: Series) -> Fault | None:
        feeds, judge = [case.feed_at(sizes) for sizes in case.sizes], Judge(case, self.tolerance)
        given = [self._given(case, feed) for feed in feeds]
        try:
            results = series.run(given, 1, self._given(case, case.spoiler()))
            for sizes, feed, result in zip(case.sizes, feeds, results, strict=True):
                if text := judge.fault(feed, result):
                    differs = isinstance(result, RunError) or text.startswith("no status")
                    return Fault("wrong status" if differs else "wrong result", text, sizes)
            # The host neither shares a device's work nor holds its memory.
            if self.target.name == "opencl":
                return None
            for sizes, *pair in zip(
                case.sizes, results, series.run(given, MANY_THREADS), strict=True
            ):
                if _bits(pair[0]) != _bits(pair[1]):
                    text = f"1 thread after NaN inputs, and {MANY_THREADS} on a filled workspace"
                    return Fault("other bits", text, sizes)
        except SeriesCrash as crash:
            return Fault("failed run", str(crash), case.sizes[min(crash.finished, len(feeds) - 1)])
        return None

    def failure(self, case: RangedCase, folder: Path, shrink_seconds: float) -> str | None:
        """One line on what is wrong. The smallest graph that shows it is saved in `folder`."""
        if not (fault := self.fault(case, folder)):
            return None
        case, fault = self._shrink(case, fault, folder, time.monotonic() + shrink_seconds)
        self._save(case, fault, folder)
        return f"{fault} [{' '.join(node.op_type for node in case.nodes)}]"

    def _shrink(
        self, case: RangedCase, fault: Fault, folder: Path, deadline: float
    ) -> tuple[RangedCase, Fault]:
        options = ("--emit", "source") * (fault.kind in ("refused", "compiler crash"))
        tried, candidates = set(), smaller_cases(case)
        while time.monotonic() < deadline and (other := next(candidates, None)):
            if fault.sizes:
                other = replace(other, sizes=[fault.sizes])
            if (key := str(other)) in tried:
                continue
            tried.add(key)
            if (found := self.fault(other, folder, *options)) and found.kind == fault.kind:
                case, fault, candidates = other, found, smaller_cases(other)
        return case, fault

    def _save(self, case: RangedCase, fault: Fault, folder: Path) -> None:
        """As ONNX test data at the size that failed, which `castnn verify` takes."""
        (folder / "model.onnx").write_bytes(self._model(case).SerializeToString())
        feed = case.feed_at(fault.sizes or case.sizes[0])
        outputs = Judge(case, self.tolerance).expected(feed)
        data = folder / "test_data_set_0"
        data.mkdir()
        wanted = {} if isinstance(outputs, str) else dict(zip(case.outputs, outputs, strict=True))
        for kind, tensors in (("input", self._given(case, feed)), ("output", wanted)):
            for number, (name, value) in enumerate(tensors.items()):
                tensor = numpy_helper.from_array(value, name)
                (data / f"{kind}_{number}.pb").write_bytes(tensor.SerializeToString())
        options = ["--target", self.target.name, *self._options(case)]
        (folder / "options.txt").write_text(shlex.join(options) + "\n")
        (folder / "sizes.json").write_text(json.dumps(case.sizes) + "\n")
        flags = " ".join(self.target.cxxflags)
        (folder / "fault.txt").write_text(
            f"{fault}\n\n{case}\n\nC++ flags: {flags}\n{fault.text}\n"
        )


def _compile_fault(report: str) -> Fault:
    """`report` has the command, its exit status, and what it printed."""
    _, status, message = re.split(r"\nexited (-?\d+), not 0\n", report, maxsplit=1)
    if status != "1" or "internal error" in message:
        return Fault("compiler crash", message)
    message = message.removeprefix("castnn: error: net.onnx: ")
    return Fault("bad C++" if re.search(r"\.(cpp|h):\d+", message) else "refused", message)


def _bits(result: Result) -> object:
    if isinstance(result, RunError):
        return result.status
    return [(output.shape, output.tobytes()) for output in result]
