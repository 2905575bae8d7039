"""PyTorch networks to ONNX graphs."""

import copy
import io
import warnings

import torch
from torch import nn

from planform.detection.anchored import ROLE_CHIP
from planform.detection.cascade import CHIP
from planform.detection.model_file import Manifest
from planform.models.cascade import ExportedStem, Residual, Stem

_OUTPUTS = {
    "scout": ["cells"],
    "inspector": ["verdicts"],
    "detector": ["boxes", "logits"],
    "roles": ["logits"],
    "adviser": ["logits"],
}


def to_onnx(name: str, network: nn.Module, manifest: Manifest, with_weights: bool) -> bytes:
    """The input is `pixels`: uint8 RGB, [N, H, W, 3]. Without weights, they are further inputs under their names."""
    network = copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    for path, layer in list(network.named_modules()):
        if with_weights and isinstance(layer, Stem):
            network.set_submodule(path, ExportedStem(layer).eval())
        if with_weights and isinstance(layer, Residual):
            network.set_submodule(path, layer.as_one_convolution().eval())
    side = {"inspector": CHIP, "roles": ROLE_CHIP, "adviser": ROLE_CHIP, "detector": manifest.input_side}.get(name)
    free = {"pixels": {0: "batch"} | ({} if side else {1: "height", 2: "width"})}
    example, graph = torch.zeros(1, side or 256, side or 256, 3, dtype=torch.uint8), io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=_OUTPUTS[name],
            dynamic_axes=free | {output: {0: "batch"} for output in _OUTPUTS[name]},
            export_params=with_weights,
            do_constant_folding=with_weights,
            opset_version=18,
            dynamo=False,  # Tracing takes a second where the newer exporter takes most of a minute.
        )
    return graph.getvalue()
