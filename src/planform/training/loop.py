"""The one training loop. A recipe calls `fit` for each of its stages and `remember` for what it works out between.

A batch depends only on the seed, the stage, the step and the process. So a run that is resumed passes over
what it has done, and goes on exactly as if it had not stopped.
"""

import math
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from planform.arrays import Array
from planform.errors import PlanformError
from planform.machine import usable_cores
from planform.progress import Progress
from planform.training.checkpoint import load_checkpoint, save_checkpoint
from planform.training.colour import recolour
from planform.training.precision import mixed_precision
from planform.training.settings import Settings
from planform.training.team import Team

CHECKPOINT = "checkpoint.safetensors"
_LOG_EVERY = 20
MakeBatch = Callable[[np.random.Generator], Any]  # Gives a named tuple of arrays with `pixels` among them.
Loss = Callable[[nn.Module, Any], dict[str, Tensor]]


@dataclass(frozen=True)
class Stage:
    name: str
    network: nn.Module
    make_batch: MakeBatch
    loss: Loss
    share: float  # Of what is left of the run's steps or minutes.
    rates: tuple[float, float] = (1, 0)  # The learning rate's factor at the start and at the end.
    rate_of: Callable[[str], float] = lambda _: 1  # A further factor for each parameter, by its name.


class _Batches(Dataset[Any]):
    def __init__(self, make: MakeBatch, key: list[int]) -> None:
        self.make, self.key = make, key

    def __getitem__(self, step: int) -> Any:
        return self.make(np.random.default_rng([*self.key, step]))


