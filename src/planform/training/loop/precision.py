"""Training in bf16 where that is quicker."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class _DepthwiseInFloat(TorchFunctionMode):
    """oneDNN has no quick bf16 gradient for a wide or strided depthwise convolution: float is 2 to 10 times as fast."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and len(args) == 7 and args[1].requires_grad:
            features, weight, _, stride, _, _, groups = args
            if groups > 1 and (weight.shape[3] > 3 or stride != (1, 1)):
                with torch.autocast("cpu", enabled=False):
                    return func(features.float(), *args[1:]).bfloat16()
        return func(*args, **kwargs or {})


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """bf16 within the block, if the device has it."""
    cuda = device.type == "cuda"
    if cuda:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with (
        torch.autocast(device.type, torch.bfloat16, enabled=native),
        _DepthwiseInFloat() if native and not cuda else nullcontext(),
    ):
        yield
