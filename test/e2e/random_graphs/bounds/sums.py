"""Error bounds of the operators that sum: GEMMs, reductions, norms and softmax.

In any order, n terms sum to within n roundoffs of the sum of their magnitudes. castnn sums in
blocks, so n stops growing at some length.
"""

from collections.abc import Callable

import numpy as np

from .estimate import (
    GREATEST,
    LEAST_DENORMAL,
    LEAST_NORMAL,
    ROUNDOFF,
    STEP_ERROR,
    Estimate,
    Rounding,
    divide,
    finite_size,
    within,
)

GEMM_TERMS, REDUCTION_TERMS = 4096, 1024
FLUSH_ERROR = GEMM_TERMS * LEAST_NORMAL
"""What a sum can lose whose denormal terms count as zero."""
FUNCTION_ERROR = 1e-6
"""Of exp, log and tanh, relative to the result."""
WINOGRAD_ERROR = 1e-4
"""Relative to the largest input, times the magnitudes of the weights."""
TAP_ERROR = 1e-5
NO_DATA, NO_DATA_RATIO = 1e9, 1e6
"""A no-data pixel is this large, and so many times as large as a usual one."""


def sum_error(terms: int, limit: int) -> float:
    return min(terms, limit) * ROUNDOFF + STEP_ERROR


def last_place(value: np.ndarray) -> float:
    """The greatest power of two of which every finite element is a multiple."""
    fractions, exponents = np.frexp(value[np.isfinite(value) & (value != 0)].astype(np.float64))
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return float(np.ldexp((digits & -digits).astype(np.float64), exponents - 53).min(initial=1e30))


def _flushable(x: Estimate) -> Estimate:
    lost = np.where(x.size - x.error < LEAST_NORMAL, np.minimum(x.size + x.error, LEAST_NORMAL), 0)
    return Estimate(x.value, x.error + lost)


def gemm(
    contract: Callable[[np.ndarray, np.ndarray], np.ndarray],
    x: Estimate,
    weights: Estimate,
    terms: int,
    rounding: Rounding,
) -> Estimate:
    x, weights = _flushable(x), _flushable(weights)
    mass = contract(x.size, weights.size)
    error = np.zeros(mass.shape)
    if x.error.any():
        error += contract(x.error, np.abs(weights.value) + weights.error)
    if weights.error.any():
        error += contract(np.abs(x.value), weights.error)
    own = sum_error(terms, GEMM_TERMS) * (mass + error) + np.minimum(mass + error, FLUSH_ERROR)
    if rounding is not Rounding.FREE:
        unit = last_place(x.value) * last_place(weights.value)
        own = np.where((error == 0) & (mass * ROUNDOFF <= unit) & (unit >= LEAST_NORMAL), 0, own)
    return within(contract(x.value, weights.value), error + own)


def winograd_error(x: Estimate, weights: np.ndarray) -> np.ndarray:
    """What the other pixels of its tile can add to an output. No-data pixels must add nothing."""
    size = x.size + finite_size(x.error)
    usual = np.median(size[size > 0]) if size.any() else 0
    size[size >= max(NO_DATA, NO_DATA_RATIO * usual)] = 0
    largest = size.reshape(*size.shape[:2], -1).max(2)
    groups = size.shape[1] // weights.shape[1]
    mass = np.abs(weights).reshape(groups, -1, weights.shape[1], weights[0, 0].size).sum(3)
    error = np.einsum("ngc,goc->ngo", largest.reshape(len(size), groups, -1), mass)
    return WINOGRAD_ERROR * error.reshape(len(size), -1, *[1] * (size.ndim - 2))


def tap_error(
    contract: Callable[[np.ndarray, np.ndarray], np.ndarray], x: Estimate, weights: np.ndarray
) -> np.ndarray:
    """Each tap comes back from Winograd's transformed filter as exact as the largest. That shows
    only where the output's own window holds a no-data pixel."""
    largest = np.abs(weights).max(tuple(range(2, weights.ndim)), keepdims=True)
    return TAP_ERROR * contract(x.size, np.broadcast_to(largest, weights.shape))


def reduction(
    total: Callable[[np.ndarray], np.ndarray], x: Estimate, terms: int, rounding: Rounding
) -> Estimate:
    mass, error = total(x.size), total(x.error)
    own = sum_error(terms, REDUCTION_TERMS) * (mass + error)
    if rounding is Rounding.FREE:
        own = own + np.minimum(mass + error, terms * LEAST_NORMAL)
    else:
        own = np.where((error == 0) & (mass * ROUNDOFF <= last_place(x.value)), 0, own)
    return within(total(x.value), error + own)


def normalize(x: Estimate, axes: tuple[int, ...], epsilon: float) -> Estimate:
    def mean(value: np.ndarray) -> np.ndarray:
        return value.mean(axes, keepdims=True)

    terms = int(np.prod([x.value.shape[axis] for axis in axes]))
    rounding = sum_error(terms, REDUCTION_TERMS)
    is_constant = np.ptp(x.value, axes, keepdims=True) + mean(x.error) == 0
    centered = np.where(is_constant, 0, x.value - mean(x.value))
    error = np.where(is_constant, 0, x.error + mean(x.error) + rounding * mean(x.size))
    variance = mean(centered**2)
    deviation = np.sqrt(variance + epsilon)
    deviation_error = np.sqrt(mean(error**2)) + rounding * deviation
    may_overflow = ~((deviation + deviation_error) ** 2 * terms < GREATEST)
    divisor = within(deviation, deviation_error, may_overflow)
    return divide(within(centered, error), divisor, Rounding.FREE)


def log_softmax(x: Estimate, axis: int) -> Estimate:
    def log_total(exponents: np.ndarray) -> np.ndarray:
        return np.log(np.exp(exponents).sum(axis, keepdims=True))

    shifted = x.value - x.value.max(axis, keepdims=True)
    error = x.error + STEP_ERROR * finite_size(shifted)
    total = log_total(shifted)
    moved = np.maximum(log_total(shifted + error) - total, total - log_total(shifted - error))
    own = sum_error(shifted.shape[axis], REDUCTION_TERMS) + FUNCTION_ERROR * (2 + total)
    return within(shifted - total, error + moved + own)


def softmax(x: Estimate, axis: int) -> Estimate:
    logarithm = log_softmax(x, axis)
    value = np.exp(logarithm.value)
    return within(value, np.exp(logarithm.value + logarithm.error) - value + 2 * LEAST_DENORMAL)
