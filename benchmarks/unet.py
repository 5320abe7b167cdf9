"""A U-Net with GroupNorm and SiLU, as in diffusion models, without their attention."""

import torch
from torch import Tensor, nn

GROUPS = 32


def _layer(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.GroupNorm(GROUPS, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)]


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*_layer(inputs, outputs), *_layer(outputs, outputs))
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.body(x), self.skip(x))


class Level(nn.Module):  # type: ignore[misc]
    """One resolution, with all the lower ones inside it."""

    def __init__(self, inputs: int, widths: list[int]) -> None:
        super().__init__()
        width, *lower = widths
        self.down = Residual(inputs, width)
        self.inner: nn.Module = Residual(width, width)
        if lower:
            halve = nn.Conv2d(width, width, 3, stride=2, padding=1)
            self.inner = nn.Sequential(halve, Level(width, lower), nn.Upsample(scale_factor=2))
        self.up = Residual(width + (lower[0] if lower else width), width)

    def forward(self, x: Tensor) -> Tensor:
        skipped = self.down(x)
        joined: Tensor = self.up(torch.cat([skipped, self.inner(skipped)], 1))
        return joined


def unet() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), Level(32, [32, 64, 128]), *_layer(32, 3))
