"""`run`, `bench`, `verify`, `inspect` and `tune`, on a model whose inputs have ranges of sizes."""

import json

import numpy as np
import onnx
import pytest

from cases.bundles import PROGRAMS
from harness import (
    TARGETS,
    RangedGraph,
    assert_close,
    castnn,
    compile_model,
    ops_at_bound,
    reference,
)
from harness.builds import quick
from harness.javascript import page_in_browser

QUICK = ["--target=generic", "--cxx=clang++-22", "--cxxflags=-O0"]
BRIEFLY = ["--seconds=0.001", "--threads=1"]


def save(graph, folder):
    onnx.save(graph.model(), folder / "model.onnx")
    return folder / "model.onnx"


def report_of(*arguments, status=0):
    return json.loads(castnn(*arguments, "--json", status=status).stdout)


def network():
    """It is invalid for a length of 1."""
    g = RangedGraph(batch=range(1, 9), length=range(1, 28))
    y = g.Conv(g.input(["batch", 4, "length"], "x"), g.normal(8, 4, 3), name="conv")
    g.output(*g.Mul(y, g.input(["batch", 1, 1], "gain"), outputs=["y"]))
    return g


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    g, folder = network(), tmp_path_factory.mktemp("ranges") / "net"
    return compile_model(g, folder, quick(TARGETS["generic"]), *g.options)


def files_for(feed, folder):
    for name, value in feed.items():
        np.save(folder / f"{name}.npy", value)
    return [f"--input={name}={folder / name}.npy" for name in feed]


def test_run_takes_files_of_any_size_within_the_ranges(bundle, tmp_path):
    g = network()
    for batch, length in [(1, 3), (5, 12)]:
        feed = g.feed_at(batch=batch, length=length)
        castnn("run", bundle.folder, *files_for(feed, tmp_path), "-o", tmp_path)
        assert_close(np.load(tmp_path / "y.npy"), reference(g, feed)[0])
    assert "takes float[1..8, 4, 1..27]" in castnn("run", bundle.folder, status=1).stderr


def test_a_file_does_not_replace_the_range_that_a_model_is_given(tmp_path):
    g = network()
    feed = g.feed_at(batch=2, length=12)
    command = ["run", save(g, tmp_path), *QUICK, *files_for(feed, tmp_path), "-o", tmp_path]
    castnn(*command, "--dim=length=3..12")
    assert_close(np.load(tmp_path / "y.npy"), reference(g, feed)[0])
    message = castnn(*command, "--dim=length=3..11", status=1).stderr
    assert "axis 2 of input 'x' must be in 3..11" in message


def test_bench_says_which_sizes_it_made_up_and_hides_work_that_it_does_not_know(bundle, tmp_path):
    trace = tmp_path / "trace.json"
    done = castnn("bench", bundle.folder, *BRIEFLY, "--profile", "--trace", trace, "--json")
    report = json.loads(done.stdout)
    assert report["input_shapes"] == {"x": [4, 4, 9], "gain": [4, 1, 1]}
    assert "--input-shape gain=4x1x1 --input-shape x=4x4x9" in done.stderr
    assert "FLOPs and bytes are left out" in done.stderr
    assert {*report["kernels"][0]} == {"name", "nodes", "algorithm", "seconds"}
    assert "flops" not in trace.read_text()


def test_bench_takes_sizes_from_options_and_files(bundle, tmp_path):
    command = ["bench", bundle.folder, *BRIEFLY]
    done = castnn(*command, "--input-shape=x=8x4x27", "--profile", "--json")
    report = json.loads(done.stdout)
    assert (report["input_shapes"]["gain"], done.stderr) == ([8, 1, 1], "")
    assert [k["flops"] for k in report["kernels"]] == [
        k["flops"] for k in bundle.manifest["kernels"]
    ]
    gain = files_for({"gain": np.ones((7, 1, 1), np.float32)}, tmp_path)
    assert report_of(*command, *gain)["input_shapes"]["x"] == [7, 4, 9]

    for options, message in [
        (["--input-shape=x=1x4x2000000000"], "takes float[1..8, 4, 1..27]"),
        (["--input-shape=x=1x4x1"], "not valid for x=[1, 4, 1]"),
        (["--input-shape=gian=1x1x1"], "did you mean 'gain'"),
        (["--input-shape=gain=1x1x1", *gain], "has its shape from"),
    ]:
        assert message in castnn(*command, *options, status=1).stderr


def test_verify_tries_the_ends_of_each_range_and_sizes_between(tmp_path):
    g = network()
    report = report_of("verify", save(g, tmp_path), *QUICK, *g.options)
    checks = {tuple(check["input_shapes"]["x"][::2]): check for check in report["checks"]}
    assert report["agrees"]
    assert checks.keys() > {(1, 1), (8, 1), (1, 27), (8, 27), (4, 9)}
    for (_, length), check in checks.items():
        if length == 1:
            assert check["refusals"].keys() == {"bundle", "evaluator"}
        elif length > 2:
            assert check["outputs"][0]["agrees"]
    assert {entry["verdict"] for entry in checks[4, 9]["hard_inputs"]} == {"ok"}


