"""A stage's optimizer, and its state in a checkpoint."""

from collections.abc import Callable
from itertools import groupby

import torch
from torch import Tensor, nn

from planform.training.settings import Settings

_MOMENTUM = 0.9
_ADAM_BETAS = (0.9, 0.99)


def make_optimizer(network: nn.Module, settings: Settings, rate_of: Callable[[str], float]) -> torch.optim.Optimizer:
    """Only matrices decay. Each group has a `factor` for its learning rate, by `rate_of` its parameters' names."""
    # A checkpoint numbers the parameters in this order: matrices, and then the rest.
    named = sorted(network.named_parameters(), key=lambda item: item[1].ndim <= 1)
    learning = [(name, parameter) for name, parameter in named if parameter.requires_grad]
    groups = []
    for (is_matrix, factor), members in groupby(learning, lambda item: (item[1].ndim > 1, rate_of(item[0]))):
        parameters = [parameter for _, parameter in members]
        groups.append({"params": parameters, "weight_decay": settings.weight_decay * is_matrix, "factor": factor})
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=_MOMENTUM)
    return torch.optim.AdamW(groups, betas=_ADAM_BETAS, fused=True)


def optimizer_state(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """Under names of the form INDEX/KEY."""
    states = optimizer.state_dict()["state"]
    return {f"{index}/{key}": value for index, state in states.items() for key, value in state.items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, state: dict[str, Tensor]) -> None:
    """The inverse of `optimizer_state`."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for name, value in state.items():
        index, key = name.split("/")
        parameter = parameters[int(index)]
        # Fused steps need each state laid out in memory as its parameter is.
        laid_out = torch.empty_like(parameter).copy_(value) if value.ndim else value.to(parameter.device)
        optimizer.state[parameter][key] = laid_out
