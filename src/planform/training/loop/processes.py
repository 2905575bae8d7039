"""Training on several GPUs or machines."""

import atexit
import gc
import importlib
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from planform.errors import PlanformError
from planform.runtimes.pytorch import torch_device

T = TypeVar("T")
_PATIENCE = timedelta(hours=2)  # The others wait while the first process mines.


def _leave() -> None:
    """The group's threads abort the process if they are still at work when Python shuts down."""
    gc.collect()  # The networks' wrappers hold the group, whose threads end only when it is freed.
    if distributed.is_initialized():
        distributed.destroy_process_group()


class ProcessGroup:
    """The processes that torchrun started, or just this one."""

    def __init__(self, device_name: str) -> None:
        self.device = torch_device(device_name)
        self.size = int(os.environ.get("WORLD_SIZE", 1))
        self.rank = int(os.environ.get("RANK", 0))
        if self.size > 1 and self.device.type == "cuda":
            self.device = torch_device(f"cuda:{os.environ['LOCAL_RANK']}")
            torch.cuda.set_device(self.device)
        if self.size > 1 and not distributed.is_initialized():
            # Imported later, by the optimizer, it would keep the group for ever as a default argument.
            importlib.import_module("torch.distributed.nn")
            distributed.init_process_group(timeout=_PATIENCE)
            atexit.register(_leave)

    def from_first(self, work: Callable[[], T]) -> T:
        """Do something in the first process alone, and give every process its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.rank == 0:
            try:
                outcome = [work()]
            except PlanformError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], PlanformError):
            raise outcome[0]
        return outcome[0]  # type: ignore[no-any-return]
