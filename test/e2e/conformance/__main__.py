"""Runs ONNX's backend tests on one target, with every core, and counts the outcomes."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from conformance import all_cases, in_programs, run_cases, surprises_among
from harness import TARGETS


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("names", nargs="*", default=["*"], help="of tests, with shell wildcards")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    target = TARGETS[options.target]
    cases = [x for x in all_cases() if any(fnmatchcase(x.name, name) for name in options.names)]

    def run(part):
        with TemporaryDirectory() as folder:
            return run_cases(part, target, Path(folder))

    outcomes = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        for found in pool.map(run, in_programs(cases).values()):
            outcomes |= found
    surprises = surprises_among(outcomes, target)
    for line in surprises:
        print(line)
    counts = Counter(outcome.kind for outcome in outcomes.values())
    fixed = sum(bool(case.fixed) for case in cases if outcomes[case].kind == "passes")
    print(
        f"{counts.pop('passes', 0):,} of the {len(cases):,} tests of ONNX {onnx.__version__} "
        f"pass on {target}, {fixed} of them with fixed inputs. The rest: {dict(counts)}. "
        f"Not as expected_failures.toml says: {len(surprises)}."
    )
    return 1 if surprises or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
