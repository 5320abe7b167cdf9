"""Operators in the forms of old opsets, and with operands that ONNX's own tests never give them.

A case is a few nodes in ONNX's text syntax whose outputs are among `w`, `y` and `z`. Each becomes a
function with its own opset, so that one program holds them all.
"""

import re
from dataclasses import dataclass

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import (
    NATIVE,
    ROOT,
    Graph,
    assert_outputs_close,
    check_against_reference,
    reference,
    refusal,
)
from harness.builds import quick


@dataclass(frozen=True)
class Case:
    """`x2x3` is a float input of that shape, and `int64{1, 2}` is a constant vector.

    For a form that ONNX Runtime lacks, as it does most before opset 7, it runs `same_as` in 18.
    """

    opset: int
    text: str
    same_as: str = ""


BEFORE_OPSET_7 = [
    Case(6, "y = Sub<broadcast = 1, axis = 1>(x2x3x3, x3)", "y = Sub(x2x3x3, x3x1)"),
    Case(6, "y = Less<broadcast = 1>(x2x3x3, x3)", "y = Less(x2x3x3, x3)"),
    Case(6, "y = PRelu(x2x3x3, x3)", "y = PRelu(x2x3x3, x3x1)"),
    Case(6, "y = Gemm<broadcast = 1>(x2x3, x3x3, x3)", "y = Gemm(x2x3, x3x3, x3)"),
    Case(1, "y = Relu<consumed_inputs = [0]>(x3)", "y = Relu(x3)"),
    Case(6, "y = Dropout<is_test = 1>(x3)", "y = Identity(x3)"),
    Case(1, "y = Concat(x2x3, x2x3)", "y = Concat<axis = 1>(x2x3, x2x3)"),
    Case(1, "y = Reshape<shape = [3, -1]>(x2x3)", "y = Reshape(x2x3, int64{3, 2})"),
    Case(1, "y = Pad<paddings = [1, 2], value = 5.0>(x3)", "y = Pad(x3, int64{1, 2}, float{5})"),
    Case(
        1,
        'y = Upsample<height_scale = 2.0, width_scale = 1.5, mode = "bilinear">(x1x2x3x4)',
        'y = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">'
        "(x1x2x3x4, , float{1, 1, 2, 1.5})",
    ),
]

NORM = "float{1, 2, 3}, x3, x3, float{4, 5, 6}"
REGIONS = "x1x2x5x6, boxes, int64{0}"
OLD_FORMS = [
    Case(7, "y = Clip<min = -0.5>(x2x3)"),
    Case(7, "y = Dropout<ratio = 0.3>(x3)"),
    Case(7, "y = Slice<starts = [1, -2], ends = [9, -1], axes = [2, 0]>(x2x3x3)"),
    Case(7, 'y = Pad<pads = [0, 2, 1, 1], mode = "reflect">(x2x3)'),
    Case(7, "y, z = Split<axis = -1, split = [1, 2]>(x2x3)"),
    Case(7, "y, z = TopK<k = 2, axis = 1>(x2x3x3)"),
    Case(7, "a = Unsqueeze<axes = [3, 0]>(x2x3)  y = Squeeze<axes = [0]>(a)  z = Squeeze(a)"),
    Case(7, "y = Softmax(x2x3x3)  z = LogSoftmax<axis = 0>(x2x3)"),
    Case(11, "y = Hardmax<axis = -2>(x2x3x3)"),
    Case(11, "y = ReduceSum<axes = [-1, 0], keepdims = 0>(x2x3x3)"),
    Case(7, "y = Upsample<scales = [1.0, 1.0, 1.5, 2.5]>(x1x2x3x4)"),
    Case(9, 'y = Upsample<mode = "linear">(x1x2x3x4, float{1, 1, 1.5, 2})'),
    Case(10, "y = Resize(x1x2x5x6, float{1, 1, 0.7, 1.3})"),
    Case(
        11,
        'y = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">'
        "(x1x2x5x6, float{}, float{}, int64{1, 2, 3, 8})",
    ),
    Case(10, f"boxes = Abs(x1x4)  y = RoiAlign<output_height = 2>({REGIONS})"),
    Case(9, "y = Scatter<axis = 0>(x3, int64{2, 0}, x2)"),
    Case(9, "y = OneHot<axis = 0>(int64{0, 2, 7}, float{3}, x2)"),
    Case(7, "v = Abs(x3x3)  y = BatchNormalization<spatial = 0>(x2x3x3, x3x3, x3x3, x3x3, v)"),
    # MXNet's exporter wrote `spatial = 0` beside one number for each channel.
    Case(
        7,
        f"y = BatchNormalization<spatial = 0>(x2x3x3, {NORM})",
        f"y = BatchNormalization(x2x3x3, {NORM})",
    ),
    Case(17, "y = DFT(x1x4x3x2)"),
    Case(16, 'y = GridSample<mode = "bicubic", padding_mode = "border">(x1x2x3x4, x1x3x3x2)'),
]

