"""Runs a range of seeds on all cores, without pytest, and prints each failure once it is shrunk.

PYTHONPATH=test/e2e python -m random_graphs 0:2000 --targets x86-avx2,opencl --out failures

A family that is named for a precision compiles with it, and so uses a GPU's tensor cores.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from harness import TARGETS

from . import generate, generate_for_16_bits, generate_numerics
from .ranged.sweep import sweep
from .schedule import BUILD_TURNS, TOLERANCES, batches, first_failure

FAMILIES = {"numerics": generate_numerics, "operators": generate}
FAMILIES |= dict.fromkeys(TOLERANCES, generate_for_16_bits)


def seed_range(text: str) -> range:
    first, end = map(int, text.split(":"))
    return range(first, end)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m random_graphs", description=__doc__)
    parser.add_argument("seeds", type=seed_range, metavar="FIRST:END")
    parser.add_argument("--family", choices=[*FAMILIES, "ranges"], default="numerics")
    parser.add_argument("--targets", default=",".join(TARGETS), help="they share out the seeds")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--out", type=Path, required=True, help="the folder for shrunk failures")
    parser.add_argument(
        "--shrink-seconds", type=float, default=20, help="for each failure of the ranges family"
    )
    options = parser.parse_args()
    targets = options.targets.split(",")
    if unknown := set(targets) - set(TARGETS):
        parser.error(f"unknown targets {sorted(unknown)}; choose from {list(TARGETS)}")
    if not options.seeds:
        parser.error("the range holds no seed")
    options.out.mkdir(parents=True, exist_ok=True)
    out = Path(tempfile.mkdtemp(prefix=f"{options.family}-", dir=options.out.absolute()))

    if options.family == "ranges":
        failed = sweep(options.seeds, targets, options.jobs, out, options.shrink_seconds)
        print(f"{len(options.seeds) - failed} of {len(options.seeds)} graphs passed; see {out}")
        return failed > 0

    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the workers fill the cores
    passed, precision = 0, options.family if options.family in TOLERANCES else None
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {}
        for number, batch in enumerate(batches(options.seeds)):
            # Each round of the builds starts one target on, so that every target meets them all.
            target = targets[(number % BUILD_TURNS + number // BUILD_TURNS) % len(targets)]
            draw, folder = FAMILIES[options.family], out / f"{target}-{batch.start}"
            job = pool.submit(first_failure, draw, TARGETS[target], batch, folder, precision)
            jobs[job] = target, batch
        for job in as_completed(jobs):
            (target, batch), failure = jobs[job], job.result()
            passed += 0 if failure else len(batch)
            print(f"{batch.start}:{batch.stop} on {target}: {failure or 'ok'}", flush=True)
    print(f"{passed} of {len(options.seeds)} graphs are in programs that passed")
    return passed < len(options.seeds)


if __name__ == "__main__":
    sys.exit(main())
