"""The OpenCL kernels: every schedule, on devices with low limits, and under Oclgrind's checks.

The host runtime has tests of its own in test/unit/targets/opencl.
"""

import json
import re

import numpy as np
import onnx
import pytest

from harness import (
    TARGETS,
    Graph,
    RunError,
    assert_outputs_close,
    call,
    castnn,
    compile_model,
    reference,
    refusal,
)
from harness.builds import quick
from harness.opencl import oclgrind, pretend

OPENCL = TARGETS["opencl"]


def conv(graph, x, outputs, channels, window, **attributes):
    filters = graph.normal(outputs, channels, *window, scale=(channels * np.prod(window)) ** -0.5)
    return graph.Conv(x, filters, graph.normal(outputs), **attributes)


def one_of_each():
    """Each kind of kernel once, at sizes that leave partial tiles and partial vectors."""
    graph = Graph()
    x = graph.Relu(conv(graph, graph.input([1, 3, 19, 19]), 12, 3, [3, 3], strides=[2, 2]))
    y = graph.Relu(conv(graph, x, 12, 12, [3, 3], pads=[1] * 4, name="dense"))
    y = conv(graph, y, 12, 1, [3, 3], pads=[1] * 4, group=12, name="depthwise")
    y = graph.Add(conv(graph, y, 12, 12, [1, 1]), x)
    y = graph.Concat(y, graph.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), axis=1)
    means = graph.Flatten(graph.GlobalAveragePool(y))
    graph.output(graph.Softmax(graph.Gemm(means, graph.normal(24, 37), graph.normal(37))))
    rows = graph.LayerNormalization(graph.input([5, 70]), graph.normal(70))
    graph.output(graph.Gather(rows, graph.input(np.array([4, 0]), name="indices")))
    scores = graph.MatMul(graph.input([2, 5, 6]), graph.input([2, 6, 37]))
    graph.output(graph.MatMul(graph.Softmax(scores), graph.input([2, 37, 7])))
    return graph


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    graph, folder = one_of_each(), tmp_path_factory.mktemp("opencl") / "net"
    bundle = compile_model(graph, folder, OPENCL, "--conv-algorithm", "winograd-f4x3")
    assert bundle.algorithms["dense"] == "winograd-f4x3"
    assert bundle.algorithms["depthwise"] == "depthwise"
    return graph, bundle


def check(graph, bundle, env=None):
    assert_outputs_close(bundle.run(graph.feed, env=env), reference(graph), 1e-4)


@pytest.fixture
def check_under_oclgrind(tmp_path):
    def run(graph, bundle, group_size=256):
        with oclgrind(tmp_path, group_size) as (launcher, env):
            outputs = bundle.run(graph.feed, launcher=launcher, env=env)
        assert_outputs_close(outputs, reference(graph), 1e-4)

    return run


@pytest.mark.parametrize("limit", [4096, pytest.param(64, marks=pytest.mark.full), 1])
def test_any_limit_on_work_groups(sample, limit):
    check(*sample, {"POCL_MAX_WORK_GROUP_SIZE": limit})


@pytest.mark.full
@pytest.mark.parametrize("device", ["apple-cpu", "radeon-7970", "mali", "adreno"])
def test_devices_that_have_broken_other_libraries(sample, device):
    check(*sample, pretend(device))


def test_old_device_and_no_device_give_a_status(sample):
    graph, bundle = sample
    with pytest.raises(RunError, match=r"status 13: .*OpenCL 1\.0.*1\.1 or later"):
        bundle.run(graph.feed, env=pretend("radeon-4850"))
    with pytest.raises(RunError, match=r"status 12: .*no OpenCL platform"):
        bundle.run(graph.feed, env=pretend("no-platform"))


def test_clean_under_oclgrind(sample, check_under_oclgrind):
    check_under_oclgrind(*sample)


def test_index_out_of_range_gives_a_status(sample):
    graph, bundle = sample
    with pytest.raises(RunError, match=r"status 9: .*Gather"):
        bundle.run(graph.feed | {"indices": np.array([0, 5])})


def test_kernels_are_opencl_c_1_1(sample):
    source = sample[1].folder / "net_opencl.cl"
    call("clang-22", "-cl-std=CL1.1", "-fsyntax-only", "-Wall", "-Werror", source)


def test_host_code_is_small_and_builds_for_windows(sample, tmp_path):
    folder = sample[1].folder
    sections = call("size", "-A", folder / "libnet.a").stdout
    assert 0 < sum(map(int, re.findall(r"^\.text\S*\s+(\d+)", sections, re.MULTILINE))) < 64_000
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
    call("x86_64-w64-mingw32-g++", *flags, folder / "net_opencl.cpp")


@pytest.mark.parametrize("profile", ["mobile", "minimal"])
def test_profiles_without_local_memory(build, check_under_oclgrind, profile):
    graph = one_of_each()
    bundle = build(graph, OPENCL, "--device-profile", profile)
    assert "barrier(" not in (bundle.folder / "net_opencl.cl").read_text()
    check_under_oclgrind(graph, bundle, group_size=1)


