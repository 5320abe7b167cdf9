#!/usr/bin/env python3
"""Trains a small CNN on handwritten digits; writes digits.onnx and the digits it never saw."""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
HELD_OUT = 200
MAX_INK = 16


def make_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.3), nn.Linear(32 * 4 * 4, 10)),
    )


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3)
    for _ in range(12):
        for batch in torch.randperm(len(images)).split(32):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()


def write_held_out(pixels: list[list[int]], labels: list[int]) -> None:
    lines = ["// Written by train.py. README.md credits the data set."]
    for label, row in zip(labels, pixels, strict=True):
        lines.append("{" + f"{label}, " + "{" + ",".join(map(str, row)) + "}},")
    (HERE / "held_out.inc").write_text("\n".join(lines) + "\n")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    pixels, labels = torch.tensor(digits.data).int(), torch.tensor(digits.target)
    images = pixels.reshape(-1, 1, 8, 8) / MAX_INK

    network = make_network()
    train(network, images[:-HELD_OUT], labels[:-HELD_OUT])
    classifier = nn.Sequential(network, nn.Softmax(1)).eval()
    correct = classifier(images[-HELD_OUT:]).argmax(1) == labels[-HELD_OUT:]
    print(f"{correct.sum()} of {HELD_OUT} held-out digits are right")

    names = {"input_names": ["image"], "output_names": ["probabilities"]}
    torch.onnx.export(classifier, images[:1], HERE / "digits.onnx", dynamo=False, **names)
    write_held_out(pixels[-HELD_OUT:].tolist(), labels[-HELD_OUT:].tolist())


if __name__ == "__main__":
    main()
