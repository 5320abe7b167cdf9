"""The Python package."""

import multiprocessing
import pickle
import sys
import threading
import time
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor

import castnn
import castnn.backend
import ml_dtypes
import numpy as np
import onnx
import onnx.backend.test
import pytest

from harness import CASTNN, NATIVE, Graph, assert_close, compile_model

pytestmark = pytest.mark.usefixtures("module_cache")


WEIGHTS = Graph().normal(512, 512)


@pytest.fixture(scope="module")
def dense():
    g = Graph()
    x = g.input([1, 512], "x", declared=["rows", 512])
    g.output(g.Mul(g.MatMul(x, WEIGHTS), g.input([], "gain")))
    return castnn.compile(g.model(), dims={"rows": [2, 1024]}, constants={"gain": 2}, threads=2)


def check_dense(model, rows=2, seed=0):
    x = Graph(seed=seed).normal(rows, 512)
    assert_close(model(x)[0], 2 * x @ WEIGHTS, 1e-4)


def test_inputs_in_any_form(dense):
    x = Graph().normal(2, 512)
    (result,) = dense(x)
    assert_close(result, 2 * x @ WEIGHTS, 1e-4)
    for same in [np.asfortranarray(x), x.astype(">f4"), x.tolist()]:
        assert np.array_equal(dense(x=same)[0], result)


def test_wrong_inputs_leave_the_model_usable(dense):
    with pytest.raises(TypeError, match="float64, and must be float32"):
        dense(np.zeros((2, 512)))
    with pytest.raises(TypeError, match=r"takes \['x'\]"):
        dense(y=0)
    with pytest.raises(castnn.RunError, match=r"\[1024, 512\]"):
        dense(np.zeros((3, 512), np.float32))
    check_dense(dense)


def test_nothing_is_copied(dense):
    x = np.ones((1024, 512), np.float32)
    tracemalloc.start()
    (result,) = dense(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.nbytes <= peak < 1.1 * result.nbytes


def test_threads_share_a_model(dense):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: check_dense(dense, 1024, seed), range(8)))


