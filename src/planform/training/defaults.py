"""From the options that a user gave to a run's settings."""

from dataclasses import asdict
from typing import Any

from planform import families
from planform.errors import PlanformError
from planform.families.family import Family, Options
from planform.model_file import Manifest
from planform.training.settings import Settings

_FINE_TUNING_STEPS = 3000
_FINE_TUNING_RATE = 0.2  # Of the rate from scratch.
_SMALLEST_SIDE = 128


def resolve(options: Options, start: Manifest | None = None) -> Settings:
    """The model's defaults, then the preset's, then the user's. `start` is what is being fine-tuned."""
    given = {name: value for name, value in options.items() if value is not None}
    if start:
        given = _with_inherited(given, start)
    model = given.setdefault("model", "overhead")
    family = families.family_called(model)
    _refuse_foreign_options(given, family)

    defaults = dict(family.models[model])
    if start:
        defaults["steps"] = _FINE_TUNING_STEPS
        defaults["learning_rate"] = defaults.get("learning_rate", Settings.learning_rate) * _FINE_TUNING_RATE
        defaults |= {"side": start.input_side} if start.input_side else {}
    if preset := given.get("preset"):
        if preset not in family.presets:
            raise PlanformError(f"{model} has no preset '{preset}'; it has {', '.join(family.presets) or 'none'}")
        defaults |= family.presets[preset]
    if not given.get("pretrained", True) and not start:
        defaults.pop("frozen", None)  # Random weights are not worth keeping.
    if "minutes" in given:
        defaults.pop("steps", None)

    settings = Settings(**defaults | given)
    for rule, holds in _rules(settings, family).items():
        if not holds:
            raise PlanformError(rule)
    return settings


def _with_inherited(given: dict[str, Any], start: Manifest) -> dict[str, Any]:
    """A fine-tuned model has its start's networks. Only an adviser may be added."""
    inherited = asdict(start.architecture)
    inherited["model"] = inherited.pop("name")
    inherited["roles"] = start.namer and start.namer.backbone
    if start.namer and start.namer.adviser:
        inherited["adviser"] = start.namer.adviser
    for name, value in inherited.items():
        if given.get(name, value) != value:
            raise PlanformError(f"{given['start']} has {name} {value}, so it cannot start a run with {given[name]}")
    return given | inherited


def _refuse_foreign_options(given: Options, family: Family) -> None:
    of_some_family = frozenset[str]().union(*(other.options for other in families.FAMILIES))
    for name in sorted(of_some_family - family.options):
        if given.get(name) is not None:
            raise PlanformError(f"{given['model']} takes no {name.replace('_', ' ')}")


def _rules(settings: Settings, family: Family) -> dict[str, Any]:
    """What must hold of any run. A recipe's `plan` checks what is particular to its family."""
    multiple = family.side_multiple
    side = settings.side or _SMALLEST_SIDE
    return {
        "give steps or minutes, not both": not (settings.steps and settings.minutes),
        "steps or minutes must be above 0": (settings.steps or settings.minutes or 0) > 0,
        "the batch must be at least 2": settings.batch >= 2,
        "the seed must not be negative": settings.seed >= 0,
        "the learning rate must be above 0": settings.learning_rate > 0,
        "the validation share must be between 0 and 1": 0 < settings.validation_share < 1,
        "the finder's share must be at least 0 and below 1": 0 <= (settings.finder_share or 0) < 1,
        "the namer's share must be from 0 to 1": 0 <= (settings.namer_share or 0) <= 1,
        "the gate's share must be from 0 to 1": 0 <= (settings.gate_share or 0) <= 1,
        "coarse and clutter must be from 0 to 1": 0 <= settings.coarse <= 1 and 0 <= settings.clutter <= 1,
        "only a model that is fine-tuned can leave its finder as it is": settings.start
        or (settings.finder_share != 0 and not settings.leaves_the_finder),
        "the optimizer must be adamw or sgd": settings.optimizer in ("adamw", "sgd"),
        "the schedule must be linear or constant": settings.schedule in ("linear", "constant"),
        "frozen must be 3, 4 or 5": settings.frozen in (None, 3, 4, 5),
        f"the side must be a multiple of {multiple}, from 128": side % multiple == 0 and side >= _SMALLEST_SIDE,
    }
