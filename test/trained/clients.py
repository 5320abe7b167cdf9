#!/usr/bin/env python3
"""Hands `castnn.InferenceSession` to programs that were written for ONNX Runtime's, and compares
what they make of each. The exit status is 1 if one differs.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
from check import castnn, parse_options, report

Verdicts = Iterator[tuple[bool, str]]
PAGES = [
    ((900, 260), ["Departures", "The night train to Venice leaves at 21:45", "Thank you"]),
    ((420, 250), ["Fresh bread every day", "Open at 6"]),
    ((640, 480), ["Platform 7", "Mind the gap between the train", "Exit", "Tickets"]),
    ((500, 120), ["No entry"]),
]
SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Hello.",
    "A compiled voice says each sentence as the interpreted one does, whatever its length.",
]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def draw(size: tuple[int, int], lines: list[str]) -> Any:
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.new("RGB", size, "white")
    for number, line in enumerate(lines):
        place = 30, 30 + 70 * number
        ImageDraw.Draw(picture).text(place, line, "black", ImageFont.load_default(32))
    return picture


def check_rapidocr(session: Callable[..., Any]) -> Verdicts:
    from rapidocr import RapidOCR

    theirs = RapidOCR()
    with mock.patch("rapidocr.inference_engine.onnxruntime.main.InferenceSession", session):
        ours = RapidOCR()
        for size, lines in PAGES:
            got, want = ours(draw(size, lines)), theirs(draw(size, lines))
            alike = got.txts == want.txts and np.allclose(got.scores, want.scores, atol=1e-3)
            yield alike and len(got.txts) >= len(lines), " | ".join(got.txts)


def check_piper(session: Callable[..., Any]) -> Verdicts:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    path, _ = (hf_hub_download("rhasspy/piper-voices", file) for file in (VOICE, f"{VOICE}.json"))
    theirs = PiperVoice.load(path)
    with mock.patch.object(onnxruntime, "InferenceSession", session):
        ours = PiperVoice.load(path)
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    for sentence in SENTENCES:
        got, want = (
            next(iter(voice.synthesize(sentence, without_noise))).audio_float_array
            for voice in (ours, theirs)
        )
        error = np.linalg.norm(got - want) / np.linalg.norm(want) if len(got) == len(want) else 1
        yield bool(error < 1e-3), f"{len(got)} samples, relative error {error:.1e}"


CHECKS = {"rapidocr": check_rapidocr, "piper": check_piper}


def main() -> int:
    options = parse_options(argparse.ArgumentParser(description=__doc__), list(CHECKS))
    matches = []
    for name in options.models:
        session = mock.Mock(wraps=partial(castnn.InferenceSession, target=options.target))
        for match, text in CHECKS[name](session):
            matches.append(match and session.called)
            report(name, "matches" if matches[-1] else "DIFFERS", text)
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())
