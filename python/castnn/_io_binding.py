"""ONNX Runtime's other ways to pass tensors, for those in the host's memory."""

from typing import Any

import numpy as np

from ._arrays import Array


class OrtValue:
    """An output."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def numpy(self) -> Any:
        return self._value

    def shape(self) -> list[int]:
        return list(self._value.shape)

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def device_name(self) -> str:
        return "cpu"


class IOBinding:
    """A run reads the bound arrays as they are then, and fills any bound outputs."""

    def __init__(self) -> None:
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[str, Any] = {}
        self._results: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self.inputs[name] = ortvalue

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        """The output is in the host's memory, whatever the device."""
        self.outputs[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        self.outputs[name] = ortvalue

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """No device has work pending."""

    synchronize_outputs = synchronize_inputs

    def deliver(self, results: list[Any]) -> None:
        for target, result in zip(self.outputs.values(), results, strict=True):
            if target is not None:
                target.update_inplace(result)
        self._results = results

    def get_outputs(self) -> list[OrtValue]:
        return list(map(OrtValue, self._results))

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [result.copy() for result in self._results]
