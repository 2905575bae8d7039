"""A family of models is declared once, as a `Family`. Everything else asks it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from planform.finders.finder import Finder
from planform.model_file import Manifest
from planform.namers.namer import Namer
from planform.runtimes.runtime import Graph, Runtime

Options = Mapping[str, Any]  # Fields of `planform.training.settings.Settings`.

# Both papers train with plain SGD, and with none of our own augmentation.
PAPER_SGD: Options = {"optimizer": "sgd", "weight_decay": 1e-4, "recolour": False, "copies": 0}


def lazy(name: str) -> Callable[..., Any]:
    """The function at "module:function", imported when it is first called. Detection on a CPU needs no PyTorch."""
    return lambda *arguments: resolve_name(name)(*arguments)


@dataclass(frozen=True, kw_only=True)
class Family:
    """How the models of one design are run, built and trained."""

    kind: str  # Its name in a manifest.

    # Detecting.
    graphs: Callable[[Manifest], Mapping[str, Graph]]
    finder: Callable[[Runtime, Manifest], Finder]
    namer: Callable[[Runtime, Manifest], Namer] | None = None  # For those of its models that have one.
    one_core_each: bool = False  # Its networks are too small to share out, so each core takes tiles of its own.
    enlarges: bool = False  # It finds more in coarse imagery if that is enlarged first.
    smallest_px: float = 18  # The smallest aircraft that it mostly finds, in the imagery's own pixels.

    # Training.
    models: Mapping[str, Options]  # Each name that `--model` takes, with its defaults.
    presets: Mapping[str, Options] = field(default_factory=dict)
    options: frozenset[str] = frozenset()  # The settings that it takes beyond those that every family does.
    side_multiple: int = 32
    namer_alone: Callable[[Manifest], Options] = lambda start: {}  # What teaches such a start new classes, if any.
    teacher_side: int = 224  # The pixels that a teacher of its namer is shown.
    build: Callable[..., Any]  # (manifest, pretrained) to a dict of PyTorch networks, under their graphs' names.
    plan: Callable[..., Manifest]  # (settings, manifest, start's manifest) to the manifest of the model to be trained.
    recipe: Callable[..., Any]  # (loop, store, manifest, start's manifest) to the trained model's manifest.
