#!/usr/bin/env python3
"""Exports a small network of each architecture in timm and transformers, and has `castnn verify`
compare it with ONNX Runtime.

With --ranges, the batch, the length and a picture's sides vary, and one bundle is tried at a few
sizes that ONNX Runtime accepts.

A network that cannot be made, exported or run by ONNX Runtime is listed as left out. One that
castnn refuses or gets wrong stays in the folder, as test data, and makes the exit status 1.
Needs `tools/setup.sh models`.
"""

import argparse
import multiprocessing
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import miniatures
import numpy as np
import onnx
import other_sizes
import torch
from models import Feed
from onnx import numpy_helper
from reference import EXPORTERS, export, onnx_runtime

ROOT = Path(__file__).resolve().parents[2]


def write_data_set(session: Any, feed: Feed, folder: Path) -> None:
    inputs = {entry.name: feed[entry.name] for entry in session.get_inputs()}
    outputs = session.run(None, inputs)
    if not all(np.isfinite(output).all() for output in outputs):
        raise ValueError("its results are not finite")
    folder.mkdir()
    for kind, arrays in (("input", inputs.values()), ("output", outputs)):
        for number, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), folder / f"{kind}_{number}.pb")


def write_test_data(name: str, options: argparse.Namespace, folder: Path) -> list[str]:
    """Gives the options that compile the model."""
    network, tensors = miniatures.build(name)
    feed = {key: tensor.numpy() for key, tensor in tensors.items()}
    folder.mkdir(parents=True)
    varying = other_sizes.varying_axes(feed) if options.ranges else None
    export(network, feed, None, options.exporter, folder / "model.onnx", varying)
    session = onnx_runtime(folder / "model.onnx")
    write_data_set(session, feed, folder / "test_data_set_0")
    if not options.ranges:
        return []
    for number, smaller in enumerate(other_sizes.smaller_feeds(feed), 1):
        with suppress(Exception):  # Many networks take only some sizes.
            write_data_set(session, smaller, folder / f"test_data_set_{number}")
    return other_sizes.shape_options(session, feed)


def give_up(*_: object) -> None:
    raise TimeoutError


def check(options: argparse.Namespace, name: str) -> tuple[str, str, str]:
    """Runs in a process of its own. Gives the name, a verdict and its reason."""
    folder = options.folder / f"{name.replace('/', '-')}-{options.exporter}"
    shutil.rmtree(folder, ignore_errors=True)
    torch.set_num_threads(1)
    for descriptor in (1, 2):  # The exporters talk a lot.
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(options.seconds)
    try:
        shapes = write_test_data(name, options, folder)
    except Exception as error:  # Each library has errors of its own.
        shutil.rmtree(folder, ignore_errors=True)
        return name, "left out", f"{type(error).__name__} {str(error)[:80]!r}"
    finally:
        signal.alarm(0)

    for target in options.target:
        command = [options.castnn, "verify", folder, "--target", target, "--tolerance", "1e-3"]
        command += [*shapes, *shlex.split(options.options)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=options.seconds)
        except subprocess.TimeoutExpired:
            return name, "FAILS", f"{target} took over {options.seconds} s"
        if done.returncode != 0:
            reason = f"{target}, status {done.returncode} {shlex.join(shapes)}"
            return name, "FAILS", f"{reason}\n{done.stdout}{done.stderr}"
    count = len(list(folder.glob("test_data_set_*")))
    shutil.rmtree(folder)
    return name, "matches", f"at {count} sizes" if options.ranges else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", default=[""], help="names that start so, as timm/ or transformers/t5")
    add("--target", nargs="+", default=["native"])
    add("--exporter", choices=EXPORTERS, default="dynamo")
    add("--ranges", action="store_true", help="leave sizes open, and compile for ranges of them")
    add("--options", default="", help="more for castnn, in one argument")
    add("--seconds", type=int, default=300, help="the most for one export, or one target's check")
    add("-j", "--jobs", type=int, default=os.cpu_count())
    add("--castnn", type=Path, default=os.environ.get("CASTNN", ROOT / "build/bin/castnn"))
    add("--folder", type=Path, default=ROOT / "build/architectures")
    options = parser.parse_args()
    names = [name for name in miniatures.names() if name.startswith(tuple(options.only))]
    verdicts: Counter[str] = Counter()
    with multiprocessing.get_context("fork").Pool(options.jobs, maxtasksperchild=1) as pool:
        for name, verdict, reason in pool.imap_unordered(partial(check, options), names):
            print(f"{name:40} {verdict:9}{reason}", flush=True)
            verdicts[verdict] += 1
    print(", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items()))
    return 0 if verdicts["matches"] and not verdicts["FAILS"] else 1


if __name__ == "__main__":
    sys.exit(main())
