"""Draws a whole graph from a seed."""

from . import operators, patterns
from .builder import Builder, Rejected
from .case import Case, names_used

MIN_NODES, MAX_NODES = 2, 30


def generate(seed):
    g = Builder(seed)
    wanted = g.between(MIN_NODES, MAX_NODES - 10)
    while len(g.nodes) < wanted:
        nodes, visible = len(g.nodes), len(g.visible)
        try:
            g.choose(operators.STEPS + patterns.STEPS)(g)
            if len(g.nodes) > MAX_NODES:
                raise Rejected
        except Rejected:
            del g.nodes[nodes:], g.visible[visible:]

    # What nothing uses is an output; so are a few values that a fusion would like to swallow.
    used = {name for node in g.nodes for name in names_used(node)}
    made = [name for node in g.nodes for name in node.output]
    outputs = [name for name in made if g.chance(0.05 if name in used else 0.9)]
    return Case(g.nodes, outputs or made[-1:], g.weights, g.values).pruned()
