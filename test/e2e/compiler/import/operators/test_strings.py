"""Strings are moved, compared and looked up, whether the model knows them or not."""

import re

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from cases.strings import KNOWN, UNKNOWN, StringGraph, strings, tensor, text_model
from harness import NATIVE, RunError, assert_outputs_close, check_ranges, reference, refusal
from harness.builds import quick

INVALID_VALUE = 11


def ints(*values):
    return np.array(values, np.int64)


def add_movers(g):
    x, y = g.words(4), g.words(4)
    same = g.Equal(x, y)
    listed = g.Constant(value_strings=KNOWN[:4])
    g.output(same, g.Equal(x, listed), g.Identity(y), g.Where(same, listed, y))
    g.output(g.Equal(g.Transpose(x), g.Constant(value_string="blue")), g.Shape(x))
    both = g.Concat(x, g.Expand(strings("own"), g.Shape(y)), y, axis=0)
    g.output(both, g.Reshape(x, ints(-1)), g.Tile(x, ints(1, 2)), g.Gather(x, ints(3, 0), axis=1))
    g.output(
        g.Slice(y, ints(3), ints(0), ints(1), ints(-2)), *g.Split(x, ints(1, 3), axis=1, outputs=2)
    )
    g.output(g.Compress(g.Flatten(x, axis=0), g.Reshape(g.Not(same), ints(-1))))
    g.output(g.Gather(strings(*KNOWN), g.choices(2, range(len(KNOWN)), np.int64)))
    g.output(g.Cast(g.Unsqueeze(x, ints(0)), to=onnx.TensorProto.STRING))
    g.output(g.ConcatFromSequence(g.SequenceConstruct(x, y), axis=1))
    g.ml("ArrayFeatureExtractor", x, ints(2, 1))
    distinct, _, _, counts = g.Unique(g.Reshape(x, ints(-1)), sorted=0, outputs=4)
    g.output(distinct, counts)


def add_encoders(g):
    x = g.words(3)
    far_apart = [-(2**63), -5, 0, 3, 10**6, 2**40, 2**63 - 1]
    numbers = g.choices(5, [*far_apart, 1, 2, 4, -(2**63) + 1, 2**32 + 3], np.int64)
    reals = g.choices(5, [np.nan, -np.nan, 0.0, -0.0, 1.5, 1e-40, np.inf, -1.5, 7], np.float32)
    keys = [
        (x, "strings", KNOWN),
        (numbers, "int64s", far_apart),
        (numbers, "int64s", [4, 2, 3, 0, -1, -5, 9]),
        (reals, "floats", [np.nan, 0.0, 1.5, np.inf, -2.0, 7.0, 8.0]),
    ]
    values = {
        "strings": [text + "!" for text in KNOWN],
        "int64s": far_apart[::-1],
        "floats": g.floats(len(KNOWN)),
    }
    for operand, kind, listed in keys:
        for other, given in values.items():
            g.ml("LabelEncoder", operand, **{f"keys_{kind}": listed, f"values_{other}": given})
    doubles = g.choices(2, [np.nan, 0.1, np.float32(0.1), -0.0], np.float64)
    g.ml(
        "LabelEncoder",
        doubles,
        keys_tensor=tensor([0.1, np.nan, 0], np.float64),
        values_tensor=tensor(["tenth", "none", "zero"], object),
        default_tensor=tensor(["other"], object),
    )
    for operand in (x, numbers):
        lists = {"cats_strings": KNOWN, "cats_int64s": far_apart}
        g.ml("CategoryMapper", operand, **lists, default_int64=-7, default_string="?")
    g.ml("OneHotEncoder", x, cats_strings=KNOWN[::-1])
    g.ml("OneHotEncoder", numbers, cats_int64s=far_apart)
    g.ml(
        "OneHotEncoder",
        g.choices(2, [0.9, -1.2, 3, 2.5, np.nan], np.float32),
        cats_int64s=[3, 0, -1],
    )
    g.ml("OneHotEncoder", g.choices(2, KNOWN), cats_strings=KNOWN, zeros=0)
    g.ml("LinearClassifier", g.rows(3), coefficients=g.floats(3, 3), intercepts=g.floats(3),
         classlabels_strings=KNOWN[2:5])  # fmt: skip


