"""Published and torchvision's models in which the data decides sizes."""

import sys

import pytest

from harness import CASTNN, ROOT, call


@pytest.mark.full
@pytest.mark.parametrize("name", ["maskrcnn", "keypointrcnn", "kokoro"])
def test_trained_models_match_onnx_runtime(name, tmp_path):
    env = {"CASTNN": CASTNN, "CASTNN_CACHE": tmp_path / "cache"}
    script = ROOT / "test/trained/data_sizes.py"
    assert "matches" in call(sys.executable, script, name, "--folder", tmp_path, env=env).stdout
