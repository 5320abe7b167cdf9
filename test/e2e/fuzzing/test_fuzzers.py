"""Runs test/fuzz: briefly and from a fixed seed, or with --full for ten minutes each."""

import sys

from harness import ROOT, call


def test_each_fuzzer_comes_back_clean(tmp_path, full):
    length = ["--seconds", 600] if full else ["--quick"]
    done = call(
        sys.executable, ROOT / "test/fuzz/fuzz.py", "--folder", tmp_path, *length, timeout=None
    )
    assert done.stdout.count(": clean") == 6