def add_grams(g):
    pool = [0, 1, 2, 0, 1, 1, 1, 2, 3, 3, 0, 0, 1, 1, 2, 3, 0, 1, 1, 1]
    common = {"ngram_counts": [0, 3, 11], "ngram_indexes": g.random.permutation(10).tolist()}
    words = g.choices(40, KNOWN[:4] + UNKNOWN[:1])
    numbers = g.choices(40, [0, 1000, 2000, 3000, 1], np.int32)
    pools = {
        words: {"pool_strings": [KNOWN[k] for k in pool]},
        numbers: {"pool_int64s": [1000 * k for k in pool]},
        g.Reshape(words, ints(-1)): {"pool_strings": [KNOWN[k] for k in pool]},
    }
    settings = [("TF", 1, 3, 0), ("TFIDF", 2, 3, 2), ("IDF", 1, 2, 50)]
    for (x, listed), (mode, least, most, skip) in zip(pools.items(), settings, strict=True):
        lengths = {"min_gram_length": least, "max_gram_length": most, "max_skip_count": skip}
        g.output(
            g.TfIdfVectorizer(x, mode=mode, weights=g.floats(10), **lengths, **listed, **common)
        )


def test_against_onnx_runtime(build, target):
    g = StringGraph()
    add_movers(g)
    add_encoders(g)
    add_grams(g)
    check_ranges(build, g, quick(target))


def test_optimized_lookups_in_a_large_vocabulary(build):
    g = StringGraph(ml_opset=2, rows=300)
    vocabulary = [f"word{k}" for k in range(5000)]
    x = g.choices(7, vocabulary + [f"other{k}" for k in range(2000)])
    g.ml("LabelEncoder", x, keys_strings=vocabulary, values_int64s=list(range(5000)))
    g.ml("LabelEncoder", x, keys_strings=vocabulary[::50], values_strings=vocabulary[1::50])
    g.ml("LabelEncoder", x, keys_strings=vocabulary * 2, values_int64s=list(range(10000)))
    g.output(g.Identity(x), g.Equal(g.Reshape(x, ints(-1, 1)), g.Slice(x, ints(0), ints(1))))
    check_ranges(build, g, NATIVE)


def test_the_first_label_encoder_and_stop_words(build):
    g = StringGraph(ml_opset=1)
    g.ml("LabelEncoder", g.words(2), classes_strings=KNOWN, default_int64=99)
    g.ml("LabelEncoder", g.choices(2, range(-1, 9), np.int64), classes_strings=KNOWN)
    for words in (g.choices(2, ["a", "the", "The", "cat"]), g.choices(1, ["a", "the"])):
        for shape in (ints(-1), ints(1, -1)):
            row = g.Reshape(words, shape)
            g.output(g.StringNormalizer(row, stopwords=["the", "a"], is_case_sensitive=1))
    bundle = build(g, quick(NATIVE), *g.options)
    for size in g.sizes_to_try():
        feed = g.feed_at(**size)
        assert_outputs_close(bundle.run(feed), reference(g, feed))


def test_control_flow_padding_and_repeated_keys(build):
    model = text_model(
        "(string[3] x, bool flag, int64 trips) => (chosen, last, all, padded, coded)",
        """own = Constant<value = string[3] {"a", "b", "c"}>()
        chosen = If(flag) <then_branch = t () => (y) { y = Identity(x) },
                           else_branch = e () => (y) { y = Identity(own) }>
        turn = Constant<value_ints = [1, 2, 0]>()
        last, all = Loop(trips, , x) <body = b (i, go, v) => (go, next, v) {
            next = Gather(v, turn) }>
        pads = Constant<value_ints = [1, 0]>()
        padded = Pad(x, pads)
        coded = ai.onnx.ml.LabelEncoder<keys_strings = ["b", "z", "b"],
                                        values_int64s = [1, 2, 3]>(x)""",
    )
    bundle = build(model, quick(NATIVE), "--bound=4")
    x = strings("u", "b", "v")
    for flag in (True, False):
        results = bundle.run({"x": x, "flag": np.array(flag), "trips": np.int64(2)})
        assert [result.tolist() for result in results] == [
            ["u", "b", "v"] if flag else ["a", "b", "c"],
            ["v", "u", "b"],
            [["u", "b", "v"], ["b", "v", "u"]],
            ["", "u", "b", "v"],
            [-1, 3, -1],
        ]


