"""Elementwise arithmetic with a running error bound."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

FLOAT32 = np.finfo(np.float32)
ROUNDOFF = float(FLOAT32.eps) / 2
LEAST_NORMAL = float(FLOAT32.smallest_normal)
LEAST_DENORMAL = float(FLOAT32.smallest_subnormal)
GREATEST = float(FLOAT32.max)
STEP_ERROR = 4 * ROUNDOFF
"""Of one operation, with room for a reciprocal or a folded constant, which round as well."""


class Rounding(Enum):
    """What the compiler may do to an operation."""

    FREE = auto()
    """Regroup it with its neighbours, so the error follows the operands and not the result."""
    KEEPS_EXACT = auto()
    """Nothing that would round a result which float32 holds."""
    IEEE = auto()
    """Nothing: a sum, difference or product is rounded once, to the nearest."""


class Estimate(NamedTuple):
    value: np.ndarray
    error: np.ndarray
    """Where this is infinite any result is right, NaN included."""

    @property
    def size(self) -> np.ndarray:
        return finite_size(self.value)

    def admits(self, got: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            is_near = np.abs(got - self.value) <= self.error
        is_same = (got == self.value) | (np.isnan(got) & np.isnan(self.value))
        return is_near | is_same | np.isinf(self.error)


def finite_size(value: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(value), np.abs(value), 0)


def exactly(value: np.ndarray | float) -> Estimate:
    return Estimate(np.asarray(value, np.float64), np.zeros(np.shape(value)))


def within(value: np.ndarray, error: np.ndarray, unknown: np.ndarray | bool = False) -> Estimate:
    """Gives up on an element if it may overflow, or if the terms behind its error may."""
    is_known = (error < GREATEST * ROUNDOFF) & (finite_size(value) + error <= GREATEST)
    is_known = is_known & np.logical_not(unknown)
    return Estimate(np.where(is_known, value, 0), np.where(is_known, error, np.inf))


def fits_float32(value: np.ndarray) -> np.ndarray:
    return value.astype(np.float32) == value


def _rounded(value: np.ndarray, error: np.ndarray, rounding: Rounding) -> Estimate:
    own = STEP_ERROR * (finite_size(value) + error) + LEAST_DENORMAL * ((value != 0) | (error > 0))
    if rounding is Rounding.IEEE:
        value = np.where(error == 0, value.astype(np.float32), value)
    if rounding is not Rounding.FREE:
        own = np.where((error == 0) & fits_float32(value), 0, own)
    return within(value, error + own)


def _scaled_error(factor: np.ndarray, error: np.ndarray) -> np.ndarray:
    return np.where(error == 0, 0, np.abs(factor) * error)


def add(a: Estimate, b: Estimate, rounding: Rounding) -> Estimate:
    if rounding is Rounding.FREE:
        return within(a.value + b.value, a.error + b.error + STEP_ERROR * (a.size + b.size))
    return _rounded(a.value + b.value, a.error + b.error, rounding)


def subtract(a: Estimate, b: Estimate, rounding: Rounding) -> Estimate:
    return add(a, Estimate(-b.value, b.error), rounding)


def multiply(a: Estimate, b: Estimate, rounding: Rounding) -> Estimate:
    error = _scaled_error(a.value, b.error) + _scaled_error(np.abs(b.value) + b.error, a.error)
    return _rounded(a.value * b.value, error, rounding)


def divide(a: Estimate, b: Estimate, rounding: Rounding) -> Estimate:
    """A divisor that may be zero gives anything, since the sign of a zero is not promised."""
    value, least = a.value / b.value, np.abs(b.value) - b.error
    error = np.where(least > 0, (a.error + _scaled_error(value, b.error)) / least, np.inf)
    # OpenCL's division need not give the nearest float.
    return _rounded(value, error, Rounding.KEEPS_EXACT if rounding is Rounding.IEEE else rounding)


def monotonic(
    function: Callable[[np.ndarray], np.ndarray],
    x: Estimate,
    relative: np.ndarray | float = 0,
    absolute: float = 0,
) -> Estimate:
    """`relative` and `absolute` are the function's own error."""
    value = function(x.value)
    moves = [np.abs(function(x.value + side * x.error) - value) for side in (-1, 1)]
    error = np.where(x.error == 0, 0, np.maximum(*moves))
    error = error + relative * (finite_size(value) + error) + absolute
    return within(value, error, np.isinf(x.error))


def square_root(x: Estimate) -> Estimate:
    return _rounded(*monotonic(np.sqrt, x), Rounding.KEEPS_EXACT)


def without_nan(x: Estimate) -> Estimate:
    """For the operators whose result the standard leaves open at NaN."""
    return within(*x, np.isnan(x.value))


def extreme(choose: np.ufunc, a: Estimate, b: Estimate) -> Estimate:
    """`choose` is the maximum or the minimum."""
    return without_nan(Estimate(choose(a.value, b.value), np.maximum(a.error, b.error)))


def compare(relation: np.ufunc, a: Estimate, b: Estimate) -> Estimate:
    error = a.error + b.error
    is_decided = (error == 0) | (np.abs(a.value - b.value) > error)
    return within(relation(a.value, b.value).astype(np.float64), np.zeros(()), ~is_decided)


def select(condition: Estimate, a: Estimate, b: Estimate) -> Estimate:
    value, error = (np.where(condition.value != 0, *sides) for sides in zip(a, b, strict=True))
    return within(value, error, condition.error > 0)
