"""The benchmark of single layers runs, and its table follows from its lines. No time is judged."""

import re
import sys

from harness import CASTNN, ROOT, call


def test_a_family_is_summed_up():
    command = [sys.executable, ROOT / "benchmarks/layers.py", "--castnn", CASTNN]
    output = call(*command, "--only", "Trilu", "Tile", "--rounds=1", "--seconds=0.002").stdout
    lines = re.findall(r"^ *(\S+)x .* ms  (\w+)\(", output, re.MULTILINE)
    assert [name for _, name in lines] == ["Tile", "Trilu"]
    least = min((ratio for ratio, _ in lines), key=float)
    assert f"| movement | 2 | {least}x |" in output