def test_an_unknown_category_fails_a_strict_encoder(build, target):
    node = 'ai.onnx.ml.OneHotEncoder<cats_strings = ["a", "b"], zeros = 0>'
    model = text_model("(string[n] x) => (y)", f"[city] y = {node}(x)")
    bundle = build(model, quick(target), "--dim=n=0..40")
    assert bundle.run({"x": strings("b")})[0].tolist() == [[0, 1]]
    assert bundle.run({"x": strings()})[0].shape == (0, 2)
    with pytest.raises(RunError, match=r"city.*a value is invalid") as failure:
        bundle.run({"x": strings("a", "c")})
    assert failure.value.status == INVALID_VALUE


GRAMS = 'mode = "TF", min_gram_length = 1, max_gram_length = 2, pool_strings = ["a", "b", "a"]'


@pytest.mark.parametrize(
    ("node", "phrase"),
    [
        ("Add(x, x)", "must be of numbers"),
        ("Less(x, x)", "must be of numbers"),
        ("ReduceMax(x)", "takes no strings"),
        ("BitCast<to = 6>(x)", "takes no strings"),
        ("Unique(x)", "does not sort strings"),
        ('ScatterElements<reduction = "max">(x, i, x)', "strings have no reduction"),
        ("Equal(x, i)", "must be string like an earlier one"),
        ('Constant<value = string[3] {"a"}>()', "holds 1 strings"),
        ("ai.onnx.ml.LabelEncoder<keys_int64s = [1], values_int64s = [2]>(x)", "keys of the type"),
        ("ai.onnx.ml.LabelEncoder<keys_int64s = [1], values_int64s = [2, 3]>(i)", "but 2 values"),
        ("ai.onnx.ml.LabelEncoder<keys_int64s = [1]>(i)", "one list of values"),
        ("ai.onnx.ml.OneHotEncoder(x)", "either 'cats_strings' or"),
        ('ai.onnx.ml.DictVectorizer<string_vocabulary = ["a"]>(x)', "must be a map"),
        (f"TfIdfVectorizer<{GRAMS}, ngram_counts = [0, 9], ngram_indexes = [0]>(x)", "must rise"),
        (f"TfIdfVectorizer<{GRAMS}, ngram_counts = [0, 1], ngram_indexes = [0]>(x)", "has 1 val"),
        (f"TfIdfVectorizer<{GRAMS}, ngram_counts = [0, 2], ngram_indexes = [0, 1]>(x)", "2-grams"),
        (f"TfIdfVectorizer<{GRAMS}, ngram_counts = [0], ngram_indexes = [0, 1, 2]>(x)", "twice"),
    ],
)
def test_refusals(node, phrase, tmp_path):
    model = text_model("(string[2] x, int64[2] i) => (y)", f"y = {node}")
    assert phrase in refusal(model, tmp_path / "net")


def test_a_session_keeps_no_strings(tmp_path):
    model = text_model("(string[2] x) => (y)", "y = Identity(x)")
    assert "leave out its --state" in refusal(model, tmp_path / "net", "--state=x=y")


def test_the_caller_can_supply_what_a_bundle_does_not_compute(build, tmp_path):
    model = text_model(
        "(string[n] x, string[2] tail, int64[2] i) => (a, b, count, c, d)",
        """lower = StringNormalizer<case_change_action = "LOWER">(x)
        parts, n = StringSplit(lower)
        joined = StringConcat(tail, tail)
        matches = RegexFullMatch<pattern = "a+">(tail)
        digits = Cast<to = 8>(i)
        word = Constant<value = string {"7"}>()
        a = Equal(parts, word)  b = Concat<axis = 0>(joined, digits)  count = Neg(n)
        c = Not(matches)  d = Identity(tail)""",
    )
    message = refusal(model, tmp_path / "refused", "--dim=n=1..3")
    assert "makes new strings" in message and "lower" not in message
    advice = re.findall(r"--shape \S+", message)
    assert "--shape parts=1..3x1..256" in advice
    bundle = build(model, quick(NATIVE), "--dim=n=1..3", *" ".join(advice).split())

    feed = {"x": strings("A 7", "7 b"), "tail": strings("7", "aa"), "i": ints(77, 5)}
    evaluator = ReferenceEvaluator(onnx.parser.parse_model(model))
    names = [entry["name"] for entry in bundle.manifest["inputs"]]
    assert names == ["tail", "parts", "n", "joined", "matches", "digits"]
    supplied = dict(zip(names, evaluator.run(names, feed), strict=True))
    got = bundle.run(
        {k: x.astype(object) if x.dtype.kind == "U" else x for k, x in supplied.items()}
    )
    assert [x.tolist() for x in got] == [x.tolist() for x in evaluator.run(None, feed)]
