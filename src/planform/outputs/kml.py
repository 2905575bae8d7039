"""KML and KMZ, for Google Earth: a placemark for each aircraft, which asks the network for nothing."""

import html
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from lxml import etree

from planform.aircraft.colours import CHANGE_COLOURS, OTHER_COLOUR, ROLE_COLOURS
from planform.aircraft.kinds import PLANE
from planform.arrays import Floats
from planform.files import atomic
from planform.imagery.kml import kml_root, polygons_in
from planform.marks import DESCRIPTION_KEY, RESULTS_LAYER
from planform.outputs.shapes import polygons_of
from planform.outputs.table import FIELD_TITLES, TIME_FIELD, Table, describe_scenes, joined_columns, typed_values

if TYPE_CHECKING:
    from planform.imagery.vectors import Features

_NAMESPACE = "http://www.opengis.net/kml/2.2"
_TYPES = {str: "string", bool: "bool", int: "int", float: "double"}
_PARSERS: dict[str, Any] = {"bool": lambda text: text in ("1", "true"), "int": int, "double": float}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NO_MARKUP = str.maketrans("<>&", "‹›＆")  # Google Earth reads a name as HTML.
_COLOURS = {"other": OTHER_COLOUR} | ROLE_COLOURS | CHANGE_COLOURS
# An arrowhead on the nose edge, as weights of a box's four corners.
_NOSE = np.array([[0.62, 0.38, 0, 0], [0.58, 0.58, -0.08, -0.08], [0.38, 0.62, 0, 0]])


def _add(parent: Any, path: str, text: object = None, **attributes: str) -> Any:
    """Elements nested as "a/b/c". The last has the text and the attributes."""
    for tag in path.split("/"):
        parent = etree.SubElement(parent, f"{{{_NAMESPACE}}}{tag}")
    parent.text = None if text is None else _NOT_IN_XML.sub("\ufffd", str(text))
    parent.attrib.update({name: _NOT_IN_XML.sub("\ufffd", value) for name, value in attributes.items()})
    return parent


def _coordinates(points: Floats) -> str:
    return " ".join(f"{lon:.8f},{lat:.8f}" for lon, lat in points.tolist())


def _add_style(document: Any, name: str, colour: str) -> None:
    blue_green_red = colour[5:7] + colour[3:5] + colour[1:3]
    style = _add(document, "Style", id=name.replace(" ", "-"))
    _add(style, "IconStyle/Icon")  # An empty one shows the name alone.
    _add(style, "LabelStyle/scale", 0.7)
    line = _add(style, "LineStyle")
    _add(line, "color", f"ff{blue_green_red}")
    _add(line, "width", 2)
    _add(style, "PolyStyle/color", f"14{blue_green_red}")  # A faint fill, or it could not be clicked.
    _add(style, "BalloonStyle/text", "$[description]")


def _add_shapes(placemark: Any, polygon: Any, row: Mapping[str, Any]) -> None:
    shapes = _add(placemark, "MultiGeometry")
    _add(shapes, "Point/coordinates", f"{row['lon']},{row['lat']}")
    parts = [shapely.get_coordinates(part) for part in shapely.get_parts(polygon)]
    for ring in parts:
        _add(shapes, "Polygon/outerBoundaryIs/LinearRing/coordinates", _coordinates(ring))
    if row["knows"] == "nose" and len(parts) == 1:
        _add(shapes, "LineString/coordinates", _coordinates(_NOSE @ parts[0][:4]))


def _add_placemark(document: Any, polygon: Any, row: Mapping[str, Any]) -> None:
    own_name = row["label"] if row["label"] != PLANE else None
    name = f"{row['type']}?" if row.get("type") else own_name or row.get("role") or PLANE
    facts = ((title, row[field]) for field, title in FIELD_TITLES.items() if row.get(field) is not None)
    table = "".join(f"<tr><td>{title}</td><td>{html.escape(str(value))}</td></tr>" for title, value in facts)
    style = next(key for key in (row.get("change"), row.get("role"), "other") if key in _COLOURS)

    placemark = _add(document, "Placemark")
    _add(placemark, "name", str(name).translate(_NO_MARKUP))
    _add(placemark, "Snippet", maxLines="0")
    _add(placemark, "description", f"<table>{table}</table>")
    if row[TIME_FIELD]:
        _add(placemark, "TimeStamp/when", row[TIME_FIELD])
    _add(placemark, "styleUrl", f"#{style.replace(' ', '-')}")
    data = _add(placemark, "ExtendedData/SchemaData", schemaUrl=f"#{RESULTS_LAYER}")
    for field, value in row.items():
        if value is not None:
            _add(data, "SimpleData", int(value) if isinstance(value, bool) else value, name=field)
    _add_shapes(placemark, polygon, row)


def _document(tables: Sequence[Table]) -> bytes:
    typed = {name: typed_values(column) for name, column in joined_columns(tables).items()}
    root = etree.Element(f"{{{_NAMESPACE}}}kml", nsmap={None: _NAMESPACE})
    document = _add(root, "Document")
    _add(document, "name", RESULTS_LAYER)
    for name, colour in _COLOURS.items():
        _add_style(document, name, colour)
    _add(document, "Style/BalloonStyle/text", "Aircraft found by Planform")  # In place of the description below.
    described = json.dumps(describe_scenes([table.scene for table in tables]))
    _add(_add(document, "ExtendedData/Data", name=DESCRIPTION_KEY), "value", described)
    schema = _add(document, "Schema", name=RESULTS_LAYER, id=RESULTS_LAYER)
    for name, (kind, _) in typed.items():
        _add(schema, "SimpleField", name=name, type=_TYPES[kind])
    for polygon, *values in zip(polygons_of(tables), *(own for _, own in typed.values()), strict=True):
        _add_placemark(document, polygon, dict(zip(typed, values, strict=True)))
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8"))


def write_kml(tables: Sequence[Table], path: Path) -> None:
    """Of georeferenced scenes; zipped, if its name ends in .kmz."""
    document = _document(tables)
    with atomic(path) as scratch:
        if path.suffix.lower() == ".kml":
            scratch.write_bytes(document)
        else:
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("doc.kml", document)


def read_kml(path: Path) -> "Features":
    """The placemarks that have polygons, with their fields."""
    from planform.imagery.vectors import Features

    root = kml_root(path)
    parsers = {field.get("name"): _PARSERS.get(field.get("type"), str) for field in root.iter("{*}SimpleField")}
    shapes, rows = [], []
    for placemark in root.iter("{*}Placemark"):
        if polygons := polygons_in(placemark):
            texts = {data.get("name"): data.text for data in placemark.iter("{*}SimpleData") if data.text}
            shapes.append(shapely.MultiPolygon(polygons) if polygons[1:] else polygons[0])
            rows.append({name: parse(texts[name]) if name in texts else None for name, parse in parsers.items()})
    described = root.findtext(f".//{{*}}Data[@name='{DESCRIPTION_KEY}']/{{*}}value")
    return Features(np.array(shapes, object), rows, "EPSG:4326", json.loads(described or "null"))
