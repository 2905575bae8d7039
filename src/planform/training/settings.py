"""What a run was asked to do. Every default and preset is here; a run folder holds the result in full."""

from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from planform.detection.model_file import Architecture
from planform.errors import PlanformError

FORMAT = 1
Options = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    data: tuple[str, ...]
    model: str = "overhead"
    start: str | None = None  # The model to fine-tune.
    preset: str | None = None
    classes: Any = None
    split: str | None = None
    noses: bool = True  # Off when the labels' corner order is arbitrary, whatever their format promises.
    fold: tuple[int, int] | None = None  # Hold out this one of so many folds, counted from 0.
    validation_share: float = 0.2
    finder_share: float | None = None  # Of the budget, for the scout or for photo's detector. 0 leaves it as it is.
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    workers: int | None = None  # Processes that cut crops for a GPU.
    checkpoint_seconds: float = 60

    backbone: str | None = None
    width: int | None = None
    size: str | None = None
    fusion: int | None = None
    roles: str | None = None
    adviser: str | None = None
    teacher: str | None = None  # A stronger backbone that the role classifier learns from.
    pretrained: bool = True
    frozen: int | None = None  # The detector's backbone keeps its weights up to this level: C3, C4 or C5.

    side: int | None = None  # Of the crops, or of the stretched picture.
    batch: int = 16
    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    schedule: str = "linear"
    recolour: bool = True
    copies: float = 0  # Copies with overlays and compression, for each training picture.
    drawn: int = 0  # Drawn aprons to add, if the only class has noses.

    @property
    def architecture(self) -> Architecture:
        name = "efficientdet" if self.model == "photo" else self.model
        return Architecture(name, self.backbone, self.width, self.size, self.fusion, self.roles, self.adviser)

    def to_json(self) -> Options:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, stored: Options) -> Self:
        if stored["format"] > FORMAT:
            raise PlanformError(f"the run's format, {stored['format']}, needs a newer Planform")
        options = {name: value for name, value in stored.items() if name != "format"}
        options.update(data=tuple(stored["data"]), fold=stored["fold"] and tuple(stored["fold"]))
        return cls(**options)


_RETINANET: Options = {
    "backbone": "resnet50",
    "width": 256,
    "side": 512,
    "steps": 3000,
    "learning_rate": 4e-4,
    "copies": 1,
}
_EFFICIENTDET: Options = {"size": "d0", "steps": 3000, "learning_rate": 1.5e-3}
_MODELS: dict[str, Options] = {
    "overhead": {"side": 256, "batch": 32, "steps": 16_000, "learning_rate": 4e-3, "copies": 1},
    "retinanet": _RETINANET,
    "retinanet-rotated": _RETINANET,
    "retinanet-harris": _RETINANET,
    "efficientdet": _EFFICIENTDET,
    "transeffidet": _EFFICIENTDET | {"fusion": 8},
    "photo": _EFFICIENTDET | {"side": 384, "roles": "tf_efficientnet_b0.ns_jft_in1k", "steps": 4000},
}
MODEL_NAMES = tuple(_MODELS)
_FINE_TUNING: Options = {"steps": 3000}
_FINE_TUNING_RATE = 0.2  # Of the rate from scratch.

_PAPER_SGD: Options = {"optimizer": "sgd", "weight_decay": 1e-4, "recolour": False, "copies": 0}
_PRESETS: dict[tuple[str, str], Options] = {
    ("cascade", "release"): {"batch": 128, "steps": 50_000, "copies": 2, "drawn": 100},
    ("windowed", "paper"): _PAPER_SGD
    | {"learning_rate": 5e-4, "schedule": "constant", "batch": 2, "steps": 50_000, "side": 800},
    ("windowed", "cpu"): {"backbone": "resnet18", "width": 64, "side": 256, "batch": 8, "learning_rate": 1e-3},
    ("whole", "paper"): _PAPER_SGD
    | {"size": "d2", "side": 768, "learning_rate": 0.02, "steps": 20_000, "validation_share": 0.25},
    ("whole", "release"): {"batch": 32, "steps": 6000, "validation_share": 0.06},
    ("whole", "cpu"): {"side": 256, "batch": 8, "frozen": 4},
}
_NOT_FOR = {
    "cascade": ("backbone", "width", "size", "fusion", "roles", "adviser", "teacher", "frozen"),
    "windowed": ("size", "fusion", "roles", "adviser", "teacher"),
    "whole": (),
}