MANY = ", ".join(["x2x3", "x3", "x2x1"] * 22)
RECURRENT = "x3x2x3, x1x4x3, x1x4x1, "
CACHE = "x1x2x3x4, x1x2x3x4"
ODD_OPERANDS = [
    Case(18, "y = ReduceSum(x2x3x3, int64{2, -1})  z = Squeeze(x1x2x1, int64{0, -3})"),
    Case(18, "y = Pow(int32{7, -3, 49, 2}, float{10, 17, 0.5, -1})  z = Pow(int64{7}, float{15})"),
    Case(9, "y = Erf(int32{0, 1, -9})", "y = Identity(int32{0, 0, -1})"),
    Case(18, "y = ReduceL2(int32{30000001, 0})  z = ReduceMean(int32{2000000000, 2000000000})"),
    Case(18, "y = Gemm<beta = 0.0>(x2x3, x3x3, float{inf})  z = Gemm(x2x0, x0x3, x3)"),
    Case(18, f"y = Sum({MANY})  z = Mean({MANY})  w = Max({MANY}, float{{-1}})"),
    Case(18, f"y, z, w = LSTM<hidden_size = 1>({RECURRENT}, int32{{0, 2}}, x1x2x1, x1x2x1)"),
    # The queries are the last of the two keys that count.
    Case(24, f"y = Attention<is_causal = 1>(x1x2x1x4, {CACHE}, , , , int64{{2}})"),
    Case(24, f"y = Attention<is_causal = 1>(x1x2x3x4, {CACHE}, , , , int64{{2}})"),
    # The mask hides every key from some queries.
    Case(
        23, f"m = Greater(x3x3, float{{0.4}})  y = Attention<is_causal = 1>(x1x4x3x4, {CACHE}, m)"
    ),
    Case(23, f"m = Greater(x4x3x3, float{{0.4}})  y = Attention(x1x4x3x4, {CACHE}, m)"),
]

CASES = BEFORE_OPSET_7 + OLD_FORMS + ODD_OPERANDS
INPUT = re.compile(r"\bx\d+(?:x\d+)*")
CONSTANT = re.compile(r"(float|int32|int64)\{([^}]*)\}")
VALUES = np.random.default_rng(0).standard_normal(1000).astype(np.float32)


def feed_of(text):
    """Inputs of one size have the same elements, whatever their shapes."""
    shapes = {name: list(map(int, name[1:].split("x"))) for name in INPUT.findall(text)}
    return {name: VALUES[np.prod(s) : 2 * np.prod(s)].reshape(s) for name, s in shapes.items()}


def function_of(name, opset, text):
    constants = []

    def hoist(literal):
        dtype, numbers = literal.groups()
        value = f"{dtype}[{len(numbers.split())}] {{{numbers}}}"
        constants.append(f"c{len(constants)} = Constant<value = {value}>()")
        return f"c{len(constants) - 1}"

    nodes = CONSTANT.sub(hoist, text)
    outputs = sorted(set(re.findall(r"\b[wyz]\b", text)))
    return onnx.parser.parse_function(f"""<domain: "cases", opset_import: ["" : {opset}]>
        {name} ({", ".join(feed_of(text))}) => ({", ".join(outputs)})
        {{ {" ".join(constants)} {nodes} }}""")


def model_of(nodes, feed, outputs, opsets, functions=()):
    inputs = [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, feed[x].shape) for x in feed]
    outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "cases", inputs, outputs)
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def expected(case):
    opset, text = (18, case.same_as) if case.same_as else (case.opset, case.text)
    body, feed = function_of("case", opset, text), feed_of(text)
    return reference(model_of(body.node, feed, body.output, body.opset_import), feed)


def test_cases_agree_with_onnx_runtime(build):
    functions = [function_of(f"case{k}", case.opset, case.text) for k, case in enumerate(CASES)]
    calls = [
        helper.make_node(f.name, f.input, [f.name + y for y in f.output], domain="cases")
        for f in functions
    ]
    feed = feed_of(" ".join(case.text for case in CASES))
    outputs = [y for call in calls for y in call.output]
    model = model_of(calls, feed, outputs, [helper.make_opsetid("cases", 1)], functions)
    results = iter(build(model, quick(NATIVE)).run(feed))
    for case, function in zip(CASES, functions, strict=True):
        names = [f"{y} of `{case.text}`" for y in function.output]
        assert_outputs_close([next(results) for _ in names], expected(case), 1e-4, names)


def attribute_lists():
    """Each operator's attribute names, in every version that changed them."""
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    vendors = [schema for schema in get_all_operator_schema() if schema.domain == "com.microsoft"]
    schemas = sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version)
    found = {(s.domain, s.name, *sorted(s.attributes)): s for s in [*schemas, *vendors]}
    return [s for s in found.values() if s.attributes and not s.deprecated]


def test_no_attribute_of_a_schema_is_called_unknown(tmp_path):
    manual = (ROOT / "docs/operators.md").read_text()
    names = {s: f"{s.domain}.{s.name}".removeprefix(".") for s in attribute_lists()}
    supported = [schema for schema, name in names.items() if f"\n| {name} | " in manual]
    assert len(supported) > 150
    for schema in supported:
        attributes = dict.fromkeys([*schema.attributes, "zzz"], 0)  # the first unknown is named
        node = helper.make_node(schema.name, [], ["y"], domain=schema.domain, **attributes)
        model = model_of(
            [node], {}, ["y"], [helper.make_opsetid(schema.domain, schema.since_version)]
        )
        assert "no attribute 'zzz'" in refusal(model, tmp_path / "net"), schema.since_version


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_has_the_meaning_of_its_opset(build, opset):
    g = Graph(opset)
    x = g.input([2, 3, 4, 5])
    g.output(g.Softmax(x), g.Softmax(x, axis=2), g.LogSoftmax(x), g.LogSoftmax(x, axis=0))
    check_against_reference(build(g), g)
