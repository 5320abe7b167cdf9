#!/usr/bin/env python3
"""Teaches a small LSTM a few lines by heart, and writes one step of it as char_lstm.onnx."""

from pathlib import Path

import torch
from torch import Tensor, nn

# From Lewis Carroll's "Jabberwocky" (1871), which is in the public domain.
TEXT = b"""'Twas brillig, and the slithy toves
Did gyre and gimble in the wabe:
All mimsy were the borogoves,
And the mome raths outgrabe.
"""
ALPHABET, HIDDEN = 128, 32


class CharLstm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(ALPHABET, 16)
        self.lstm = nn.LSTM(16, HIDDEN)
        self.predict = nn.Linear(HIDDEN, ALPHABET)

    def forward(self, characters: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states, (h, c) = self.lstm(self.embed(characters), (h, c))
        return self.predict(states), h, c


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network, text = CharLstm(), torch.tensor([*TEXT, 0])[:, None]
    start = torch.zeros(1, 1, HIDDEN), torch.zeros(1, 1, HIDDEN)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    for _ in range(200):
        optimizer.zero_grad()
        scores, _, _ = network(text[:-1], *start)
        nn.functional.cross_entropy(scores[:, 0], text[1:, 0]).backward()
        optimizer.step()
    torch.onnx.export(
        network.eval(),
        (text[:1], *start),
        Path(__file__).with_name("char_lstm.onnx"),
        input_names=["character", "h", "c"],
        output_names=["scores", "next_h", "next_c"],
        dynamo=False,
    )


if __name__ == "__main__":
    main()
