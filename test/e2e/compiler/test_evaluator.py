"""Large ops, which the evaluator shares among threads or computes as GEMMs, against kernels."""

import json

import numpy as np
import onnx

from harness import Graph, castnn


def test_large_sums_of_products_agree_with_their_kernels(tmp_path):
    g = Graph()

    def codes(*shape):
        return g.random.integers(0, 256, shape, np.uint8)

    image = g.input([2, 6, 21, 19])
    g.output(
        g.MatMul(g.input([101, 300]), g.normal(300, 13)),  # partial tiles, panels and blocks
        g.MatMul(g.input([3, 600]), g.normal(600, 230)),  # the right operand is the larger
        g.MatMul(g.input([3, 1, 35, 31]), g.input([2, 31, 18])),  # batches that broadcast
        g.MatMul(g.input([300, 300]), g.normal(300, 3)),  # too few columns for a GEMM
        g.Conv(image, g.normal(9, 6, 3, 3), pads=[1] * 4, strides=[1, 2]),
        g.Conv(image, g.normal(8, 3, 3, 3), group=2),
        g.MatMulInteger(g.input(codes(50, 70)), codes(70, 21), np.uint8(7), np.uint8(200)),
        g.Softmax(g.input([131, 1031])),
    )
    onnx.save(g.model(), tmp_path / "m.onnx")
    # Given inputs are the only ones that are tried.
    options = ["--tolerance", "2e-5", "--cxxflags", "-O0", "--conv-algorithm", "direct", "--json"]
    for name, value in g.feed.items():
        np.save(tmp_path / f"{name}.npy", value)
        options += ["--input", f"{name}={tmp_path / name}.npy"]
    report = json.loads(castnn("verify", tmp_path / "m.onnx", *options).stdout)
    assert report["agrees"]
    assert len(report["checks"][0]["outputs"]) == len(g.outputs)
