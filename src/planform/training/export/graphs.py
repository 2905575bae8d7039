"""PyTorch networks to ONNX graphs."""

import copy
import io
import warnings

import torch
from torch import nn

from planform.runtimes.runtime import Graph

_EXAMPLE_SIDE = 256
_OPSET = 18


def _plain_copy(network: nn.Module) -> nn.Module:
    return copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)


def as_exported(network: nn.Module) -> nn.Module:
    """A copy in which each layer that has a method `for_export` is replaced by what that gives."""
    network = _plain_copy(network)
    for path, layer in list(network.named_modules()):
        if for_export := getattr(layer, "for_export", None):
            network.set_submodule(path, for_export().eval())
    return network


def to_onnx(network: nn.Module, graph: Graph, with_weights: bool) -> bytes:
    """The input is `pixels`: uint8 RGB, [N, H, W, 3]. Without weights, they are further inputs under their names."""
    network = as_exported(network) if with_weights else _plain_copy(network)
    free_axes = {name: {0: "batch"} for name in ("pixels", *graph.outputs)}
    if not graph.side:
        free_axes["pixels"] |= {1: "height", 2: "width"}
    side = graph.side or _EXAMPLE_SIDE
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            (torch.zeros(1, side, side, 3, dtype=torch.uint8),),
            exported,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=list(graph.outputs),
            dynamic_axes=free_axes,
            export_params=with_weights,
            do_constant_folding=with_weights,
            opset_version=_OPSET,
            dynamo=False,  # Tracing takes a second where the newer exporter takes most of a minute.
        )
    return exported.getvalue()
