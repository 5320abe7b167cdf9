#!/usr/bin/env python3
"""Prints the text in pictures of any size, with PaddleOCR v4's detector and recogniser."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import castnn
import numpy as np
import onnx
from numpy.typing import NDArray
from PIL import Image, ImageOps

SIDES = range(32, 961, 32)  # of the detector's input
LINE_HEIGHT, LINE_WIDTHS = 48, range(16, 3201)  # of the recogniser's
TEXT_PROBABILITY = 0.3


@dataclass
class Box:
    """A slanted rectangle. Points are complex numbers, x + yj, so that a product turns them."""

    centre: complex
    direction: complex
    width: float
    height: float


def nearest(sizes: range, size: float) -> int:
    return min(sizes, key=lambda candidate: abs(candidate - size))


def as_input(picture: Image.Image, width: int, height: int) -> NDArray[Any]:
    """Planes of blue, green and red, from -1 to 1."""
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR), np.float32)
    return pixels.transpose(2, 0, 1)[None, ::-1] / 127.5 - 1


def connected_regions(mask: NDArray[Any]) -> Iterator[NDArray[Any]]:
    unseen = {complex(x, y) for y, x in np.argwhere(mask).tolist()}
    while unseen:
        region = [unseen.pop()]
        for point in region:
            neighbours = {point - 1, point + 1, point - 1j, point + 1j} & unseen
            unseen -= neighbours
            region += neighbours
        yield np.array(region)


def box_around(points: NDArray[Any]) -> Box:
    """The smallest, with a margin: the detector marks only the core of a line."""

    def box_along(direction: complex) -> Box:
        level = points / direction
        low, high = (complex(end(level.real), end(level.imag)) for end in (np.min, np.max))
        return Box((low + high) / 2 * direction, direction, (high - low).real, (high - low).imag)

    boxes = map(box_along, np.exp(1j * np.radians(np.arange(-45, 45, 0.5))))
    box = min(boxes, key=lambda box: box.width * box.height)
    margin = 1.6 * box.width * box.height / (box.width + box.height)
    return Box(box.centre, box.direction, box.width + margin, box.height + margin)


def find_lines(detector: castnn.Model, picture: Image.Image) -> list[Box]:
    scale = min(1, SIDES[-1] / max(picture.size))
    width, height = (nearest(SIDES, side * scale) for side in picture.size)
    (probabilities,) = detector(as_input(picture, width, height))
    boxes = []
    for points in connected_regions(probabilities[0, 0] > TEXT_PROBABILITY):
        if min(np.ptp(points.real), np.ptp(points.imag)) >= 3:
            x, y = (points.real + 0.5) / width, (points.imag + 0.5) / height
            boxes.append(box_around(x * picture.width + 1j * y * picture.height))
    return boxes


def in_rows(boxes: list[Box]) -> list[list[Box]]:
    """From top to bottom, and each row from left to right."""
    rows: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: box.centre.imag):
        if not rows or box.centre.imag - rows[-1][0].centre.imag > box.height / 2:
            rows.append([])
        rows[-1].append(box)
    return [sorted(row, key=lambda box: box.centre.real) for row in rows]


def cut_out(picture: Image.Image, box: Box) -> Image.Image:
    along = box.direction
    corner = box.centre - complex(box.width, box.height) / 2 * along
    to_picture = along.real, -along.imag, corner.real, along.imag, along.real, corner.imag
    size = int(box.width) + 1, int(box.height) + 1
    return picture.transform(size, Image.Transform.AFFINE, to_picture, Image.Resampling.BICUBIC)


def read_line(recogniser: castnn.Model, alphabet: list[str], line: Image.Image) -> str:
    width = nearest(LINE_WIDTHS, LINE_HEIGHT * line.width / line.height)
    (probabilities,) = recogniser(as_input(line, width, LINE_HEIGHT))
    # A letter may span several steps, and a blank stands between two equal letters.
    return "".join(alphabet[letter] for letter, _ in groupby(probabilities[0].argmax(axis=1)))


def main(models: Path, pictures: list[str]) -> None:
    detecting, reading = (models / f"ch_PP-OCRv4_{part}_infer.onnx" for part in ("det", "rec"))
    detector = castnn.compile(detecting, shapes={"x": (1, 3, SIDES, SIDES)})
    recogniser = castnn.compile(reading, shapes={"x": (1, 3, LINE_HEIGHT, LINE_WIDTHS)})
    metadata = {entry.key: entry.value for entry in onnx.load(reading).metadata_props}
    alphabet = ["", *metadata["character"].split("\n"), " "]

    for path in pictures:
        picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        for row in in_rows(find_lines(detector, picture)):
            print(*(read_line(recogniser, alphabet, cut_out(picture, box)) for box in row))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: read.py MODELS_FOLDER PICTURE...")
    main(Path(sys.argv[1]), sys.argv[2:])
