"""Models that cannot be compiled get exit status 1 and a message that names the cause."""

import numpy as np
import onnx
import pytest

from harness import Graph, refusal


@pytest.fixture
def assert_refused(tmp_path):
    def check(model, phrases, *options):
        message = refusal(model, tmp_path / "bundle", *options)
        for phrase in phrases:
            assert phrase.lower() in message.lower(), message

    return check


def small_network():
    g = Graph()
    g.output(g.MatMul(g.input([1, 64]), g.normal(64, 64)))
    return g.model()


WHOLE = small_network().SerializeToString()
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        pytest.param(b"", ["empty"], id="empty"),
        pytest.param(WHOLE[:9], [], id="cut-early"),
        pytest.param(WHOLE[: len(WHOLE) // 2], [], id="cut-half-way"),
        pytest.param(WHOLE[:-1], [], id="cut-late"),
        pytest.param(LFS_POINTER, ["LFS"], id="lfs-pointer"),
        pytest.param(b"<!DOCTYPE html><title>404</title>", [], id="web-page"),
    ],
)
def test_file_that_is_no_model(assert_refused, tmp_path, content, phrases):
    (tmp_path / "download.onnx").write_bytes(content)
    assert_refused(tmp_path / "download.onnx", ["download.onnx", *phrases])


def test_missing_file(assert_refused, tmp_path):
    assert_refused(tmp_path / "absent.onnx", ["absent.onnx"])


@pytest.mark.parametrize("length", [1, 2, 50])
def test_cycle(assert_refused, length):
    g = Graph()
    x = g.input([2])
    for k in range(length):
        g.Add(x, f"link{(k - 1) % length}", outputs=[f"link{k}"])
    g.output("link0")
    assert_refused(g, ["cycle"])


def test_value_that_nothing_defines(assert_refused):
    g = Graph()
    g.output(g.Add(g.input([2]), "phantom", name="sum"))
    assert_refused(g, ["phantom"])


@pytest.mark.parametrize(
    ("op_type", "attribute", "value"),
    [
        ("Conv", "group", 0),
        ("Conv", "group", -1),
        ("Conv", "group", 3),
        ("Conv", "strides", [1, 0]),
        ("Conv", "strides", [-1, 1]),
        ("Conv", "strides", [1]),
        ("Conv", "dilations", [0, 1]),
        ("Conv", "pads", [1, 1]),
        ("MaxPool", "strides", [0, 0]),
        ("AveragePool", "strides", [0, 1]),
        ("MaxPool", "kernel_shape", [0, 3]),
    ],
    ids=str,
)
def test_impossible_window(assert_refused, op_type, attribute, value):
    g = Graph()
    operands = [g.input([1, 4, 8, 8])] + ([g.normal(4, 4, 3, 3)] if op_type == "Conv" else [])
    attributes = {"kernel_shape": [3, 3], attribute: value}
    g.output(g.node(op_type, *operands, name="layer7", **attributes))
    assert_refused(g, ["layer7", attribute.split("_")[0].removesuffix("s")])


@pytest.mark.parametrize(
    ("node", "phrases"),
    [
        ("y = LeakyRelu<alfa = 0.5>(x)", ["no attribute 'alfa'", "'alpha'"]),
        ("y = Clip<min = 0.0>(x)", ["no attribute 'min' in this opset"]),
        ("y = Softmax<axis = 0, axis = 1>(x)", ["'axis' is given twice"]),
        ("y = Unsqueeze(x)", ["'axes' is missing"]),
        ("y, z = Split<num_outputs = 3>(x)", ["'num_outputs' is 3"]),
        (
            "y = com.microsoft.MatMulNBits<K = 16, N = 1, block_size = 16, weight_prepacked = 1>"
            "(x, codes, x)",
            ["'weight_prepacked' is not supported"],
        ),
    ],
    ids=["misspelt", "of-another-opset", "twice", "missing", "contradicted", "unsupported"],
)
def test_attribute_that_cannot_be_followed(assert_refused, node, phrases):
    header = '<opset_import: ["" : 18, "com.microsoft" : 1]>'
    assert_refused(f"{header} g (float[6, 16] x, uint8[8] codes) => (y) {{ {node} }}", phrases)


@pytest.mark.parametrize("fault", ["missing", "short", "parent", "absolute", "link"])
def test_unusable_side_file(assert_refused, tmp_path, fault):
    folder, outside = tmp_path / "model", tmp_path / "side.bin"
    folder.mkdir()
    model = small_network()
    tensor = model.graph.initializer[0]
    outside.write_bytes(tensor.raw_data)
    if fault == "short":
        (folder / "side.bin").write_bytes(tensor.raw_data[:-4])
    elif fault == "link":
        (folder / "side.bin").symlink_to(outside)
    location = {"parent": "../side.bin", "absolute": str(outside)}.get(fault, "side.bin")
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    assert_refused(folder / "model.onnx", ["side.bin"])


@pytest.mark.parametrize("shape", [[1, 12], [1, 5, -1]], ids=str)
def test_reshape_that_does_not_fit_the_chosen_batch(assert_refused, shape):
    g = Graph()
    g.output(g.Reshape(g.input([1, 3, 4], declared=["n", 3, 4]), np.array(shape), name="squash"))
    assert_refused(g, ["squash"], "--dim", "n=2")


@pytest.mark.parametrize("shape", [[2**40, 2**40], [2**62], [2**16] * 4], ids=str)
@pytest.mark.parametrize("source", ["input", "Expand", "ConstantOfShape"])
def test_size_that_overflows(assert_refused, source, shape):
    g = Graph()
    if source == "input":
        value = g.input([1], "enormous", declared=shape)
    else:
        operands = [g.input([1])] if source == "Expand" else []
        value = g.node(source, *operands, np.array(shape), name="enormous")
    g.output(g.Relu(value))
    assert_refused(g, ["enormous"])


def test_all_unsupported_operators_are_named_at_once(assert_refused):
    g = Graph()
    x = g.Relu(g.Alpha(g.input([2])))
    g.output(g.Beta(x), g.Gamma(x, domain="org.example"))
    assert_refused(g, ["Alpha", "Beta", "Gamma"])


@pytest.mark.parametrize(
    ("size", "phrases"), [("rows", ["rows", "--"]), (None, ["--shape"]), (-1, ["--shape"])]
)
def test_unknown_size_says_how_to_give_it(assert_refused, size, phrases):
    g = Graph()
    g.output(g.Relu(g.input([1, 3, 4, 4], "picture", declared=[1, 3, size, 4])))
    assert_refused(g, ["picture", *phrases])


def test_side_file_behind_a_link_to_a_folder_outside(tmp_path):
    model = tmp_path / "model"
    (model / "data").mkdir(parents=True)
    g = Graph()
    g.output(g.Add(g.input([300]), g.normal(300)))
    onnx.save(g.model(), model / "m.onnx", save_as_external_data=True, location="data/side.bin")
    (model / "data").symlink_to((model / "data").rename(tmp_path / "outside"))
    assert "leaves the model's folder" in refusal(model / "m.onnx", tmp_path / "bundle")
