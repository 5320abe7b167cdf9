"""The operators that ONNX has dropped, and the old forms that ONNX Runtime still runs."""

import numpy as np
import onnx
import pytest

from harness import NATIVE, Graph, RangedGraph, RunError, check_ranges, refusal
from harness.builds import quick


def test_experimental_operators(build):
    g = RangedGraph(opset=8, height=range(5, 9))
    x = g.input([2, 3, "height", 6])
    for name in ("Affine", "ScaledTanh", "ParametricSoftplus"):
        g.output(g.node(name, x, alpha=1.5, beta=-0.7))
    g.output(g.ParametricSoftplus(x, alpha=0.5, beta=200.0))
    g.output(g.Scale(x, scale=0.3), g.ThresholdedRelu(x, alpha=0.4))
    g.output(g.ImageScaler(x, scale=0.5, bias=[1.0, -2.0, 3.0]))
    g.output(g.Crop(x, border=[1, 2, 3, 1]), g.Crop(x, border=[2, 1, 0, 0], scale=[4, 3]))
    g.output(g.DynamicSlice(x, np.array([1, -4]), np.array([9, -1]), np.array([3, 2])))
    g.output(g.DynamicSlice(x, np.array([1, 0], np.int32), np.array([2, -1], np.int32)))
    for across in (0, 1):
        normalize = g.MeanVarianceNormalization
        g.output(*(normalize(x, across_channels=across, normalize_variance=v) for v in (0, 1)))
    g.output(normalize(g.Flatten(x), across_channels=1, normalize_variance=1))
    check_ranges(build, g, quick(NATIVE), sizes=[{"height": 5}, {"height": 8}])


@pytest.mark.parametrize("opset", [7, 13])
def test_batch_normalization_with_five_outputs_uses_the_batch(build, opset):
    g = RangedGraph(opset, batch=range(1, 4))
    x = g.input(["batch", 3, 4, 5])

    def statistics():
        # ONNX Runtime updates these in place, so each node gets a copy of its own.
        return [g.input([3]), g.input([3]), g.Neg(g.input([3])), g.Abs(g.input([3]))]

    g.output(*g.BatchNormalization(x, *statistics(), momentum=0.7, outputs=5))
    g.output(g.BatchNormalization(x, *statistics(), outputs=5)[0])
    g.output(g.BatchNormalization(x, *statistics()))
    check_ranges(build, g, quick(NATIVE))


@pytest.mark.parametrize("batch", [range(3, 4), range(1, 4)], ids=["fixed", "ranged"])
def test_scan_8_stops_at_each_sequence_s_length(build, batch):
    body = onnx.parser.parse_graph("""body (float[2] sum, float[2] a, float[2] b)
        => (float[2] next, float[2] row) { next = Add(sum, a)  row = Mul(next, b) }""")
    g = RangedGraph(opset=8, batch=batch)
    x, start = g.input(["batch", 4, 2]), g.input(["batch", 2])
    lengths = g.input(["batch"], values=lambda _: np.array([2, 4, 1]))
    options = {"body": body, "num_scan_inputs": 2, "directions": [0, 1], "outputs": 2}
    g.output(*g.Scan(lengths, start, x, x, **options))
    if len(batch) == 1:
        g.output(*g.Scan(np.array([4, 1, 3]), start, x, x, **options))
    bundle = check_ranges(build, g, quick(NATIVE), sizes=[{"batch": n} for n in batch])
    with pytest.raises(RunError):
        bundle.run(g.feed | {lengths: np.array([2, 5, 1])})


@pytest.mark.parametrize(
    ("name", "attributes", "cause"),
    [
        ("Crop", {"border": [2, 0, 3, 0]}, "does not fit"),
        ("Crop", {"border": [0, 2, 0, 0], "scale": [3, 1]}, "does not fit"),
        ("Crop", {"border": [1, 1]}, "'border' has 2 values"),
        ("ImageScaler", {"bias": [1.0, 2.0]}, "'bias'"),
    ],
)
def test_faults_are_named(tmp_path, name, attributes, cause):
    g = Graph(8)
    g.output(g.node(name, g.input([1, 3, 4, 4]), **attributes))
    assert cause in refusal(g, tmp_path / "net")
