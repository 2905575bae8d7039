import math
from itertools import product

import pytest
import torch

from planform.models.transformer import FUSIONS, DeformableAttention, FusedTransformer, position_encoding


def bilinear(values, x, y):
    total = torch.zeros(values.shape[-1])
    for row, column in product((math.floor(y), math.floor(y) + 1), (math.floor(x), math.floor(x) + 1)):
        if 0 <= row < values.shape[0] and 0 <= column < values.shape[1]:
            total += (1 - abs(x - column)) * (1 - abs(y - row)) * values[row, column]
    return total


@torch.no_grad()
def test_attention_is_the_literal_formula():
    torch.manual_seed(0)
    height, width, heads, points, depth = 3, 5, 2, 3, 4
    attention, tokens = DeformableAttention(heads * depth, heads, points), torch.randn(2, height * width, heads * depth)
    for parameter in attention.parameters():
        parameter.normal_(0, 0.4)
    expected = torch.zeros_like(tokens)
    for picture, query in product(range(2), range(height * width)):
        z, values = tokens[picture, query], attention.values(tokens[picture]).view(height, width, heads, depth)
        offsets, weights = (
            attention.offsets(z).view(heads, points, 2),
            attention.weights(z).view(heads, points).softmax(1),
        )
        mixed = torch.zeros(heads, depth)
        for m, k in product(range(heads), range(points)):
            dx, dy = offsets[m, k].tolist()
            mixed[m] += weights[m, k] * bilinear(values[:, :, m], query % width + dx, query // width + dy)
        expected[picture, query] = attention.output(mixed.flatten())
    assert torch.allclose(attention(tokens, height, width), expected, atol=1e-4)


def test_every_place_has_its_own_encoding():
    assert len(position_encoding(6, 4, 16, torch.device("cpu")).unique(dim=0)) == 24


@pytest.mark.parametrize(("model", "joined"), [(1, 32), (2, 32), (3, 32), (4, 96), (5, 32), (6, 48), (7, 80), (8, 64)])
def test_each_fusion_joins_the_channels_of_table_3(model, joined):
    fusion = FusedTransformer(32, FUSIONS[model])
    assert (len(fusion.layers), fusion.calibrate[0].in_channels) == (12, joined)
    assert fusion(torch.randn(2, 32, 3, 4)).shape == (2, 32, 3, 4)
