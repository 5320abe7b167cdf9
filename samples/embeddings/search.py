#!/usr/bin/env python3
"""Ranks sentences by how close their meaning is to a query, with all-MiniLM-L6-v2."""

import sys
from typing import Any

import castnn
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
SENTENCES = [
    "The train to the coast leaves at noon.",
    "A kitten is asleep on the sofa.",
    "Interest rates rose again this quarter.",
    "Knead the dough and let it rise overnight.",
]


def embed(model: castnn.Model, tokenizer: Tokenizer, sentence: str) -> NDArray[Any]:
    tokens = tokenizer.encode(sentence)
    (states,) = model(
        input_ids=[tokens.ids],
        attention_mask=[tokens.attention_mask],
        token_type_ids=[tokens.type_ids],
    )
    total = states[0].sum(axis=0)
    return np.asarray(total / np.linalg.norm(total))


def main(query: str) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.no_padding()  # The published file asks for it.
    model = castnn.compile(
        hf_hub_download(REPOSITORY, "onnx/model.onnx"),
        dims={"batch_size": 1, "sequence_length": range(1, MOST_TOKENS + 1)},
    )
    wanted = embed(model, tokenizer, query)
    scores = {sentence: embed(model, tokenizer, sentence) @ wanted for sentence in SENTENCES}
    for sentence in sorted(scores, key=lambda sentence: -scores[sentence]):
        print(f"{scores[sentence]:6.3f}  {sentence}")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "How do I bake bread?")
