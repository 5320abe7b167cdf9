"""The subcommands that run a model: `run`, `verify` and `bench`."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import NATIVE, ROOT, TARGETS, Graph, assert_close, castnn, compile_model, reference
from harness.builds import quick

DIGITS = ROOT / "samples/digits/digits.onnx"
QUICK = ["--target=generic", "--cxxflags=-O0"]


def save(graph, path):
    onnx.save(graph.model(), path)
    return path


def save_tensor(array, path):
    path.parent.mkdir(exist_ok=True)
    onnx.save_tensor(numpy_helper.from_array(array), path)


@pytest.fixture(scope="module")
def doubler(tmp_path_factory):
    g = Graph()
    x = g.input([2, 3, 4], "samples")
    g.output(*g.Add(x, x, outputs=["../twice"]), *g.Neg(x, outputs=["___twice"]))
    return compile_model(g, tmp_path_factory.mktemp("doubler") / "bundle").folder


@pytest.mark.parametrize("form", ["fortran", "big-endian", "version 2", "float64", "TensorProto"])
def test_run_reads_each_form_of_file(doubler, tmp_path, form):
    x, path = Graph().normal(2, 3, 4), tmp_path / "x"
    if form == "TensorProto":
        save_tensor(x, path)
    else:
        stored = x.astype({"big-endian": ">f4", "float64": ">f8"}.get(form, x.dtype))
        stored = np.asfortranarray(stored) if form == "fortran" else stored
        with path.open("wb") as file:
            np.lib.format.write_array(file, stored, (2, 0) if form == "version 2" else None)
    done = castnn("run", doubler, "--input", path, "-o", tmp_path / "out", "--json")
    files = [output["file"] for output in json.loads(done.stdout)["outputs"]]
    assert files == [str(tmp_path / "out" / name) for name in ("___twice.npy", "___twice_2.npy")]
    assert_close(np.load(files[0]), 2 * x)
    assert_close(np.load(files[1]), -x)


@pytest.mark.parametrize(
    ("given", "array", "phrases"),
    [
        ("samples", np.zeros((2, 3, 4), np.uint8), ["uint8[2, 3, 4]", "float[2, 3, 4]"]),
        ("samples", np.full((2, 3, 4), 1e39), ["x.npy: 1.0", "no value of the type float"]),
        ("samples", np.zeros((2, 3), np.float32), ["float[2, 3],", "float[2, 3, 4]"]),
        ("sampels", np.zeros(1), ["did you mean 'samples'"]),
        (None, np.zeros(1), ["--input samples=FILE.npy"]),
    ],
)
def test_run_explains_a_wrong_input(doubler, tmp_path, given, array, phrases):
    np.save(tmp_path / "x.npy", array)
    options = ["--input", f"{given}={tmp_path / 'x.npy'}"] if given else []
    message = castnn("run", doubler, *options, status=1).stderr
    assert all(phrase in message for phrase in phrases), message


@pytest.mark.parametrize("target_name", ["native", "arm-neon"])
def test_run_takes_unknown_sizes_from_the_file(tmp_path, target_name):
    g = Graph()
    x = g.input([3, 5], "x", declared=["rows", None])
    g.output(*g.MatMul(x, g.normal(5, 2), outputs=["y"]))
    np.save(tmp_path / "x.npy", g.feed["x"])
    options = ["--target", target_name, "--weights", "external", "--input", "x=x.npy", "-o", "."]
    castnn("run", save(g, tmp_path / "m.onnx"), *options, cwd=tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), reference(g)[0])


def test_run_widens_types_that_numpy_lacks_and_reports_a_status(tmp_path):
    g = Graph()
    table = np.array([1.5, -2, 256], ml_dtypes.bfloat16)
    g.output(*g.Gather(table, g.input(np.array([0, 0])), outputs=["y"]))
    bundle = compile_model(g, tmp_path / "bundle").folder
    np.save(tmp_path / "good.npy", [2, 0])
    np.save(tmp_path / "bad.npy", [2, 7])
    castnn("run", bundle, "--input", "good.npy", "-o", ".", cwd=tmp_path)
    assert np.load(tmp_path / "y.npy").tolist() == [256, 1.5]
    assert "256 1.5" in castnn("run", bundle, "--input", tmp_path / "good.npy").stdout
    assert "out of range" in castnn("run", bundle, "--input", tmp_path / "bad.npy", status=1).stderr


def test_run_of_a_bundle_whatever_its_name_and_surroundings(tmp_path):
    """`linux` is a macro of the C compiler."""
    g = Graph()
    g.output(*g.Add(g.input([300], "a=b"), g.normal(300), outputs=["y"]))
    options = ["--weights=external", "--cxxflags=-v", *QUICK]
    castnn("compile", save(g, tmp_path / "linux.onnx"), "-o", "net", *options, cwd=tmp_path)
    np.save(tmp_path / "day=1.npy", g.feed["a=b"])
    where = {"cwd": tmp_path, "env": {"CASTNN_WEIGHTS_DIR": tmp_path}}
    castnn("run", "net", "--input", "a=b=day=1.npy", "-o", "results", **where)
    assert_close(np.load(tmp_path / "results/y.npy"), reference(g)[0])
    assert (tmp_path / "results").stat().st_mode == (tmp_path / "net").stat().st_mode


def test_random_inputs_that_do_not_suit_are_named_as_the_cause(tmp_path):
    g = Graph()
    g.output(g.Gather(g.normal(2, 2), g.Add(g.input(np.zeros(64, np.int64)), np.int64(1))))
    assert "--input" in castnn("verify", save(g, tmp_path / "m.onnx"), *QUICK, status=1).stderr


def test_verify_against_the_evaluator():
    report = json.loads(castnn("verify", DIGITS, "--json").stdout)
    (output,) = report["checks"][0]["outputs"]
    assert report["agrees"]
    assert output["name"] == "probabilities"
    assert 0 < output["error"] < 1e-4


def test_verify_against_test_data(tmp_path):
    g = Graph()
    g.output(g.Tanh(g.input([4, 5], "x"), name="squash"))
    save(g, tmp_path / "model.onnx")
    (right,) = reference(g)
    wrong = right.copy()
    wrong[2, 3] += 0.1
    for number, expected in enumerate([right, wrong]):
        save_tensor(g.feed["x"], tmp_path / f"test_data_set_{number}" / "input_0.pb")
        save_tensor(expected, tmp_path / f"test_data_set_{number}" / "output_0.pb")
    first, second = castnn("verify", tmp_path, status=1).stdout.split("Against")[1:]
    assert " ok " in first
    assert "1 of 20 elements differ; at [2, 3]" in second
    assert "'squash' (Tanh)" in second
    assert "evaluator agrees" in second
    (tmp_path / "test_data_set_0/input_0.pb").unlink()
    assert "input 'x' takes" in castnn("verify", tmp_path, *QUICK, status=1).stderr


def test_verify_tells_rounding_from_a_fault(tmp_path):
    """The mean of squares less the square of the mean loses digits as the mean grows."""
    g = Graph()
    x = g.input([16, 64])
    for name, mean in [("touchy", 200), ("hopeless", 5000)]:
        y = g.Add(x, np.float32(mean))
        squares, average = g.ReduceMean(g.Mul(y, y), axes=[1]), g.ReduceMean(y, axes=[1])
        g.output(*g.Sub(squares, g.Mul(average, average), outputs=[name]))
    g.output(*g.Tanh(x, outputs=["calm"]), g.ArgMax(x, axis=1))
    model, samples = save(g, tmp_path / "m.onnx"), g.feed[x]

    def verdicts(*options, status):
        rows = castnn("verify", model, *QUICK, *options, status=status).stdout.splitlines()
        return [row.split("]")[1].split()[0] for row in rows if row.startswith("  ")]

    assert verdicts("--output=touchy", status=0) == ["ok"]
    assert verdicts(status=1) == ["ok", "UNDECIDED", "ok", "ok"]

    variance = samples.var(1, keepdims=True)
    save_tensor(samples, tmp_path / "data/input_0.pb")
    spoiled = [-variance, variance, 1.01 * np.tanh(samples), samples.argmax(1, keepdims=True) ^ 1]
    for number, expected in enumerate(spoiled):
        save_tensor(expected, tmp_path / f"data/output_{number}.pb")
    found = verdicts("--data", tmp_path / "data", status=1)
    assert found == ["WRONG", "UNDECIDED", "WRONG", "WRONG"]


def test_verify_names_the_first_node_that_differs(tmp_path):
    # Winograd's rounding is a real difference, which a tight enough tolerance brings out.
    g = Graph()
    late = g.input([8], "late", declared=["n"])  # The values before the last node do not need it.
    x = g.Abs(g.Neg(g.input([1, 8, 8, 8])))
    y = g.Conv(x, g.normal(8, 8, 3, 3), pads=[1] * 4, name="culprit")
    g.output(g.Max(g.Relu(g.Neg(y)), x, late))
    options = ["--conv-algorithm", "winograd", "--tolerance", "1e-9", "--dim=n=8", "--json"]
    report = json.loads(castnn("verify", save(g, tmp_path / "m.onnx"), *options, status=1).stdout)
    assert report["checks"][0]["first_difference"] == {"node": "culprit", "operator": "Conv"}


def hard_verdicts(model, *options, status):
    report = json.loads(castnn("verify", model, *QUICK, *options, "--json", status=status).stdout)
    return {entry["kind"]: entry["verdict"] for entry in report["checks"][0]["hard_inputs"]}


@pytest.mark.parametrize(
    ("leak", "kind"),
    [("own+(next-next)", "no-data pixels"), ("own+next*1e-7f", "masks")],
)
def test_verify_finds_faults_that_normal_inputs_hide(tmp_path, leak, kind):
    g = Graph()
    x, zero = g.input([1, 1, 16, 16]), np.float32(0)
    count = g.Conv(x, np.ones([1, 1, 3, 3], np.float32))
    g.output(g.Where(g.Equal(count, zero), np.float32(20), g.Tanh(count)), g.Neg(x))
    model = save(g, tmp_path / "m.onnx")
    assert "wrong" not in hard_verdicts(model, status=0).values()

    header = ROOT / "test/e2e/programs/leaky_kernel.h"
    leaky = f"--cxxflags=-include {header} -Wl,--wrap=model_run_tensors -DLEAK={leak}"
    assert hard_verdicts(model, leaky, status=1)[kind] == "wrong"


def test_verify_keeps_the_inputs_that_it_is_given(tmp_path):
    g = Graph()
    g.output(g.Relu(g.input([4, 5], "x")))
    np.save(tmp_path / "x.npy", g.feed["x"])
    options = [*QUICK, "--input", tmp_path / "x.npy", "--json"]
    report = json.loads(castnn("verify", save(g, tmp_path / "m.onnx"), *options).stdout)
    assert "hard_inputs" not in report["checks"][0]


def test_bench_profiles_every_kernel(build, tmp_path):
    bundle = build(DIGITS, NATIVE)
    options = ["--threads", 1, "--seconds", 0.02, "--profile"]
    trace = tmp_path / "trace.json"
    report = json.loads(castnn("bench", bundle.folder, *options, "--json", "--trace", trace).stdout)
    assert report["runs"] >= 3
    assert 0 < report["least_seconds"] <= report["median_seconds"] <= report["p90_seconds"]

    kernels, roofline = bundle.manifest["kernels"], report["roofline"]
    for timed, kernel in zip(report["kernels"], kernels, strict=True):
        assert (timed["nodes"], timed["flops"]) == (kernel["nodes"], kernel["flops"])
        computing = timed["flops"] / roofline["gflops"]
        moving = timed["bytes"] / roofline["gbytes_per_second"]
        least_seconds = max(computing, moving) / 1e9
        assert timed["roofline_share"] == pytest.approx(least_seconds / timed["seconds"])

    events = json.loads(trace.read_text())["traceEvents"]
    assert {event["name"] for event in events} == {kernel["name"] for kernel in kernels}
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    table = castnn("bench", bundle.folder, *options).stdout
    assert all(kernel["name"] in table for kernel in kernels)


def test_gathers_slices_and_scatters_move_only_their_rows(build):
    g = Graph()
    rows = g.Gather(g.normal(5000, 16), g.input(np.array([1, 2, 3])))
    g.output(rows, g.Neg(g.Slice(g.input([1000, 16]), np.array([0]), np.array([2]))))
    kernels = build(g, NATIVE, "--emit=source").manifest["kernels"]
    assert sorted(k["bytes_moved"] for k in kernels) == [2 * 2 * 64, 2 * 3 * 64 + 3 * 8]
    g = Graph()
    table = g.Neg(g.input([1000, 16]))
    g.output(g.ScatterND(table, g.input(np.array([[5]])), g.input([1, 16])))
    assert build(g, NATIVE, "--emit=source").manifest["kernels"][-1]["bytes_moved"] == 2 * 64 + 8


def test_a_long_profile_is_grouped_and_sorted(build):
    g = Graph()
    x = g.input([64, 32])
    for width in [32] * 10 + list(range(1, 30)):
        x = g.Softmax(x) if width == 32 else x
        g.output(x if width == 32 else g.Softmax(g.input([1, width])))
    bundle = build(g, quick(TARGETS["generic"]), "--optimize=none")
    table = castnn("bench", bundle.folder, "--threads=1", "--seconds=0.01", "--profile").stdout
    rows = [line.split() for line in table.partition("\n\n")[0].splitlines()[1:]]
    assert len(rows) == 25 and rows[-1][0] == "others"
    assert sum(int(row[1]) for row in rows) == len(bundle.manifest["kernels"])
    assert int(rows[0][1]) >= 10
    shares = [float(row[5].rstrip("%")) for row in rows[:-1]]
    assert shares == sorted(shares, reverse=True)


def test_verify_allows_for_int8_activations(tmp_path):
    g = Graph()
    codes, scales = g.random.integers(0, 256, (16, 2, 16), np.uint8), g.normal(32, scale=0.1)
    sizes = {"K": 64, "N": 16, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    g.output(g.MatMulNBits(g.input([3, 64]), codes, scales, accuracy_level=4, **sizes))
    model = save(g, tmp_path / "int4.onnx")
    assert "int8 activations cannot hold them" in castnn("verify", model, *QUICK).stdout
    castnn("verify", model, "--tolerance=1e-4", *QUICK, status=1)
