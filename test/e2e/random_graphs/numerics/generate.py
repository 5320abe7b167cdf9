"""Draws a whole graph of hard numerics from a seed."""

from dataclasses import replace

from .. import operators as op
from .. import patterns
from ..case import Case
from ..generate import draw
from . import exact, extremes, long_axes
from .builder import NumericsBuilder

MAX_ELEMENTS = 40_000
LONG_EVERY = 8
ANY_OPERATOR = [
    *[op.unary, op.binary, op.binary, op.select, op.integers, op.conv, op.conv, op.matmul],
    *[op.conv_transpose, op.pool, op.reduce, op.along_axis, op.channel_norm],
    *[op.transpose, op.reshape, op.slice_, op.concat, op.repeat, op.pad, op.gather],
    *[patterns.residual_block, patterns.function_then_pool, patterns.decomposed_softmax],
    *[exact.jump] * 3,
]


def generate_numerics(seed: int) -> Case:
    if seed % LONG_EVERY == LONG_EVERY - 1:
        case = draw(NumericsBuilder(seed, long_axes.MAX_ELEMENTS), [long_axes.STEPS], (1, 1))
    else:
        step_lists = [exact.STEPS, extremes.STEPS, ANY_OPERATOR, ANY_OPERATOR]
        case = draw(NumericsBuilder(seed, MAX_ELEMENTS), step_lists, (3, 10))
    # A model with state may flush denormal outputs, and would do so for the graphs beside it.
    return replace(case, states={}, by_bounds=True)
