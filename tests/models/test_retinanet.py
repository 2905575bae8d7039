import numpy as np
import pytest
import torch
from skimage.feature import corner_harris
from skimage.filters import threshold_otsu
from support import apron

from planform.geometry.overlap import box_iou
from planform.models import anchors, harris
from planform.models.anchored import focal_loss
from planform.models.assignment import assign, overlapping_pairs
from planform.models.efficientdet import ANCHORS
from planform.models.retinanet import ROTATING_ANCHORS, UPRIGHT_ANCHORS

CPU = torch.device("cpu")


def level_sizes(height, width):
    return [(-(-height // stride), -(-width // stride)) for stride in anchors.STRIDES]


def test_the_papers_anchor_counts():
    assert (ROTATING_ANCHORS.per_cell, UPRIGHT_ANCHORS.per_cell, ANCHORS.per_cell) == (105, 21, 9)
    assert len(ROTATING_ANCHORS.boxes(level_sizes(800, 800), CPU)) == 1_401_015


@pytest.mark.parametrize("sides", [(60, 20), (40, 40)])
@pytest.mark.parametrize("angle", [0, -1e-6, -0.01, -45, -89.99, -90, 90, 179, 0.01])
def test_regression_round_trips_into_the_papers_range(sides, angle):
    shapes = ROTATING_ANCHORS.shapes(CPU)[0]
    box = torch.tensor([[3, -2, *sides, angle]], dtype=torch.float32).expand(len(shapes), 5)
    back = anchors.decode(anchors.encode(box, shapes), shapes, rotated=True)
    assert ((back[:, 4] >= -90) & (back[:, 4] < 0)).all()
    assert box_iou(back.double(), box.double(), torch).min() > 0.9999


def test_a_target_does_not_jump_at_the_ends_of_the_range():
    anchor, sides = torch.tensor([[0, 0, 50, 30, -15.0]]), torch.tensor([[0, 0, 60, 20, -0.01], [0, 0, 20, 60, -89.99]])
    assert torch.allclose(*anchors.encode(sides, anchor), atol=0.01)


@pytest.mark.parametrize("grid", [ROTATING_ANCHORS, UPRIGHT_ANCHORS])
@pytest.mark.parametrize("seed", range(3))
def test_pruned_assignment_is_the_brute_force_one(grid, seed):
    rng, sizes = np.random.default_rng(seed), level_sizes(160, 224)
    boxes = torch.tensor(rng.uniform([-10, -10, 12, 12, 0], [234, 170, 170, 90, 360], (14, 5)), dtype=torch.float32)
    every = grid.boxes(sizes, CPU)
    ious = torch.stack([box_iou(box, every, torch) for box in boxes])
    pruned, pairs = torch.zeros_like(ious), overlapping_pairs(boxes, grid, sizes, every)
    pruned[pairs.labels, pairs.anchors] = pairs.ious
    assert torch.allclose(pruned, ious * (ious >= 0.4), atol=1e-5)

    pictures = torch.arange(14) // 7
    chosen, best = assign(boxes, pictures, grid, sizes, every), ious.view(2, 7, -1).max(1)
    natural = ious.max(1).values[chosen.labels] >= 0.5
    expected = (best.indices + torch.tensor([[0], [7]])).flatten()
    assert (chosen.labels == expected[chosen.anchors])[natural].all()
    assert torch.isin((best.values.flatten() >= 0.4).nonzero()[:, 0], chosen.anchors).all()


def test_a_tiny_label_still_gets_an_anchor_and_no_label_gets_none():
    sizes = level_sizes(128, 128)
    every, tiny = ROTATING_ANCHORS.boxes(sizes, CPU), torch.tensor([[50, 60, 12, 11, 30.0]])
    assert assign(tiny, torch.tensor([0]), ROTATING_ANCHORS, sizes, every).ious.tolist() == [0.5]
    assert len(assign(tiny[:0], torch.zeros(0, dtype=int), ROTATING_ANCHORS, sizes, every).ious) == 0


def test_focal_loss_is_the_formula():
    logits = torch.tensor([-3.0, 0.2, 4])
    p = logits.sigmoid()
    assert torch.allclose(focal_loss(logits, True), -0.25 * (1 - p) ** 2 * p.log())
    assert torch.allclose(focal_loss(logits, False), -0.75 * p**2 * (1 - p).log())


def test_harris_response_and_otsu_are_scikit_images():
    pixels = apron(200, 160, 2)[0]
    binary, grey = harris.otsu_binary(torch.from_numpy(pixels)[None]), pixels.astype(int) @ [77, 150, 29] // 256
    assert (binary[0, 0].numpy() == (grey > threshold_otsu(grey.astype(np.uint8)))).mean() > 0.999
    expected = corner_harris(binary[0, 0].double().numpy(), k=0.04, sigma=1)
    assert harris.harris_response(binary)[0, 0].numpy() == pytest.approx(expected, abs=1e-4)


def test_a_square_has_four_corners_and_a_blank_has_none():
    maps = torch.zeros(2, 1, 32, 32)
    maps[1, :, 8:24, 8:24] = 1
    assert harris.corners(maps).nonzero().tolist() == [[1, 0, y, x] for y in (8, 23) for x in (8, 23)]


def test_fusion_ignores_the_other_pictures_of_a_batch():
    torch.manual_seed(0)
    fusion, pixels = (
        harris.HarrisFusion(4),
        torch.from_numpy(np.stack([apron(128, 128, 1)[0], apron(128, 128, 2, 9)[0] // 3])),
    )
    for mix in fusion.mix:
        torch.nn.init.normal_(mix.weight)
    levels = [torch.randn(2, 4, *size) * torch.tensor([1, 9]).view(2, 1, 1, 1) for size in level_sizes(128, 128)]
    for together, alone in zip(
        fusion(pixels, levels), fusion(pixels[:1], [level[:1] for level in levels]), strict=True
    ):
        assert torch.allclose(together[:1], alone, atol=1e-5)
