"""Rounding a network's weights to int8's steps such that the errors cancel (GPTQ: Frantar et al. 2022).

Plain rounding is coarse here. A skip that is merged into a kernel takes up its whole range, and leaves the other
weights only a few steps.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from planform.arrays import Pixels
from planform.imagery.pyramid import pad_to_multiple

_STEPS = 64  # From zero to a filter's largest weight, as NNCF has them for seven bits.
_DAMPING = 0.02  # Of the inputs' mean square. It keeps a few examples from being fitted too closely.
_MOST_CHIPS = 1536
_AT_ONCE = 64
_SQUARE = 128


def _input_moments(network: nn.Module, chips: Pixels) -> dict[nn.Conv2d, Tensor]:
    """For each convolution, the second moments of the values under its kernel."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    moments = {layer: torch.zeros(layer.weight[0].numel(), layer.weight[0].numel()) for layer in layers}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        assert isinstance(layer, nn.Conv2d)
        assert not isinstance(layer.padding, str)
        patches = functional.unfold(inputs[0], layer.kernel_size, padding=layer.padding, stride=layer.stride)
        rows = patches.transpose(1, 2).flatten(0, 1)
        moments[layer] += rows.T @ rows

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    for batch in torch.from_numpy(chips).split(_AT_ONCE):
        network(batch)
    for hook in hooks:
        hook.remove()
    return moments


def rounded(weights: Tensor, moments: Tensor) -> Tensor:
    """[filters, inputs] on each filter's steps. What one input's weights lose, the inputs like it make up for."""
    largest, largest_at = weights.abs().max(1)
    step = largest.clamp(min=1e-12) / _STEPS
    damped = moments.double() + (_DAMPING * moments.diagonal().mean() + 1e-9) * torch.eye(len(moments))
    passing_on = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True).float()

    remaining = weights.T.clone()
    result = torch.empty_like(remaining)
    for index, wanted in enumerate(remaining):
        nearest = (wanted / step).round().clamp(-_STEPS, _STEPS) * step
        result[index] = torch.where(largest_at == index, weights[:, index], nearest)  # The largest sets the steps.
        error = (wanted - result[index]) / passing_on[index, index]
        remaining[index + 1 :].addr_(passing_on[index, index + 1 :], error, alpha=-1)
    return result.T


def _as_chips(batch: Pixels) -> Pixels:
    """A view of any size, cut into squares."""
    view = pad_to_multiple(batch[0], _SQUARE)
    squares = view.reshape(-1, _SQUARE, view.shape[1] // _SQUARE, _SQUARE, 3).swapaxes(1, 2)
    return squares.reshape(-1, _SQUARE, _SQUARE, 3)


@torch.no_grad()
def round_convolutions(network: nn.Module, examples: Sequence[Pixels], are_chips: bool) -> None:
    """In place, so that quantising the network afterwards changes none of their weights."""
    chips = np.concatenate(examples if are_chips else list(map(_as_chips, examples)))
    chips = chips[np.random.default_rng(0).permutation(len(chips))[:_MOST_CHIPS]]
    for layer, moments in _input_moments(network, chips).items():
        layer.weight.copy_(rounded(layer.weight.flatten(1), moments).reshape(layer.weight.shape))
