"""The second paper's deformable Transformer and its fusion module (sections 3.4 to 3.4.3)."""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

LAYERS, HEADS, POINTS = 12, 8, 4


def cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    """x and y of each cell as a share of the map, row by row: [HW, 2]."""
    y, x = ((torch.arange(count, device=device) + 0.5) / count for count in (height, width))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).reshape(-1, 2)


def position_encoding(height: int, width: int, channels: int, device: torch.device) -> Tensor:
    """Sines and cosines of the column and of the row, a quarter of the channels each: [HW, C]."""
    places = cell_centres(height, width, device) * torch.tensor([width, height], device=device)
    rates = 10_000 ** -(torch.arange(channels // 4, device=device) / (channels // 4))
    angles = places[:, :, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 2).flatten(1)


class DeformableAttention(nn.Module):
    """Each head of each query takes a weighted mean of the values at a few learned offsets from it."""

    def __init__(self, channels: int, heads: int = HEADS, points: int = POINTS) -> None:
        super().__init__()
        self.heads, self.points = heads, points
        self.offsets, self.weights = nn.Linear(channels, heads * points * 2), nn.Linear(channels, heads * points)
        self.values, self.output = nn.Linear(channels, channels), nn.Linear(channels, channels)
        # At first each head looks along its own direction, 1, 2 ... cells away, with equal weights.
        directions = torch.arange(heads) * 2 * math.pi / heads
        rays = torch.stack([directions.cos(), directions.sin()], 1)[:, None] * torch.arange(1, points + 1)[:, None]
        self.offsets.bias = nn.Parameter(rays.flatten())
        for parameter in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor, height: int, width: int) -> Tensor:
        """[N, HW, C] to the same. Offsets are in cells; beyond the map the value is 0."""
        cells, depth = height * width, self.values.out_features // self.heads
        values = self.values(tokens).transpose(1, 2).reshape(-1, depth, height, width)  # [NM, D, H, W]
        offsets = self.offsets(tokens).float().view(-1, cells, self.heads, self.points, 2).transpose(1, 2)
        centres = cell_centres(height, width, tokens.device)[:, None]
        places = centres + offsets.reshape(-1, cells, self.points, 2) / centres.new_tensor([width, height])
        samples = functional.grid_sample(values.float(), places * 2 - 1, align_corners=False)  # [NM, D, HW, K]
        weights = self.weights(tokens).view(-1, cells, self.heads, self.points).softmax(3).transpose(1, 2)
        mixed = (samples * weights.reshape(-1, 1, cells, self.points)).sum(3)
        attended: Tensor = self.output(mixed.reshape(-1, self.heads * depth, cells).transpose(1, 2))
        return attended


class EncoderLayer(nn.Module):
    """Deformable self-attention and a feed-forward network, each with a skip and a norm."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention, self.after_attention = DeformableAttention(channels), nn.LayerNorm(channels)
        self.feed = nn.Sequential(nn.Linear(channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, channels))
        self.after_feed = nn.LayerNorm(channels)

    def forward(self, tokens: Tensor, height: int, width: int) -> Tensor:
        """[N, height * width, C], in and out."""
        tokens = self.after_attention(tokens + self.attention(tokens, height, width))
        fed: Tensor = self.after_feed(tokens + self.feed(tokens))
        return fed


class Fusion(NamedTuple):
    """One row of Table 3: which layers are taken, and how they meet the input."""

    layers: tuple[int, ...]
    halve_layers: bool
    input: Literal["whole", "half"] | None
    join: Literal["cat", "add", "cat-add"]  # The last concatenates the layers and adds the input to that.


FUSIONS = {
    1: Fusion((12,), False, None, "cat"),
    2: Fusion((6, 12), True, None, "cat"),
    3: Fusion((6, 12), False, "whole", "add"),
    4: Fusion((6, 12), False, "whole", "cat"),
    5: Fusion((6, 12), True, "whole", "cat-add"),
    6: Fusion((6, 12), True, "half", "cat"),
    7: Fusion((4, 8, 12), True, "whole", "cat"),
    8: Fusion((6, 12), True, "whole", "cat"),
}


def _conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.SiLU())


class FusedTransformer(nn.Module):
    """P5 to a map of the same shape, from which P6 is made."""

    def __init__(self, channels: int, fusion: Fusion) -> None:
        super().__init__()
        self.fusion, self.channels = fusion, channels
        self.layers = nn.ModuleList(EncoderLayer(channels) for _ in range(LAYERS))
        tap_width = channels // 2 if fusion.halve_layers else channels
        self.taps = nn.ModuleList(_conv(channels, tap_width) for _ in fusion.layers)
        self.input = _conv(channels, channels // 2) if fusion.input == "half" else nn.Identity()
        joined = tap_width * len(fusion.layers) + {"whole": channels, "half": channels // 2, None: 0}[fusion.input]
        self.calibrate = _conv(joined if fusion.join == "cat" else channels, channels)

    def forward(self, p5: Tensor) -> Tensor:
        """P5, fused with the encoder's features."""
        height, width = map(int, p5.shape[2:])
        tokens = p5.flatten(2).transpose(1, 2) + position_encoding(height, width, self.channels, p5.device)
        taken = []
        for number, layer in enumerate(self.layers, 1):
            tokens = layer(tokens, height, width)
            if number in self.fusion.layers:
                taken.append(tokens.transpose(1, 2).reshape(-1, self.channels, height, width))
        maps = [tap(layer) for tap, layer in zip(self.taps, taken, strict=True)]
        inputs = [self.input(p5)] if self.fusion.input else []
        if self.fusion.join == "cat-add":
            maps = [torch.cat(maps, 1)]
        fused: Tensor = self.calibrate(torch.cat(inputs + maps, 1) if self.fusion.join == "cat" else sum(inputs + maps))
        return fused
