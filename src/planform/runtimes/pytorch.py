"""The PyTorch runtime: CUDA for users, and any device while training."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from planform.arrays import Array, Pixels
from planform.errors import PlanformError

_BATCH_BYTES = 50_000_000
_CHIP_BYTES = 50_000  # Inputs smaller than this cost a GPU no more in dozens than alone.
_LEAST_CHIPS = 64


def torch_device(name: str) -> torch.device:
    """The device called cpu, cuda, cuda:N or auto, if this machine has it."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise PlanformError(f"the device must be cpu, cuda or cuda:N, not '{name}'")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise PlanformError(f"PyTorch finds no device '{name}' on this machine")
    return torch.device(name)


def with_norms_folded(networks: nn.ModuleDict) -> nn.ModuleDict:
    """For CUDA, where small networks cost by the number of kernels that they launch."""
    for chain in [module for module in networks.modules() if isinstance(module, nn.Sequential)]:
        for index, (first, second) in enumerate(pairwise(list(chain))):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                chain[index] = fuse_conv_bn_eval(first, second).half()
                chain[index + 1] = nn.Identity()
    return networks


class _Call(NamedTuple):
    graph: str
    pixels: torch.Tensor
    answer: Future[list[Array]]


class TorchRuntime:
    """One thread drives the device, and joins the waiting inputs of one shape into a batch."""

    chips_at_once = 256

    def __init__(self, networks: nn.ModuleDict, device: torch.device) -> None:
        self._networks = networks.to(device).eval()
        self._device = device
        self._driver = ThreadPoolExecutor(1)
        self._waiting: deque[_Call] = deque()

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        """A network's outputs for uint8 RGB [N, H, W, 3]."""
        pixels = torch.empty(batch.shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        np.copyto(pixels.numpy(), batch)
        call = _Call(graph, pixels, Future())
        self._waiting.append(call)
        self._driver.submit(self._serve)
        return call.answer.result()

    def _next_batch(self) -> list[_Call]:
        """The oldest call, and the others that can be run with it."""
        first = self._waiting.popleft()
        calls = [first]
        room = _BATCH_BYTES - first.pixels.numel()
        for _ in range(len(self._waiting)):
            call = self._waiting.popleft()
            alike = call.graph == first.graph and call.pixels.shape[1:] == first.pixels.shape[1:]
            if alike and call.pixels.numel() <= room:
                calls.append(call)
                room -= call.pixels.numel()
            else:
                self._waiting.append(call)
        return calls

    def _serve(self) -> None:
        if not self._waiting:
            return
        calls = self._next_batch()
        try:
            outputs = self._forward(calls[0].graph, [call.pixels for call in calls])
        except Exception as error:
            for call in calls:
                call.answer.set_exception(error)
            return
        start = 0
        for call in calls:
            end = start + len(call.pixels)
            call.answer.set_result([output[start:end] for output in outputs])
            start = end

    @torch.inference_mode()
    def _forward(self, graph: str, parts: list[torch.Tensor]) -> list[Array]:
        cuda = self._device.type == "cuda"
        count = sum(map(len, parts))
        parts = [part.to(self._device, non_blocking=True) for part in parts]
        if cuda:  # cuDNN plans anew for every batch size, so keep to a few.
            power_of_two = 1 << (count - 1).bit_length()
            padded = max(power_of_two, _LEAST_CHIPS if parts[0][0].numel() < _CHIP_BYTES else 1)
            parts.append(parts[0].new_zeros(padded - count, *parts[0].shape[1:]))
        with torch.autocast(self._device.type, torch.float16, enabled=cuda):
            outputs = self._networks[graph](torch.cat(parts))
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        on_host = [output[:count].float().contiguous().to("cpu", non_blocking=True) for output in outputs]
        if cuda:
            torch.cuda.synchronize(self._device)
        return [output.numpy() for output in on_host]
