"""Draws a graph with ranges, and the sizes at which to run it, from a seed."""

from dataclasses import replace

import numpy as np

from .. import attention, blocks, quantized, rare_operators, sequences
from ..builder import LARGE, SMALL
from ..generate import COMMON_STEPS, draw
from . import layers, shapes
from .builder import MAX_WORK, RangedBuilder
from .case import RangedCase
from .sizes import Symbol, sizes_to_try

NODE_COUNTS = (5, 18)
IMAGE_STEPS = layers.IMAGE_STEPS + blocks.STEPS
SEQUENCE_STEPS = layers.SEQUENCE_STEPS + attention.STEPS
RARE_STEPS = [step for step in rare_operators.STEPS if step is not rare_operators.bounded_size]
RARE_STEPS += [sequences.embed, sequences.fused_operator, sequences.classify]
KINDS_FOR_16_BITS = [
    (LARGE, [IMAGE_STEPS]),
    (LARGE, [SEQUENCE_STEPS]),
    (LARGE, [blocks.STEPS]),
    (SMALL, [COMMON_STEPS, shapes.STEPS, IMAGE_STEPS, SEQUENCE_STEPS]),
]
KINDS_FOR_WINOGRAD = [
    (LARGE, [[layers.convolve], IMAGE_STEPS]),
    (SMALL, [[layers.convolve], IMAGE_STEPS, shapes.STEPS]),
    (SMALL, [[layers.convolve], COMMON_STEPS]),
]
KINDS = [
    *KINDS_FOR_16_BITS,
    (SMALL, [COMMON_STEPS, shapes.STEPS]),
    (SMALL, [COMMON_STEPS, shapes.STEPS, RARE_STEPS, RARE_STEPS]),
    (SMALL, [IMAGE_STEPS, IMAGE_STEPS, shapes.STEPS]),
    (SMALL, [SEQUENCE_STEPS, SEQUENCE_STEPS, shapes.STEPS]),
    (LARGE, [COMMON_STEPS, shapes.STEPS, IMAGE_STEPS, SEQUENCE_STEPS]),
    (SMALL, [[layers.recur, layers.multiply, layers.reduce_ranged_axis], COMMON_STEPS]),
    (SMALL, [[layers.resize, layers.down_and_up, blocks.upsample, layers.slide_window]]),
    (LARGE, [quantized.STEPS]),
    (SMALL, [quantized.STEPS, quantized.STEPS, COMMON_STEPS]),
]


def generate_ranged(seed: int, precision: type = np.float32, kinds: list = KINDS) -> RangedCase:
    """The results stand rounding to `precision`."""
    max_elements, step_lists = kinds[np.random.default_rng([seed, 2]).integers(len(kinds))]
    g = RangedBuilder(seed, max_elements, precision)
    while True:
        plain = draw(g, step_lists, NODE_COUNTS)
        axes = {name: g.axes(g.shape(name)) for name in g.probes if name in g.values} | g.declared
        case = RangedCase(plain.nodes, plain.outputs, g.weights, g.values, axes=axes, exact=g.exact)
        symbols = replace(case, symbols=g.symbols).used_symbols()
        if symbols and all({None, 0}.isdisjoint(axes.get(name, ())) for name in case.feed):
            break
        g.undo((0, 0))
    if g.chance(0.15):
        symbols = {name: widened(symbol) for name, symbol in symbols.items()}
    edges = 2 if g.total_work(case.nodes) > MAX_WORK / 5 else 6
    return replace(case, symbols=symbols, sizes=sizes_to_try(g.random, symbols, edges))


def widened(symbol: Symbol) -> Symbol:
    """With sizes for which the graph may not be valid."""
    return replace(symbol, sizes=range(min(symbol.sizes[0], 1), symbol.sizes[-1] + 1))
