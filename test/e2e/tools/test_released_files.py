"""Files that an earlier release wrote, kept in released/VERSION, still do what they did."""

import json
import shutil

import numpy as np
import pytest

from harness import ROOT, TARGETS, castnn

RELEASES = sorted((ROOT / "test/e2e/released").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_weights_file(build, release):
    """No target packs this model's weights, so only a change of format could tell them apart."""
    bundle = build(release / "shift.onnxtxt", TARGETS["generic"], "--weights", "external")
    shutil.copy(release / "shift_weights.bin", bundle.folder / "net_weights.bin")
    (y,) = bundle.run({"x": np.ones(32, np.float32)})
    assert y.tolist() == list(range(1, 33))


def test_every_entry_of_a_tuning_record_is_followed(release):
    def variants(*options):
        device = ["--target", "opencl", "--device-profile", release / "profile.json"]
        done = castnn("inspect", release / "layers.onnxtxt", *device, *options, "--json")
        assert done.stderr == ""
        return {
            f"{kernel['algorithm']}/{kernel['schedule']}".removeprefix("direct/")
            for kernel in json.loads(done.stdout)["kernels"]
            if kernel["schedule"]
        }

    recorded = set(json.loads((release / "record.json").read_text())["variants"].values())
    assert variants("--tuning", release / "record.json") == recorded
    assert variants() != recorded, "the record must differ from the cost model to show anything"
