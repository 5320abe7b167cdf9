"""ncnn and MNN, which run a model after their own converters have. Both compute in fp32 here."""

import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[dict[str, Any]], Any]


def convert_for_ncnn(model: Path, folder: Path) -> list[Path]:
    package = find_spec("pnnx")
    assert package and package.origin
    # pnnx writes its results, and several other files, beside the model.
    link = folder / "converted.onnx"
    link.unlink(missing_ok=True)
    link.symlink_to(model)
    pnnx = Path(package.origin).with_name("pnnx")
    subprocess.run([pnnx, link, "fp16=0"], check=True, capture_output=True)
    return [link.with_suffix(".ncnn.param"), link.with_suffix(".ncnn.bin")]


def convert_for_mnn(model: Path, folder: Path) -> list[Path]:
    converted = folder / "converted.mnn"
    # The `mnnconvert` command is this call and telemetry.
    command = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
    command += ["-f", "ONNX", "--modelFile", str(model), "--MNNModel", str(converted)]
    subprocess.run(command, check=True, capture_output=True)
    return [converted]


CONVERTERS = {"ncnn": convert_for_ncnn, "MNN": convert_for_mnn}


def start_ncnn(ncnn: Any, model: str, threads: int) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_bf16_storage = False
    if net.load_param(model) or net.load_model(str(Path(model).with_suffix(".bin"))):
        raise RuntimeError(f"ncnn cannot load {model}")

    def run(feed: dict[str, Any]) -> Any:
        with net.create_extractor() as extractor:
            for name, batch in zip(net.input_names(), feed.values(), strict=True):
                extractor.input(name, ncnn.Mat(batch[0]))
            results = [extractor.extract(name) for name in sorted(net.output_names())]
            if any(status for status, _ in results):
                raise RuntimeError(f"ncnn cannot run {model}")
            return [np.array(result)[None] for _, result in results]

    return run


def start_mnn(mnn: Any, model: str, threads: int) -> Run:
    settings = {"backend": "CPU", "numThread": threads, "precision": "high"}
    runtime = mnn.nn.create_runtime_manager((settings,))
    module = mnn.nn.load_module_from_file(
        model, [], [], runtime_manager=runtime, shape_mutable=False
    )
    planar = mnn.expr.NCHW

    def run(feed: dict[str, Any]) -> Any:
        inputs = [mnn.expr.const(array, list(array.shape), planar) for array in feed.values()]
        return [mnn.expr.convert(result, planar).read().copy() for result in module.forward(inputs)]

    return run
