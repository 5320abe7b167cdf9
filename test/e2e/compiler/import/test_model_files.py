"""The forms that a model's file and its weights may take: text, typed fields and side files."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from cases.cnn import conv
from harness import (
    NATIVE,
    Graph,
    assert_close,
    check_against_reference,
)
from harness.builds import quick


def test_text_as_onnx_prints_it(build):
    g = Graph()
    x = g.input(g.normal(2, 3).astype(np.float16), 'odd "name"', declared=["n m", 3])
    y = g.Add(g.Cast(x, to=1), np.float32([0.5, np.inf, -3]), name="first/node")
    g.output(g.Clip(y, None, np.float32(2.5)), g.LeakyRelu(x, alpha=2.0))
    text = "\ufeff" + onnx.printer.to_text(g.model()).replace("\n", "\r\n")
    check_against_reference(build(text, NATIVE, "--dim", "n m=2"), g, tolerance=1e-3)


def test_weights_in_typed_fields_and_sparse_form(build):
    g = Graph()
    want = [np.array([1, -2, 100]).astype(dtype) for dtype in ["f2", "f8", "i1", "u4", "i8", "?"]]
    for number, value in enumerate(want):
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        g.weights.append(helper.make_tensor(f"w{number}", dtype, [3], value))
        g.output(f"w{number}")
    g.output("sparse")
    model = g.model()
    values = numpy_helper.from_array(np.float32([5, 6]), "sparse")
    indices = numpy_helper.from_array(np.array([[0, 1], [1, 0]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    want.append(np.float32([[0, 5], [6, 0]]))
    for got, expected in zip(build(model).run({}), want, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("ir_version", [3, 10])
def test_initializer_listed_as_input_stays_a_weight(build, ir_version):
    g = Graph(opset=8)
    value = g.normal(4, 2)
    x, weights = g.input([3, 4]), g.weight(value, g.input(value))
    g.output(g.MatMul(x, weights))
    model = g.model()
    model.ir_version = ir_version
    bundle = build(model)
    assert [entry["name"] for entry in bundle.manifest["inputs"]] == [x]
    assert_close(bundle.run(g.feed)[0], g.feed[x] @ value)


def test_weights_in_side_files(build, tmp_path):
    g = Graph()
    g.output(conv(g, g.Relu(conv(g, g.input([1, 3, 6, 6]), 3, 5)), 5, 7))
    for one_file in (True, False):
        path = tmp_path / f"one file {one_file}" / "model.onnx"
        path.parent.mkdir()
        where = {"all_tensors_to_one_file": one_file, "location": "side.bin", "size_threshold": 0}
        onnx.save(g.model(), path, save_as_external_data=True, **where)
        check_against_reference(build(path), g, tolerance=5e-5)


def test_a_model_in_a_cache_made_of_links(build, tmp_path):
    g = Graph()
    g.output(g.MatMul(g.input([1, 32]), g.normal(32, 32)))
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    onnx.save(g.model(), snapshot / "model.onnx", save_as_external_data=True, location="data")
    for number, file in enumerate(sorted(snapshot.iterdir())):
        blob = file.rename(blobs / f"hash{number}")
        file.symlink_to(os.path.relpath(blob, snapshot))
    check_against_reference(build(snapshot / "model.onnx"), g)


@pytest.mark.parametrize(
    "imports",
    [
        [("", 13), ("", 11)],
        [("", 11), ("ai.onnx", 13), ("unused.domain", 7)],
        [("ai.onnx", 13), ("", 11)],
        [("com.microsoft", 1)],
    ],
    ids=str,
)
def test_untidy_files_mean_what_they_do_in_onnx_runtime(build, imports):
    """Opsets are repeated or missing, nodes are out of order, and a constant is given twice."""
    g = Graph()
    x = g.node("Gelu", g.input([2, 3, 4]), domain="com.microsoft")
    g.output(g.Softmax(g.Mul(x, "factor"), domain="ai.onnx"))
    g.nodes.reverse()
    for value in (3, 5):
        g.Constant(outputs=["factor"], value=numpy_helper.from_array(np.float32(value)))
    model = g.model()
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*entry) for entry in imports)
    check_against_reference(build(model, quick(NATIVE)), model, g.feed)
