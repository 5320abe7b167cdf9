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
from ._compiler import CompileError, compile
from ._composites import sizes_to_compile
from ._model import Model
from ._on_demand import may_shape


def _is_sequence(kind: onnx.TypeProto) -> bool:
    held = kind.optional_type.elem_type if kind.HasField("optional_type") else kind
    return bool(held.HasField("sequence_type"))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    """A list is a sequence if it holds arrays."""
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, element, None)
    array = np.asarray(value)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


class PreparedModel(BackendRep):
    def __init__(self, model: onnx.ModelProto, settings: dict[str, Any]) -> None:
        self._model, self._settings = model, settings
        weights = {tensor.name for tensor in model.graph.initializer}
        self._names = [value.name for value in model.graph.input if value.name not in weights]
        self._sequences = {value.name for value in model.graph.input if _is_sequence(value.type)}
        self._fixed: list[str] = []
        self._latest: tuple[object, Model] | None = None

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            values = [inputs] if isinstance(inputs, np.ndarray) else inputs
            inputs = dict(zip(self._names, values, strict=True))
        feed = {name: self._as_arrays(name, value) for name, value in inputs.items()}
        if not self._latest or self._latest[0] != self._signature(feed):
            compiled = self._compile(feed)
            self._latest = self._signature(feed), compiled
        model = self._latest[1]
        outputs = model.run({info.name: feed[info.name] for info in model.inputs})
        return namedtupledict("Outputs", [info.name for info in model.outputs])(*outputs)

    def _as_arrays(self, name: str, value: Any) -> Any:
        if value is None:
            return None
        return list(map(np.asarray, value)) if name in self._sequences else np.asarray(value)

    def _signature(self, feed: dict[str, Any]) -> object:
        return sizes_to_compile(feed), [feed[name].tobytes() for name in self._fixed]

    def _compile(self, feed: dict[str, Any]) -> Model:
        while True:
            free = {name: value for name, value in feed.items() if name not in self._fixed}
            shapes, constants = sizes_to_compile(free)
            constants |= {name: numpy_helper.from_array(feed[name]) for name in self._fixed}
            try:
                return compile(self._model, shapes=shapes, constants=constants, **self._settings)
            except CompileError as error:
                # The refusal's remedy names the inputs whose values must be known.
                asked = [name for name in free if asks_for_constant(str(error), name)]
                # A size that has no bound may well follow from the small ones.
                arrays = [name for name in free if isinstance(free[name], np.ndarray)]
                asked = asked or [name for name in arrays if may_shape(free[name])]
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
        feed = dict(zip(filter(None, node.input), inputs, strict=True))
        arguments = [_declare(name, value) for name, value in feed.items()]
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
