"""What ONNX 1.23 added, beyond its own backend tests, and models that are newer still."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from harness import TARGETS, assert_outputs_close, castnn, reference, refusal
from harness.builds import quick
from harness.data_sizes import normal, text_model

FP6 = {"float6e2m3": ml_dtypes.float6_e2m3fn, "float6e3m2": ml_dtypes.float6_e3m2fn}


def assert_same_bits(got, want):
    for number, (x, y) in enumerate(zip(got, want, strict=True)):
        assert (x.dtype, x.shape) == (y.dtype, y.shape), number
        np.testing.assert_array_equal(
            x.view(f"u{x.itemsize}"), y.view(f"u{x.itemsize}"), f"{number}"
        )


@pytest.mark.parametrize("name", FP6)
def test_fp6(build, one_target, name):
    """Every code and every tie, with lengths that end at each place in a byte."""
    dtype, number = FP6[name], TensorProto.DataType.Value(name.upper())
    codes = np.arange(65, dtype=np.uint8).clip(0, 63).view(dtype)
    steps = np.unique(codes.astype(np.float32))
    ties = (steps[1:] + steps[:-1]) / 2
    near = np.nextafter(ties, np.float32([[-99], [99]])).ravel()
    x = np.concatenate([steps, ties, near, np.float32([-0.0, 99, -np.inf, np.inf, 1e-9, 30])])
    model = text_model(
        f"""({name}[65] codes, float[{len(x)}] x) => (a, b, c, d, e, f) {{
          a = Cast<to = 1>(codes)
          b = Cast<to = {number}>(x)
          c = QuantizeLinear<output_dtype = {number}>(x, scale)
          d = DequantizeLinear(raw, scale)
          e = Cast<to = 1>(typed)
          f = Slice(codes, one1, four1)
        }}""",
        opset=28,
        scale=np.float32(2),
        raw=codes[:62].reshape(2, 31),
    )
    typed = TensorProto(name="typed", data_type=number, dims=[63], int32_data=range(63))
    model.graph.initializer.append(typed)
    wide = codes.astype(np.float32)
    want = [wide, x.astype(dtype), (x / 2).astype(dtype), wide[:62].reshape(2, 31) * 2, wide[:63]]
    got = build(model, quick(one_target)).run({"codes": codes, "x": x})
    assert_same_bits(got, [*want, codes[1:4]])


def test_fp6_in_text_and_on_the_command_line(tmp_path):
    model, x = tmp_path / "m.onnxtxt", np.float32([0.5, -7.5, 1.125]).astype(FP6["float6e2m3"])
    model.write_text("""<ir_version: 14, opset_import: ["" : 28]>
      m (float6e2m3[3] x) => (float6e2m3[6] y) <float6e2m3[3] w = {8, 63, 1}> {
        y = Concat<axis = 0>(x, w)
      }""")
    onnx.save_tensor(numpy_helper.from_array(x), tmp_path / "x.pb")
    said = castnn("run", model, "--input", tmp_path / "x.pb", "--target=generic", "--cxxflags=-O0")
    assert "0.5 -7.5 1.125 1 -7.5 0.125" in said.stdout


def test_shifts_and_remainders_in_vectors(build, target):
    """The backend tests are too short for the vector code."""
    nodes, feed = [], {}
    for dtype in np.int8, np.int16, np.int32, np.int64:
        limits, name = np.iinfo(dtype), dtype.__name__
        counts = [limits.min, -1, 0, 1, limits.bits - 1, limits.bits, limits.bits + 1, limits.max]
        grid = np.meshgrid([limits.min, -5, -1, 0, 1, 5, 64, 99, limits.max], counts)
        feed |= {f"{name}_{k}": x.ravel().astype(dtype) for k, x in enumerate(grid)}
        for way in "LEFT", "RIGHT":
            nodes.append(helper.make_node("BitShift", list(feed)[-2:], [name + way], direction=way))
    for dtype in np.float32, np.float64:
        grid = np.meshgrid([-7.5, -6, -0.0, 0, 0.25, 6, 1e20], [-np.inf, -3, -0.5, 2, 3, np.inf])
        feed |= {f"{dtype.__name__}_{k}": x.ravel().astype(dtype) for k, x in enumerate(grid)}
        nodes.append(helper.make_node("Mod", list(feed)[-2:], [dtype.__name__]))
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "bits", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 28)])
    want = ReferenceEvaluator(model).run(None, feed)
    assert_same_bits(build(model, quick(target)).run(feed), want)


def test_attention_windows_and_layers_at_ranged_sizes(build, one_target):
    """With more queries than keys, the last queries' windows hold none."""
    model = text_model(
        """(float[2, 4, q, 8] x, float[2, 2, k, 8] y, float[2, 2, 5, 8] past, int64[2] lengths)
          => (a, b, c, d, e, f, g) {
          a = Attention<left_window_size = 3, right_window_size = 20>(x, y, y)
          b = Attention<left_window_size = 0, is_causal = 1>(x, y, y, "", past, past)
          c = Attention<left_window_size = 17, right_window_size = 1>(x, y, y, "", "", "", lengths)
          d = Attention<right_window_size = 0, left_window_size = 4294967296>(x, y, y)
          e = SwiGLU<alpha = 0.5>(a, x)
          two_rows = Concat<axis = 2>(x, a)
          f = SpaceToDepth<blocksize = 2, mode = "CRD">(two_rows)
          g = SpaceToDepth<blocksize = 2>(two_rows)
        }""",
        opset=28,
    )
    bundle = build(model, quick(one_target), "--dim=q=1..70", "--dim=k=1..70")
    for q, k in (1, 70), (70, 9), (37, 66):
        feed = {"x": normal(2, 4, q, 8), "y": normal(2, 2, k, 8), "past": normal(2, 2, 5, 8)}
        feed["lengths"] = np.int64([k, k // 2])
        assert_outputs_close(bundle.run(feed), ReferenceEvaluator(model).run(None, feed), 1e-5)


def test_floats_that_a_low_bit_integer_cannot_hold_wrap_as_in_onnx_runtime(build):
    """The backend tests of these casts expect 0 there, and so check nothing else either."""
    kinds = {"a": "INT4", "b": "UINT4", "c": "INT2", "d": "UINT2"}
    casts = " ".join(
        f"{y}0 = Cast<to = {TensorProto.DataType.Value(kind)}>(x) {y} = Cast<to = 1>({y}0)"
        for y, kind in kinds.items()
    )
    model = text_model(f"(float[40] x) => (a, b, c, d) {{ {casts} }}", opset=25)
    feed = {"x": np.arange(-20, 20, dtype=np.float32)}
    assert_same_bits(build(model, quick(TARGETS["generic"])).run(feed), reference(model, feed))


def _notes(tmp_path, header, functions=""):
    path = tmp_path / "m.onnxtxt"
    path.write_text(f"""<{header}>
      m (float[2] x) => (y) <opaque(a.b,C) unused, opaque() too> {{ y = Relu(x) }} {functions}""")
    return castnn("compile", path, "--emit-ir", "imported").stderr


def test_newer_versions_compile_with_a_note(tmp_path):
    assert _notes(tmp_path, 'ir_version: 14, opset_import: ["" : 28, "ai.onnx.ml" : 5]') == ""
    said = _notes(tmp_path, 'ir_version: 15, opset_import: ["ai.onnx" : 31]')
    assert "note" in said and "has opset 31 and IR version 15" in said and "of opset 28" in said
    assert "ai.onnx.ml opset 6" in _notes(tmp_path, 'opset_import: ["" : 9, "ai.onnx.ml" : 6]')
    function = '<domain: "own", opset_import: ["" : 29]> F (x) => (y) { y = Relu(x) }'
    assert "has opset 29" in _notes(tmp_path, 'opset_import: ["" : 28]', function)


def test_newer_binary_model_runs(build):
    model = text_model("(float[2] x) => (y) { y = Relu(x) }", opset=40)
    model.ir_version = 20
    bundle = build(model, quick(TARGETS["generic"]))
    assert bundle.run({"x": np.float32([-1, 2])})[0].tolist() == [0, 2]
    said = castnn("compile", bundle.folder.with_suffix(".onnx"), "--emit-ir", "imported").stderr
    assert "has opset 40 and IR version 20" in said


@pytest.mark.parametrize(
    ("opset", "node", "says"),
    [
        (40, "Novel(x)", "the operator is not supported"),
        (40, "Relu<slope = 2>(x)", "no attribute 'slope'"),
        (27, 'SpaceToDepth<blocksize = 2, mode = "CRD">(x)', "no attribute 'mode'"),
        (28, 'SpaceToDepth<blocksize = 2, mode = "RCD">(x)', "mode"),
        (24, "Attention<left_window_size = 1>(x, x, x)", "no attribute 'left_window_size'"),
        (25, "Attention<right_window_size = -2>(x, x, x)", "'right_window_size' must be"),
        (28, "SwiGLU(x, row)", "the second input"),
    ],
)
def test_refusals(tmp_path, opset, node, says):
    model = text_model(f"(float[1, 1, 2, 2] x, float[2] row) => (y) {{ y = {node} }}", opset)
    assert says in refusal(model, tmp_path / "bundle")
