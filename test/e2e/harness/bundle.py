"""Compiles a model with the command line, and runs the bundle through its C API."""

import json
import struct
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from .graph import Graph
from .programs import call, castnn
from .targets import NATIVE

DRIVER = Path(__file__).with_name("driver.c")
STATUS_RETURNED = 3
"""The driver's exit status when the C API reports a failure."""


class RunError(Exception):
    """`create` or `run_tensors` gave a status other than CASTNN_OK."""

    def __init__(self, status, message):
        super().__init__(f"status {status}: {message}")
        self.status = status


class Bundle:
    """A compiled model named `net`."""

    def __init__(self, folder, target=NATIVE):
        self.folder, self.target = folder, target
        self.manifest = json.loads((folder / "net.json").read_text())

    @property
    def algorithms(self):
        """The algorithm of the kernel that each ONNX node ended up in, by the node's name."""
        # A copy into another layout also bears its node's name, so plain kernels give way.
        kernels = sorted(self.manifest["kernels"], key=lambda k: k["algorithm"] != "plain")
        return {node: kernel["algorithm"] for kernel in kernels for node in kernel["nodes"]}

    def link(self, source, program, *flags):
        """Builds a C program against the static library, as the manual says to."""
        library = [self.folder / "libnet.a", "-lm", "-lpthread", "-ldl"]
        call(*self.target.cc, *flags, "-I", self.folder, source, *library, "-o", program)
        return program

    def build_driver(self, source):
        scratch = self.folder.with_name(self.folder.name + "-driver")
        scratch.mkdir(exist_ok=True)
        sanitizers = [flag for flag in self.target.cxxflags if flag.startswith("-fsanitize")]
        return self.link(source, scratch / source.stem, *sanitizers)

    @cached_property
    def driver(self):
        return self.build_driver(DRIVER)

    def run(self, feed, threads=None, env=None, launcher=None):
        """The outputs, in order, for a dictionary of inputs.

        `launcher` is a command that starts the program, in place of the target's emulator.
        """
        scratch, arguments = self.driver.parent, []
        capacities = [entry["max_bytes"] for entry in self.manifest["outputs"]]
        for k, entry in enumerate(self.manifest["inputs"]):
            tensor = numpy_helper.from_array(np.asarray(feed[entry["name"]]))
            file = f"state{entry['state_output']}" if "state_output" in entry else f"input{k}"
            (scratch / file).write_bytes(tensor.raw_data or _pack_strings(tensor))
            if "state_output" in entry:
                capacities[entry["state_output"]] = len(tensor.raw_data)
            size = len(tensor.raw_data) + 2 * self.target.pointer_bytes * len(tensor.string_data)
            numbers = [size, tensor.data_type, *tensor.dims]
            arguments.append(f"{file}:" + ",".join(map(str, numbers)))
        outputs = self.manifest["outputs"]
        arguments += [f"output{k}:{capacity}" for k, capacity in enumerate(capacities)]

        env = ({"CASTNN_NUM_THREADS": threads} if threads else {}) | (env or {})
        env.setdefault("CASTNN_WEIGHTS_DIR", self.folder)
        command = [*(launcher or self.target.emulator), self.driver, *arguments]
        done = call(*command, status=None, env=env, cwd=scratch)
        if done.returncode == STATUS_RETURNED:
            status, _, message = done.stdout.partition(" ")
            raise RunError(int(status), message.strip())
        assert done.returncode == 0, f"the driver exited {done.returncode}: {done.stderr}"
        lines = done.stdout.splitlines()
        assert len(lines) == len(outputs), f"the library printed something: {done.stdout}"
        return [_read_output(scratch / f"output{k}", line) for k, line in enumerate(lines)]


def _pack_strings(tensor):
    return b"".join(struct.pack("<I", len(text)) + text for text in tensor.string_data)


def _unpack_strings(packed):
    start = 0
    while start < len(packed):
        end = start + 4 + struct.unpack_from("<I", packed, start)[0]
        yield packed[start + 4 : end].decode()
        start = end


def _read_output(file, description):
    dtype, *dims = map(int, description.split())
    if dtype == onnx.TensorProto.STRING:
        return np.array(list(_unpack_strings(file.read_bytes())), object).reshape(dims)
    return numpy_helper.to_array(
        onnx.TensorProto(data_type=dtype, dims=dims, raw_data=file.read_bytes())
    )


def _model_file(model, folder):
    """`model` is a path, a Graph, a ModelProto, or a string in ONNX's text syntax."""
    if isinstance(model, Path):
        return model
    folder.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(model, str):
        path = folder.with_suffix(".onnxtxt")
        path.write_text(model)
    else:
        path = folder.with_suffix(".onnx")
        onnx.save(model.model() if isinstance(model, Graph) else model, path)
    return path


def _compile(model, folder, target, options, status):
    flags = ["--cxxflags", " ".join(target.cxxflags)] if target.cxxflags else []
    flags += ["--cxx", target.cxx] if target.cxx else []
    common = ["-o", folder, "--name", "net", "--target", target.name, "--verify-each", *flags]
    return castnn("compile", _model_file(model, folder), *common, *options, status=status)


def confirming_empty_inputs(feed):
    """The options which say that a declared size of 0 does not stand for an unknown one."""
    empty = {name: x.shape for name, x in feed.items() if x.size == 0}
    return [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in empty.items()]


def compile_model(model, folder, target=NATIVE, *options):
    _compile(model, folder, target, options, status=0)
    return Bundle(folder, target)


def refusal(model, folder, *options, target=NATIVE):
    """The message with which castnn refuses a model. It must leave nothing in `folder`."""
    message = _compile(model, folder, target, options, status=1).stderr
    assert "internal error" not in message, message
    assert not any(folder.glob("*")), "a refusal left files behind"
    # The temporary folder has the test's name, which must not satisfy a check on the message.
    return message.replace(str(folder.parent), "")
