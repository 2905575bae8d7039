"""The first paper's RetinaNet: a ResNet, a feature pyramid, optional Harris fusion, and rotating anchors."""

from torch import Tensor, nn
from torch.nn import functional

from planform.model_file import Manifest
from planform.models.anchored import AnchoredDetector, Head
from planform.models.anchors import AnchorGrid
from planform.models.harris import HarrisFusion
from planform.models.layers import Normalise, feature_backbone, upsample_like

UPRIGHT_ANCHORS = AnchorGrid(ratios=(1, 1 / 2, 2, 1 / 3, 3, 1 / 5, 5))
ROTATING_ANCHORS = AnchorGrid(UPRIGHT_ANCHORS.ratios, angles=(-15, -30, -45, -60, -75))


class FeaturePyramid(nn.Module):
    """A backbone, and RetinaNet's levels P3 to P7."""

    def __init__(self, backbone: nn.Module, channels: list[int], width: int, fusion: HarrisFusion | None) -> None:
        super().__init__()
        self.normalise, self.backbone, self.fusion = Normalise(), backbone, fusion
        self.lateral = nn.ModuleList(nn.Conv2d(count, width, 1) for count in channels)
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in channels)
        self.p6 = nn.Conv2d(channels[-1], width, 3, stride=2, padding=1)
        self.p7 = nn.Conv2d(width, width, 3, stride=2, padding=1)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """[N, H, W, 3] to P3-P7."""
        stages = self.backbone(self.normalise(pixels))
        merged = [lateral(stage) for lateral, stage in zip(self.lateral, stages, strict=True)]
        for index in (1, 0):
            merged[index] = merged[index] + upsample_like(merged[index + 1], merged[index])
        p6 = self.p6(stages[-1])
        levels = [smooth(level) for smooth, level in zip(self.smooth, merged, strict=True)]
        levels += [p6, self.p7(functional.relu(p6))]
        return self.fusion(pixels, levels) if self.fusion else levels


class _Tower(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(4))
        for convolution in self.convolutions:
            nn.init.kaiming_normal_(convolution.get_parameter("weight"), nonlinearity="relu")

    def forward(self, features: Tensor, level: int) -> Tensor:
        for convolution in self.convolutions:
            features = functional.relu(convolution(features), inplace=True)
        return features


def _subnet(width: int, anchors: int, per_anchor: int) -> Head:
    return Head(_Tower(width), nn.Conv2d(width, anchors * per_anchor, 3, padding=1), per_anchor)


def build(manifest: Manifest, pretrained: bool) -> dict[str, nn.Module]:
    """The one network of a RetinaNet."""
    architecture = manifest.architecture
    width = architecture.width or 256
    grid = UPRIGHT_ANCHORS if architecture.name == "retinanet" else ROTATING_ANCHORS
    backbone, channels = feature_backbone(architecture.backbone or "resnet50", pretrained)
    fusion = HarrisFusion(width) if architecture.name == "retinanet-harris" else None
    pyramid = FeaturePyramid(backbone, channels, width, fusion)
    class_subnet = _subnet(width, grid.per_cell, manifest.finder_classes)
    box_subnet = _subnet(width, grid.per_cell, 5 if grid.rotated else 4)
    return {"detector": AnchoredDetector(pyramid, class_subnet, box_subnet, grid)}
