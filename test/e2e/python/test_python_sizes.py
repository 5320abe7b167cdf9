"""Ranges of sizes in the Python package, and messages that name its arguments."""

import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import castnn
import numpy as np
import pytest
from castnn._advice import in_python

from harness import Graph, assert_close

WEIGHTS = Graph().normal(8, 64)

pytestmark = pytest.mark.usefixtures("module_cache")


def compile_quickly(graph, options=(), **arguments):
    options = ["--cxxflags=-O0", *options]
    return castnn.compile(graph.model(), target="generic", options=options, **arguments)


def dense():
    g = Graph()
    g.output(g.MatMul(g.input([1, 8], "x", declared=["rows", 8]), WEIGHTS))
    return g


def check_dense(model, rows):
    x = Graph(seed=rows).normal(rows, 8)
    assert_close(model(x)[0], x @ WEIGHTS, 1e-4)


def sums(**declared):
    g = Graph()
    for name, shape in declared.items():
        g.output(g.ReduceSum(g.input([1] * len(shape), name, declared=shape), keepdims=0))
    return g


def refusal(graph, **arguments):
    with pytest.raises(castnn.CompileError) as error:
        compile_quickly(graph, **arguments)
    return str(error.value)


@pytest.fixture(scope="module")
def wide():
    return compile_quickly(dense(), dims={"rows": range(100_001)}, threads=1)


def test_any_size_in_the_range_from_any_thread(wide):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: check_dense(wide, rows), [0, 1, 1, 700, 7, 33] * 8))
    check_dense(pickle.loads(pickle.dumps(wide)), 5)


def test_a_model_says_what_its_ranges_are(wide):
    assert wide.input_shapes == [{"x": (range(100_001), 8)}]
    assert wide.inputs[0].shape == (100_000, 8)
    assert "x: float32[range(0, 100001), 8]" in repr(wide)


def test_outputs_take_their_real_size(wide):
    x = np.ones((500, 8), np.float32)
    tracemalloc.start()
    (result,) = wide(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 500 * 64 * 4 == result.nbytes <= peak < 1.1 * result.nbytes


def test_a_size_outside_the_range_leaves_the_model_usable(wide):
    check_dense(wide, 3)
    for _ in range(2):
        with pytest.raises(castnn.RunError, match=r"axis 0 of input 'x' .* 0\.\.100000") as error:
            wide(np.zeros((100_001, 8), np.float32))
        assert error.value.status == 5
    check_dense(wide, 3)


def test_the_cache_tells_ranges_apart(monkeypatch):
    ranges = [range(2, 9), range(2, 9, 2)]
    folders = [compile_quickly(dense(), dims={"rows": rows}).folder for rows in ranges]
    monkeypatch.setenv("PATH", "")  # no C++ compiler from here on
    for rows, folder in zip(ranges, folders, strict=True):
        model = compile_quickly(dense(), dims={"rows": rows[::-1]})
        assert (model.folder, model.input_shapes) == (folder, [{"x": (rows, 8)}])


@pytest.mark.parametrize(
    ("arguments", "listed"),
    [
        ({"dims": {"rows": [np.int64(1), range(4, 13, 4)]}}, [1, range(4, 13, 4)]),
        ({"dims": {"rows": range(1, 4, 2)}}, [1, 3]),
        ({"shapes": {"x": [np.array([2, 8]), (range(3, 6), 8)]}}, [2, range(3, 6)]),
    ],
)
def test_lists_of_sizes_and_ranges(arguments, listed):
    model = compile_quickly(dense(), **arguments)
    assert model.input_shapes == [{"x": (rows, 8)} for rows in listed]
    for rows in np.hstack(listed):
        check_dense(model, rows)


def test_a_library_that_cannot_tell_its_output_shapes():
    """As those of release 0.1.0."""
    renamed = ["--cxxflags=-Dmodel_output_shapes=model_other"]
    model = compile_quickly(dense(), renamed, dims={"rows": [2, 5]})
    for loaded in (castnn.load(model.folder), pickle.loads(pickle.dumps(model))):
        assert not loaded._chosen.output_shapes
        check_dense(loaded, 2)
        check_dense(loaded, 5)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"dims": {"rows": range(5, 5)}}, ValueError, "dims['rows']: range(5, 5) holds no size"),
        ({"shapes": {"x": (range(1, 9, 2), 8)}}, ValueError, "start at a multiple of its step"),
        ({"shapes": {"x": range(1, 9)}}, TypeError, "a size for each axis"),
        ({"shapes": {"x": ([1, 2], 8)}}, TypeError, "list whole shapes"),
        ({"shapes": {"x": (None, 8)}}, castnn.CompileError, "`shapes`: 'None' is no size"),
        ({"dims": {"rows": range(-1, 4)}}, castnn.CompileError, "`dims`: '-1' is not"),
        ({"dims": {"row": 2}}, castnn.CompileError, "`dims`: the model has no"),
        ({"constants": {"y": 2}}, castnn.CompileError, "`constants`: the model has no"),
        ({"precision": "fp8"}, castnn.CompileError, "`precision`: 'fp8' is not"),
    ],
)
def test_wrong_arguments(arguments, kind, message):
    with pytest.raises(kind, match=re.escape(message)) as error:
        compile_quickly(dense(), **arguments)
    assert "--" not in str(error.value)


