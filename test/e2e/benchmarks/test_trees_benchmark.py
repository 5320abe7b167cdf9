"""The benchmark of trees runs, and reports each size. No time is judged."""

import re
import sys

from harness import CASTNN, ROOT, call


def test_a_small_model(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/trees.py", "--castnn", CASTNN, "--work", tmp_path]
    brief = ["--only=xgboost", "--trees=2", "--without-tl2cgen", "--rounds=1", "--seconds=0.002"]
    output = call(*command, "--target=generic", *brief, "--rows", "1", "9").stdout
    rows = re.findall(
        r"^\| xgboost \| (\d+)(?: \| [\d,]+){3} \| - \| [\d.]+x", output, re.MULTILINE
    )
    assert rows == ["1", "9"]
