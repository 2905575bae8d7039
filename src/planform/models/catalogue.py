"""From a model's description to its networks, and weights to and from bytes."""

import safetensors.torch
import torch
from torch import nn

from planform.detection.anchored import ROLE_CHIP
from planform.detection.model_file import Architecture, Model
from planform.errors import PlanformError, first_line
from planform.models.cascade import Inspector, Scout
from planform.models.efficientdet import SIZES, efficientdet, role_classifier
from planform.models.retinanet import retinanet


def build(architecture: Architecture, classes: int, pretrained: bool = False) -> nn.ModuleDict:
    """The networks, under the names of their graphs."""
    name, backbone, width = architecture.name, architecture.backbone, architecture.width
    networks: dict[str, nn.Module]
    if architecture.kind == "cascade":
        networks = {"scout": Scout(), "inspector": Inspector(classes)}
    elif architecture.kind == "windowed":
        rotated, harris = name != "retinanet", name == "retinanet-harris"
        networks = {"detector": retinanet(classes, backbone or "resnet50", width or 256, rotated, harris, pretrained)}
    else:
        size = SIZES[architecture.size or "d0"]
        size = size._replace(backbone=backbone or size.backbone, width=width or size.width)
        networks = {
            "detector": efficientdet(1 if architecture.roles else classes, size, architecture.fusion, pretrained)
        }
        for graph, classifier in (("roles", architecture.roles), ("adviser", architecture.adviser)):
            if classifier:
                networks[graph] = role_classifier(classes, classifier, pretrained, ROLE_CHIP)
    return nn.ModuleDict(networks).to(memory_format=torch.channels_last)


def pack_weights(networks: nn.Module) -> bytes:
    """Matrices in half precision; norms and biases, which are few and wide-ranging, in full."""
    state = {name: value.half() if value.ndim > 1 else value for name, value in networks.state_dict().items()}
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in state.items()})


def state_of(model: Model) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value) for name, value in model.weights().items()}


def networks_of(model: Model) -> nn.ModuleDict:
    networks = build(model.manifest.architecture, len(model.manifest.classes))
    try:
        networks.load_state_dict(state_of(model))
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise PlanformError(f"the model's weights do not fit its manifest: {first_line(error)}") from None
    return networks.eval()
