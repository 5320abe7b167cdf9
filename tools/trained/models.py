"""Trained models from huggingface.co, each with a real input."""

import wave
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PHOTO = Path(__file__).resolve().parents[2] / "samples" / "photo" / "cat.jpg"
SPEECH = Path("/usr/share/sounds/alsa/Front_Center.wav")
SENTENCE = "The compiler knows every shape, so the program it writes has nothing left to decide."

Feed = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Network:
    """A PyTorch module, whose arguments have the names in `feed`."""

    load: Callable[[], Any]
    feed: Feed
    outputs: list[str]


def published_minilm() -> tuple[Path, Feed]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokens = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json")).encode(SENTENCE)
    rows = {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
    }
    feed = {key: np.array([row], np.int64) for key, row in rows.items()}
    return Path(hf_hub_download(name, "onnx/model.onnx")), feed


def _photo(size: int) -> NDArray[np.float32]:
    """Channels first, between 0 and 1."""
    from PIL import Image

    pixels = np.asarray(Image.open(PHOTO).convert("RGB").resize((size, size)))
    return np.ascontiguousarray(pixels.transpose(2, 0, 1) / 255, np.float32)


def vit() -> Network:
    from transformers import ViTForImageClassification

    return Network(
        lambda: ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"),
        {"pixel_values": _photo(224)[None] * 2 - 1},
        ["logits"],
    )


def detr() -> Network:
    from transformers import DetrForObjectDetection

    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return Network(
        lambda: DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        {"pixel_values": ((_photo(480) - mean) / deviation)[None].astype(np.float32)},
        ["logits", "pred_boxes"],
    )


def distilgpt2() -> Network:
    from transformers import AutoTokenizer, GPT2LMHeadModel

    name = "distilbert/distilgpt2"
    return Network(
        lambda: GPT2LMHeadModel.from_pretrained(name, use_cache=False),
        dict(AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="np")),
        ["logits"],
    )


def whisper_encoder() -> Network:
    from transformers import WhisperFeatureExtractor, WhisperModel

    if not SPEECH.exists():
        raise FileNotFoundError(f"{SPEECH} is missing; Debian's alsa-utils has this recording")
    with wave.open(str(SPEECH)) as recording:
        samples = np.frombuffer(recording.readframes(recording.getnframes()), np.int16) / 2**15
        samples = samples[:: recording.getframerate() // 16000]
    name = "openai/whisper-tiny"
    features = WhisperFeatureExtractor.from_pretrained(name)(samples, sampling_rate=16000)
    return Network(
        lambda: WhisperModel.from_pretrained(name).encoder,
        {"input_features": np.asarray(features["input_features"], np.float32)},
        ["last_hidden_state"],
    )


def ssdlite() -> Network:
    """Seeded weights, with the suppression of overlapping boxes in the graph."""
    photo = _photo(320)[None]

    def load() -> Any:
        import torch
        from torchvision.models.detection import ssdlite320_mobilenet_v3_large

        torch.manual_seed(0)
        module = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=5)
        # Untrained, the activations die out and all scores tie. The photo's statistics fix that.
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        with torch.no_grad():
            image = torch.from_numpy(photo) * 2 - 1
            batch = torch.cat([image, image.flip(2), image.flip(3), image.transpose(2, 3)])
            module.head(list(module.backbone(batch).values()))
        return module

    return Network(load, {"images": photo}, ["boxes", "scores", "labels"])


NETWORKS = {make.__name__: make for make in (vit, detr, distilgpt2, whisper_encoder, ssdlite)}
