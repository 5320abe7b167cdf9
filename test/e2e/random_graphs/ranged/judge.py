"""Decides whether a bundle gave the right answer at one size.

The builder made sure that the graph is a fair test at its bounds. Whether it is one at another
size is looked into only when the answers differ.
"""

from collections.abc import Callable

import numpy as np
from onnx import NodeProto

from harness import RunError
from harness.compare import reference_session
from harness.series import Feed, Result

from ..builder import MAX_DRIFT, MAX_MAGNITUDE, NOISE, magnitude
from ..case import Case
from ..judge import difference, evaluator_agrees, wrong_places
from .case import RangedCase
from .defined import OWN_LIMITS, is_defined

SHAPE_MISMATCH, INDEX_OUT_OF_RANGE, INVALID_VALUE = 5, 9, 11
ZERO_IN_RESHAPE = "a size of 0 would stand for another"
"""A limit that docs/operators.md gives."""
SPREAD = 4
"""Another mix of ties may change so many times the elements that the noise does."""
Values = dict[str, np.ndarray]


class Judge:
    def __init__(self, case: RangedCase, tolerance: float | None) -> None:
        self.case, self.tolerance = case, tolerance
        self.session = reference_session(case.model())

    def expected(self, feed: Feed) -> list[np.ndarray] | str:
        """The outputs, or why ONNX Runtime refuses."""
        try:
            return self.session.run(None, feed)
        except Exception as error:  # its errors have no common class
            return str(error)

    def fault(self, feed: Feed, got: Result) -> str | None:
        want = self.expected(feed)
        if isinstance(want, str) and isinstance(got, RunError):
            suits = got.status in (SHAPE_MISMATCH, INDEX_OUT_OF_RANGE, INVALID_VALUE)
            return None if suits else f"{got}, for a size that is not valid"
        if isinstance(want, str) and any(limit in want for limit in OWN_LIMITS):
            return None
        if isinstance(got, RunError) and ZERO_IN_RESHAPE in str(got):
            return None if any(x.size == 0 for x in self._replay(feed).values()) else str(got)
        if isinstance(want, str) or isinstance(got, RunError):
            if not _is_defined(self.case, self._replay(feed)):
                return None
            return str(got) if isinstance(got, RunError) else f"no status, but ONNX Runtime: {want}"
        for name, ours, theirs in zip(self.case.outputs, got, want, strict=True):
            fault = difference(ours, theirs, self.tolerance)
            if fault and not self._excuses(feed, name, ours):
                return f"{name} {fault}"
        return None

    def _excuses(self, feed: Feed, name: str, got: np.ndarray) -> bool:
        values = self._replay(feed)
        if not _is_defined(self.case.with_outputs([name]), values) or np.isnan(values[name]).any():
            return True
        if evaluator_agrees(self.case.with_values(values), name, got):
            return True
        want = values[name]
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return False
        wrong = wrong_places(got, want, self.tolerance)
        unsure = self._count_unsure(feed, name, want)
        return np.isfinite(got[wrong]).all() and wrong.sum() <= SPREAD * unsure

    def _count_unsure(self, feed: Feed, name: str, want: np.ndarray) -> int:
        """The elements that a little noise changes, and which rounding therefore decides."""
        precision = np.float16 if self.tolerance else np.float32
        drift, unsure = self.tolerance or 5 * MAX_DRIFT[precision], np.zeros(want.shape, bool)
        for seed, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            twin = self._replay(feed, sign * 3 * NOISE[precision], seed).get(name)
            if twin is not None and twin.shape == want.shape:
                unsure |= wrong_places(twin, want, drift / 2)
        return int(unsure.sum())

    def _replay(self, feed: Feed, noise: float = 0, seed: int = 0) -> Values:
        """Every tensor, up to the first node that is refused."""
        case, disturb = self.case, _disturbance(noise, seed)
        values = {name: case.values[name] for name in case.sources()}
        values |= {name: disturb(x) for name, x in feed.items()}
        for node in case.nodes:
            single = Case(
                [node], list(node.output), case.weights, values | _scale(node, values, noise)
            )
            try:
                results = reference_session(single.model()).run(None, single.feed)
            except Exception:  # ONNX Runtime's errors have no common class
                break
            for name, x in zip(node.output, results, strict=True):
                values[name] = x if name in case.exact else disturb(x)
        return values


def _is_defined(case: Case, values: Values) -> bool:
    """For all the nodes that ONNX Runtime came to."""
    nodes = [node for node in case.nodes if all(name in values for name in node.input if name)]
    return all(is_defined(n, [values[name].shape for name in n.input if name]) for n in nodes)


def _disturbance(noise: float, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    random = np.random.default_rng(seed)

    def disturb(x: np.ndarray) -> np.ndarray:
        if not noise or x.dtype.kind != "f" or not x.size:
            return x
        size = np.where(np.abs(x) < MAX_MAGNITUDE, magnitude(x), 0)
        return np.asarray(x + noise * size * random.choice([-1, 1], x.shape), x.dtype)

    return disturb


def _scale(node: NodeProto, values: Values, noise: float) -> Values:
    """A QLinear operator rounds within itself, where only its first scale can bring noise."""
    if not node.op_type.startswith("QLinear"):
        return {}
    name = next(name for name in node.input if name and values[name].dtype.kind == "f")
    return {name: np.asarray(values[name] * (1 + noise), np.float32)}
