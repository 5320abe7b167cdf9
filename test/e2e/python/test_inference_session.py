"""`castnn.InferenceSession` beside ONNX Runtime's."""

import pickle
import queue
import sys
from concurrent.futures import ThreadPoolExecutor

import castnn
import numpy as np
import onnx
import onnxruntime
import pytest
from castnn import _model_file
from castnn._variants import Headroom, Variant, ranges_for

from cases import tiny_decoder
from harness import ROOT, Graph, assert_close, call

QUICK = {"target": "generic", "options": ["--cxxflags=-O0"]}
DENSE = """<ir_version: 8, opset_import: ["" : 17]>
net (float[batch, length, 2] x, float[batch, length] gain) => (float[batch, 2] y, float[?, ?] z) {
  w = Constant<value = float[2, 2] {1, 2, 3, 4}>()
  axes = Constant<value_ints = [1]>()
  product = MatMul(x, w)
  y = ReduceSum<keepdims = 0>(product, axes)
  z = Neg(gain)
}"""

pytestmark = pytest.mark.usefixtures("module_cache")


@pytest.fixture
def compiled(monkeypatch):
    """The arguments of each bundle that a session has made or loaded."""
    calls = []

    def record(model, **arguments):
        made = castnn.compile(model, **arguments)
        calls.append(arguments)
        return made

    monkeypatch.setattr(_model_file, "compile", record)
    return calls


def parse(text):
    head = "" if text.startswith("<") else '<ir_version: 8, opset_import: ["" : 18]>\n'
    return onnx.parser.parse_model(head + text).SerializeToString()


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, list):
        for ours, theirs in zip(got, want, strict=True):
            assert_same(ours, theirs)
    elif isinstance(want, dict):
        assert got == pytest.approx(want, abs=1e-5)
    elif want is not None and want.dtype.kind == "f":
        assert got.dtype == want.dtype
        assert_close(got, want, 1e-4)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


class Both:
    def __init__(self, model):
        self.ours = castnn.InferenceSession(model, **QUICK)
        self.theirs = onnxruntime.InferenceSession(model)

    def check(self, feed, names=None):
        got = self.ours.run(names, feed)
        assert_same(got, self.theirs.run(names, feed))
        return got


def dense_feed(batch, length, gain_length=None):
    g = Graph(seed=length)
    return {"x": g.normal(batch, length, 2), "gain": g.normal(batch, gain_length or length)}


def described(values):
    return [(value.name, value.type, value.shape) for value in values]