def test_arena_in_several_buffers_keeps_concatenations_whole(build):
    graph = Graph()
    x, outputs = graph.input([1, 8, 100, 100]), []
    for _ in range(3):
        pieces = [
            graph.MaxPool(x, kernel_shape=[side] * 2, pads=[side // 2] * 4) for side in (3, 5)
        ]
        outputs.append(graph.Concat(*pieces, axis=1))
        x = conv(graph, outputs[-1], 8, 16, [1, 1])
    graph.output(graph.ReduceMean(graph.Sum(*outputs), axes=[1]), graph.ReduceMean(x, axes=[1]))
    bundle = build(graph, OPENCL, "--device-profile", "minimal")
    assert bundle.manifest["arena_bytes"] > 2 << 20
    check(graph, bundle, pretend("adreno"))  # Its largest buffer has 1 MiB.


def test_weights_above_128_mib_are_split(build):
    graph = Graph()
    weights = np.tile(graph.normal(1, 8200), (4100, 1))
    graph.output(graph.MatMul(graph.input(np.eye(1, 4100, 7, np.float32)), weights))
    bundle = build(graph, OPENCL, "--device-profile", "minimal", "--emit", "source")
    tables = (bundle.folder / "net_opencl.cpp").read_text()
    sizes = [int(size) for size in re.findall(r"Space::Weights, \d+, (\d+)", tables)]
    assert sum(sizes) == weights.nbytes and max(sizes) <= 128 << 20


def test_long_reductions_and_16_bit_sums(build, check_under_oclgrind):
    graph = Graph()
    graph.output(graph.ReduceMax(graph.input([2, 17000]), axes=[1]))
    graph.output(graph.ReduceMean(graph.input([301, 21]), axes=[0]))
    # The running sums pass 65504, the largest fp16, and the results do not.
    large = np.repeat(np.array([[300, -300]], np.float16), 256, axis=1)
    graph.output(graph.MatMul(graph.input(large), np.ones((512, 4), np.float16)))
    graph.output(graph.ReduceMean(graph.input(np.abs(large)), axes=[1]))
    check_under_oclgrind(graph, build(graph, OPENCL))


@pytest.mark.parametrize("group_size", [256, 64])
def test_work_items_share_the_lines_of_a_large_window(build, check_under_oclgrind, group_size):
    graph = Graph()
    for channels, window in [(12, [7, 7]), (3, [4, 9])]:
        x = graph.input([1, channels, 5, 6])
        graph.output(conv(graph, x, channels, 1, window, pads=[3, 4, 2, 3], group=channels))
    bundle = build(graph, quick(OPENCL))
    assert (bundle.folder / "net_opencl.cl").read_text().count("local float sums") == 2
    check_under_oclgrind(graph, bundle, group_size)


def test_long_runs_of_an_unrolled_window(build, check_under_oclgrind, tmp_path):
    graph = Graph()
    for shape, window in [([1, 8, 9, 17], [7, 7]), ([1, 3, 11, 14], [4, 9])]:
        x, channels = graph.input(shape), shape[1]
        graph.output(conv(graph, x, channels, 1, window, pads=[3, 4, 2, 3], group=channels))
    profile = tmp_path / "profile.json"
    profile.write_text(json.dumps({"format": 1, "compute_units": 1, "lanes_per_unit": 8}))
    options = ["--target", "opencl", "--device-profile", profile, "--emit-ir", "selected"]
    ir = castnn("compile", saved(graph, tmp_path), *options).stdout
    assert re.findall(r"window<run = (\d), unrolls", ir) == ["6", "7"]
    check_under_oclgrind(graph, build(graph, quick(OPENCL), "--device-profile", profile))


def test_a_padded_residual_under_a_tile_that_reaches_past_it(build, check_under_oclgrind, tmp_path):
    """Each work-item has four columns inside the residual, and four in its padding."""
    graph = Graph()
    residual = graph.Pad(graph.input([16, 32]), np.array([0, 0, 0, 32]))
    graph.output(graph.Add(graph.MatMul(graph.input([16, 8]), graph.normal(8, 64)), residual))
    tile = "16x64x4-4x8-s1-registers"
    record = tmp_path / "record.json"
    record.write_text(
        json.dumps({"format": 1, "target": "opencl", "variants": {"1x16x64x8": tile}})
    )
    options = ["--target", "opencl", "--tuning", record, "--emit-ir", "selected"]
    assert tile in castnn("compile", saved(graph, tmp_path), "-o", tmp_path / "ir", *options).stdout
    check_under_oclgrind(graph, build(graph, quick(OPENCL), "--tuning", record))


def test_positions_in_the_padding_may_pass_32_bits(build):
    far, graph = 2**31 - 1, Graph()
    x, dense, depthwise = graph.normal(1, 4, 5, 5), graph.normal(4, 4, 1, 1), graph.normal(4)
    steps = {"strides": [far] * 2, "pads": [far] * 4}
    graph.output(graph.Conv(graph.input(x), dense, **steps))
    graph.output(graph.Conv(graph.input(x), depthwise.reshape(4, 1, 1, 1), group=4, **steps))
    expected = np.zeros((2, 1, 4, 3, 3), np.float32)
    expected[:, 0, :, 1, 1] = dense[:, :, 0, 0] @ x[0, :, 0, 0], depthwise * x[0, :, 0, 0]
    assert_outputs_close(build(graph, quick(OPENCL)).run(graph.feed), expected)


def test_float64_needs_a_device_that_has_it(build):
    graph = Graph()
    graph.output(graph.Sqrt(graph.input(np.array([2.0, 3.0]))))
    bundle = build(graph, OPENCL)
    check(graph, bundle)
    with pytest.raises(RunError, match=r"status 13: .*cl_khr_fp64"):
        bundle.run(graph.feed, env=pretend("adreno"))


def test_kernels_keep_to_the_profiles_limit_on_parameters(build):
    graph = Graph()
    terms = [graph.input([3, 8]) for _ in range(20)]
    terms += [graph.Cast(graph.input(np.arange(8, dtype=np.int32) + k), to=1) for k in range(4)]
    terms += [graph.Transpose(graph.input([8, 3])), graph.normal(3, 1), graph.normal(3, 8)]
    terms.append(graph.Pad(graph.input([3, 6]), np.array([0, 1, 0, 1])))
    total = graph.MatMul(graph.input([3, 5]), graph.normal(5, 8))
    for term in terms:
        total = graph.Add(total, term)
    graph.output(total, graph.Max(*terms))
    with pytest.raises(RunError, match=r"status 13: .*allows 256; .*--device-profile minimal"):
        build(graph, quick(OPENCL)).run(graph.feed, env=pretend("embedded"))
    check(graph, build(graph, quick(OPENCL), "--device-profile", "minimal"), pretend("embedded"))


def test_int64_needs_a_device_that_has_it(sample):
    graph, bundle = sample
    with pytest.raises(RunError, match=r"status 13: .*Gather.*cles_khr_int64"):
        bundle.run(graph.feed, env=pretend("embedded"))


def saved(graph, folder):
    onnx.save(graph.model(), folder / "model.onnx")
    return folder / "model.onnx"


def test_every_tile_gives_the_plain_kernels_result(tmp_path, full):
    """`castnn tune` checks each variant, and here runs under Oclgrind, which builds quickly."""
    graph = Graph()
    graph.output(graph.MatMul(graph.input([35, 44]), graph.normal(44, 36)))
    (tmp_path / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so\n")
    env = {"OCL_ICD_VENDORS": tmp_path, "OCLGRIND_LOCAL_MEM_SIZE": 48 << 10}
    env |= {"OCLGRIND_DATA_RACES": 1}
    options = ["-o", tmp_path / "record.json", "--device-profile", "desktop", "--json"]
    options += ["--variants", 1000 if full else 6]
    done = castnn("tune", saved(graph, tmp_path), *options, env=env)
    assert done.stderr == ""
    trials = [trial for layer in json.loads(done.stdout)["layers"] for trial in layer["trials"]]
    assert len(trials) >= (40 if full else 6)
    assert [trial for trial in trials if "failure" in trial] == []


def test_compile_follows_the_tuning_record(build, tmp_path):
    graph = Graph()
    graph.output(conv(graph, graph.input([1, 8, 6, 6]), 8, 8, [3, 3], name="conv"))
    record = tmp_path / "record.json"
    castnn("tune", saved(graph, tmp_path), "-o", record, "--variants", 2)
    contents = json.loads(record.read_text())
    (layer,) = contents["variants"]
    contents["variants"][layer] = "winograd-f2x3/16x32x4-4x4-s1-registers"
    record.write_text(json.dumps(contents))
    bundle = build(graph, OPENCL, "--tuning", record)
    assert "winograd-f2x3" in [kernel["algorithm"] for kernel in bundle.manifest["kernels"]]
    check(graph, bundle)

    record.write_text(json.dumps(contents | {"format": 0}))
    message = refusal(graph, tmp_path / "refused", "--tuning", record, target=OPENCL)
    assert "record.json" in message and "castnn tune" in message


def test_devices_says_whether_a_model_runs(build, tmp_path):
    graph = Graph()
    graph.output(graph.Relu(graph.input([1 << 19])))
    model = saved(graph, tmp_path)
    assert "largest on Mali-T628" in castnn("devices", model, env=pretend("mali")).stdout
    assert "1.1 or later is needed" in castnn("devices", env=pretend("radeon-4850")).stdout
    assert "no OpenCL platform" in castnn("devices", env=pretend("no-platform")).stdout

    listing = castnn("devices", model, "--json", env=pretend("radeon-7970")).stdout
    device = json.loads(listing)["opencl"][0]
    assert device["runs_model"] and device["max_buffer_bytes"] == 2112 << 20
    (tmp_path / "devices.json").write_text(listing)
    check(graph, build(graph, OPENCL, "--device-profile", tmp_path / "devices.json"))
