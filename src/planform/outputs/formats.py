"""A file's extension picks its format. To add one, write its module here and list it in `FORMATS`."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from planform.files import require_apart, require_writable
from planform.imagery.tiles import file_names
from planform.outputs import dota, geojson, geopackage, geoparquet, spreadsheet
from planform.outputs.table import Table

DOTA = ".txt"  # It is written only, and may be several files.


class Format(NamedTuple):
    """A format that holds every field."""

    write: Callable[[Sequence[Table], Path], None]
    is_layer: bool  # It has shapes in one CRS, so it cannot mix pixels with places on the ground.
    check: Callable[[Path], None] = lambda path: None  # Refuses, before any work, a file that `write` would.


FORMATS = {
    ".geojson": Format(geojson.write_geojson, is_layer=True),
    ".gpkg": Format(geopackage.write_geopackage, is_layer=True, check=geopackage.require_replaceable),
    ".parquet": Format(geoparquet.write_geoparquet, is_layer=True),
    ".csv": Format(spreadsheet.write_csv, is_layer=False),
}


def is_layer(path: Path) -> bool:
    """Whether a file of this name is a map layer."""
    return path.suffix.lower() in FORMATS and FORMATS[path.suffix.lower()].is_layer


def checked_files(path: Path, sources: Sequence[str], classes: Iterable[str] = ()) -> list[Path]:
    """The files that results of these sources and classes would go to. Refuses now what would fail later."""
    if path.suffix.lower() == DOTA:
        dota.require_distinct_stems(sources)
        files = list(dota.files_for(path, classes))
        for file in files:
            require_writable(file)
        return files
    require_writable(path, [*FORMATS, DOTA])
    FORMATS[path.suffix.lower()].check(path)
    return [path]


def write_tables(tables: Sequence[Table], path: Path, classes: Iterable[str], inputs: Iterable[Path]) -> Path:
    """Write results anywhere but over one of `inputs`, and return the file, or the folder of DOTA files."""
    classes = {*classes, *(label for table in tables for label in table.columns["label"].tolist())}
    files = checked_files(path, [name for table in tables for name in file_names(table.scene)], classes)
    require_apart(files, inputs)
    if path.suffix.lower() != DOTA:
        FORMATS[path.suffix.lower()].write(tables, path)
        return path
    for file, label in dota.files_for(path, classes).items():
        dota.write_dota(tables, file, label)
    return path if files == [path] else files[0].parent
