"""Takes the place of `onnxruntime.InferenceSession`."""

import copy
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._declarations import ModelMetadata, NodeArg
from ._feeds import prepare_feed
from ._io_binding import IOBinding, OrtValue
from ._model_file import ModelFile
from ._on_demand import OnDemandModel
from ._tensors import TensorInfo

_PROVIDER = "CPUExecutionProvider"
_ONNX_RUNTIME_KEYWORDS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}


def _as_onnx_runtime_gives(info: TensorInfo, value: Any) -> Any:
    if info.labels:
        return info.as_dicts(value)
    if isinstance(value, np.ndarray) and getattr(value.base, "nbytes", 0) > value.nbytes:
        return value.copy()  # The view would keep the memory of the output's bound.
    return value


class InferenceSession:
    """Needs no sizes: it compiles at the first run, and again when the inputs outgrow that.

    Of `sess_options` it follows `intra_op_num_threads`, and `providers` change nothing. `target`,
    `precision` and `options` are as for `compile`. Threads may call it at once.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        target: str = "native",
        precision: str = "fp32",
        options: Sequence[str] = (),
        **others: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        if unknown := others.keys() - _ONNX_RUNTIME_KEYWORDS:
            warnings.warn(f"castnn ignores the arguments {sorted(unknown)}", stacklevel=2)
        threads = max(getattr(sess_options, "intra_op_num_threads", 0), 0)
        settings = {"target": target, "precision": precision, "options": options}
        self.__setstate__((ModelFile(path_or_bytes), threads, settings))
        self._sess_options = sess_options

    def __getstate__(self) -> tuple[ModelFile, int, dict[str, Any]]:
        """The receiver compiles for its own machine, or finds that in its cache."""
        return self._state

    def __setstate__(self, state: tuple[ModelFile, int, dict[str, Any]]) -> None:
        self._state = state
        self._declared = state[0].declared
        self._model = OnDemandModel(*state)
        self._places = {value.name: place for place, value in enumerate(self._declared.outputs)}
        # Libraries read these two of ONNX Runtime's.
        self._model_path = state[0].path and str(state[0].path)
        self._sess_options = None

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The outputs of those names, in that order; with no names, all of them."""
        places = self._places_of(output_names)
        infos, outputs = self._model.run(prepare_feed(self._declared, input_feed))
        return [_as_onnx_runtime_gives(infos[place], outputs[place]) for place in places]

    def _places_of(self, names: Iterable[str] | None) -> Sequence[int]:
        try:
            places = [self._places[name] for name in names or ()]
        except KeyError as error:
            known = list(self._places)
            raise ValueError(f"there is no output {error}; the model gives {known}") from None
        return places or range(len(self._declared.outputs))

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], None],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread runs the model, and calls back with the outputs or an error's text."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, failure = self.run(output_names, feed), ""
            except Exception as error:
                outputs, failure = [], str(error)
            callback(outputs, user_data, failure)

        threading.Thread(target=work).start()

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values)))

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not iobinding.outputs:
            raise ValueError("no output is bound; call bind_output first")
        iobinding.deliver(self.run(iobinding.outputs, iobinding.inputs))

    def get_inputs(self) -> list[NodeArg]:
        return [value.node_arg() for value in self._declared.inputs.values()]

    def get_outputs(self) -> list[NodeArg]:
        """With the shapes that the file declares."""
        return [value.node_arg() for value in self._declared.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Weights are compiled in, so there are none."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return copy.deepcopy(self._declared.metadata)

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """Inputs and outputs are in the host's memory on every target."""
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """Changes nothing: `target` decides where the model runs, and there is no fallback."""

    enable_fallback = disable_fallback = set_providers

    def end_profiling(self) -> str:
        """The name of the file of times, which is empty since none is written."""
        return ""
