"""`planform.train` and `planform.export`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from planform.datasets.sample import ClassChoice
from planform.detection.search import Bands, band_numbers
from planform.errors import PlanformError, require_extra
from planform.files import StrPath, require_unused, require_writable
from planform.model_file import BUNDLED_NAMES, MODEL_IN_RUN, load_model
from planform.training.defaults import resolve
from planform.training.settings import Settings, stored_settings

_MAY_CHANGE_ON_RESUMING = ("device", "workers")


def train(
    data: StrPath | Sequence[StrPath] | None,
    out: StrPath,
    *,
    model: str | None = None,
    start: StrPath | None = None,
    preset: str | None = None,
    resume: bool = False,
    classes: ClassChoice | None = None,
    kinds: StrPath | None = None,
    bands: Bands | None = None,
    split: str | None = None,
    noses: bool | None = None,
    labels_complete: bool | None = None,
    fold: tuple[int, int] | None = None,
    validation_share: float | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    finder_share: float | None = None,
    namer_share: float | None = None,
    gate_share: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    checkpoint_seconds: float | None = None,
    backbone: str | None = None,
    width: int | None = None,
    size: str | None = None,
    fusion: int | None = None,
    roles: str | None = None,
    adviser: str | None = None,
    teacher: str | None = None,
    pretrained: bool | None = None,
    frozen: int | None = None,
    side: int | None = None,
    batch: int | None = None,
    optimizer: str | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    schedule: str | None = None,
    recolour: bool | None = None,
    copies: float | None = None,
    drawn: int | None = None,
    staged: int | None = None,
    coarse: float | None = None,
    clutter: float | None = None,
) -> Path:
    """Train on labelled folders, and return the run folder, which serves as a model.

    An argument that is left as None takes the preset's value, or else the model's default.

    Args:
        data: One or more folders of labelled pictures, which are pooled. May be None with `resume`.
        out: A new folder for the run.
        model: overhead (the default), photo, or one of the papers' models.
        start: A bundled model, a model file or a run folder to fine-tune.
        preset: paper, cpu or release, where the model has it.
        resume: Go on from the last checkpoint in `out`, with the run's own settings.
        classes: The classes to keep, and new names for them: "plane,A2=jet".
        kinds: A CSV that gives labelled aircraft their kinds or roles, on which a cascade's namer is trained.
        bands: The red, green and blue bands, or one grey band, counted from 1.
        split: Train on this split, such as trainval.
        noses: Whether the labels' corners start at the nose. By default their format and the start decide.
        labels_complete: False if pictures with upright labels may hold aircraft that have no label.
        fold: Hold out this one of so many folds, counted from 0.
        validation_share: The share of pictures to hold out if the data has no val split.
        steps: Train for this many steps.
        minutes: Train for about this long instead.
        finder_share: The share of the budget for the scout, or for photo's detector. 0 leaves it as it is.
        namer_share: The share of the budget for a cascade's namer. 1 leaves the finder as it is.
        gate_share: The share of the budget for a cascade's gate. 1 leaves all else as it is.
        seed: The seed of every random choice.
        device: cpu, cuda or cuda:N; by default a GPU if there is one.
        workers: The number of processes that cut crops for a GPU.
        checkpoint_seconds: The time between checkpoints.
        backbone: The timm name of an anchored detector's backbone.
        width: The channels of its feature pyramid and heads.
        size: EfficientDet's size, d0 to d3.
        fusion: TransEffiDet's variant, 1 to 8.
        roles: The timm name of a classifier that names each aircraft of a photograph.
        adviser: The timm name of a slower one, which is asked when a role is unclear.
        teacher: The timm name of a network that is trained first, for the namer to learn from.
        pretrained: False to start backbones from random weights.
        frozen: The backbone keeps its weights up to this level: 3, 4 or 5.
        side: The side of the crops, or of the stretched photograph, in pixels.
        batch: The crops in a step, in each process.
        optimizer: adamw or sgd.
        learning_rate: Its peak.
        weight_decay: Of matrices.
        schedule: linear, which falls to 0, or constant.
        recolour: False to leave colours, contrast and sharpness as they are.
        copies: The copies with map overlays and JPEG damage to add, for each picture.
        drawn: The drawn aprons to add, if the finder has one class and it has noses.
        staged: The crops of real ground with drawn and pasted aircraft to add, on the same condition.
        coarse: The share of views that look like enlarged coarse imagery.
        clutter: The share of views in which an aircraft is crowded or shaded.
    """
    require_extra("torch", "train")
    from planform.training.loop.processes import ProcessGroup
    from planform.training.run import run_training

    folders = [data] if isinstance(data, str | PathLike) else data or []
    options = {
        "data": tuple(map(_absolute, folders)) or None,
        "model": model,
        "start": start if start is None or start in BUNDLED_NAMES else _absolute(start),
        "preset": preset,
        "classes": classes,
        "kinds": kinds and _absolute(kinds),
        "bands": band_numbers(bands),
        "split": split,
        "noses": noses,
        "labels_complete": labels_complete,
        "fold": fold,
        "validation_share": validation_share,
        "steps": steps,
        "minutes": minutes,
        "finder_share": finder_share,
        "namer_share": namer_share,
        "gate_share": gate_share,
        "seed": seed,
        "device": device,
        "workers": workers,
        "checkpoint_seconds": checkpoint_seconds,
        "backbone": backbone,
        "width": width,
        "size": size,
        "fusion": fusion,
        "roles": roles,
        "adviser": adviser,
        "teacher": teacher,
        "pretrained": pretrained,
        "frozen": frozen,
        "side": side,
        "batch": batch,
        "optimizer": optimizer,
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
        "schedule": schedule,
        "recolour": recolour,
        "copies": copies,
        "drawn": drawn,
        "staged": staged,
        "coarse": coarse,
        "clutter": clutter,
    }
    given = {name: value for name, value in options.items() if value is not None}

    folder = Path(out)
    group = ProcessGroup(device or "auto")
    settings = group.from_first(lambda: _resumed(folder, given) if resume else _fresh(folder, given, group.device))
    if resume and not device:
        group = ProcessGroup(settings.device)
    if not group.from_first((folder / MODEL_IN_RUN).exists):
        run_training(folder, settings, group)
    return folder


def _absolute(path: StrPath) -> str:
    return str(Path(path).resolve())


@contextmanager
def _unlogged() -> Iterator[None]:
    logger = logging.getLogger("planform")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _fresh(folder: Path, given: dict[str, Any], device: Any) -> Settings:
    from planform.training.data import load_data
    from planform.training.starting import options_for

    if "data" not in given:
        raise PlanformError("name at least one folder of labelled pictures")
    require_unused(folder, "name a new folder, or go on with --resume")
    if "start" not in given:
        return resolve(given)
    start = load_model(given["start"])
    with _unlogged():  # The run itself reads the data again, and says what there is to say.
        data = load_data(resolve(given, start.manifest))
    return resolve({**given, **options_for(start, data, given, device)}, start.manifest)


def _resumed(folder: Path, given: dict[str, Any]) -> Settings:
    settings = stored_settings(folder)
    for name, value in given.items():
        if name not in _MAY_CHANGE_ON_RESUMING and value != getattr(settings, name):
            raise PlanformError(f"{folder}: was started with {name} {getattr(settings, name)}, not {value}")
    return replace(settings, **given)


def export(
    model: StrPath,
    out: StrPath | None = None,
    *,
    format: str = "planform",
    data: StrPath | None = None,
    int8: bool = True,
    compact: bool = False,
) -> Path:
    """Write a model for others to use, and return its path.

    Args:
        model: A run folder, a model file or a bundled model.
        out: A new file or folder; by default NAME.planform or NAME-onnx, here.
        format: planform for one model file, or onnx for a folder of plain graphs.
        data: A labelled folder to calibrate on, instead of the run's validation pictures.
        int8: Make a cascade int8 if that holds its accuracy on those pictures.
        compact: Round the weights, so that a float model's file is less than half the size.
    """
    require_extra("torch", "train")
    from planform.training.export import exporting

    if format not in ("planform", "onnx"):
        raise PlanformError(f"the format must be planform or onnx, not '{format}'")
    if compact and format == "onnx":
        raise PlanformError("plain ONNX graphs cannot be compact")
    name = Path(model).resolve().stem
    path = Path(out or (f"{name}-onnx" if format == "onnx" else f"{name}.planform"))
    require_unused(path, "name another with -o")
    if format == "onnx":
        exporting.write_onnx_folder(load_model(model), path)
    else:
        require_writable(path)
        exporting.released(model, data, int8, compact).save(path)
    return path
