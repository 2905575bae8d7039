"""The one training loop. A recipe calls `fit` for each of its stages and `remember` for what it works out between.

A batch depends only on the seed, the stage, the step and the process. So a run that is resumed passes over
what it has done, and goes on exactly as if it had not stopped.
"""

import logging
import math
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, default_convert

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.machine import usable_cores
from planform.progress import Progress
from planform.training.loop.checkpoint import CHECKPOINT, load_checkpoint, save_checkpoint
from planform.training.loop.optimizers import make_optimizer, optimizer_state, restore_optimizer
from planform.training.loop.precision import mixed_precision
from planform.training.loop.processes import ProcessGroup
from planform.training.settings import Settings

log = logging.getLogger(__name__)

_LOG_EVERY = 20
_WARM_UP_STEPS = 200
_WARM_UP_SHARE = 0.1  # Of a stage, if that is sooner.
_MOST_GRADIENT = 10
_MOST_WORKERS = 8
_FOR_EVER = 2**62

_PARTS = 5  # A run is validated between so many equal parts,
_FIRST_VALIDATION = 40  # but only after this step.
_SAME_MERIT = 0.01
_BEST = "best/"

MakeBatch = Callable[[np.random.Generator], Any]  # Gives a named tuple of arrays with `pixels` among them.
Loss = Callable[[nn.Module, Any], dict[str, Tensor]]
Recolour = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Stage:
    """One network's turn at training."""

    name: str
    network: nn.Module
    make_batch: MakeBatch
    recolour: Recolour
    loss: Loss
    share: float  # Of what is left of the run's steps or minutes.
    rates: tuple[float, float] = (1, 0)  # The learning rate's factor at the start and at the end.
    rate_of: Callable[[str], float] = lambda _: 1  # A further factor for each parameter, by its name.


class _ByIndex(Dataset[Any]):
    def __init__(self, work: Callable[[int], Any]) -> None:
        self._work = work

    def __getitem__(self, index: int) -> Any:
        return self._work(index)


