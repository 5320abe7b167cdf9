"""Strings, maps, labels and metadata in the Python package, on scikit-learn's exports too."""

import re

import castnn
import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.svm import SVC, LinearSVC

from cases.strings import text_model
from harness import assert_close, reference

QUICK = {"target": "generic", "options": ["--cxxflags=-O0"]}

pytestmark = pytest.mark.usefixtures("own_cache")


def parsed(*arguments):
    return onnx.parser.parse_model(text_model(*arguments))


def test_strings_in_any_form_and_metadata():
    proto = parsed(
        "(string[n, 2] x, string fixed) => (y, same)",
        "y = Transpose(x)  same = Equal(x, fixed)",
        ', metadata_props: ["character": "雪"]',
    )
    model = castnn.compile(proto, dims={"n": range(4)}, constants={"fixed": "é"}, **QUICK)
    assert model.metadata == {"character": "雪"}
    rows = [["é", ""], ["a\0b", "12"]]
    forms = [rows, np.array(rows), np.array(rows, object, order="F"), np.array(rows, "T")]
    for x in [*forms, np.char.encode(rows)]:
        y, same = model(x)
        assert (y.dtype, y.T.tolist(), same.ravel().tolist()) == (object, rows, [1, 0, 0, 0])
    assert model([[b"\xff", "\udcff"]])[0].tolist() == [["\udcff"], ["\udcff"]]
    assert model(np.empty((0, 2), str))[0].shape == (2, 0)
    with pytest.raises(TypeError, match="holds nan, and must hold only str"):
        model([["a", np.nan]])
    with pytest.raises(TypeError, match="no Python strings"):
        model(rows, out={"y": np.empty((2, 2), object)})


def test_maps_are_dicts():
    proto = parsed(
        "(map(string, float) words, map(int64, float) ids, map(int64, string) names) "
        "=> (a, b, dense, sparse, listed, placed)",
        """same = Identity(words)
        a = ai.onnx.ml.DictVectorizer<string_vocabulary = ["x", "y", "z", "x"]>(same)
        b = ai.onnx.ml.DictVectorizer<int64_vocabulary = [9, 2, 100000]>(ids)
        dense = ai.onnx.ml.CastMap<cast_to = "TO_INT64">(ids)
        sparse = ai.onnx.ml.CastMap<map_form = "SPARSE", max_map = 5>(ids)
        listed = ai.onnx.ml.CastMap<cast_to = "TO_STRING">(names)
        placed = ai.onnx.ml.CastMap<cast_to = "TO_STRING", map_form = "SPARSE", max_map = 3>(names)
        """,
    )
    model = castnn.compile(proto, dims={"names.entries": range(3)}, **QUICK)
    assert [shapes["words.keys"] for shapes in model.input_shapes] == [(range(1025),)]
    maps = {"z": 1.5, "other": 4, "x": -2}, {9: 1.75, 100000: 3, 0: -2.5, 2: 8}, {2: "b", 0: "a"}
    assert [result.tolist() for result in model(*maps)] == [
        [[-2, 0, 1.5, -2]], [[1.75, 8, 3]], [[-2, 8, 1, 3]], [[-2.5, 0, 8, 0, 0]],
        [["a", "b"]], [["a", "0.f", "b"]],
    ]  # fmt: skip
    empty = model.run({"words": {}, "ids": {}, "names": {}})
    assert (empty["a"].tolist(), empty["dense"].shape) == ([[0] * 4], (1, 0))
    with pytest.raises(castnn.RunError, match="a value is invalid"):
        model({}, {-1: 1}, names={})
    with pytest.raises(TypeError, match="'words' is list, and must be a dict"):
        model([1], {}, {})


def test_a_table_with_categories_and_string_classes():
    random = np.random.default_rng(0)

    def table(rows, cities):
        sizes = random.choice(["S", "M", "L"], rows)
        columns = [random.choice(cities, rows), sizes, random.integers(0, 4, rows)]
        return np.array([*columns, random.normal(size=rows).astype(np.float32)], object).T

    cities = make_pipeline(
        SimpleImputer(missing_values="", strategy="most_frequent"),
        OneHotEncoder(handle_unknown="ignore"),
    )
    steps = [("city", cities, [0]), ("size", OrdinalEncoder(), [1]), ("k", OneHotEncoder(), [2])]
    pipeline = make_pipeline(
        ColumnTransformer(steps, remainder="passthrough"), LogisticRegression()
    )
    pipeline.fit(table(60, ["Oslo", "Köln", "Lima", ""]), random.choice(["no", "sí", "maybe"], 60))
    kinds = StringTensorType, StringTensorType, Int64TensorType, FloatTensorType
    types = [(name, kind([None, 1])) for name, kind in zip("abcd", kinds, strict=True)]
    proto = to_onnx(pipeline, initial_types=types)
    model = castnn.compile(proto, shapes=dict.fromkeys("abcd", (range(1, 33), 1)), **QUICK)

    rows = table(20, ["Oslo", "Köln", "Rome", ""])
    feed = {x.name: rows[:, [k]].astype(x.dtype) for k, x in enumerate(model.inputs)}
    labels, scores = model.run(feed)
    assert labels.tolist() == pipeline.predict(rows).tolist()
    assert_close(scores, pipeline.predict_proba(rows))
    assert model.outputs[1].labels == tuple(pipeline.classes_)
    theirs = reference(proto, feed)[1]
    assert model.outputs[1].as_dicts(scores) == [pytest.approx(row, abs=1e-6) for row in theirs]


@pytest.mark.filterwarnings("ignore::FutureWarning")  # the exporter's
@pytest.mark.parametrize(("kind", "classes"), [(SVC, 2), (SVC, 3), (LinearSVC, 2)])
def test_classifiers_give_their_classes_by_name(kind, classes):
    x = np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32)
    fitted = kind().fit(x, np.array(["z", "é", "a b"])[x[:, :classes].argmax(1)])
    model = castnn.compile(to_onnx(fitted, x), shapes={"X": x.shape}, **QUICK)
    assert model(x)[0].tolist() == fitted.predict(x).tolist()


@pytest.mark.filterwarnings("ignore::castnn.CompileNote")
def test_a_text_classifier_takes_tokens_as_its_refusal_advises():
    texts = ["The cat sat on the mat", "Dogs run far", "The dog sat", "cats and dogs run", "A mat"]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2))
    pipeline = make_pipeline(vectorizer, MultinomialNB()).fit(texts, list("abbca"))
    proto = to_onnx(pipeline, initial_types=[("text", StringTensorType([None, 1]))])
    with pytest.raises(castnn.CompileError, match="cuts text into tokens") as refusal:
        castnn.compile(proto, shapes={"text": (range(1, 9), 1)}, **QUICK)
    advice = re.search(r"shapes=(\{.*\})", str(refusal.value))[1]
    model = castnn.compile(proto, shapes=eval(advice), **QUICK)

    documents = ["the DOG sat on a log", "unheard of", "Cats run far, the cat sat"]
    rows = [vectorizer.build_tokenizer()(text.lower()) for text in documents]
    width = max(map(len, rows))
    labels, scores = model([row + [""] * (width - len(row)) for row in rows])
    assert labels.tolist() == pipeline.predict(documents).tolist()
    assert_close(scores, pipeline.predict_proba(documents))
