"""The PyTorch runtime: CUDA for users, and any device while training."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from planform.arrays import Array, Pixels
from planform.errors import PlanformError

_BATCH_BYTES = 50_000_000


def torch_device(name: str) -> torch.device:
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
                chain[index], chain[index + 1] = fuse_conv_bn_eval(first, second).half(), nn.Identity()
    return networks


class TorchRuntime:
    """One thread drives the device, and joins the waiting inputs of one shape into a batch."""

    def __init__(self, networks: nn.ModuleDict, device: torch.device) -> None:
        self._networks, self._device = networks.to(device).eval(), device
        self._driver = ThreadPoolExecutor(1)
        self._waiting: deque[tuple[str, torch.Tensor, Future[list[Array]]]] = deque()

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        pixels = torch.empty(batch.shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        np.copyto(pixels.numpy(), batch)
        answer: Future[list[Array]] = Future()
        self._waiting.append((graph, pixels, answer))
        self._driver.submit(self._serve)
        return answer.result()

    def _serve(self) -> None:
        if not self._waiting:
            return
        jobs = [self._waiting.popleft()]
        graph, first, _ = jobs[0]
        for _ in range(len(self._waiting)):
            job = self._waiting.popleft()
            fits = sum(pixels.numel() for _, pixels, _ in jobs) + job[1].numel() <= _BATCH_BYTES
            (jobs if fits and job[0] == graph and job[1].shape[1:] == first.shape[1:] else self._waiting).append(job)
        try:
            outputs, start = self._forward(graph, [pixels for _, pixels, _ in jobs]), 0
        except Exception as error:
            for *_, answer in jobs:
                answer.set_exception(error)
            return
        for _, pixels, answer in jobs:
            answer.set_result([output[start : start + len(pixels)] for output in outputs])
            start += len(pixels)

    @torch.inference_mode()
    def _forward(self, graph: str, parts: list[torch.Tensor]) -> list[Array]:
        cuda, count = self._device.type == "cuda", sum(map(len, parts))
        parts = [part.to(self._device, non_blocking=True) for part in parts]
        if cuda:  # cuDNN plans anew for every batch size, so keep to a few.
            least = 64 if parts[0][0].numel() < 50_000 else 1
            padded = max(1 << (count - 1).bit_length(), least)
            parts.append(parts[0].new_zeros(padded - count, *parts[0].shape[1:]))
        with torch.autocast(self._device.type, torch.float16, enabled=cuda):
            outputs = self._networks[graph](torch.cat(parts))
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        on_host = [output[:count].float().contiguous().to("cpu", non_blocking=True) for output in outputs]
        if cuda:
            torch.cuda.synchronize(self._device)
        return [output.numpy() for output in on_host]
