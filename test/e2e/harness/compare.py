"""Reference results, and comparisons against them."""

import os

import numpy as np
import onnx

from .graph import Graph

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the tests stay on this machine


def reference(model, feed=None):
    """ONNX Runtime's outputs, with its optimisations off. A Graph brings its own inputs."""
    if isinstance(model, Graph):
        model, feed = model.model(), feed or model.feed
    return reference_session(model).run(None, feed)


def reference_session(model):
    import onnxruntime

    if isinstance(model, str):
        model = onnx.parser.parse_model(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    onnxruntime.set_default_logger_severity(4)  # an error is raised as well
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def assert_close(got, want, tolerance=1e-5, what="the output"):
    """Integers, strings and non-finite values must be equal.

    A float may be off by `tolerance` times the sum of its own magnitude and the tensor's root mean
    square, since the rounding error of a sum follows its terms and not its result.
    """
    want = np.asarray(want)
    assert got.shape == want.shape, f"{what} has shape {got.shape}, not {want.shape}"
    if want.dtype.kind in "iubO":
        same = got == want
    else:
        got, want = got.astype(np.float64), want.astype(np.float64)
        finite = want[np.isfinite(want)]
        typical = np.sqrt(np.mean(finite**2)) if finite.size else 0
        same = np.isclose(got, want, tolerance, tolerance * typical, equal_nan=True)
    if not same.all():
        first = tuple(map(int, np.unravel_index(np.argmin(same), same.shape)))
        raise AssertionError(
            f"{what} is wrong in {np.sum(~same)} of {same.size} places; "
            f"at {first} it is {got[first]}, not {want[first]}"
        )


def assert_outputs_close(got, want, tolerance=1e-5, names=None):
    assert len(got) == len(want), f"{len(got)} outputs, not {len(want)}"
    for name, ours, theirs in zip(names or range(len(got)), got, want, strict=True):
        assert ours.dtype == theirs.dtype, f"output {name} is {ours.dtype}, not {theirs.dtype}"
        assert_close(ours, theirs, tolerance, f"output {name}")


def check_against_reference(bundle, model, feed=None, tolerance=1e-5):
    feed = feed or model.feed
    names = [entry["name"] for entry in bundle.manifest["outputs"]]
    assert_outputs_close(bundle.run(feed), reference(model, feed), tolerance, names)
