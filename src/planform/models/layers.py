"""Parts that several networks share."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

from planform.errors import PlanformError, first_line
from planform.machine import silence_telemetry


class Normalise(nn.Module):
    """RGB from 0 to 255, [N, H, W, 3], to ImageNet's scale, [N, 3, H, W]."""

    def forward(self, pixels: Tensor) -> Tensor:
        mean = pixels.new_tensor([123.675, 116.28, 103.53], dtype=torch.float32)
        spread = pixels.new_tensor([58.395, 57.12, 57.375], dtype=torch.float32)
        return ((pixels.float() - mean) / spread).permute(0, 3, 1, 2)


class Resize(nn.Module):
    """[N, 3, H, W] to a square of this side."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, planes: Tensor) -> Tensor:
        if planes.shape[2] == self.side:
            return planes
        return nn.functional.interpolate(planes, (self.side, self.side), mode="bilinear")


def timm_network(name: str, pretrained: bool, **options: Any) -> Any:
    """A timm network by name, or one clear line on why it cannot be had."""
    silence_telemetry()
    import timm

    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of each classifier layer that a backbone drops.

    if not timm.is_model(name):
        raise PlanformError(f"timm has no backbone called '{name}'")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        advice = "; --no-pretrained starts from random weights" if pretrained else ""
        raise PlanformError(f"the backbone '{name}' cannot be loaded: {first_line(error)[:150]}{advice}") from None


def feature_backbone(name: str, pretrained: bool) -> tuple[nn.Module, list[int]]:
    """A network that gives C3, C4 and C5, and their channels."""
    backbone = timm_network(name, pretrained, features_only=True, out_indices=(-3, -2, -1))
    return backbone, backbone.feature_info.channels()


def chip_classifier(classes: int, backbone: str, pretrained: bool, side: int) -> nn.Sequential:
    """A timm network from [N, side, side, 3] to class logits."""
    options = {"img_size": side, "patch_drop_rate": 0.4} if backbone.startswith("vit") else {"drop_rate": 0.2}
    network = timm_network(backbone, pretrained, num_classes=classes, drop_path_rate=0.1, **options)
    return nn.Sequential(Normalise(), network)


def freeze(backbone: Any, level: int) -> None:
    """A feature backbone keeps its weights from the input up to C3, C4 or C5."""
    last = backbone.feature_info.module_name()[level - 3].replace(".", "_") + "_"
    named = list(backbone.named_parameters())
    end = max(index for index, (name, _) in enumerate(named) if name.replace(".", "_").startswith(last))
    for _, parameter in named[: end + 1]:
        parameter.requires_grad_(False)


def upsample_like(coarse: Tensor, fine: Tensor) -> Tensor:
    """Enlarged to the size of a finer level."""
    return nn.functional.interpolate(coarse, size=fine.shape[2:], mode="nearest")
