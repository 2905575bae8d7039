"""What a run was asked to do. A run folder holds this in full."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from planform.errors import PlanformError
from planform.files import read_json, write_json
from planform.model_file import Architecture

FORMAT = 2
SETTINGS = "settings.json"
METRICS = "metrics.json"


@dataclass(frozen=True)
class Settings:
    """The arguments of `planform.train` say what each of these means. A family's own defaults lie over those here."""

    data: tuple[str, ...]
    model: str = "overhead"
    start: str | None = None
    preset: str | None = None

    # The data.
    classes: Any = None
    kinds: str | None = None
    bands: tuple[int, ...] | None = None
    split: str | None = None
    noses: bool = True
    labels_complete: bool = True
    fold: tuple[int, int] | None = None
    validation_share: float = 0.2

    # The budget and the machine.
    steps: int | None = None
    minutes: float | None = None
    finder_share: float | None = None
    namer_share: float | None = None
    gate_share: float | None = None
    seed: int = 0
    device: str = "auto"
    workers: int | None = None
    checkpoint_seconds: float = 60

    # The networks.
    backbone: str | None = None
    width: int | None = None
    size: str | None = None
    fusion: int | None = None
    roles: str | None = None
    adviser: str | None = None
    teacher: str | None = None
    pretrained: bool = True
    frozen: int | None = None
    names_classes: bool = False  # A cascade's namer learns the labels' own classes, and not the kinds.
    keeps_namer: bool = True  # Off only in runs that were begun before cascades had namers.

    # Optimisation.
    side: int | None = None
    batch: int = 16
    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    schedule: str = "linear"

    # Augmentation.
    recolour: bool = True
    copies: float = 0
    drawn: int = 0
    staged: int = 0
    coarse: float = 0
    clutter: float = 0

    @property
    def leaves_the_finder(self) -> bool:
        """Whether only a namer or a gate is trained, so that the start's boxes and scores stay."""
        return 1 in (self.namer_share, self.gate_share)

    @property
    def architecture(self) -> Architecture:
        """Of the finder."""
        return Architecture(self.model, self.backbone, self.width, self.size, self.fusion)


def store_settings(settings: Settings, folder: Path) -> None:
    """Write a run's settings into its folder."""
    write_json(folder / SETTINGS, {"format": FORMAT, **asdict(settings)})


def stored_settings(folder: Path) -> Settings:
    """A run's settings, in any format that has been released."""
    path = folder / SETTINGS
    if not path.exists():
        raise PlanformError(f"{folder}: is not a run folder: it has no {SETTINGS}")
    try:
        stored = dict(read_json(path))
        stored_format = stored.pop("format")
        if stored_format > FORMAT:
            raise PlanformError(f"{path}: its format, {stored_format}, needs a newer Planform")
        if stored_format == 1:
            stored["keeps_namer"] = False
        stored["data"] = tuple(stored["data"])
        stored["fold"] = stored["fold"] and tuple(stored["fold"])
        stored["bands"] = stored.get("bands") and tuple(stored["bands"])
        return Settings(**stored)
    except (KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{path}: not a run's settings: {error}") from None
