"""Decoders, streaming state, named models, and the caller's buffers in Python."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import castnn
import numpy as np
import pytest

from cases.tiny_decoder import EMBEDDING, WORDS, decoder, encoder, expected_logits
from harness import Graph, assert_close

pytestmark = [
    pytest.mark.filterwarnings("ignore::castnn.CompileNote"),
    pytest.mark.usefixtures("module_cache"),
]
QUICK = {"target": "generic", "options": ["--cxxflags=-O0"]}
TOKENS = [7, 3, 49, 0, 12, 8, 30]


@pytest.fixture
def model():
    return castnn.compile(decoder().model(), kv_cache=8, **QUICK)


def check_next(model, count):
    start = model.length
    logits = model([TOKENS[start : start + count]])["logits"]
    assert_close(logits, expected_logits(decoder(), TOKENS)[:, start : start + count], 1e-4)
    assert logits.base.nbytes == logits.nbytes
    assert model.length == start + count


def test_a_conversation(model):
    assert (model.capacity, model.input_shapes) == (8, [{"input_ids": (1, range(1, 9))}])
    check_next(model, 3)
    saved = model.save_state()
    check_next(model, 1)
    with pytest.raises(castnn.RunError, match="larger `kv_cache`"):
        model([TOKENS])
    check_next(model, 2)
    for tokens in (7, -1, 2**64 + 1):
        with pytest.raises(castnn.RunError, match="cannot truncate"):
            model.truncate(tokens)
    model.truncate(2)
    check_next(model, 1)
    model.reset_state()
    assert model.length == 0
    model([[1, 1, 1, 1]])
    with pytest.raises(castnn.RunError):
        model.restore_state(saved[:-1])
    model.restore_state(bytearray(saved))
    assert model.length == 3
    check_next(model, 4)


def test_each_session_and_each_pickle_has_a_cache_of_its_own(model):
    check_next(model, 2)
    other, copy = model.new_session(), pickle.loads(pickle.dumps(model))
    assert (other.length, copy.length) == (0, 2)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check_next, [model, other, copy], [1, 5, 4]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model, [[[1]]] * 4))
    assert model.length == 7


def continue_in_child(model, saved):
    with pytest.raises(RuntimeError, match="stayed in the parent"):
        model([[1]])
    model.restore_state(saved)
    check_next(model, 1)


def test_a_forked_child_does_not_lose_the_cache_unnoticed(model):
    check_next(model, 2)
    arguments = model, model.save_state()
    child = multiprocessing.get_context("fork").Process(target=continue_in_child, args=arguments)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_named_models():
    graph = decoder(with_context=True)
    both = castnn.compile(
        {"encoder": encoder().model(), "decoder": graph.model()},
        kv_cache=8,
        last_token=True,
        dims={"frames": range(1, 5)},
        **QUICK,
    )
    assert both.names == ["encoder", "decoder"]
    heard = both["encoder"]([[4, 5]])["heard"]
    assert_close(heard, np.tanh(EMBEDDING[[[4, 5]]]))
    both["decoder"]([TOKENS[:3]], heard)
    assert both.length == 3
    copy = pickle.loads(pickle.dumps(both["decoder"]))
    expected = expected_logits(graph, TOKENS, context=heard)[:, -1:]
    assert_close(copy([TOKENS[3:]], context=heard)[0], expected, 1e-4)
    with pytest.raises(TypeError, match="pick one"):
        both([[1]])
    with pytest.raises(TypeError, match="no decoder"):
        both["encoder"].truncate(0)
    with pytest.raises(KeyError, match="third"):
        both["third"]


def test_the_advice_for_other_names_is_pythons():
    with pytest.raises(castnn.CompileError, match=r'states=\{"past_\*": "new_\*"\}'):
        castnn.compile(decoder("past_", "new_").model(), kv_cache=8)


def test_a_streaming_model_keeps_the_state_that_a_call_leaves_out():
    g = Graph()
    (total,) = g.Add(g.input([2], "sum.in"), g.input([2], "x"), outputs=["sum.out"])
    g.output(total, *g.Neg(total, outputs=["y"]))
    model = castnn.compile(g.model(), states={"*.in": "*.out"}, **QUICK)
    assert [model([1, 2])["y"].tolist() for _ in range(2)] == [[-1, -2], [-2, -4]]
    saved, own = model.save_state(), np.float32([10, 20])
    assert list(dict(model(own, [1, 1], out={"sum.out": own}))) == ["sum.out", "y"]
    assert own.tolist() == [11, 21]
    assert model(x=[0, 0])[0].tolist() == [-2, -4]
    model.reset_state()
    assert model(x=[1, 1])[0].tolist() == [-1, -1]
    model.restore_state(saved)
    assert model(x=[1, 1])[0].tolist() == [-3, -5]


def test_the_callers_buffers(model):
    expected = expected_logits(decoder(), TOKENS)
    exact, large = np.empty((1, 2, WORDS), np.float32), np.empty(1000, np.float32)
    assert model([TOKENS[:2]], out=exact)[0] is exact
    (part,) = model.run({"input_ids": [TOKENS[2:3]]}, out=[large])
    assert np.shares_memory(part, large)
    assert_close(np.concatenate([exact, part], axis=1), expected[:, :3], 1e-4)

    read_only = np.frombuffer(bytes(4000), np.float32)
    for out, error, message in [
        (large[:10], castnn.RunError, "bytes"),
        (large[::2], ValueError, "row-major"),
        (read_only, ValueError, "writeable"),
        (np.empty(1000), TypeError, "is float64"),
        ({"logit": large}, TypeError, "the run gives"),
        ([large, large], TypeError, "got 2 buffers"),
    ]:
        with pytest.raises(error, match=message):
            model([[1]], out=out)
    assert model.length == 3


def test_an_input_may_be_called_out():
    g = Graph()
    g.output(*g.Neg(g.input([1], "out"), outputs=["y"]))
    model = castnn.compile(g.model(), **QUICK)
    outputs = pickle.loads(pickle.dumps(model(out=[2])))
    assert outputs["y"].tolist() == [-2]
    with pytest.raises(KeyError, match="no output 'z'"):
        outputs["z"]
    with pytest.raises(TypeError, match="keeps no state"):
        model.save_state()
