"""Draws a whole graph from a seed."""

from dataclasses import replace

import numpy as np

from . import attention, blocks, operators, patterns, quantized, rare_operators
from .builder import LARGE, SMALL, Builder, Rejected, require
from .case import Case, names_used

MIN_NODES, MAX_NODES = 2, 30
COMMON_STEPS = operators.STEPS + patterns.STEPS
LAYERS = blocks.STEPS + attention.STEPS + quantized.STEPS
# The size and the type of a graph's tensors, and lists of steps, each as likely as the others.
KINDS = [
    (SMALL, np.float32, [COMMON_STEPS, COMMON_STEPS, LAYERS]),
    (SMALL, np.float32, [COMMON_STEPS, rare_operators.STEPS]),
    (SMALL, np.float32, [COMMON_STEPS, rare_operators.STEPS, LAYERS]),
    (LARGE, np.float32, [COMMON_STEPS, LAYERS, LAYERS]),
    (LARGE, np.float32, [LAYERS]),
    (LARGE, np.float32, [blocks.STEPS]),
    (SMALL, np.float32, [COMMON_STEPS]),
    (SMALL, np.float16, [COMMON_STEPS, rare_operators.STEPS, blocks.STEPS + attention.STEPS]),
]


def generate(seed):
    max_elements, real, step_lists = KINDS[seed % len(KINDS)]
    return draw(Builder(seed, max_elements, real, precision=real), step_lists)


def generate_for_16_bits(seed):
    """A graph of float32, with large layers, that `--precision` changes only a little."""
    g = Builder(seed, LARGE, np.float32, precision=np.float16)
    return draw(g, [COMMON_STEPS, blocks.STEPS, attention.STEPS])


def draw(g, step_lists):
    wanted = g.between(MIN_NODES, MAX_NODES - 10)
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