def resolve(options: Options, start: Architecture | None = None, start_side: int | None = None) -> Settings:
    """The model's defaults, then the preset's, then the user's; `start` is what is being fine-tuned."""
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - {field.name for field in fields(Settings)}:
        raise PlanformError(f"there is no training option '{min(unknown)}'")
    if start:
        inherited = asdict(start)
        inherited["model"] = "photo" if inherited.pop("name") == "efficientdet" and start.roles else start.name
        for name, value in inherited.items():
            added = name == "adviser" and value is None
            if given.setdefault(name, value) != value and not added:
                raise PlanformError(f"{given['start']} has {name} {value}, so it cannot start a run with {given[name]}")
    model = given.setdefault("model", "overhead")
    if model not in _MODELS:
        raise PlanformError(f"there is no model '{model}'; choose from {', '.join(_MODELS)}")
    kind, defaults = Architecture(model).kind, dict(_MODELS[model])
    if start:
        defaults |= _FINE_TUNING | {"learning_rate": defaults["learning_rate"] * _FINE_TUNING_RATE}
        defaults |= {"side": start_side} if start_side else {}
    if preset := given.get("preset"):
        if (kind, preset) not in _PRESETS:
            offered = ", ".join(name for family, name in _PRESETS if family == kind)
            raise PlanformError(f"{model} has no preset '{preset}'; it has {offered}")
        defaults |= _PRESETS[kind, preset]
    for name in (*_NOT_FOR[kind], *(["fusion"] if model in ("efficientdet", "photo") else [])):
        if given.get(name) is not None:
            raise PlanformError(f"{model} takes no {name}")
    if not given.get("pretrained", True) and not start:
        defaults.pop("frozen", None)  # Random weights are not worth keeping.
    if "minutes" in given:
        del defaults["steps"]
    return _checked(Settings(**defaults | given))


def _checked(settings: Settings) -> Settings:
    multiple = 128 if settings.architecture.kind == "whole" else 32
    rules = {
        "give steps or minutes, not both": not (settings.steps and settings.minutes),
        "steps or minutes must be above 0": (settings.steps or settings.minutes or 0) > 0,
        "the batch must be at least 2": settings.batch >= 2,
        "the seed must not be negative": settings.seed >= 0,
        "the learning rate must be above 0": settings.learning_rate > 0,
        "the validation share must be between 0 and 1": 0 < settings.validation_share < 1,
        "the finder's share must be at least 0 and below 1": 0 <= (settings.finder_share or 0) < 1,
        "only overhead and photo take a finder's share": settings.finder_share is None
        or settings.model == "overhead"
        or settings.roles,
        "only a model that is fine-tuned can leave its finder as it is": settings.finder_share != 0 or settings.start,
        "the optimizer must be adamw or sgd": settings.optimizer in ("adamw", "sgd"),
        "the size must be d0, d1, d2 or d3": settings.size in (None, "d0", "d1", "d2", "d3"),
        "fusion must be from 1 to 8": settings.fusion in (None, *range(1, 9)),
        "frozen must be 3, 4 or 5": settings.frozen in (None, 3, 4, 5),
        "an adviser needs a role classifier to advise": not settings.adviser or settings.roles,
        "a teacher needs a role classifier to teach": not settings.teacher or settings.roles,
        f"the side must be a multiple of {multiple}, from 128": not settings.side
        or (settings.side % multiple == 0 and settings.side >= 128),
    }
    for rule, holds in rules.items():
        if not holds:
            raise PlanformError(rule)
    return settings
