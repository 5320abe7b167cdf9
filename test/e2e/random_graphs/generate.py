"""Draws a whole graph from a seed."""

from . import attention, blocks, operators, patterns, quantized, rare_operators
from .builder import LARGE, SMALL, Builder, Rejected, require
from .case import Case, names_used

MIN_NODES, MAX_NODES = 2, 30
COMMON_STEPS = operators.STEPS + patterns.STEPS
LAYERS = blocks.STEPS + attention.STEPS + quantized.STEPS
# The size of a graph's tensors, and its steps: each of these lists is as likely as the others.
KINDS = [
    (SMALL, [COMMON_STEPS]),
    (SMALL, [COMMON_STEPS, COMMON_STEPS, LAYERS]),
    (SMALL, [COMMON_STEPS, rare_operators.STEPS]),
    (SMALL, [COMMON_STEPS, rare_operators.STEPS, LAYERS]),
    (LARGE, [COMMON_STEPS, LAYERS, LAYERS]),
]


def generate(seed):
    max_elements, step_lists = KINDS[seed % len(KINDS)]
    g = Builder(seed, max_elements)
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
    return Case(g.nodes, outputs or made[-1:], g.weights, g.values).pruned()
