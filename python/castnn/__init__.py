"""Compiles ONNX models to native code, and runs them on NumPy arrays.

>>> model = castnn.compile("resnet50.onnx", dims={"batch": range(1, 9)})
>>> (logits,) = model(images)
"""

from ._compiler import CompileError, CompileNote, compile
from ._inference_session import InferenceSession
from ._library import RunError
from ._model import Model, load
from ._tensors import Outputs, TensorInfo

__all__ = [
    "CompileError",
    "CompileNote",
    "InferenceSession",
    "Model",
    "Outputs",
    "RunError",
    "TensorInfo",
    "compile",
    "load",
]
