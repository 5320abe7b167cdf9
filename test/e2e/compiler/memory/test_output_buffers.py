"""An output gets its value even where it is an input, a weight or another output."""

import numpy as np

from harness import Graph, assert_outputs_close


def test_outputs_that_no_node_computes(build, target):
    g = Graph()
    x, unused, constant = g.input([2, 3]), g.input([4]), g.normal(3)
    relu = g.Relu(x)
    g.output(x, g.Identity(x), g.weight(constant), relu, g.Identity(relu), g.Flatten(x, axis=0))
    bundle = build(g, target)
    assert [entry["name"] for entry in bundle.manifest["inputs"]] == [x, unused]
    value, positive = g.feed[x], np.maximum(g.feed[x], 0)
    wanted = [value, value, constant, positive, positive, value.reshape(1, 6)]
    assert_outputs_close(bundle.run(g.feed), wanted, tolerance=0)
