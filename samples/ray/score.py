#!/usr/bin/env python3
"""Scores handwritten digits on Ray Data. The workers get the compiled model by pickle."""

import argparse
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import castnn
import numpy as np

DIGITS = Path(__file__).resolve().parents[1] / "digits"


class Scorer:
    """One for each worker. Workers need the castnn package, but no compiler and no model file."""

    def __init__(self, model: castnn.Model) -> None:
        self.model = model

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        (probabilities,) = self.model(row["image"])
        return {"right": probabilities.argmax() == row["label"], "worker": os.getpid()}


def held_out_digits() -> list[dict[str, Any]]:
    lines = (DIGITS / "held_out.inc").read_text().splitlines()[1:]
    table = np.array([re.findall(r"\d+", line) for line in lines], np.float32)
    return [{"label": int(row[0]), "image": row[1:].reshape(1, 1, 8, 8) / 16} for row in table]


def keep_ray_on_this_machine(home: Path) -> None:
    """By default Ray listens on the network, reports usage and asks which cloud it runs in."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    os.environ["HOME"] = str(home)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: loopback only


def score(model: castnn.Model, workers: int, **cluster: Any) -> None:
    import ray  # only now, because it reads its settings on import

    with ray.init(**cluster):
        digits = ray.data.from_items(held_out_digits(), override_num_blocks=10 * workers)
        pool = ray.data.ActorPoolStrategy(size=workers)
        ray.data.DataContext.get_current().wait_for_min_actors_s = 300
        rows = digits.map(Scorer, fn_constructor_args=[model], compute=pool).take_all()
    right, used = sum(row["right"] for row in rows), {row["worker"] for row in rows}
    print(f"{right} of {len(rows)} digits are right, scored by {len(used)} workers.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a running cluster (default: start one on this machine)")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--target", default="native", help="list several if the workers differ")
    options = parser.parse_args()

    model = castnn.compile(DIGITS / "digits.onnx", target=options.target, threads=1)
    if options.address:
        return score(model, options.workers, address=options.address)
    with tempfile.TemporaryDirectory() as home:
        keep_ray_on_this_machine(Path(home))
        resources = {"num_cpus": options.workers, "object_store_memory": 100_000_000}
        score(model, options.workers, address="local", include_dashboard=False, **resources)


if __name__ == "__main__":
    main()
