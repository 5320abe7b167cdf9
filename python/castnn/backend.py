"""An `onnx.backend`, so that ONNX's own test runner can drive castnn.

A model is compiled when its inputs, and so their shapes, are known. An input whose value decides a
shape is fixed to that value.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ._advice import asks_for_constant
from ._arrays import Array
from ._compiler import CompileError, compile
from ._model import Model


class PreparedModel(BackendRep):
    def __init__(self, model: onnx.ModelProto, settings: dict[str, Any]) -> None:
        self._model, self._settings = model, settings
        weights = {tensor.name for tensor in model.graph.initializer}
        self._names = [value.name for value in model.graph.input if value.name not in weights]
        self._fixed: list[str] = []
        self._latest: tuple[object, Model] | None = None

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            values = [inputs] if isinstance(inputs, np.ndarray) else inputs
            inputs = dict(zip(self._names, values, strict=True))
        feed = {name: np.asarray(value) for name, value in inputs.items()}
        if not self._latest or self._latest[0] != self._signature(feed):
            compiled = self._compile(feed)
            self._latest = self._signature(feed), compiled
        model = self._latest[1]
        outputs = model.run({info.name: feed[info.name] for info in model.inputs})
        return namedtupledict("Outputs", [info.name for info in model.outputs])(*outputs)

    def _signature(self, feed: dict[str, Array]) -> object:
        return {name: (a.shape, name in self._fixed and a.tobytes()) for name, a in feed.items()}

    def _compile(self, feed: dict[str, Array]) -> Model:
        while True:
            shapes = {name: array.shape for name, array in feed.items() if name not in self._fixed}
            constants = {name: numpy_helper.from_array(feed[name]) for name in self._fixed}
            try:
                return compile(self._model, shapes=shapes, constants=constants, **self._settings)
            except CompileError as error:
                # The refusal's remedy names the inputs whose values must be known.
                asked = [name for name in shapes if asks_for_constant(str(error), name)]
                if not asked:
                    raise
                self._fixed += asked


class CastnnBackend(Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **settings: Any) -> PreparedModel:
        """`target`, `precision`, `options` and `threads` go to `castnn.compile`."""
        if not cls.supports_device(device):
            raise ValueError(f"the device must be CPU, not {device}; for a GPU use target='opencl'")
        known = settings.keys() & {"target", "precision", "options", "threads"}
        return PreparedModel(model, {name: settings[name] for name in known})

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        device: str = "CPU",
        outputs_info: Any = None,
        **settings: Any,
    ) -> tuple[Any, ...]:
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        arguments = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feed.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = settings.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, arguments, results),
            opset_imports=[helper.make_opsetid("", version)],
        )
        return cls.prepare(model, device, **settings).run(feed)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible = CastnnBackend.is_compatible
prepare = CastnnBackend.prepare
run_model = CastnnBackend.run_model
run_node = CastnnBackend.run_node
supports_device = CastnnBackend.supports_device
