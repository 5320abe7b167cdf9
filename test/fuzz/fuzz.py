#!/usr/bin/env python3
"""Runs the named fuzzers, or all of them, one after another, each for a given CPU time.

A fuzzer goes on from the corpus that its earlier runs left. It stops at its first finding, and
saves the input; `build/bin/castnn-fuzz-PROGRAM FILE` runs that again.
"""

import argparse
import hashlib
import re
import resource
import signal
import subprocess
import sys
import tempfile
from os import environ
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

import seeds

from harness import CASTNN

# Each has a program, and a function that gives seeds.
FUZZERS = {
    "onnx": ("model", seeds.binary_models),
    "onnxtxt": ("model", seeds.text_models),
    "tensor": ("tensor", seeds.tensors),
    "profile": ("profile", seeds.profiles),
    "record": ("record", seeds.records),
    "weights": ("weights", seeds.weights),
}
QUICK_RUNS, QUICK_SEED_STRIDE = 3000, 23


def plant(corpus, contents):
    corpus.mkdir(parents=True)
    for seed in contents:
        if len(seed) <= seeds.MAX_BYTES:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def fuzz(name, options):
    """Whether the fuzzer came back clean."""
    program, make_seeds = FUZZERS[name]
    corpus, log = options.folder / name, options.folder / f"{name}.log"
    if not corpus.exists():
        plant(corpus, make_seeds(QUICK_SEED_STRIDE if options.quick else 1))
    command = [CASTNN.with_name(f"castnn-fuzz-{program}"), corpus, f"-max_len={seeds.MAX_BYTES}"]
    command += ["-timeout=120", "-rss_limit_mb=2048", f"-artifact_prefix={corpus}-"]
    # MLIR's context grows with most models, and libFuzzer would look for a leak each time.
    command += ["-print_funcs=0", f"-detect_leaks={int(program != 'model')}"]
    command += [f"-runs={QUICK_RUNS}", "-seed=1"] if options.quick else []

    # libFuzzer's own limit goes by the clock, which says little on a busy machine.
    def limit_cpu_time():
        resource.setrlimit(resource.RLIMIT_CPU, (options.seconds, options.seconds + 10))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with log.open("wb") as output, tempfile.TemporaryDirectory() as scratch:
        status = subprocess.call(
            command, stderr=output, preexec_fn=limit_cpu_time, env=environ | {"TMPDIR": scratch}
        )
    text = log.read_text(errors="replace")
    progress = list(re.finditer(r"^#(\d+)\s.*?cov: (\d+).*$", text, re.MULTILINE))
    if status not in (0, -signal.SIGXCPU) or not progress:
        print(f"{name}: FAILED", text[progress[-1].end() if progress else 0 :], flush=True)
        return False
    print(f"{name}: clean, at least {progress[-1][1]} inputs, {progress[-1][2]} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FUZZERS))
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time, for each fuzzer")
    parser.add_argument("--quick", action="store_true", help="a short run from a fixed seed")
    parser.add_argument("--folder", type=Path, default=CASTNN.parents[1] / "fuzz")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FUZZERS):
        parser.error(f"no fuzzer is called {', '.join(sorted(unknown))}")
    results = [fuzz(name, options) for name in options.names or FUZZERS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
