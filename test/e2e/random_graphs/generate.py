"""Draws a whole graph from a seed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from . import attention, blocks, operators, patterns, quantized, rare_operators, sequences, vision
from .builder import LARGE, LONG_SIZES, SIZES, SMALL, THIN_SIZES, Builder, Rejected, require
from .case import Case, names_used

MIN_NODES, MAX_NODES = 2, 30
COMMON_STEPS = operators.STEPS + patterns.STEPS
LAYERS = blocks.STEPS + attention.STEPS + quantized.STEPS
DOMAIN_STEPS = vision.STEPS + sequences.STEPS


class Kind(NamedTuple):
    max_elements: int
    step_lists: list
    """Each is as likely as the others."""
    real: type = np.float32
    sizes: list = SIZES


KINDS = [
    Kind(SMALL, [COMMON_STEPS, COMMON_STEPS, LAYERS]),
    Kind(SMALL, [COMMON_STEPS, rare_operators.STEPS]),
    Kind(SMALL, [COMMON_STEPS, rare_operators.STEPS, DOMAIN_STEPS, LAYERS]),
    Kind(SMALL, [COMMON_STEPS, DOMAIN_STEPS]),
    Kind(LARGE, [COMMON_STEPS, LAYERS, LAYERS]),
    Kind(LARGE, [LAYERS]),
    Kind(LARGE, [blocks.STEPS]),
    Kind(
        LARGE, [COMMON_STEPS, COMMON_STEPS, rare_operators.STEPS + DOMAIN_STEPS], sizes=LONG_SIZES
    ),
    Kind(SMALL, [COMMON_STEPS]),
    Kind(SMALL, [COMMON_STEPS, LAYERS, LAYERS, DOMAIN_STEPS], sizes=THIN_SIZES),
    Kind(SMALL, [COMMON_STEPS, rare_operators.STEPS, blocks.STEPS + attention.STEPS], np.float16),
]


def generate(seed):
    kind = KINDS[seed % len(KINDS)]
    return draw(Builder(seed, kind.max_elements, kind.real, kind.real, kind.sizes), kind.step_lists)


def generate_for_16_bits(seed):
    """A graph of float32, with large layers, that `--precision` changes only a little."""
    g = Builder(seed, LARGE, np.float32, precision=np.float16)
    return draw(g, [COMMON_STEPS, blocks.STEPS, attention.STEPS])


def draw(g, step_lists, node_counts=(MIN_NODES, MAX_NODES - 10)):
    wanted = g.between(*node_counts)
    while len(g.nodes) < wanted:
        mark = g.mark()
        try:
            g.choose(g.choose(step_lists))(g)
            require(len(g.nodes) <= MAX_NODES)
        except Rejected:
            g.undo(mark)

    # What nothing uses is an output; so are a few values that a fusion would like to swallow.
    used = {name for node in g.nodes for name in names_used(node)}
    made = [name for node in g.nodes for name in node.output]
    outputs = [name for name in made if g.chance(0.05 if name in used else 0.9)]
    case = Case(g.nodes, outputs or made[-1:], g.weights, g.values).pruned()
    return replace(case, states=draw_states(g, case))


def draw_states(g, case):
    """Some outputs take the buffer of an input."""
    free, states = case.feed, {}
    for output in (name for name in case.outputs if name not in g.bounded):
        value = case.values[output]
        alike = [n for n, x in free.items() if (x.shape, x.dtype) == (value.shape, value.dtype)]
        if alike and g.chance(0.5):
            states[output] = g.choose(alike)
            del free[states[output]]
    return states
