"""`planform.train` and `planform.export`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from planform.detection.model_file import MODEL_IN_RUN, load_model
from planform.errors import PlanformError, require_extra
from planform.files import StrPath, read_json, require_unused
from planform.training.settings import Settings, resolve

SETTINGS = "settings.json"


def train(data: StrPath | Sequence[StrPath] | None, out: StrPath, *, resume: bool = False, **options: Any) -> Path:
    """Train on one or more labelled folders, and return the run folder, which serves as a model.

    The options are the fields of `planform.training.settings.Settings`. With `resume`, the run's own are used.
    """
    require_extra("torch", "train")
    folder = Path(out)
    paths = [data] if isinstance(data, str | PathLike) else data or []
    options = {name: value for name, value in options.items() if value is not None}
    options |= {"data": tuple(str(Path(path).resolve()) for path in paths)} if paths else {}
    if "start" in options:
        start = options["start"]
        options["start"] = start if start in ("overhead", "photo") else str(Path(start).resolve())

    from planform.training.run import run_training
    from planform.training.team import Team

    team = Team(options.get("device", "auto"))
    settings = team.from_first(lambda: _resumed(folder, options) if resume else _fresh(folder, options))
    if resume and "device" not in options:
        team = Team(settings.device)
    if not team.from_first((folder / MODEL_IN_RUN).exists):
        run_training(folder, settings, team)
    return folder


def _fresh(folder: Path, options: dict[str, Any]) -> Settings:
    if "data" not in options:
        raise PlanformError("name at least one folder of labelled pictures")
    require_unused(folder, "name a new folder, or go on with --resume")
    if "start" not in options:
        return resolve(options)
    manifest = load_model(options["start"]).manifest
    return resolve(options, manifest.architecture, manifest.input_side)


def stored_settings(folder: Path) -> Settings:
    if not (folder / SETTINGS).exists():
        raise PlanformError(f"{folder}: is not a run folder: it has no {SETTINGS}")
    try:
        return Settings.from_json(read_json(folder / SETTINGS))
    except (KeyError, TypeError) as error:
        raise PlanformError(f"{folder / SETTINGS}: not a run's settings: {error}") from None


def _resumed(folder: Path, options: dict[str, Any]) -> Settings:
    settings = stored_settings(folder)
    for name, value in options.items():
        if name not in ("device", "workers") and value != getattr(settings, name, None):
            raise PlanformError(f"{folder}: was started with {name} {getattr(settings, name, None)}, not {value}")
    return replace(settings, **options)


def export(
    model: StrPath,
    out: StrPath | None = None,
    *,
    format: str = "planform",
    data: StrPath | None = None,
    int8: bool = True,
    compact: bool = False,
) -> Path:
    """Write a run as a model file, or any model as a folder of plain ONNX graphs, and return its path.

    A cascade becomes int8 if that holds its accuracy on the run's validation pictures, or on `data`.
    `compact` rounds the weights, so that a float model's file is less than half the size.
    """
    require_extra("torch", "train")
    from planform.training import exporting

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
        exporting.released(model, data, int8, compact).save(path)
    return path
