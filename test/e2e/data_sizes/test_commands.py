"""The commands of castnn on a model in which the data decides sizes."""

import json

import onnx
import pytest

from harness import castnn
from harness.data_sizes import normal, text_model


@pytest.fixture
def model(tmp_path):
    text = """(float[12, 8, 6, 6] x, float[12] scores, float limit) => (float[] y, int64[] ramp) {
        good = Greater(scores, limit)  kept = Compress<axis = 0>(x, good)
        wide = Conv<pads = [1, 1, 1, 1]>(kept, w)  y = Relu(wide)
        reach = Mul(limit, limit)  count = Cast<to = 7>(reach)  ramp = Range(zero, count, one) }"""
    onnx.save(text_model(text, w=normal(16, 8, 3, 3)), tmp_path / "kept.onnx")
    return [tmp_path / "kept.onnx", "--bound=64"]


def test_verify(model):
    report = castnn("verify", *model).stdout
    assert report.count(" ok ") == 2 and "WRONG" not in report


def test_inspect_shows_the_ranges_of_the_outputs(model):
    report = castnn("inspect", *model).stdout
    assert "float[0..12, 16, 6, 6]" in report and "int64[0..64]" in report


def test_bench_leaves_out_the_work_of_the_bounds(model):
    done = castnn("bench", *model, "--profile", "--seconds=0.01", "--json")
    assert "FLOPs and bytes are left out" in done.stderr
    assert all("flops" not in kernel for kernel in json.loads(done.stdout)["kernels"])


@pytest.mark.parametrize("name", ["generic", "opencl"])
def test_tune(model, name, tmp_path):
    castnn("tune", *model, "--target", name, "-o", tmp_path / "record.json")
    castnn("verify", *model, "--target", name, "--tuning", tmp_path / "record.json")
