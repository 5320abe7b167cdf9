"""`castnn tune` on a CPU, and what `compile` and `inspect` make of its record."""

import json
import sys

import onnx
import pytest

from harness import NATIVE, Graph, castnn, check_against_reference, refusal

CONV = "conv 1x14x14x24 to 14x14x24 window 3x3 pad 1x1"
MATMUL = "matmul 24x196 by 196x40"
QUICK = ["--target", "native", "--threads", 1, "--seconds", 0.005, "--json"]


def network():
    """Its two convolutions are one layer, and its output says little about their results."""
    g = Graph()
    x = g.input([1, 24, 14, 14])
    for name in ["first", "second"]:
        x = g.Relu(g.Conv(x, g.normal(24, 24, 3, 3, scale=0.1), pads=[1] * 4, name=name))
    y = g.MatMul(g.Flatten(x, axis=2), g.normal(196, 40), name="product")
    g.output(g.Sign(g.ReduceMax(g.Abs(y))))
    return g


@pytest.fixture
def model(tmp_path):
    onnx.save(network().model(), tmp_path / "network.onnx")
    return tmp_path / "network.onnx"


def write_record(path, variants, **more):
    target = json.loads(castnn("inspect", path.with_name("network.onnx"), "--json").stdout)[
        "target"
    ]
    path.write_text(json.dumps({"format": 1, "target": target, "variants": variants} | more))
    return path


def kernel_of(node, model, *options):
    kernels = json.loads(castnn("inspect", model, *options, "--json").stdout)["kernels"]
    return next(k for k in kernels if node in k["nodes"] and k["algorithm"] != "plain")


# Stands in for a compiler that gets one algorithm wrong: such kernels return at once.
SPOILER = """import os, re, sys
for path in sys.argv[1:]:
    if re.search(r"kernels_\\d+\\.cpp$", path):
        text = open(path).read()
        open(path, "w").write(re.sub(r"(//[^\\n]*winograd-f2x3[^{]*\\{)", r"\\1 return;", text))
os.execvp("c++", ["c++", *sys.argv[1:]])
"""


def test_tune_times_each_distinct_layer_and_drops_a_wrong_variant(model, tmp_path):
    record, spoiler = tmp_path / "record.json", tmp_path / "spoiler.py"
    spoiler.write_text(SPOILER)
    options = ["--cxx", f"{sys.executable} {spoiler}", "--cxxflags", "-O0"]
    layers = json.loads(castnn("tune", model, "-o", record, *QUICK, *options).stdout)["layers"]
    trials = {layer["layer"]: {t["variant"]: t for t in layer["trials"]} for layer in layers}
    assert list(trials) == [CONV, MATMUL]
    assert {"direct", "winograd-f2x3", "winograd-f4x3"} <= trials[CONV].keys()
    assert {"tiled", "tiled/large-blocks"} <= trials[MATMUL].keys()
    assert CONV in trials[CONV].pop("winograd-f2x3")["failure"]

    saved = json.loads(record.read_text())
    for layer, timed in trials.items():
        seconds = {variant: trial["seconds"] for variant, trial in timed.items()}
        assert saved["seconds"][layer] == seconds
        assert 0.97 * seconds[saved["variants"][layer]] <= min(seconds.values())
    kernel = kernel_of("second", model, "--tuning", record)
    assert f"{kernel['algorithm']}/{kernel['schedule']}".rstrip("/") == saved["variants"][CONV]


SCHEDULES = ["small-blocks", "large-blocks", "wide-tiles"]


def test_each_schedule_gives_the_right_result(build, tmp_path):
    g, variants = Graph(), {}
    for side, schedule in enumerate(SCHEDULES, 13):
        g.output(g.Conv(g.input([1, 67, side, 9]), g.normal(50, 67, 3, 3), pads=[1] * 4))
        g.output(g.MatMul(g.input([side, 2100]), g.normal(2100, 50)))
        conv = f"conv 1x{side}x9x67 to {side}x9x50 window 3x3 pad 1x1"
        variants[conv] = f"{'direct' if side % 2 else 'winograd-f2x3'}/{schedule}"
        variants[f"matmul {side}x2100 by 2100x50"] = f"tiled/{schedule}"
    onnx.save(g.model(), tmp_path / "network.onnx")
    record = write_record(tmp_path / "record.json", variants)
    assert (
        castnn("inspect", tmp_path / "network.onnx", "--tuning", record).stdout.count("schedule:")
        == 6
    )
    check_against_reference(build(g, NATIVE, "--tuning", record), g)


def test_each_schedule_gives_other_code(tmp_path):
    g = Graph()
    g.output(g.MatMul(g.input([512, 4096]), g.input([4096, 768])))
    onnx.save(g.model(), tmp_path / "network.onnx")
    kernels = set()
    for variant in ["tiled", *(f"tiled/{schedule}" for schedule in SCHEDULES)]:
        record = write_record(tmp_path / "record.json", {"matmul 512x4096 by 4096x768": variant})
        options = ["--tuning", record, "--emit-ir", "kernels"]
        kernels.add(castnn("compile", tmp_path / "network.onnx", *options).stdout)
    assert len(kernels) == 4


def test_inspect_explains_a_record(model, tmp_path):
    seconds = {CONV: {"winograd-f2x3/wide-tiles": 20e-6, "direct": 35e-6}}
    record = write_record(tmp_path / "r.json", {CONV: "winograd-f2x3/wide-tiles"}, seconds=seconds)
    text = castnn("inspect", model, "--tuning", record).stdout
    assert "schedule: wide-tiles" in text
    assert "not direct: tuning measured 35.0 us, against 20.0" in text
    assert "not winograd-f4x3, winograd-f6x3: the tuning record has another" in text


@pytest.mark.parametrize(
    ("variant", "options"),
    [
        ("winograd-f2x5", []),
        ("winograd-f2x3/no-such-schedule", []),
        ("winograd-f2x3", ["--conv-algorithm", "direct"]),
    ],
)
def test_entry_that_does_not_apply_or_that_the_options_forbid(model, tmp_path, variant, options):
    record = write_record(tmp_path / "record.json", {CONV: variant, MATMUL: "direct"})
    for node in ["first", "product"]:
        tuned = kernel_of(node, model, *options, "--tuning", record)
        assert tuned == kernel_of(node, model, *options)


def test_only_the_target_of_a_record_follows_it(model, tmp_path):
    record = write_record(tmp_path / "record.json", {CONV: "winograd-f2x3"}, target="generic")
    options = ["-o", tmp_path / "out", "--emit", "source", "--tuning", record, "--json"]
    done = castnn("compile", model, "--target", "opencl,generic", *options)
    assert done.stderr == ""
    assert str(record) in json.loads(done.stdout)["depends_on"]
    variants = json.loads((tmp_path / "out/network.json").read_text())["variants"]
    assert "winograd-f2x3" in [kernel["algorithm"] for kernel in variants[1]["kernels"]]
    assert "--target generic" in castnn("compile", model, "--target", "arm-neon", *options).stderr
    assert "absent.json" in refusal(model, tmp_path / "refused", "--tuning", "absent.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threads", 2], "--target native"),
        (["--target", "native", "--device", "gpu"], "--target opencl"),
        (["--target", "x86-avx2,generic"], "one target"),
    ],
)
def test_options_of_the_other_kind_of_target(model, tmp_path, options, message):
    assert message in castnn("tune", model, "-o", tmp_path / "r.json", *options, status=2).stderr
