"""The comparison with peers runs, and reports what it saved. No time is judged."""

import json
import shutil
import sys
from xml.etree import ElementTree

from harness import CASTNN, ROOT, call

COMPARE = [sys.executable, ROOT / "benchmarks/compare.py"]


def test_steps_hand_on_their_files(tmp_path):
    shutil.copy(ROOT / "samples/digits/digits.onnx", tmp_path)
    options = ["--models", tmp_path, "--work", tmp_path / "work", "--peers", "onnxruntime"]
    call(*COMPARE, "compile", *options, "--castnn", CASTNN)
    brief = ["--threads", 1, "--rounds", 2, "--seconds", 0.005, "--starts", 1]
    assert "| digits |" in call(*COMPARE, "measure", "report", *options, *brief).stdout
    digits = json.loads((tmp_path / "work/figures.json").read_text())["models"]["digits"]
    for costs in [digits["latency"]["1"], *map(digits.get, ["first_result", "memory", "deployed"])]:
        assert list(costs) == ["castnn", "onnxruntime"]
        assert min(costs.values()) > 0
    assert digits["error"] < 1e-4


def test_report_shows_losses_and_a_peer_that_cannot_run_a_model(tmp_path):
    def model(**costs):
        same = dict.fromkeys(["first_result", "memory", "deployed"], costs)
        return {"compile_seconds": 1, "compile_bytes": 1e6, "latency": {"1": costs}} | same

    models = {
        "<win>": model(castnn=0.001, onnxruntime=0.003, openvino=0.002),
        "loss": model(castnn=0.004, onnxruntime=0.003),
    }
    figures = {"setup": "A CPU", "peers": ["onnxruntime", "openvino"], "models": models}
    (tmp_path / "saved.json").write_text(json.dumps(figures))
    text = call(*COMPARE, "report", "--json=saved.json", "--chart=chart.svg", cwd=tmp_path).stdout
    assert "| <win> | 1.00 / 3.00 / 2.00 | 2.00x |" in text
    assert "| loss | 4.00 / 3.00 / - | 0.75x |" in text
    labels = {(e.text, e.get("class")) for e in ElementTree.parse(tmp_path / "chart.svg").iter()}
    assert {("<win>", "start"), ("2.00×", "ahead end"), ("0.75×", "behind end")} <= labels
