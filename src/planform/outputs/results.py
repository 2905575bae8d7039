"""`planform.save` and `planform.load`: a file's extension picks its format."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from planform.detection.detections import Detections
from planform.errors import PlanformError, first_line
from planform.files import StrPath, atomic, write_text
from planform.imagery.sources import is_url, open_scene
from planform.outputs import fields, geojson, layers, text
from planform.tables import read_rows

_WRITERS = {
    ".geojson": geojson.write_geojson,
    ".gpkg": layers.write_geopackage,
    ".parquet": layers.write_geoparquet,
    ".csv": text.write_csv,
}
LAYER_SUFFIXES = (".geojson", ".gpkg", ".parquet")
RESULT_SUFFIXES = tuple(_WRITERS)


def require_not_input(outputs: Iterable[Path], inputs: Iterable[StrPath]) -> None:
    def identity(path: StrPath) -> tuple[int, int] | None:
        return (status.st_dev, status.st_ino) if os.access(path, os.F_OK) and (status := Path(path).stat()) else None

    existing = {identity(output): output for output in outputs if output.exists()}
    for given in inputs if existing else ():
        if output := existing.get(identity(given)):
            raise PlanformError(f"{output}: is also an input, and would be overwritten")


def check_output(path: Path, sources: Sequence[str], suffixes: Sequence[str] = (*_WRITERS, ".txt")) -> None:
    """Refuse now what would fail after the work is done."""
    if path.suffix.lower() not in suffixes:
        raise PlanformError(f"{path}: the extension picks the format, and must be one of {', '.join(suffixes)}")
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PlanformError(f"{path}: cannot be written there")
    if path.suffix.lower() == ".txt":
        text.require_distinct_stems(sources)
    require_not_input([path], sources)


def save(
    results: Detections | Sequence[Detections],
    path: StrPath,
    *,
    classes: Sequence[str] = (),
    extra: fields.Columns | None = None,
) -> Path:
    """Write results, with any `extra` columns first, and return where they went.

    DOTA results of several `classes` go into a folder named like the file, as one Task1_<class>.txt each.
    """
    results, path = [results] if isinstance(results, Detections) else list(results), Path(path)
    check_output(path, [one.source for one in results])
    if path.suffix.lower() != ".txt":
        with atomic(path) as scratch:
            _WRITERS[path.suffix.lower()](results, (extra or {}) | fields.columns_of(results), scratch)
        return path
    labels = sorted({*classes, *(label for one in results for label in one.labels.tolist())})
    if len(labels) < 2:
        write_text(path, text.dota_text(results))
        return path
    for label in labels:
        write_text(path.with_suffix("") / text.task1_name(label), text.dota_text(results, label))
    return path.with_suffix("")


def located(source: str, results_file: Path) -> str:
    """A picture is looked for from here, and then from beside the results."""
    options = (
        [] if is_url(source) else [Path(source), results_file.parent / source, results_file.parent / Path(source).name]
    )
    return next((str(option) for option in options if option.is_file()), source)


def load(path: StrPath) -> list[Detections]:
    """Read results that Planform wrote, one value for each scene. A CSV also needs its pictures, for their sizes."""
    path = Path(path)
    if path.suffix.lower() not in RESULT_SUFFIXES:
        raise PlanformError(f"{path}: results can be read from {', '.join(RESULT_SUFFIXES)}")
    try:
        if path.suffix.lower() == ".csv":
            table = read_rows(path, {"source", "label", "score", "knows", *fields.CORNER_FIELDS})
            rows = [
                (f"{path}:{line}", {name: text.unguarded(cell) for name, cell in row.items()}) for line, row in table
            ]
            scenes = []
            for source in dict.fromkeys(row["source"] for _, row in rows):
                with open_scene(located(source, path)) as scene:
                    scenes.append(replace(scene.info, source=source))
        else:
            from planform.imagery.vectors import read_features

            if path.suffix.lower() == ".parquet":
                description, properties = layers.read_geoparquet(path)
            else:
                _, properties, _, description = read_features(path)
            if not description:
                raise ValueError("it lacks the description of its scenes, as when another program has saved it")
            scenes = fields.scenes_from(description)
            rows = [(f"{path}: feature {number}", row) for number, row in enumerate(properties, 1)]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{path}: not Planform's results: {first_line(error)}") from None
    return [replace(one, imagery=located(one.source, path)) for one in fields.detections_from(scenes, rows)]
