"""EfficientDet, and with a Transformer between P5 and P6, the second paper's TransEffiDet."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from planform.finders.anchored import STRIDES
from planform.model_file import Manifest
from planform.models.anchored import AnchoredDetector, Head
from planform.models.anchors import AnchorGrid
from planform.models.layers import Normalise, chip_classifier, feature_backbone, upsample_like
from planform.models.transformer import FUSIONS, FusedTransformer
from planform.namers.photo import ROLE_CHIP

ANCHORS = AnchorGrid(ratios=(1, 1 / 2, 2))


class Size(NamedTuple):
    """One step of EfficientDet's compound scaling."""

    backbone: str
    side: int
    width: int
    repeats: int
    head_depth: int


SIZES = {
    "d0": Size("efficientnet_b0.ra_in1k", 512, 64, 3, 3),
    "d1": Size("efficientnet_b1.ra4_e3600_r240_in1k", 640, 88, 4, 3),
    "d2": Size("efficientnet_b2.ra_in1k", 768, 112, 5, 3),
    "d3": Size("efficientnet_b3.ra2_in1k", 896, 160, 6, 4),
}


@torch.no_grad()
def _separable(inputs: int, outputs: int, bias: bool = False) -> nn.Sequential:
    """It starts near the identity: a dozen random ones in a row would scramble what the backbone knows of classes."""
    spatial = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
    mixing = nn.Conv2d(inputs, outputs, 1, bias=bias)
    spatial.weight.mul_(0.2)[:, 0, 1, 1] += 1
    mixing.weight.mul_(0.2)[:, :, 0, 0] += torch.eye(outputs, inputs)
    return nn.Sequential(spatial, mixing)


def _downsample(level: Tensor) -> Tensor:
    return functional.max_pool2d(level, 3, stride=2, padding=1)


class _Node(nn.Module):
    """Fast normalised fusion: a weighted mean whose weights are kept positive by ReLU, not by softmax."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))
        self.after = nn.Sequential(nn.SiLU(), _separable(width, width), nn.BatchNorm2d(width))

    def forward(self, *maps: Tensor) -> Tensor:
        positive = functional.relu(self.shares)
        shares = (positive / (positive.sum() + 1e-4)).unbind()
        fused: Tensor = self.after(sum((s * m for s, m in zip(shares[1:], maps[1:], strict=True)), shares[0] * maps[0]))
        return fused


class BiFpnLayer(nn.Module):
    """One pass down the pyramid and one back up, with weighted sums at the nodes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.downward = nn.ModuleList(_Node(2, width) for _ in range(4))
        self.upward = nn.ModuleList(_Node(inputs, width) for inputs in (3, 3, 3, 2))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        """P3 to P7, in and out."""
        levels = list(inputs)
        for index in (3, 2, 1, 0):
            levels[index] = self.downward[index](inputs[index], upsample_like(levels[index + 1], inputs[index]))
        for index in (1, 2, 3, 4):
            skip = [inputs[index]] if index < 4 else []  # P7 has no middle node, so its input is already here.
            levels[index] = self.upward[index - 1](levels[index], _downsample(levels[index - 1]), *skip)
        return levels


class BiFpn(nn.Module):
    """A backbone, and BiFPN layers over its levels."""

    def __init__(self, backbone: nn.Module, channels: list[int], before_p6: nn.Module, size: Size) -> None:
        super().__init__()
        self.normalise, self.backbone, self.before_p6 = Normalise(), backbone, before_p6
        self.project = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, size.width, 1, bias=False), nn.BatchNorm2d(size.width))
            for count in [*channels, channels[-1]]
        )
        self.layers = nn.Sequential(*(BiFpnLayer(size.width) for _ in range(size.repeats)))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """[N, H, W, 3] to P3-P7."""
        stages = self.backbone(self.normalise(pixels))
        stages = [*stages, self.before_p6(stages[-1])]
        *levels, p6 = (project(stage) for project, stage in zip(self.project, stages, strict=True))
        p6 = _downsample(p6)
        fused: list[Tensor] = self.layers([*levels, p6, _downsample(p6)])
        return fused


class _SharedTower(nn.Module):
    """Convolutions that all levels share, each followed by a batch norm of the level's own."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(_separable(width, width) for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for _ in range(depth * len(STRIDES)))

    def forward(self, features: Tensor, level: int) -> Tensor:
        for step, convolution in enumerate(self.convolutions):
            features = functional.silu(self.norms[step * len(STRIDES) + level](convolution(features)))
        return features


def _net(size: Size, per_anchor: int) -> Head:
    last = _separable(size.width, ANCHORS.per_cell * per_anchor, bias=True)
    return Head(_SharedTower(size.width, size.head_depth), last, per_anchor)


def efficientdet(classes: int, size: Size, fusion: int | None, pretrained: bool) -> AnchoredDetector:
    """EfficientDet, or TransEffiDet if a fusion variant is named."""
    backbone, channels = feature_backbone(size.backbone, pretrained)
    before_p6 = FusedTransformer(channels[-1], FUSIONS[fusion]) if fusion else nn.Identity()
    class_net = _net(size, classes)
    detector = AnchoredDetector(BiFpn(backbone, channels, before_p6, size), class_net, _net(size, 4), ANCHORS)
    # A cell's anchors start with one idea of each class, so that what one of them learns serves all nine.
    last = class_net.last.get_parameter("1.weight")
    last.detach().copy_(0.1 * torch.randn_like(last[:classes]).repeat(ANCHORS.per_cell, 1, 1, 1))
    return detector


def build(manifest: Manifest, pretrained: bool) -> dict[str, nn.Module]:
    """The detector and, for `photo`, the namer's classifiers."""
    architecture = manifest.architecture
    size = SIZES[architecture.size or "d0"]
    size = size._replace(backbone=architecture.backbone or size.backbone, width=architecture.width or size.width)
    networks: dict[str, nn.Module] = {
        "detector": efficientdet(manifest.finder_classes, size, architecture.fusion, pretrained)
    }
    if namer := manifest.namer:
        for graph, backbone in (("roles", namer.backbone), ("adviser", namer.adviser)):
            if backbone:
                networks[graph] = chip_classifier(len(namer.classes), backbone, pretrained, ROLE_CHIP)
    return networks
