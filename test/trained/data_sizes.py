#!/usr/bin/env python3
"""Compares models in which the data decides sizes with ONNX Runtime: torchvision's Mask R-CNN and
Keypoint R-CNN with seeded weights, and the published Kokoro. The exit status is 1 if one differs.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from check import castnn, parse_options, report
from reference import onnx_runtime

Verdicts = Iterator[tuple[bool, str]]
PICTURES = [(3, 160, 224), (3, 200, 150), (3, 97, 131)]
DURATIONS = "/encoder/Clip_output_0"


def export_detector(name: str, path: Path) -> None:
    import torch
    from torchvision.models import detection

    torch.manual_seed(0)
    model = getattr(detection, f"{name}_resnet50_fpn")(
        weights=None, weights_backbone=None, num_classes=3, min_size=192, max_size=320
    )
    # Untrained, the backbone's values grow without limit, and all scores are nearly equal.
    for layer, module in model.named_modules():
        if layer.endswith("bn3"):
            module.weight.data.fill_(0.2)
        elif layer.endswith(("cls_logits", "cls_score")):
            module.weight.data *= 3
    torch.onnx.export(
        model.eval(),
        ([torch.rand(PICTURES[0])],),
        path,
        input_names=["image"],
        dynamic_axes={"image": {1: "height", 2: "width"}},
        opset_version=17,
        dynamo=False,
    )


def share_alike(got: Any, want: Any) -> float:
    """Of the detections. Rounding may move a mask by a pixel, or a keypoint to a neighbour."""
    if got.shape != want.shape:
        return 0
    close = np.isclose(got, want, rtol=1e-3, atol=1e-3 * np.abs(want).max(initial=1))
    return float(np.mean([row.all() for row in close])) if len(want) else 1


def check_detector(name: str, options: argparse.Namespace) -> Verdicts:
    path = options.folder / f"{name}.onnx"
    if not path.exists():
        export_detector(name, path)
    sides = range(64, 257)
    dims = {"height": sides, "width": sides}
    model = castnn.compile(path, target=options.target, dims=dims, bound=5000)
    for shape in PICTURES:
        image = np.random.default_rng(shape).random(shape, np.float32)
        want = onnx_runtime(path).run(None, {"image": image})
        share = min(map(share_alike, model(image), want))
        yield share >= 0.97 and len(want[0]) > 0, f"{share:.0%} of {len(want[0])} detections alike"


def kokoro_feed(seed: int, tokens: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    return {
        "input_ids": np.array([[0, *random.integers(16, 170, tokens), 0]]),
        "style": random.normal(0, 0.15, (1, 256)).astype(np.float32),
        "speed": np.array([random.uniform(0.8, 1.3)], np.float32),
    }


def check_kokoro(options: argparse.Namespace) -> Verdicts:
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    dims = {"sequence_length": range(2, 513)}
    outputs = ["waveform", DURATIONS]
    model = castnn.compile(path, target=options.target, dims=dims, bound=2048, outputs=outputs)
    front = options.folder / "kokoro-durations.onnx"
    graph = onnx.load(path)
    graph.graph.output[0].CopyFrom(onnx.helper.make_empty_tensor_value_info(DURATIONS))
    onnx.save(
        onnx.utils.Extractor(graph).extract_model(list(kokoro_feed(0, 1)), [DURATIONS]), front
    )
    peer = onnx_runtime(front)
    timed = finite = 0
    for seed in range(options.styles):
        feed = kokoro_feed(seed, tokens=40 if seed == 0 else 1 + seed % 4)
        audio, durations = model.run(feed)
        (want,) = peer.run(None, feed)
        timed += np.array_equal(durations, want) and audio.shape == (1, 600 * want.sum())
        finite += bool(np.isfinite(audio).all())
    yield timed == options.styles, f"equal durations for {timed} of {options.styles} styles"
    yield finite == options.styles, f"finite audio for {finite} of {options.styles} styles"


CHECKS: dict[str, Callable[[argparse.Namespace], Verdicts]] = {
    "maskrcnn": partial(check_detector, "maskrcnn"),
    "keypointrcnn": partial(check_detector, "keypointrcnn"),
    "kokoro": check_kokoro,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--styles", type=int, default=200, help="how many to try Kokoro with")
    options = parse_options(parser, list(CHECKS))
    matches = []
    for name in options.models:
        for match, text in CHECKS[name](options):
            report(name, "matches" if match else "DIFFERS", text)
            matches.append(match)
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())