def test_an_option_that_the_call_spelt_out_keeps_its_name():
    assert "--dim: the model has no" in refusal(dense(), options=["--dim=row=2"])


def test_the_advice_on_unknown_sizes_works_when_pasted():
    inputs = {"a": ["batch", "past + new"], "it's x": [2, None], "b": ["batch", "n"], "c": [None]}
    g = sums(**inputs)
    message = refusal(g, dims={"batch": range(2, 9, 2)}, shapes={"c": (range(1, 4),)})
    assert "--" not in message
    model = compile_quickly(g, **eval(f"dict({message.rpartition('as in ')[2]})"))
    shapes = {"a": (4, 7), "it's x": (2, 30), "b": (4, 1), "c": (3,)}
    assert model.run({k: np.ones(v, np.float32) for k, v in shapes.items()}) == [28, 60, 4, 3]


def test_the_advice_on_constants_and_outputs():
    g = Graph()
    g.output(g.Unsqueeze(g.input([6], "x"), g.input(np.array([1]), "new axes")))
    assert refusal(g).endswith('constants={"new axes": VALUE}')
    g = Graph()
    x = g.input([1])
    g.output(g.Unheard(*g.Neg(x, outputs=["it's a"]), *g.Abs(x, outputs=["b"])))
    assert refusal(g).endswith("""use outputs=["it's a", "b"]""")


def test_shapes_targets_and_precisions_as_people_type_them():
    arguments = {"shapes": {"x": "[1..3, 8]"}, "precision": "Float32", "target": "Generic"}
    check_dense(castnn.compile(dense().model(), options=["--cxxflags=-O0"], **arguments), 2)


def test_a_note_names_the_argument():
    with pytest.warns(castnn.CompileNote, match=r'dims=\{"rows": .+\} changes that'):
        compile_quickly(dense())


@pytest.mark.parametrize(
    ("said", "rewritten"),
    [
        (
            "add --shape x=Nx3 with a size for N, or --shape x=0x3",
            'add shapes={"x": (N, 3)} with a size for N, or shapes={"x": (0, 3)}',
        ),
        ("--shape gives 2x3, but --const gives 3", "`shapes` gives 2x3, but `constants` gives 3"),
        ("--dim n=1,2..8/2, say", 'dims={"n": [1, range(2, 9, 2)]}, say'),
        ("add --camera x=0; or not", 'add options=["--camera", "x=0"]; or not'),
        ("add --state 'h*=n*' or --kv-cache N", 'add states={"h*": "n*"} or kv_cache=N'),
        (
            "change --cxx, or use --target generic",
            'change --cxx in `options`, or use target="generic"',
        ),
        (
            "(`castnn compile --emit source` skips this)",
            "(`castnn compile --emit source` skips this)",
        ),
        ("c++ --target=arm -Wl,--as-needed", "c++ --target=arm -Wl,--as-needed"),
    ],
)
def test_other_advice(said, rewritten):
    assert in_python(said) == rewritten
