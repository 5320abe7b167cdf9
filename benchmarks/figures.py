"""What compare.py measures, and the file that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

TITLES = {"castnn": "castnn", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
TITLES |= {"ncnn": "ncnn", "MNN": "MNN"}
ByEngine = dict[str, float]
"""A peer that cannot run the model is left out."""


@dataclass
class ModelFigures:
    """In seconds and bytes."""

    compile_seconds: float
    compile_bytes: int
    latency: dict[str, ByEngine] = field(default_factory=dict)
    """By the number of threads."""
    first_result: ByEngine = field(default_factory=dict)
    memory: ByEngine = field(default_factory=dict)
    deployed: ByEngine = field(default_factory=dict)
    error: float | None = None
    """The relative L2 distance of castnn's first output from the first peer's."""


@dataclass
class Figures:
    setup: str
    """The CPU, the target and the peers' releases."""
    peers: list[str]
    models: dict[str, ModelFigures] = field(default_factory=dict)

    @staticmethod
    def load(file: Path) -> "Figures":
        saved = json.loads(file.read_text())
        models = {name: ModelFigures(**entry) for name, entry in saved["models"].items()}
        return Figures(saved["setup"], saved["peers"], models)

    def save(self, file: Path) -> None:
        short = json.loads(json.dumps(asdict(self)), parse_float=lambda x: float(f"{float(x):.4g}"))
        file.write_text(json.dumps(short, indent=1) + "\n")

    def thread_counts(self) -> list[str]:
        return sorted({count for model in self.models.values() for count in model.latency}, key=int)


def advantage(costs: ByEngine) -> float | None:
    """How many times castnn's cost the better peer's is."""
    peers = [cost for engine, cost in costs.items() if engine != "castnn"]
    return min(peers) / costs["castnn"] if peers else None


def threads_title(count: str) -> str:
    return f"{count} thread{'s' * (count != '1')}"
