"""The benchmark of ranges runs, and compares the right bundles. No time is judged."""

import json
import re
import sys

import numpy as np
import onnx

from harness import CASTNN, ROOT, RangedGraph, call


def benchmark(work, *options, status=0):
    brief = ["--threads=1", "--rounds=1", "--seconds=0.002", "--compile-options=--cxxflags=-O0"]
    command = [sys.executable, ROOT / "benchmarks/ranges.py", "--castnn", CASTNN, "--work", work]
    return call(*command, "--target=generic", *brief, *options, status=status)


def test_a_folder_with_a_model_that_is_refused(tmp_path):
    g = RangedGraph(n=range(1, 65))
    g.output(g.Relu(g.input([2, "n"], "x")))
    for name in ("relu", "refused"):
        onnx.save(g.model(), tmp_path / f"{name}.onnx")
        for number, n in enumerate([64, 3, 20]):
            np.savez(tmp_path / f"{name}.{number}.npz", **g.feed_at(n=n))
    suite = {"refused": {"args": []}, "relu": {"args": ["--dim", "n=1..64", "--weights=external"]}}
    (tmp_path / "suite.json").write_text(json.dumps(suite))

    done = benchmark(tmp_path / "work", "--models", tmp_path, status=1)
    assert "refused is left out" in done.stderr
    rows = re.findall(r"\| relu \| (\w+) \| (\S+) / (\S+) = (\S+)x \|\n.* (\S+)x \|", done.stdout)
    assert [row[0] for row in rows] == ["2x3", "2x20"]
    for _, ranged, fixed, ratio, mean in rows:
        assert abs(float(ranged) / float(fixed) - float(ratio)) < 0.01 * (1 + float(ratio))
        assert mean == ratio
    small = json.loads((tmp_path / "work/relu/small/net/net.json").read_text())
    assert (small["inputs"][0]["shape"], small["weights"]) == ([2, 3], "external")


def test_its_own_models(tmp_path):
    output = benchmark(tmp_path, "--only", "lstm").stdout
    assert re.findall(r"^\| (\w+_\w+) ", output, re.MULTILINE) == ["bidirectional_lstm"] * 3
    assert output.count("Geometric mean") == 3
