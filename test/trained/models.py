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
MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCE = "The compiler knows every shape, so the program it writes has nothing left to decide."

Feed = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Network:
    """A PyTorch module, whose arguments have the names in `feed`."""

    load: Callable[[], Any]
    feed: Feed
    outputs: list[str]


def _minilm_feed(sentence: str, length: int | None = None) -> Feed:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    if length:
        tokenizer.enable_padding(length=length)
    tokens = tokenizer.encode(sentence)
    rows = {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
    }
    return {key: np.array([row], np.int64) for key, row in rows.items()}


def published_minilm() -> tuple[Path, Feed]:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MINILM, "onnx/model.onnx")), _minilm_feed(SENTENCE)


def minilm_sentences() -> list[Feed]:
    """All of one length."""
    sentences = [
        SENTENCE,
        "A grey cat sleeps on the windowsill while the rain runs down the glass.",
        "How long does the night train from Vienna to Venice take, and is there a dining car?",
        "Stir the flour into the melted butter, then add the milk a little at a time.",
        "Shares fell sharply on Tuesday after the central bank raised interest rates again.",
        "The telescope found water vapour in the air of a planet forty light years away.",
        "I would like to return these shoes, because the left one is a size too small.",
        "She scored twice in the last ten minutes, and her team reached the final.",
    ]
    return [_minilm_feed(sentence, length=24) for sentence in sentences]


def trained_resnet50(folder: Path) -> Path:
    """Exports it into `folder`, once."""
    path = folder / "resnet50.onnx"
    if not path.exists():
        import timm
        import torch

        network = timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True).eval()
        unfinished = path.with_suffix(".unfinished")
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(network, example, unfinished, input_names=["image"], dynamo=False)
        unfinished.rename(path)
    return path


def photo_crops(seed: int, count: int = 8) -> list[Feed]:
    """Parts of the photograph at several scales, as ResNet-50 takes them."""
    random, feeds = np.random.default_rng(seed), []
    for size in random.integers(224, 400, count).tolist():
        top, left = random.integers(size - 223, size=2)
        crop = _photo(size)[:, top : top + 224, left : left + 224]
        feeds.append({"image": _normalized(crop[..., :: random.choice([-1, 1])])})
    return feeds


def _normalized(photo: NDArray[np.float32]) -> NDArray[np.float32]:
    """A batch of one, scaled by ImageNet's statistics."""
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return np.asarray((photo - mean) / deviation, np.float32)[None]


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

    return Network(
        lambda: DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        {"pixel_values": _normalized(_photo(480))},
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