def test_verify_fails_if_no_size_is_valid_or_the_bundle_refuses_a_valid_one(tmp_path):
    command = ["verify", save(network(), tmp_path), *QUICK, "--dim=batch=1..2"]
    picky = f"-include {PROGRAMS}/picky_bundle.h -Wl,--wrap=model_run_tensors -DREFUSED=1"
    text = castnn(*command, "--dim=length=5", f"--cxxflags={picky}", status=1).stdout
    assert "at gain=1x1x1 x=1x4x5:\n  WRONG, only the bundle refuses" in text

    g = RangedGraph(n=range(1, 1000))
    g.output(g.Reshape(g.input(["n"]), np.array([7, 11])))
    done = castnn("verify", save(g, tmp_path), *QUICK, *g.options, status=1)
    assert "invalid at every size" in done.stderr
    assert "ok, both refuse" in done.stdout


def test_verify_follows_a_camera_and_a_constant(tmp_path):
    g = RangedGraph(height=range(1, 6), width=range(2, 9, 2))
    g.output(g.Mul(g.input([1, 3, "height", "width"], "image"), g.input(["width"], "weights")))
    options = [*QUICK, *g.options, "--camera=image=100:0.5", "--const=weights=3"]
    report = report_of("verify", save(g, tmp_path), *options)
    assert report["checks"][-1]["input_shapes"] == {"image": [1, 5, 8, 3]}
    assert all(check["outputs"][0]["agrees"] for check in report["checks"])


def test_verify_names_the_first_node_that_differs_at_one_size(tmp_path):
    # Winograd's rounding is a real difference, which a tight enough tolerance brings out.
    g = RangedGraph(height=range(4, 13))
    x = g.Neg(g.input([1, 8, "height", 8], "x"))
    g.output(g.Relu(g.Conv(x, g.normal(8, 8, 3, 3), pads=[1] * 4, name="culprit")))
    options = ["--conv-algorithm=winograd", "--tolerance=1e-9", "--input-shape=x=1x8x7x8"]
    (check,) = report_of("verify", save(g, tmp_path), *QUICK, *g.options, *options, status=1)[
        "checks"
    ]
    assert check["first_difference"] == {"node": "culprit", "operator": "Conv"}


def page_of(model, *options):
    page = model.with_suffix(".html")
    castnn("inspect", model, "--html", page, *options)
    return page_in_browser(page).rpartition("</script>")[2]


def test_inspect_shows_the_ranges_and_that_no_op_is_at_its_bound(bundle, tmp_path):
    g = network()
    model, options = save(g, tmp_path), ["--target=generic", *g.options]
    report, text = report_of("inspect", model, *options), castnn("inspect", model, *options).stdout
    assert report["at_bound"] == []
    assert report["ranges"] == [
        {key: entry[key] for key in ("name", "ranges")} for entry in bundle.manifest["inputs"]
    ]
    assert report["outputs"][0]["shape"][:2] == ["1..8", 8]

    profile = tmp_path / "profile.json"
    profile.write_text(castnn("bench", bundle.folder, *BRIEFLY, "--profile", "--json").stdout)
    page = page_of(model, *options, "--profile", profile)
    for shown in (text, page):
        assert "[1..8, 4, 1..27]" in shown
        assert "No op runs at its bound." in shown
    assert "<td>Time</td>" in page
    assert "bound" not in castnn("inspect", model, "--dim=length=9").stdout


def test_inspect_lists_each_op_at_its_bound(build, tmp_path):
    """A pooling kernel takes the channels whole."""
    g = RangedGraph(channels=range(1, 65))
    g.output(g.MaxPool(g.input([1, "channels", 16, 16]), kernel_shape=[3, 3], name="wasteful"))
    model, options = save(g, tmp_path), ["--target=generic", *g.options]
    listed = [entry["nodes"] for entry in report_of("inspect", model, *options)["at_bound"]]
    assert listed == ops_at_bound(build(g, TARGETS["generic"], "--emit=source", *g.options))
    assert ["wasteful"] in listed
    for shown in (castnn("inspect", model, *options).stdout, page_of(model, *options)):
        assert "wasteful" in shown.partition("at their bounds")[2].partition("Kernel")[0]


def test_tune_times_typical_sizes_and_records_the_bounds(tmp_path):
    g = RangedGraph(batch=range(1, 9), length=range(1, 28))
    g.output(g.MatMul(g.input(["batch", "length", 24], "x"), g.normal(24, 40)))
    model, record = save(g, tmp_path), tmp_path / "record.json"
    done = castnn("tune", model, "-o", record, *QUICK, *BRIEFLY, *g.options, "--variants=2")
    (note,) = done.stderr.splitlines()
    assert note.endswith("--input-shape x=4x9x24")
    seconds = json.loads(record.read_text())["seconds"]
    assert {key: len(timed) for key, timed in seconds.items()} == {"matmul 216x24 by 24x40": 2}
    tuned = castnn("inspect", model, "--target=generic", *g.options, "--tuning", record).stdout
    assert "tuning measured" in tuned
