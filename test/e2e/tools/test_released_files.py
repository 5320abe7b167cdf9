"""Files that an earlier release wrote, kept in released/VERSION, still do what they did."""

import json
import re
import shutil

import numpy as np
import pytest

from cases.bundles import PROGRAMS, STRICT
from harness import ROOT, TARGETS, RangedGraph, call, castnn
from harness.builds import quick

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


@pytest.fixture
def released_bundle(release, tmp_path):
    """Today's code behind the released header, with only the functions that it declares."""
    folder, options = tmp_path / "shift", ["--target=generic", "--cxxflags=-O0"]
    castnn("compile", release / "shift.onnxtxt", "-o", folder, *options)

    def functions():
        return set(re.findall(r"(shift_\w+)\(", (folder / "shift.h").read_text()))

    present = functions()
    shutil.copy(release / "shift.h", folder)
    call("objcopy", *(f"-L{name}" for name in present - functions()), folder / "libshift.a")
    return folder


def test_run_and_bench_take_its_bundle(released_bundle, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(32, np.float32))
    assert "1 2 3 4" in castnn("run", released_bundle, "--input", tmp_path / "x.npy").stdout
    assert "a run on" in castnn("bench", released_bundle, "--seconds", 0.001).stdout


def test_its_header_goes_into_one_file_with_a_new_one(build, released_bundle, tmp_path):
    g = RangedGraph(n=range(1, 9))
    g.output(g.Neg(g.input(["n"])))
    folder = build(g, quick(TARGETS["generic"]), *g.options).folder
    headers = [folder / "net.h", released_bundle / "shift.h"]
    libraries = [folder / "libnet.a", released_bundle / "libshift.a"]
    for first, second in [headers, reversed(headers)]:
        flags = [*STRICT.split(), "-pedantic", f'-DFIRST="{first}"', f'-DSECOND="{second}"']
        call("gcc", "-std=c99", *flags, "-fsyntax-only", "-include", first, "-xc", second)
        program = [PROGRAMS / "two_releases.cpp", *libraries, "-o", tmp_path / "app"]
        call("g++", "-std=c++17", *flags, "-I", ROOT / "package", *program)
        assert call(tmp_path / "app").stdout == "-2 7\n33 32\n"
