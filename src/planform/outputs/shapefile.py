"""Shapefile. What its table has no room for goes into NAME.shp.json: the scenes, long names and long text."""

import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from planform.arrays import Array
from planform.errors import PlanformError, first_line
from planform.files import atomic, read_json, writing
from planform.outputs.layers import shapes_and_crs, write_layer
from planform.outputs.style import qgis_style
from planform.outputs.table import OWN_FIELDS, Table, describe_scenes, joined_columns, typed_values

if TYPE_CHECKING:
    from planform.imagery.vectors import Features

SHORT_NAMES = {
    "label_score": "lbl_score",
    "heading_deg": "heading",
    "heading_from": "head_from",
    "wingspan_px": "span_px",
    "type_alternatives": "type_alts",
}
_LONGEST_NAME = 10
_LONGEST_TEXT = 254  # Bytes.
_MOST_FIELDS = 255
_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_INDEXES = (".qix", ".sbn", ".sbx")  # A GIS makes these, and they would not fit the new shapes.


def _part(path: Path, suffix: str) -> Path:
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def files_of(path: Path) -> list[Path]:
    """All that writing it replaces."""
    return [path, *(_part(path, suffix) for suffix in _PARTS), _sidecar(path)]


def _short_names(names: Iterable[str]) -> dict[str, str]:
    """Of ASCII letters, digits and `_`, which is what ArcGIS takes. Planform's own fields choose first."""
    short: dict[str, str] = {}
    taken = {"fid", "shape"}
    for name in sorted(names, key=lambda name: name not in OWN_FIELDS):
        stem = re.sub(r"\W", "_", SHORT_NAMES.get(name, name), flags=re.ASCII)
        stem = stem if stem[:1].isalpha() else f"f{stem}"
        endings = ["", *(f"_{number}" for number in range(2, _MOST_FIELDS + 3))]
        options = (stem[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
        short[name] = next(option for option in options if option.lower() not in taken)
        taken.add(short[name].lower())
    return short


def _fitted(column: Array, in_full: dict[str, str]) -> Array:
    """Text that the table would cut short or strip gets a stand-in, which `in_full` then holds the text for."""
    kind, values = typed_values(column)
    if kind is not str:
        return column
    stand_ins = {}
    for text in filter(None, set(values)):
        if len(encoded := text.encode()) > _LONGEST_TEXT or text != text.strip(" "):
            start = encoded[: _LONGEST_TEXT - 12].decode(errors="ignore").strip(" ")
            stand_ins[text] = f"{start}...{zlib.crc32(encoded):08x}"
            in_full[stand_ins[text]] = text
    return np.array([stand_ins.get(text, text) for text in values], object)


def _clockwise_from_the_nose(polygons: Array) -> Array:
    """A Shapefile's rings run clockwise, and GDAL would turn ours round so that the nose edge came last."""
    whole = shapely.get_type_id(polygons) == shapely.GeometryType.POLYGON
    turned = polygons.copy()
    turned[whole] = shapely.polygons(shapely.get_coordinates(polygons[whole]).reshape(-1, 5, 2)[:, [1, 0, 3, 2]])
    return turned


def write_shapefile(tables: Sequence[Table], path: Path) -> None:
    """In the scenes' CRS if they share one, and otherwise in WGS 84. A style that is there already stays."""
    columns = joined_columns(tables)
    if len(columns) > _MOST_FIELDS:
        raise PlanformError(f"{path}: a Shapefile holds at most {_MOST_FIELDS} fields, not {len(columns)}")
    names = _short_names(columns)
    in_full: dict[str, str] = {}
    fitted = {names[name]: _fitted(column, in_full) for name, column in columns.items()}
    polygons, crs = shapes_and_crs(tables)
    extras = {"fields": {short: name for name, short in names.items()}, "texts": in_full}

    with writing(path), tempfile.TemporaryDirectory(prefix="planform-") as folder, ExitStack() as together:
        fresh = Path(folder, "fresh.shp")
        try:
            write_layer(fresh, _clockwise_from_the_nose(polygons), crs, fitted, encoding="UTF-8")
        except RuntimeError as error:  # All of pyogrio's are.
            raise PlanformError(f"{path}: cannot be written: {first_line(error)[-120:]}") from None
        _sidecar(fresh).write_text(json.dumps(describe_scenes([table.scene for table in tables]) | extras))
        for part, target in zip(files_of(fresh), files_of(path), strict=True):
            if part.exists():
                shutil.copyfile(part, together.enter_context(atomic(target)))
        if not _part(path, ".qml").exists():
            together.enter_context(atomic(_part(path, ".qml"))).write_text(qgis_style(names), encoding="utf-8")
    for suffix in (*_INDEXES, *([] if crs else [".prj"])):
        _part(path, suffix).unlink(missing_ok=True)


def read_shapefile(path: Path) -> "Features":
    """With its fields' full names."""
    from planform.imagery.vectors import read_features

    features = read_features(path, results=True)
    described = read_json(_sidecar(path)) if _sidecar(path).exists() else None
    names = described["fields"] if described else {short: name for name, short in SHORT_NAMES.items()}
    in_full = described["texts"] if described else {}
    rows = [
        {names.get(name, name): in_full.get(value, value) for name, value in row.items()} for row in features.properties
    ]
    return features._replace(properties=rows, metadata=described)
