"""Writes out the node tests, which the `onnx` package has as code, in the layout of its others."""

import fcntl
import json
import shutil
import warnings

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper

from harness import ROOT


def _message(value, declared):
    if isinstance(value, onnx.TensorProto):
        return value
    if declared.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, declared.name)
    if declared.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, declared.name)
    return numpy_helper.from_array(np.asarray(value), declared.name)


def write_data_set(folder, graph, inputs, outputs):
    folder.mkdir()
    for stem, values, infos in ("input", inputs, graph.input), ("output", outputs, graph.output):
        for k, (value, declared) in enumerate(zip(values, infos, strict=False)):
            (folder / f"{stem}_{k}.pb").write_bytes(_message(value, declared).SerializeToString())


def _write_all(folder):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):  # some overflow on purpose
        tests = collect_testcases()
    for test in tests:
        graph, own = test.model.graph, folder / test.name
        own.mkdir(parents=True)
        onnx.save(test.model, own / "model.onnx")
        (own / "data.json").write_text(json.dumps({"rtol": test.rtol, "atol": test.atol}))
        for number, (inputs, outputs) in enumerate(test.data_sets):
            write_data_set(own / f"test_data_set_{number}", graph, inputs, outputs)


def node_tests():
    """Their folder. Making it takes seconds, so one process does that for all, and it is kept."""
    # All three have a say in the expected values.
    versions = "-".join(f"{x.__name__}-{x.__version__}" for x in (onnx, np, ml_dtypes))
    folder = ROOT / "build" / "node-tests" / versions
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_name("unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            _write_all(unfinished)
            unfinished.rename(folder)
    return folder
