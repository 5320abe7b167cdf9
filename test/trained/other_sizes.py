"""Which axes of a network's inputs vary, and smaller inputs to try it on."""

from typing import Any

from models import Feed

PICTURE = {0: "batch", 2: "height", 3: "width"}
AXES = {
    "x": PICTURE,
    "pixel_values": PICTURE,
    "input_ids": {0: "batch", 1: "length"},
    "attention_mask": {0: "batch", 1: "length"},
    "decoder_input_ids": {0: "batch", 1: "decoded"},
    "input_values": {0: "batch", 1: "samples"},
    "input_features": {0: "batch", 2: "frames"},
}
# How much shorter each axis is. Pictures are tried at multiples of 32, and between them.
CUTS = [
    {"batch": 1},
    {"length": 8, "decoded": 2, "height": 32, "width": 64, "samples": 1280, "frames": 64},
    {"batch": 1, "length": 16, "decoded": 4, "height": 45, "width": 7, "samples": 333, "frames": 7},
]


def varying_axes(feed: Feed) -> dict[str, dict[int, str]]:
    return {name: AXES[name] for name in feed}


def smaller_feeds(feed: Feed) -> list[Feed]:
    def part(name: str, cut: dict[str, int]) -> tuple[slice, ...]:
        sizes = enumerate(feed[name].shape)
        return tuple(slice(max(1, size - cut.get(AXES[name].get(i, ""), 0))) for i, size in sizes)

    return [{name: x[part(name, cut)].copy() for name, x in feed.items()} for cut in CUTS]


def shape_options(session: Any, feed: Feed) -> list[str]:
    """Each size that the export left open goes from 1 to a little past that in `feed`."""
    options = []
    for entry in session.get_inputs():
        sizes = zip(entry.shape, feed[entry.name].shape, strict=True)
        texts = [str(n) if declared == n else f"1..{n + 1 + n // 7}" for declared, n in sizes]
        options.append(f"--shape={entry.name}={'x'.join(texts)}")
    return options
