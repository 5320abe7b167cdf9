"""A small network, with seeded weights, of each architecture that timm and transformers define."""

import inspect
import os
from typing import Any

os.environ["HF_HUB_OFFLINE"] = "1"  # A few configurations would fetch a trained backbone.

import timm
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

MAX_PARAMETERS = 40_000_000
TOKENS = 19
SMALL_NAMES = "atto femto pico nano xxs tiny xs 050 b0 _t 18 26 small _s"
# Each configuration takes those that it has, in place of larger values.
SMALL_SIZES = {
    2: "num_hidden_layers num_layers encoder_layers decoder_layers num_decoder_layers n_layer "
    "n_layers num_key_value_heads num_experts_per_tok",
    4: "num_attention_heads num_heads encoder_attention_heads decoder_attention_heads n_head "
    "n_heads num_experts num_local_experts n_routed_experts",
    16: "head_dim d_kv rotary_dim",
    64: "hidden_size d_model n_embd dim emb_dim embedding_size",
    96: "intermediate_size moe_intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim "
    "hidden_dim",
    2048: "max_position_embeddings",
}

Feed = dict[str, torch.Tensor]


def names() -> list[str]:
    vision = [f"timm/{family}" for family in timm.list_modules()]
    return vision + [f"transformers/{kind}" for kind in MODEL_MAPPING_NAMES]


def build(name: str) -> tuple[torch.nn.Module, Feed]:
    """Raises whatever the library does, if the architecture cannot be made small in this way."""
    torch.manual_seed(0)
    library, _, family = name.partition("/")
    network, feed = (_from_timm if library == "timm" else _from_transformers)(family)
    _awaken(network, feed)
    return network.eval(), feed


def _is_small(network: torch.nn.Module) -> bool:
    return sum(parameter.numel() for parameter in network.parameters()) <= MAX_PARAMETERS


def _likely_smallest(members: list[str]) -> list[str]:
    hints = SMALL_NAMES.split()
    return sorted(members, key=lambda m: ([hint not in m for hint in hints], len(m)))[:6]


def _from_timm(family: str) -> tuple[torch.nn.Module, Feed]:
    for member in _likely_smallest(timm.list_models(module=family)):
        network = timm.create_model(member, exportable=True)
        if _is_small(network):
            return network, {"x": torch.randn(1, *network.pretrained_cfg["input_size"])}
    raise ValueError("no small member")


def _shrink(config: Any) -> None:
    for size, fields in SMALL_SIZES.items():
        for field in fields.split():
            if isinstance(value := vars(config).get(field), int) and value > size:
                setattr(config, field, size)
    if isinstance(kinds := vars(config).get("layer_types"), list):
        config.layer_types = [kinds[0], kinds[-1]]
    for part in vars(config).values():
        if isinstance(part, transformers.PretrainedConfig):
            _shrink(part)
    config.use_cache = False


def _from_transformers(kind: str) -> tuple[torch.nn.Module, Feed]:
    config = transformers.AutoConfig.for_model(kind)
    _shrink(config)
    with torch.device("meta"):
        if not _is_small(transformers.AutoModel.from_config(config)):
            raise ValueError("too large")
    network = transformers.AutoModel.from_config(config).float()
    takes = inspect.signature(network.forward).parameters
    side = getattr(getattr(config, "vision_config", config), "image_size", 224)
    sides = [side, side] if isinstance(side, int) else side
    tokens = torch.randint(3, 20, (2, TOKENS))
    samples = {
        "input_ids": lambda: tokens,
        "pixel_values": lambda: torch.randn(2, getattr(config, "num_channels", 3), *sides),
        "input_values": lambda: torch.randn(2, 6000),
        "input_features": lambda: torch.randn(
            2, config.num_mel_bins, 2 * config.max_source_positions
        ),
    }
    feed = {network.main_input_name: samples[network.main_input_name]()}
    if "input_ids" in feed and "attention_mask" in takes:
        feed["attention_mask"] = (torch.arange(TOKENS) < torch.tensor([[TOKENS], [11]])).long()
    if "pixel_values" in takes and hasattr(network, "get_text_features"):
        feed["pixel_values"] = samples["pixel_values"]()
    if "decoder_input_ids" in takes:
        feed["decoder_input_ids"] = tokens[:, :5].clone()
    return network, feed


def _awaken(network: torch.nn.Module, feed: Feed) -> None:
    """New biases and gates are zero, and new statistics let values die out. Both hide faults."""
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.is_floating_point() and parameter.squeeze().ndim <= 1:
                parameter.mul_(0.5).add_(0.2 + 0.05 * torch.randn_like(parameter))
        network.eval()
        norms = [m for m in network.modules() if isinstance(m, torch.nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum, norm.eps, norm.training = 1.0, 0.01, True
        if norms:
            network(**{k: torch.cat([x, x.flip(-1), x.flip(-2)]) for k, x in feed.items()})
