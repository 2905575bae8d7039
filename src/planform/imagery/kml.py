"""Polygons from Google Earth's files. GDAL is not used, since it may follow their links."""

import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from planform.files import read_xml

_MOST_BYTES = 500_000_000


def kml_root(path: Path) -> Any:
    """Of a .kml or a .kmz."""
    if path.suffix.lower() == ".kml":
        return read_xml(path)
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        member = next((one for one in archive.infolist() if one.filename.lower().endswith(".kml")), None)
        if member is None or member.file_size > _MOST_BYTES:
            raise ValueError("it holds no KML of under 500 MB")
        return read_xml(Path(archive.extract(member, folder)))


def _rings(polygon: Any, boundary: str) -> list[Any]:
    texts = (element.text or "" for element in polygon.iterfind(f"{{*}}{boundary}//{{*}}coordinates"))
    return [np.array([point.split(",")[:2] for point in text.replace(", ", ",").split()], float) for text in texts]


def polygons_in(placemark: Any) -> list[Any]:
    """A placemark's, however they are nested."""
    return [
        shapely.Polygon(outer, _rings(polygon, "innerBoundaryIs"))
        for polygon in placemark.iter("{*}Polygon")
        for outer in _rings(polygon, "outerBoundaryIs")
    ]


def read_placemarks(path: Path, folder: str | None) -> tuple[list[Any], list[dict[str, Any]]]:
    """The shapes and the names of those that have polygons: all of them, or those in one folder."""
    root = kml_root(path)
    if folder is not None:
        folders = {(one.findtext("{*}name") or "").strip(): one for one in root.iter("{*}Folder", "{*}Document")}
        if folder not in folders:
            raise ValueError(f"it has no folder '{folder}'; it has {', '.join(folders) or 'none'}")
        root = folders[folder]
    shapes, rows = [], []
    for placemark in root.iter("{*}Placemark"):
        if polygons := polygons_in(placemark):
            shapes.append(shapely.MultiPolygon(polygons))
            rows.append({"name": (placemark.findtext("{*}name") or "").strip()})
    return shapes, rows