def test_it_describes_a_model_as_onnx_runtime_does_with_no_compiler(monkeypatch):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3],
        producer_name: "maker", domain: "org.test", model_version: 7, doc_string: "about",
        metadata_props: ["alphabet": "é\n中", "empty": ""]>
    net (float[batch, 3, ?, -1] a, int64 b, bool[] c, string[2] d, seq(float16[n]) e,
         optional(double[2]) f, map(string, float) g, uint8[0] h, float[1, 2] w)
      => (float[batch, 3, ?, ?] y, seq(map(int64, float)) z) <float[1, 2] w = {1, 2}> {
      y = Relu(a)
      z = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5]>(w)
    }""")
    model.graph.doc_string = "of the graph"
    monkeypatch.setenv("CASTNN", "absent")
    for content in model.SerializeToString(), parse(DENSE):
        both = Both(content)
        assert described(both.ours.get_inputs()) == described(both.theirs.get_inputs())
        assert described(both.ours.get_outputs())[0] == described(both.theirs.get_outputs())[0]
        assert [v.type for v in both.ours.get_outputs()] == [
            v.type for v in both.theirs.get_outputs()
        ]
        for field, value in vars(both.ours.get_modelmeta()).items():
            assert value == getattr(both.theirs.get_modelmeta(), field)
        assert both.ours.get_providers() == ["CPUExecutionProvider"]


def test_shapes_that_grow_take_few_compiles_which_another_process_reuses(compiled, tmp_path):
    both = Both(parse(DENSE))
    kept = [(n, both.check(dense_feed(1, n))) for n in [7, 7, *range(1, 300, 13)]]
    assert [arguments["shapes"]["x"][1] for arguments in compiled] == [
        7,
        range(1, 257),
        range(1, 2049),
    ]
    for length, (_, z) in kept:  # Later runs have left these alone.
        assert np.array_equal(z, -dense_feed(1, length)["gain"]) and z.flags.writeable
    both.check(dense_feed(1, 5), ["z", "y", "z"])
    both.check(dense_feed(1, 5), [])
    both.check({name: value.tolist() for name, value in dense_feed(1, 5).items()})
    both.check({name: np.asfortranarray(value) for name, value in dense_feed(1, 5).items()})
    assert len(compiled) == 3

    (tmp_path / "session").write_bytes(pickle.dumps((both.ours, dense_feed(1, 1500))))
    program = (
        "import pickle, subprocess, sys; subprocess.run = sys.modules['onnx'] = None;"
        "session, feed = pickle.load(open(sys.argv[1], 'rb'));"
        "print(session.get_inputs()[0].shape, session.run(['z'], feed)[0].shape)"
    )
    done = call(
        sys.executable, "-c", program, tmp_path / "session", env={"PYTHONPATH": ROOT / "python"}
    )
    assert done.stdout == "['batch', 'length', 2] (1, 1500)\n"


def test_threads_share_compiles_and_sizes_of_one_name_may_differ(compiled):
    both = Both(parse(DENSE.replace("net", "threads")))
    both.check(dense_feed(2, 3))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(both.check, [dense_feed(n, n + 2) for n in range(3, 11)] * 3))
    assert len(compiled) == 2
    for length, other in (4, 9), (9, 4), (5, 5):
        both.check(dense_feed(2, length, other))
    assert len(compiled) == 3


@pytest.mark.parametrize(
    ("declared", "runs", "most"),
    [
        (["n", 8], [[n, 8] for n in [1, 3, 150, 1, 900, 20_000, 60_000]], 3),
        (
            ["n", 3, "h", "w"],
            [[1, 3, h, w] for h, w in [(64, 96), (64, 128), (96, 64), (32, 32)]],
            2,
        ),
        ([1, 4, "past", 8], [[1, 4, n, 8] for n in range(2000)], 3),
    ],
)
def test_usual_series_of_shapes_need_few_ranges(declared, runs, most):
    inputs, variants = {"x": declared}, []
    for shapes in ({"x": run} for run in runs):
        if not any(variant.admits(inputs, shapes) for variant in variants):
            ranges = ranges_for(inputs, shapes, variants, [], Headroom.AMPLE)
            variants.append(Variant(shapes, ranges, {}, None))
            assert variants[-1].admits(inputs, shapes)
    assert len(variants) <= most


def test_a_batch_that_varies_leaves_a_pictures_sides_fixed():
    inputs, first = {"x": ["n", "c", "h", "w"]}, {"x": [1, 3, 48, 192]}
    earlier = [Variant(first, ranges_for(inputs, first, [], [], Headroom.AMPLE), {}, None)]

    def tops(shape):
        ranges = ranges_for(inputs, {"x": shape}, earlier, [], Headroom.AMPLE)
        return [high for _, high in ranges["x"]]

    assert tops([6, 3, 48, 192]) == [32, 3, 48, 192]
    assert tops([1, 3, 300, 192]) == [1, 3, 512, 256]


def test_a_decoder_whose_caller_keeps_the_cache(compiled):
    g = tiny_decoder.decoder()
    both = Both(g.model().SerializeToString())
    feed, past = dict(g.feed), 0
    for tokens in [5] + [1] * 40:
        feed["input_ids"] = g.random.integers(0, tiny_decoder.WORDS, (1, tokens))
        feed["position_ids"] = np.arange(past, past := past + tokens)[None]
        feed["attention_mask"] = np.ones((1, past), np.int64)
        _, feed["past_key_values.0.key"], feed["past_key_values.0.value"] = both.check(feed)
    assert len(compiled) == 2


def test_an_input_that_must_be_known_is_compiled_in(compiled):
    both = Both(
        parse("net (float[2, 3] x, int64[1] axes) => (float[] y) { y = Unsqueeze(x, axes) }")
    )
    with pytest.warns(castnn.CompileNote, match=r"each value of \['axes'\]"):
        for axis in 0, 2, 0, 2:
            both.check({"x": Graph().normal(2, 3), "axes": np.array([axis])})
    assert len(compiled) == 2


def test_a_bound_is_chosen_and_raised(compiled):
    both = Both(
        parse("""net (int64 count) => (int64[?] y) <int64 zero = {0}, int64 one = {1}> {
          y = Range(zero, count, one)
        }""")
    )
    for count in 5, 0, 2000, 50_000, 7, 60_000:
        (y,) = both.check({"count": np.array(count)})
        assert y.base is None or y.base.nbytes == y.nbytes
    assert len(compiled) == 2
    assert both.ours.run(None, {"count": np.array([3])})[0].tolist() == [0, 1, 2]


@pytest.mark.filterwarnings("ignore::castnn.CompileNote")
def test_a_shape_of_many_axes_from_the_data():
    both = Both(parse("net (int64[4] shape) => (float[] y) { y = ConstantOfShape(shape) }"))
    for shape in [1, 2, 3, 4], [1, 3, 300, 2], [2, 2, 2, 2]:
        both.check({"shape": np.array(shape)})


def test_a_model_that_takes_no_ranges_is_compiled_for_each_shape():
    both = Both(
        parse("""net (float[2] x, float[n] like) => (float[] y) <int64[1] two = {2}> {
          size = Shape(like)
          axes = Sub(size, two)
          y = Unsqueeze(x, axes)
        }""")
    )
    x = Graph().normal(2)
    both.check({"x": x, "like": np.zeros(2, np.float32)})
    with pytest.warns(castnn.CompileNote, match="each shape apart.*must be known"):
        both.check({"x": x, "like": np.zeros(3, np.float32)})


def test_sequences_and_optionals(compiled):
    both = Both(
        parse("""net (seq(float[?, 2]) items, optional(float[2]) extra)
            => (float[?, 2] joined, seq(float[?, 2]) same, bool has) {
          joined = ConcatFromSequence<axis = 0>(items)
          same = Identity(items)
          has = OptionalHasElement(extra)
        }""")
    )
    g = Graph()
    for rows in [3], [2, 2], [5, 5, 5, 5], [1, 4]:
        both.check({"items": [g.normal(count, 2) for count in rows], "extra": g.normal(2)})
    assert len(compiled) == 3
    both.check({"items": [g.normal(3, 2)], "extra": None})
    both.check({"items": [g.normal(3, 2)]})
    assert len(compiled) == 4


def test_a_classifier_of_strings_and_maps_gives_labels_and_dictionaries(compiled):
    both = Both(
        parse("""<ir_version: 8, opset_import: ["" : 18, "ai.onnx.ml" : 2]>
        net (string[n, 1] colour, map(string, float) counts)
            => (string[n] label, seq(map(string, float)) scores, float[1, 2] vector) {
          x = ai.onnx.ml.LabelEncoder<keys_strings = ["red", "grün"], values_floats = [1.0, -1.0],
                                      default_float = 0.5>(colour)
          label, matrix = ai.onnx.ml.LinearClassifier<classlabels_strings = ["no", "yes"],
              coefficients = [1.0, -1.0], intercepts = [0.0, 0.1], post_transform = "SOFTMAX">(x)
          scores = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(matrix)
          vector = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(counts)
        }""")
    )
    for colours, counts in [
        (np.array([["red"]], object), {"b": 2.0}),
        (np.array([["grün"], ["blue"], ["red"]]), {"a": 1.0, "b": 3.0}),
        ([["red"], [""]], {"a": 1.0}),
    ]:
        both.check({"colour": colours, "counts": counts})
    assert len(compiled) == 2


def test_the_arguments_and_other_calls_of_real_programs(compiled, tmp_path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    (path := tmp_path / "m.onnx").write_bytes(parse(DENSE))
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    session = castnn.InferenceSession(path, options, providers, disabled_optimizers=[], **QUICK)
    feed = dense_feed(1, 7)
    want = onnxruntime.InferenceSession(path).run(None, feed)
    path.write_bytes(b"The program is done with its temporary file.")
    assert_same(session.run(None, input_feed=feed, run_options=onnxruntime.RunOptions()), want)
    assert compiled[0]["threads"] == 3 and session.get_session_options() is options

    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in feed.items()}
    assert_same([value.numpy() for value in session.run_with_ort_values(None, values)], want)
    binding = session.io_binding()
    binding.bind_cpu_input("x", feed["x"])
    binding.bind_ortvalue_input("gain", values["gain"])
    binding.bind_output("y")
    z = np.zeros((1, 7), np.float32)
    binding.bind_ortvalue_output("z", onnxruntime.OrtValue.ortvalue_from_numpy(z))
    session.run_with_iobinding(binding)
    assert_same([*binding.copy_outputs_to_cpu(), z], [*want, want[1]])

    answers = queue.Queue()
    session.run_async(None, feed, lambda *answer: answers.put(answer), "mine")
    outputs, *rest = answers.get(timeout=60)
    assert_same(outputs, want)
    assert rest == ["mine", ""]


def test_external_data_is_read_from_its_place_and_watched(tmp_path):
    g = Graph()
    g.output(g.MatMul(g.input([1, 64], "x", declared=["n", 64]), g.normal(64, 8)))
    onnx.save(g.model(), path := tmp_path / "m.onnx", save_as_external_data=True, location="data")
    both = Both(path)
    both.check(g.feed)
    with pytest.raises(castnn.CompileError, match="give its path"):
        castnn.InferenceSession(path.read_bytes())
    with (tmp_path / "data").open("ab") as data:
        data.write(b"\0")
    with pytest.raises(castnn.CompileError, match="changed since"):
        both.ours.run(None, {"x": g.normal(2, 64)})


@pytest.mark.parametrize(
    ("names", "change", "kind", "message"),
    [
        (["w"], {}, ValueError, "no output 'w'"),
        (None, {"gain": ...}, ValueError, r"\['gain'\] are missing"),
        (None, {"other": 1}, ValueError, "no input 'other'"),
        (None, {"gain": None}, TypeError, "not optional"),
        (None, {"gain": np.zeros((1, 7))}, TypeError, "is float64, and must be float32"),
        (None, {"x": np.zeros((1, 7, 3), np.float32)}, ValueError, r"\['batch', 'length', 2\]"),
        (None, {"x": np.zeros((7, 2), np.float32)}, ValueError, r"shape \[7, 2\]"),
    ],
)
def test_a_wrong_call_compiles_nothing(compiled, names, change, kind, message):
    feed = {name: x for name, x in (dense_feed(1, 7) | change).items() if x is not ...}
    with pytest.raises(kind, match=message):
        castnn.InferenceSession(parse(DENSE), **QUICK).run(names, feed)
    assert compiled == []


def test_a_wrong_model_is_refused_by_its_own_name(tmp_path):
    for content, message in (b"\x1f\x8b\x08", "gzip"), (parse(DENSE)[:-30], "cut short"):
        with pytest.raises(castnn.CompileError, match=message):
            castnn.InferenceSession(content)
    with pytest.raises(FileNotFoundError):
        castnn.InferenceSession(tmp_path / "absent.onnx")
    (tmp_path / "m.onnx").write_bytes(parse("net (float x) => (float y) { y = Unheard(x) }"))
    with pytest.raises(castnn.CompileError, match=r"/m\.onnx: node .*Unheard"):
        castnn.InferenceSession(tmp_path / "m.onnx").run(None, {"x": 1.0})


@pytest.mark.full
@pytest.mark.parametrize(("client", "most_compiles"), [("rapidocr", 7), ("piper", 2)])
def test_real_clients(client, most_compiles, tmp_path):
    script, env = ROOT / "test/trained/clients.py", {"CASTNN_CACHE": tmp_path / "cache"}
    assert "matches" in call(sys.executable, script, client, "--folder", tmp_path, env=env).stdout
    assert len(list(tmp_path.glob("cache/*.bundle"))) <= most_compiles