class _Objective(nn.Module):
    """Puts the whole loss inside one forward pass, which is where gradients are shared between processes."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.network = stage.network
        self.loss = stage.loss

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.loss(self.network, batch)


class Loop:
    """A run's networks and its place in its recipe, from the checkpoint in its folder if there is one."""

    def __init__(self, networks: nn.ModuleDict, settings: Settings, folder: Path, group: ProcessGroup) -> None:
        self.networks = networks.to(group.device)
        self.settings = settings
        self.device = group.device
        self._group = group
        self._path = folder / CHECKPOINT
        self.position, self._stored = group.from_first(lambda: load_checkpoint(self._path))
        try:
            if self._stored:
                networks.load_state_dict(self._take("weights/"))
        except RuntimeError as error:
            raise PlanformError(f"{self._path}: does not fit the run's settings: {first_line(error)}") from None
        self._clock_zero = time.monotonic() - self.position.seconds
        self.judge: Callable[[int], float] | None = None  # The networks' merit, for the cost of so many steps.

    @property
    def was_validated(self) -> bool:
        """Whether the run was long enough to be validated on the way."""
        return bool(self.position.merits)

    def restore_best(self) -> None:
        """Go back to the best weights that were seen on the way, unless the last are as good."""
        if self.was_validated and self._merit() < max(self.position.merits) - _SAME_MERIT:
            self.networks.load_state_dict(self._take(_BEST))
            if self._group.rank == 0:
                log.info("the weights were better on the way than at the end, so those are kept")

    def remember(self, name: str, work: Callable[[], Array]) -> Array:
        """What `work` gives, or gave before the run was stopped."""
        if f"notes/{name}" not in self._stored:
            self._stored[f"notes/{name}"] = torch.from_numpy(self._group.from_first(work))
        return self._stored[f"notes/{name}"].numpy()

    def has_begun(self, stage_name: str) -> bool:
        """Whether the checkpoint has any of a stage's work. Ask when that stage is next."""
        return stage_name in self.position.finished or self.position.step > 0

    def each(self, work: Callable[[int], Any], count: int) -> Iterator[Any]:
        """What `work` gives for each index. Beside a GPU that is worked out by forked processes."""
        return self._in_workers(work, range(count), as_tensors=False)

    def batches(self, name: str, make: MakeBatch, recolour: Recolour, steps: range) -> Iterator[Any]:
        """Batches on the device, recoloured unless the settings say otherwise."""
        key = [self.settings.seed, zlib.crc32(name.encode()), self._group.rank]
        made = self._in_workers(lambda step: make(np.random.default_rng([*key, step])), steps, as_tensors=True)
        for step, batch in zip(steps, made, strict=False):
            torch.manual_seed(zlib.crc32(repr([*key, step]).encode()))
            batch = batch._make(tensor.to(self.device, non_blocking=True) for tensor in batch)
            yield batch._replace(pixels=recolour(batch.pixels)) if self.settings.recolour else batch

    def fit(self, stage: Stage) -> None:
        """Train one stage for its share of the budget, unless that has been done."""
        position = self.position
        if stage.name in position.finished or not stage.share:
            return
        if position.step == 0:
            position.stage_began = self._seconds()
        optimizer = make_optimizer(stage.network, self.settings, stage.rate_of)
        restore_optimizer(optimizer, self._take("optimizer/"))
        objective = self._objective(stage)
        share_done = self._measure_of_progress(stage)

        recent: list[Tensor] = []
        saved_at = self._seconds()
        with Progress(stage.name, enabled=self._group.rank == 0) as progress:
            for batch in self.batches(stage.name, stage.make_batch, stage.recolour, range(position.step, _FOR_EVER)):
                done = min(share_done(), 1)
                self._set_rate(optimizer, stage, done)
                losses = self._step(objective, optimizer, batch)
                recent.append(torch.stack(list(losses.values())).detach())

                last = share_done() >= 1
                save_due = self._seconds() - saved_at > self.settings.checkpoint_seconds
                if last or save_due or position.step % _LOG_EVERY == 0:
                    means = torch.stack(recent).mean(0).tolist()
                    total = self._log(stage.name, dict(zip(losses, means, strict=True)))
                    progress.update(done, f"step {position.step}, loss {total:.3f}")
                    recent.clear()
                self._validate_if_due()
                if last:
                    break
                if save_due:
                    self._save(optimizer_state(optimizer))
                    saved_at = self._seconds()

        position.finished.append(stage.name)
        position.step = 0
        stage.network.eval()
        self._save({})

    def _merit(self) -> float:
        judge = self.judge
        assert judge is not None
        began = time.monotonic()
        merit = self._group.from_first(lambda: judge(self.position.first_judged_at))
        self._clock_zero += time.monotonic() - began  # Validation is not counted in the budget.
        return merit

    def _validate_if_due(self) -> None:
        position = self.position
        if not self.judge or position.total_steps <= _FIRST_VALIDATION or position.total_steps % _LOG_EVERY:
            return
        minutes = self.settings.minutes or 1
        done = position.total_steps / self.settings.steps if self.settings.steps else None
        done = done or self._group.from_first(lambda: self._seconds() / 60 / minutes)
        if len(position.merits) >= min(int(done * _PARTS), _PARTS - 1):
            return
        position.first_judged_at = position.first_judged_at or position.total_steps
        merit = self._merit()
        if merit >= max(position.merits, default=0):
            self._stored |= {_BEST + name: value.clone() for name, value in self.networks.state_dict().items()}
        position.merits.append(merit)

    def _in_workers(self, work: Callable[[int], Any], indices: range, as_tensors: bool) -> Iterator[Any]:
        cuda = self.device.type == "cuda"
        workers = 0  # On a CPU the networks need every core.
        if cuda and sys.platform == "linux":  # Workers must be forked, to share the store.
            spare_cores = max(usable_cores() // self._group.size - 1, 0)
            workers = self.settings.workers or min(spare_cores, _MOST_WORKERS)
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0)  # Its thread pool does not survive a fork, and crops are too small to gain from it.
        try:
            yield from DataLoader(
                _ByIndex(work),
                batch_size=None,
                sampler=indices,
                num_workers=workers,
                collate_fn=default_convert if as_tensors else lambda value: value,
                pin_memory=cuda and as_tensors,
                multiprocessing_context="fork" if workers else None,
            )
        finally:
            cv2.setNumThreads(threads)

    def _objective(self, stage: Stage) -> nn.Module:
        objective = _Objective(stage).train()
        for layer in stage.network.modules():
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()  # A frozen norm keeps its statistics too.
        return DistributedDataParallel(objective) if self._group.size > 1 else objective

    def _measure_of_progress(self, stage: Stage) -> Callable[[], float]:
        """A function that says what share of the stage is done."""
        position = self.position
        if self.settings.steps:
            steps_left_at_start = self.settings.steps - (position.total_steps - position.step)
            steps = max(round(steps_left_at_start * stage.share), 1)
            return lambda: position.step / steps
        seconds_left_at_start = (self.settings.minutes or 0) * 60 - position.stage_began
        seconds = max(seconds_left_at_start * stage.share, 1e-3)
        return lambda: self._group.from_first(lambda: (self._seconds() - position.stage_began) / seconds)

    def _set_rate(self, optimizer: torch.optim.Optimizer, stage: Stage, done: float) -> None:
        start, end = stage.rates if self.settings.schedule == "linear" else (1, 1)
        warmth = min(max((self.position.step + 1) / _WARM_UP_STEPS, done / _WARM_UP_SHARE), 1)
        rate = self.settings.learning_rate * (start + (end - start) * done) * warmth
        for group in optimizer.param_groups:
            group["lr"] = rate * group["factor"]

    def _step(self, objective: nn.Module, optimizer: torch.optim.Optimizer, batch: Any) -> dict[str, Tensor]:
        with mixed_precision(self.device):
            losses: dict[str, Tensor] = objective(batch)
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(objective.parameters(), _MOST_GRADIENT)
        optimizer.step()
        optimizer.zero_grad()
        self.position.step += 1
        self.position.total_steps += 1
        return losses

    def _seconds(self) -> float:
        return time.monotonic() - self._clock_zero

    def _log(self, stage_name: str, losses: dict[str, float]) -> float:
        total = sum(losses.values())
        step = self.position.total_steps
        if not math.isfinite(total):
            raise PlanformError(f"training diverged at step {step}; lower the learning rate")
        self.position.history.append({"stage": stage_name, "step": step, "seconds": self._seconds(), **losses})
        return total

    def _take(self, prefix: str) -> dict[str, Tensor]:
        """Remove the checkpoint's tensors whose names start with a prefix, and return them without it."""
        names = [name for name in self._stored if name.startswith(prefix)]
        return {name.removeprefix(prefix): self._stored.pop(name) for name in names}

    def _save(self, optimizer_tensors: dict[str, Tensor]) -> None:
        if self._group.rank:
            return
        tensors = dict(self._stored)
        tensors |= {f"weights/{name}": value for name, value in self.networks.state_dict().items()}
        tensors |= {f"optimizer/{name}": value for name, value in optimizer_tensors.items()}
        self.position.seconds = self._seconds()
        save_checkpoint(self._path, self.position, tensors)