class _Objective(nn.Module):
    """Puts the whole loss inside one forward pass, which is where gradients are shared between processes."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.network, self.loss = stage.network, stage.loss

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.loss(self.network, batch)


class Loop:
    def __init__(self, networks: nn.ModuleDict, settings: Settings, folder: Path, team: Team) -> None:
        self.networks, self.settings, self.device, self._team = networks.to(team.device), settings, team.device, team
        self._path = folder / CHECKPOINT
        self.position, self._stored = team.from_first(lambda: load_checkpoint(self._path))
        if self._stored:
            networks.load_state_dict(self._take("weights/"))
        self._clock_zero = time.monotonic() - self.position.seconds

    def _take(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): self._stored.pop(name) for name in list(self._stored) if name.startswith(prefix)
        }

    def remember(self, name: str, work: Callable[[], Array]) -> Array:
        """What `work` gives, or gave before the run was stopped."""
        if f"notes/{name}" not in self._stored:
            self._stored[f"notes/{name}"] = torch.from_numpy(self._team.from_first(work))
        return self._stored[f"notes/{name}"].numpy()

    def batches(self, name: str, make: MakeBatch, steps: range) -> Iterator[Any]:
        """Batches on the device, recoloured."""
        key, cuda = [self.settings.seed, zlib.crc32(name.encode()), self._team.rank], self.device.type == "cuda"
        # On a CPU the networks need every core. Workers must be forked, to share the store.
        workers = self.settings.workers or min(usable_cores() // self._team.size - 1, 8)
        workers = max(workers, 0) if cuda and sys.platform == "linux" else 0
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0)  # Its thread pool does not survive a fork, and crops are too small to gain from it.
        try:
            context = "fork" if workers else None
            loader = DataLoader(
                _Batches(make, key),
                None,
                sampler=steps,
                num_workers=workers,
                pin_memory=cuda,
                multiprocessing_context=context,
            )
            for step, batch in zip(steps, loader, strict=False):
                torch.manual_seed(zlib.crc32(repr([*key, step]).encode()))
                batch = batch._make(tensor.to(self.device, non_blocking=True) for tensor in batch)
                if self.settings.recolour:
                    batch = batch._replace(pixels=recolour(batch.pixels, self.settings.architecture.kind != "whole"))
                yield batch
        finally:
            cv2.setNumThreads(threads)

    def fit(self, stage: Stage) -> None:
        position, settings = self.position, self.settings
        if stage.name in position.finished or not stage.share:
            return
        optimizer, objective = self._optimizer(stage), _Objective(stage).train()
        for layer in stage.network.modules():
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()  # A frozen norm keeps its statistics too.
        shared = DistributedDataParallel(objective) if self._team.size > 1 else objective
        if position.step == 0:
            position.stage_began = self._seconds()
        steps = max(round(((settings.steps or 0) - position.total_steps + position.step) * stage.share), 1)
        seconds = max(((settings.minutes or 0) * 60 - position.stage_began) * stage.share, 1e-3)
        recent: list[Tensor] = []
        saved, done = self._seconds(), 0.0

        def fraction() -> float:
            if settings.steps:
                return position.step / steps
            return self._team.from_first(lambda: (self._seconds() - position.stage_began) / seconds)

        with Progress(stage.name, self._team.rank == 0) as progress:
            for batch in self.batches(stage.name, stage.make_batch, range(position.step, 2**62)):
                done = min(fraction(), 1)
                start, end = stage.rates if settings.schedule == "linear" else (1, 1)
                warm = min(max((position.step + 1) / 200, done / 0.1), 1)
                for group in optimizer.param_groups:
                    group["lr"] = settings.learning_rate * (start + (end - start) * done) * warm * group["factor"]
                with mixed_precision(self.device):
                    losses = shared(batch)
                parts = torch.stack(list(losses.values()))
                parts.sum().backward()
                nn.utils.clip_grad_norm_(stage.network.parameters(), 10)
                optimizer.step()
                optimizer.zero_grad()
                recent.append(parts.detach())
                position.step, position.total_steps = position.step + 1, position.total_steps + 1
                last, due = fraction() >= 1, self._seconds() - saved > settings.checkpoint_seconds
                if last or due or position.step % _LOG_EVERY == 0:
                    loss = self._log(stage.name, dict(zip(losses, torch.stack(recent).mean(0).tolist(), strict=True)))
                    progress.update(done, f"step {position.step}, loss {loss:.3f}")
                    recent.clear()
                if last:
                    break
                if due:
                    self._save(optimizer)
                    saved = self._seconds()
        position.finished.append(stage.name)
        position.step = 0
        stage.network.eval()
        self._save(None)

    def _seconds(self) -> float:
        return time.monotonic() - self._clock_zero

    def _log(self, stage: str, losses: dict[str, float]) -> float:
        if not math.isfinite(total := sum(losses.values())):
            raise PlanformError(f"training diverged at step {self.position.total_steps}; lower the learning rate")
        self.position.history.append(
            {"stage": stage, "step": self.position.total_steps, "seconds": self._seconds(), **losses}
        )
        return total

    def _optimizer(self, stage: Stage) -> torch.optim.Optimizer:
        # A checkpoint numbers them in this order: matrices, and then the rest.
        named = sorted(stage.network.named_parameters(), key=lambda item: item[1].ndim <= 1)
        learning = [(name, parameter) for name, parameter in named if parameter.requires_grad]
        groups = [
            {"params": [p for _, p in run], "weight_decay": self.settings.weight_decay * is_matrix, "factor": factor}
            for (is_matrix, factor), run in groupby(learning, lambda item: (item[1].ndim > 1, stage.rate_of(item[0])))
        ]
        sgd = self.settings.optimizer == "sgd"
        optimizer = (
            torch.optim.SGD(groups, momentum=0.9) if sgd else torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        )
        for name, value in self._take("optimizer/").items():
            index, key = name.split("/")
            parameter = learning[int(index)][1]
            # Fused steps need each state laid out in memory as its parameter is.
            like = torch.empty_like(parameter).copy_(value) if value.ndim else value.to(self.device)
            optimizer.state[parameter][key] = like
        return optimizer

    def _save(self, optimizer: torch.optim.Optimizer | None) -> None:
        if self._team.rank:
            return
        tensors = self._stored | {f"weights/{name}": value for name, value in self.networks.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items() if optimizer else ():
            tensors |= {f"optimizer/{index}/{key}": value for key, value in state.items()}
        self.position.seconds = self._seconds()
        save_checkpoint(self._path, self.position, tensors)
