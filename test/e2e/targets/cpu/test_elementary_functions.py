"""The vector forms of the elementary functions keep the accuracy that docs/numerics.md states."""

import math

import numpy as np
import pytest

from harness import Graph
from harness.builds import quick

TOLERANCES = {np.float32: 6e-7, np.float64: 1e-15}
SPECIAL = [0, 1, 0.5, 2, 3, np.inf, np.nan]


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


FUNCTIONS = {
    "Exp": np.exp,
    "Log": np.log,
    "Erf": np.vectorize(math.erf),
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Softplus": softplus,
    "Mish": lambda x: x * np.tanh(softplus(x)),
}


def arguments(dtype):
    """All magnitudes, the edges of overflow and of domains, and the zeros of sine and cosine."""
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    near_one = np.geomspace(limits.eps, 0.5, 200)
    turns = np.concatenate([np.arange(1, 8200), random.integers(1, 2**25, 2000)])
    sizes = [
        np.geomspace(float(limits.smallest_subnormal), float(limits.max) / 2, 4000),
        random.uniform(0, 7, 8000),
        np.log(limits.max) * random.uniform(0, 1.2, 2000),
        np.log(limits.max) + np.linspace(-1, 1.5, 100),
        turns * (np.pi / 2),
        1 - near_one,
        1 + near_one,
        [*SPECIAL, limits.max],
    ]
    x = np.concatenate(sizes).astype(dtype)
    return np.concatenate([x, -x])


def assert_accurate(name, got, exact, tolerance, *operands, steps=2):
    """Below the normal numbers a result may be so many `steps` off."""
    want = exact.astype(got.dtype)
    allowed = tolerance * abs(exact) + steps * np.finfo(got.dtype).smallest_subnormal
    right = np.where(np.isfinite(want), abs(got - exact) <= allowed, got == want)
    right = np.where(np.isnan(want), np.isnan(got), right & (np.signbit(got) == np.signbit(want)))
    at = [operand[~right][:5] for operand in operands]
    assert right.all(), f"{name} of {at} is {got[~right][:5]}, not {exact[~right][:5]}"


@pytest.mark.parametrize("dtype", TOLERANCES)
@np.errstate(all="ignore")
def test_functions_of_one_argument(build, cpu_target, dtype):
    x = arguments(dtype)
    g = Graph(opset=18)
    argument = g.input(x)
    g.output(*(g.node(name, argument) for name in FUNCTIONS))
    results = dict(zip(FUNCTIONS, build(g, quick(cpu_target)).run(g.feed), strict=True))

    for name, function in FUNCTIONS.items():
        # Mish multiplies a denormal by its argument.
        steps = 800 if name == "Mish" else 2
        exact = function(x.astype(np.longdouble))
        assert_accurate(name, results[name], exact, TOLERANCES[dtype], x, steps=steps)
    for name in ("Exp", "Cos", "Cosh"):
        assert (results[name][x == 0] == 1).all(), name
    assert np.nanmax(abs(results["Sin"])) == np.nanmax(abs(results["Cos"])) == 1


@pytest.mark.parametrize("dtype", TOLERANCES)
@np.errstate(all="ignore")
def test_powers_and_remainders(build, cpu_target, dtype):
    g, x = Graph(), arguments(dtype)
    # Exponents whose powers span the whole range; a third of them are whole.
    y = g.random.uniform(-1.2, 1.2, x.size) * np.log(np.finfo(dtype).max) / np.log(abs(x))
    y[::3] = np.rint(y[::3])
    special = np.array([*SPECIAL, 1e30, *(-np.array([*SPECIAL, 1e30], float))])
    x = np.concatenate([x, np.repeat(special, special.size)]).astype(dtype)
    y = np.concatenate([y, np.tile(special, special.size)]).astype(dtype)
    base, exponent = g.input(x), g.input(y)
    constants = [dtype(number) for number in (2.2, -1.5, 0, 7, 9, -4)]
    g.output(g.Mod(base, exponent, fmod=1), *(g.Pow(base, e) for e in [exponent, *constants]))
    remainders, *powers = build(g, quick(cpu_target)).run(g.feed)

    assert_accurate("Mod", remainders, np.fmod(x, y), 0, x, y, steps=0)
    tolerance = 1e-14 if dtype is np.float64 else TOLERANCES[dtype]
    for got, e in zip(powers, [y, *constants], strict=True):
        e = np.broadcast_to(e, x.shape).copy()
        assert_accurate("Pow", got, x.astype(np.longdouble) ** e, tolerance, x, e)
