"""A file's extension picks its format. To add one, write its module here and list it in `FORMATS`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from planform.errors import PlanformError
from planform.files import require_apart, require_writable
from planform.imagery.scene import SceneInfo
from planform.imagery.tiles import file_names
from planform.outputs import dota, geojson, geopackage, geoparquet, kml, shapefile, spreadsheet
from planform.outputs.table import Table

if TYPE_CHECKING:
    from planform.imagery.vectors import Features

DOTA = ".txt"  # It is written only, and may be several files.


def _read_vectors(path: Path) -> "Features":
    from planform.imagery.vectors import read_features

    return read_features(path, results=True)


class Format(NamedTuple):
    """A format that holds every field."""

    write: Callable[[Sequence[Table], Path], None]
    # A layer has shapes in one CRS, so it cannot mix pixels with places on the ground.
    read_layer: "Callable[[Path], Features] | None"
    check: Callable[[Path], None] = lambda path: None  # Refuses, before any work, a file that `write` would.
    files: Callable[[Path], list[Path]] = lambda path: [path]
    takes_pixels: bool = True


_KML = Format(kml.write_kml, kml.read_kml, takes_pixels=False)
FORMATS = {
    ".gpkg": Format(geopackage.write_geopackage, _read_vectors, check=geopackage.require_replaceable),
    ".geojson": Format(geojson.write_geojson, _read_vectors),
    ".kmz": _KML,
    ".kml": _KML,
    ".shp": Format(shapefile.write_shapefile, shapefile.read_shapefile, files=shapefile.files_of),
    ".parquet": Format(geoparquet.write_geoparquet, geoparquet.read_geoparquet),
    ".csv": Format(spreadsheet.write_csv, None),
}


def is_layer(path: Path) -> bool:
    """Whether a file of this name is a map layer."""
    return path.suffix.lower() in FORMATS and FORMATS[path.suffix.lower()].read_layer is not None


def files_of(path: Path) -> list[Path]:
    """The files that results of this name are made of."""
    return FORMATS[path.suffix.lower()].files(path) if path.suffix.lower() in FORMATS else [path]


def require_fitting(path: Path, scenes: Sequence[SceneInfo]) -> None:
    """Refuse scenes in pixels that a layer has no place for."""
    plain = [scene.source for scene in scenes if scene.source and not scene.georeference]
    if not plain or not is_layer(path):
        return
    if len(plain) < len(scenes):
        raise PlanformError(
            f"{plain[0]}: has no georeference, so it cannot share a layer with scenes that have; use .csv"
        )
    if not FORMATS[path.suffix.lower()].takes_pixels:
        raise PlanformError(f"{plain[0]}: has no georeference, so it has no place in {path}; use .csv or .geojson")


def checked_files(path: Path, sources: Sequence[str], classes: Iterable[str] = ()) -> list[Path]:
    """The files that results of these sources and classes would go to. Refuses now what would fail later."""
    if path.suffix.lower() == DOTA:
        dota.require_distinct_stems(sources)
        files = list(dota.files_for(path, classes))
        for file in files:
            require_writable(file)
        return files
    require_writable(path, [*FORMATS, DOTA])
    for file in files_of(path):
        require_writable(file)
    FORMATS[path.suffix.lower()].check(path)
    return files_of(path)


def write_tables(tables: Sequence[Table], path: Path, classes: Iterable[str], inputs: Iterable[Path]) -> Path:
    """Write results anywhere but over one of `inputs`, and return the file, or the folder of DOTA files."""
    classes = {*classes, *(label for table in tables for label in table.columns["label"].tolist())}
    files = checked_files(path, [name for table in tables for name in file_names(table.scene)], classes)
    require_apart(files, inputs)
    require_fitting(path, [table.scene for table in tables])
    if path.suffix.lower() != DOTA:
        FORMATS[path.suffix.lower()].write(tables, path)
        return path
    for file, label in dota.files_for(path, classes).items():
        dota.write_dota(tables, file, label)
    return path if files == [path] else files[0].parent
