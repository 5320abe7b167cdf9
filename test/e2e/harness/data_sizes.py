"""Models in ONNX's text syntax, in which the data decides sizes."""

import numpy as np
import onnx

from .builds import quick
from .bundle import RunError
from .compare import assert_outputs_close, reference_session
from .series import Series

BOUND_EXCEEDED, INVALID_VALUE = 10, 11
INTEGERS = {"zero": 0, "one": 1, "two": 2, "four": 4, "minus": -1, "most": 2**63 - 1}


def text_model(text, opset=18, **weights):
    """The graph may also use `yes`, the scalars `one` and so on, and the vectors `one1`."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> test {text}')
    known = {"yes": np.array(True)} | {name: np.int64(x) for name, x in INTEGERS.items()}
    known |= {f"{name}1": np.int64([x]) for name, x in INTEGERS.items()}
    for name, value in (known | weights).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def feed_for(model, values):
    """Floats that `values` lacks are random."""
    feed = {}
    for entry in model.graph.input:
        tensor = entry.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        shape = [size.dim_value for size in tensor.shape.dim]
        feed[entry.name] = np.asarray(values.get(entry.name, normal(*shape)), dtype)
    return feed


def run_series(bundle, feeds):
    """In one session, with junk in its memory before each run."""
    spoiler = feeds[0] if bundle.target.name == "opencl" else None
    return Series(bundle).run(feeds, 2, spoiler)


def check_runs(build, model, target, runs, *options, tolerance=1e-5):
    """Each of `runs` gives ONNX Runtime's results, or like that a failure. Gives the bundle."""
    bundle = build(model, quick(target), *options)
    session = reference_session(model)
    feeds = [feed_for(model, values) for values in runs]
    for values, feed, got in zip(runs, feeds, run_series(bundle, feeds), strict=True):
        try:
            want = session.run(None, feed)
        except Exception:  # ONNX Runtime's errors have no common class
            assert isinstance(got, RunError), f"{values} is invalid, but gave {got}"
            continue
        assert not isinstance(got, RunError), f"{values} gave {got}"
        names = [f"{output.name} for {values}" for output in model.graph.output]
        assert_outputs_close(got, want, tolerance, names)
    return bundle


def status_of(bundle, model, **values):
    (result,) = run_series(bundle, [feed_for(model, values)])
    return result.status if isinstance(result, RunError) else 0
