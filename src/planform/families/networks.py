"""From a model to its PyTorch networks, and back to weights. Only this part of the package needs PyTorch."""

import safetensors.torch
import torch
from torch import nn

from planform.errors import first_line
from planform.families import family_called, family_of
from planform.model_file import Manifest, Model


def build_networks(manifest: Manifest, pretrained: bool = False) -> nn.ModuleDict:
    """Untrained networks, under the names of their graphs. With `pretrained`, backbones have timm's weights."""
    networks = family_called(manifest.architecture.name).build(manifest, pretrained)
    return nn.ModuleDict(networks).to(memory_format=torch.channels_last)


def pack_weights(networks: nn.Module) -> bytes:
    """Matrices in half precision; norms and biases, which are few and wide-ranging, in full."""
    state = {name: value.half() if value.ndim > 1 else value for name, value in networks.state_dict().items()}
    return safetensors.torch.save({name: value.cpu().contiguous() for name, value in state.items()})


def state_of(model: Model) -> dict[str, torch.Tensor]:
    """A model's weights as a state dict."""
    return {name: torch.from_numpy(value) for name, value in model.weights().items()}


def networks_of(model: Model) -> nn.ModuleDict:
    """A model's trained networks, ready to run."""
    family_of(model)
    networks = build_networks(model.manifest)
    try:
        networks.load_state_dict(state_of(model))
    except RuntimeError as error:
        raise model.unusable(f"its weights do not fit its manifest: {first_line(error)}") from None
    return networks.eval()
