"""Takes a network from PyTorch to ONNX, and runs it in ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

from models import Feed

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

EXPORTERS = ["torchscript", "dynamo"]


def export(
    module: Any,
    feed: Feed,
    outputs: list[str] | None,
    exporter: str,
    path: Path,
    varying: dict[str, dict[int, str]] | None = None,
) -> None:
    """The module's arguments have the names in `feed`. Without `outputs`, all tensors are.
    `varying` names the axes of each input whose sizes are left open."""
    import torch

    # Both exporters want tensors in and out, in order.
    class Positional(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = module

        def forward(self, *inputs: Any) -> tuple[Any, ...]:
            result = self.inner(**dict(zip(feed, inputs, strict=True)))
            result = result[0] if isinstance(result, list) else result  # a detector's, by image
            if not isinstance(result, dict):
                return (result,)
            return tuple(result[k] for k in outputs or result if torch.is_tensor(result[k]))

    open_axes: dict[str, Any] = {"dynamic_axes": varying}
    if varying and exporter == "dynamo":
        shapes = tuple(dict.fromkeys(varying[name], torch.export.Dim.AUTO) for name in feed)
        open_axes = {"dynamic_shapes": (shapes,)}
    torch.onnx.export(
        Positional().eval(),
        tuple(map(torch.from_numpy, feed.values())),
        path,
        input_names=list(feed),
        output_names=outputs,
        opset_version=18,
        dynamo=exporter == "dynamo",
        verbose=False,
        **open_axes,
    )


def onnx_runtime(path: Path, optimized: bool = False) -> Any:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimized:
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(path), settings)
