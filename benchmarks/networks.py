"""The networks that the benchmarks time, exported from PyTorch with seeded random weights."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

VISION = [
    "resnet18",
    "resnet50",
    "vgg16",
    "squeezenet1_1",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
]
NAMES = [*VISION, "vit_small", "minilm"]
# Networks of other kinds, which take longer.
FURTHER = ["unet", "r2plus1d_18", "whisper_encoder", "bert_base"]


def _settle_batch_norms(network: Any, example: Any) -> None:
    """Gives the norms real statistics: with their defaults, activations shrink to denormals."""
    import torch

    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d | torch.nn.BatchNorm3d):
            layer.momentum = 1.0
            layer.weight.data.fill_(0.5)
            layer.bias.data.fill_(0.5)
    with torch.no_grad():
        network.train()(torch.randn(4, *example.shape[1:]))


def build(name: str, attention: str = "eager") -> tuple[Any, Any]:
    """The network and an input. `attention` is the implementation that BERT takes."""
    import timm
    import torch
    import torchvision
    import transformers
    from unet import unet

    torch.manual_seed(1)
    image = torch.randn(1, 3, 224, 224)
    if name in VISION:
        network = torchvision.models.get_model(name)
        _settle_batch_norms(network, image)
        return network, image
    if name == "vit_small":
        return timm.create_model("vit_small_patch16_224"), image
    if name == "convnext_tiny":
        return torchvision.models.convnext_tiny(layer_scale=0.1), image
    if name == "unet":
        return unet(), torch.randn(1, 3, 128, 128)
    if name == "r2plus1d_18":
        network = torchvision.models.get_model(name)
        _settle_batch_norms(network, torch.randn(1, 3, 4, 32, 32))
        return network, torch.randn(1, 3, 8, 112, 112)

    encoder = torch.nn.Module()
    if name == "whisper_encoder":
        tiny = transformers.WhisperConfig(attn_implementation="eager")
        encoder.whisper = transformers.WhisperModel(tiny).encoder
        encoder.forward = lambda spectrogram: encoder.whisper(spectrogram).last_hidden_state
        return encoder, torch.randn(1, 80, 3000)
    sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
    config = transformers.BertConfig(
        attn_implementation=attention, **sizes if name == "minilm" else {}
    )
    encoder.bert = transformers.BertModel(config, add_pooling_layer=False)
    encoder.forward = lambda tokens: encoder.bert(input_ids=tokens).last_hidden_state
    return encoder, torch.randint(1000, (1, 128))


def export(folder: Path, wanted: Callable[[str], bool]) -> None:
    """Writes the wanted networks that `folder` does not have yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in filter(wanted, NAMES + FURTHER):
        path = folder / f"{name}.onnx"
        if path.exists():
            continue
        import torch

        network, example = build(name)
        unfinished = path.with_suffix(".unfinished")
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(network.eval(), example, unfinished, opset_version=17, dynamo=False)
        unfinished.rename(path)
