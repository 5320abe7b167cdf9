"""A convolution with scaled weights, and a check of many small cases in one model."""

import numpy as np

from harness import Graph, check_against_reference


def conv(g, x, inputs, outputs, kernel=(3, 3), **attributes):
    weights = g.normal(outputs, inputs, *kernel, scale=(inputs * np.prod(kernel)) ** -0.5)
    return g.Conv(x, weights, g.normal(outputs), **attributes)


def check_branches(build, target, *cases):
    """Each case yields independent branches of one graph, and gives its name to their outputs."""
    g = Graph(opset=19)
    for case in cases:
        for k, value in enumerate(case(g)):
            g.output(*g.Identity(value, outputs=[f"{case.__name__}_{k}"]))
    check_against_reference(build(g, target), g, tolerance=5e-5)
