"""`planform.save` and `planform.load`."""

from collections.abc import Sequence
from pathlib import Path

from planform.detections import Detections, imagery_files
from planform.errors import PlanformError, first_line
from planform.files import StrPath
from planform.imagery.scene import SceneInfo
from planform.outputs import formats, spreadsheet
from planform.outputs.table import OWN_FIELDS, scenes_from
from planform.results.rows import DAMAGE, Shapes, detections_from
from planform.results.undescribed import scenes_of_rows


def save(results: Detections | Sequence[Detections], path: StrPath, *, classes: Sequence[str] = ()) -> Path:
    """Write the results of one or more scenes to one file, and return where they went.

    Args:
        results: One value for each scene.
        path: Its extension picks the format: .gpkg, .geojson, .kmz, .kml, .shp, .parquet, .csv, or .txt for DOTA.
            Of a GeoPackage that exists, only Planform's own layer is replaced.
        classes: For DOTA: the model's classes, if some were not found. Several classes, other than plane and
            helicopter, go into a folder named like the file, as one Task1_<class>.txt each.
    """
    results = [results] if isinstance(results, Detections) else list(results)
    tables = [found.table() for found in results]
    if not tables:  # Still a file with every field.
        tables = [Detections.empty(SceneInfo("", 1, 1)).table()]
    return formats.write_tables(tables, Path(path), classes, imagery_files(results))


def load(path: StrPath) -> list[Detections]:
    """Read results that Planform wrote, as one value for each scene.

    Polygons that were added, moved or deleted in a GIS count, and columns that were added there come along.

    Args:
        path: A file in any format but DOTA's. A CSV does not list the scenes that had no aircraft, and needs
            georeferenced imagery to be at hand.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in formats.FORMATS:
        raise PlanformError(f"{path}: results can be read from {', '.join(formats.FORMATS)}")
    try:
        if not (read_layer := formats.FORMATS[suffix].read_layer):
            places, rows = spreadsheet.read_csv(path, OWN_FIELDS)
            return detections_from(path, scenes_of_rows(path, rows), places, rows)

        features = read_layer(path)
        rows = features.properties
        scenes = scenes_from(features.metadata) if features.metadata else scenes_of_rows(path, rows)
        places = [f"{path}: feature {number}" for number in range(1, len(rows) + 1)]
        results = detections_from(path, scenes, places, rows, Shapes(features.shapes, features.crs))
    except DAMAGE as error:
        raise PlanformError(f"{path}: not Planform's results: {first_line(error)}") from None
    return [found for found in results if found.source or len(found)]
