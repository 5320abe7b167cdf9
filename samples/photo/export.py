#!/usr/bin/env python3
"""Downloads a trained ResNet-50, and writes resnet50.onnx and labels.txt into a folder."""

import sys
from pathlib import Path

import timm
import torch


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    network = timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True)
    torch.onnx.export(
        torch.nn.Sequential(network, torch.nn.Softmax(1)).eval(),
        torch.zeros(1, 3, 224, 224),
        folder / "resnet50.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamo=False,
    )
    classes = timm.data.ImageNetInfo()
    labels = map(classes.index_to_description, range(classes.num_classes()))
    (folder / "labels.txt").write_text("\n".join(labels) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: export.py FOLDER")
    main(Path(sys.argv[1]))