def test_a_run_releases_the_gil(dense, monkeypatch):
    x, run, inside, seen = np.ones((1024, 512), np.float32), dense._chosen._run, [], []

    def marked(*arguments):
        inside.append(True)
        status = run(*arguments)
        inside.clear()
        return status

    def call_until_seen():
        for _ in range(200):
            if not seen:
                dense(x)

    # With so long an interval, this thread gets the GIL only when the other gives it up.
    monkeypatch.setattr(dense._chosen, "_run", marked)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    worker = threading.Thread(target=call_until_seen)
    worker.start()
    while worker.is_alive():
        seen += inside
        time.sleep(0.001)
    sys.setswitchinterval(interval)
    assert seen


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_other_processes_need_no_compiler(dense, start, monkeypatch, tmp_path):
    check_dense(dense, 1024)
    monkeypatch.setenv("CASTNN_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    child = multiprocessing.get_context(start).Process(target=check_dense, args=(dense, 1024))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_cache_follows_the_side_file(tmp_path, monkeypatch):
    def save(offset):
        g = Graph()
        g.output(g.Add(g.input([300]), np.arange(300, dtype=np.float32) + offset))
        (tmp_path / "side").unlink(missing_ok=True)
        onnx.save(g.model(), tmp_path / "m.onnx", save_as_external_data=True, location="side")
        return castnn.compile(tmp_path / "m.onnx")

    first, second = save(1), save(2)
    monkeypatch.setenv("PATH", "")  # no C++ compiler from here on
    again = save(1)
    assert [model(np.zeros(300, np.float32))[0][0] for model in (first, second, again)] == [1, 2, 1]


def test_cache_follows_the_working_folder_and_mends_an_entry(tmp_path, monkeypatch):
    g = Graph()
    g.output(g.Add(g.input(np.array([0]), "x"), g.input(np.array([0]), "offset")))

    def compile_in(folder):
        monkeypatch.chdir(folder)
        options = ["--const", "offset=offset.npy", "--cxxflags=-O0"]
        return castnn.compile(g.model(), target="generic", options=options)

    for offset in (1, 2):
        (tmp_path / str(offset)).mkdir()
        np.save(tmp_path / f"{offset}/offset.npy", [offset])
        model = compile_in(tmp_path / str(offset))
        assert model([10])[0].tolist() == [10 + offset]
    (model.folder / "libmodel.so").unlink()
    assert compile_in(tmp_path / "2")([10.0])[0].tolist() == [12]
    with pytest.raises(TypeError, match="cannot hold"):
        model([0.5])


def test_cache_keeps_no_build_of_a_model_that_changed_meanwhile(tmp_path, monkeypatch):
    def save(op, name):
        g = Graph()
        g.output(g.node(op, g.input([1])))
        onnx.save(g.model(), tmp_path / name)

    wrapper = tmp_path / "castnn"
    wrapper.write_text(f'#!/bin/sh\nsleep 0.02\nmv newer.onnx m.onnx\nexec "{CASTNN}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CASTNN", str(wrapper))
    monkeypatch.chdir(tmp_path)
    save("Neg", "newer.onnx")
    for expected in (-1, 1):
        save("Abs", "m.onnx")
        model = castnn.compile("m.onnx", target="generic", options=["--cxxflags=-O0"])
        assert model([1])[0] == expected


def test_one_string_is_not_taken_for_a_list_of_letters():
    with pytest.raises(TypeError, match="list of strings"):
        castnn.compile(b"", outputs="xy")


def test_a_compiler_that_is_not_there(monkeypatch):
    monkeypatch.setenv("CASTNN", "no-such-castnn")
    with pytest.raises(FileNotFoundError, match="no-such-castnn"):
        castnn.compile(b"")


def test_load_sees_a_rebuilt_bundle_and_pickles_external_weights(tmp_path):
    models = []
    for factor in (2, 3):
        g = Graph()
        g.output(g.MatMul(g.input([1, 40]), factor * np.eye(40, dtype=np.float32)))
        compile_model(g, tmp_path / "bundle", NATIVE, "--weights", "external")
        models.append(castnn.load(tmp_path / "bundle"))
    models.append(pickle.loads(pickle.dumps(models[1])))
    assert [model(np.ones((1, 40), np.float32))[0][0, 0] for model in models] == [2, 3, 3]
    with pytest.raises(RuntimeError, match="has changed"):
        pickle.dumps(models[0])


def test_load_checks_the_weights_unless_told_not_to(tmp_path):
    g = Graph()
    g.output(g.Add(g.input([32]), np.arange(32, dtype=np.float32)))
    options = ["--cxxflags", "-O0 -DCASTNN_EXTERNAL_WEIGHTS"]
    weights = compile_model(g, tmp_path / "net", NATIVE, *options).folder / "net_weights.bin"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(castnn.RunError, match=r"net_weights\.bin: damaged"):
        castnn.load(weights.parent)
    (y,) = castnn.load(weights.parent, check_weights=False)([0] * 32)
    assert y.tolist() == [*range(31), 0]


def test_packed_types_and_sizes_that_depend_on_the_data():
    g = Graph(opset=21)
    nibbles = np.array([-8, 0, 7, 0, -1], ml_dtypes.int4)
    wide = g.Cast(g.input(nibbles), to=onnx.TensorProto.FLOAT)
    g.output(g.NonZero(wide), g.Cast(wide, to=onnx.TensorProto.INT4))
    positions, same = castnn.compile(g.model())(nibbles)
    assert positions.tolist() == [[0, 2, 4]]
    assert (same.dtype, same.tolist()) == (nibbles.dtype, nibbles.tolist())


def test_refusal_is_an_exception():
    g = Graph()
    g.output(g.Unheard(g.input([1])))
    with pytest.raises(castnn.CompileError, match="Unheard"):
        castnn.compile(g.model())


@pytest.mark.filterwarnings("ignore")  # ONNX's test generators overflow on purpose
def test_onnx_test_runner_drives_the_backend():
    cases = onnx.backend.test.BackendTest(castnn.backend).test_cases["OnnxBackendNodeModelTest"]
    names = ["test_conv_with_strides_padding_cpu", "test_reshape_negative_dim_cpu"]
    result = unittest.TestResult()
    unittest.TestSuite(map(cases, names)).run(result)
    assert (result.testsRun, result.failures, result.errors, result.skipped) == (2, [], [], [])


def test_backend_runs_one_node():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert castnn.backend.run_node(node, [np.int32([5, 7]), np.int32(2)])["c"].tolist() == [3, 5]
