"""The default QGIS style of a layer of results: colours, a mark on each nose, labels, and a form."""

from collections.abc import Mapping
from typing import Any

from lxml import etree

from planform.aircraft.colours import CHANGE_COLOURS, OTHER_COLOUR, ROLE_COLOURS
from planform.outputs.table import FIELD_TITLES, OWN_FIELDS

# A triangle on the middle of a ring's first edge, pointing away from its centre.
_NOSE = """if("knows" = 'nose',
with_variable('edge', make_line(point_n($geometry, 1), point_n($geometry, 2)),
with_variable('nose', centroid(@edge),
with_variable('size', length(@edge) * 0.13,
with_variable('way', azimuth(centroid($geometry), @nose),
make_polygon(make_line(
project(@nose, @size * 1.5, @way), project(@nose, @size, @way + pi() / 2), project(@nose, @size, @way - pi() / 2)
)))))), NULL)"""
# A label goes on the edge at its aircraft's tail, where it cannot be taken for a neighbour's.
_TAIL = "centroid(make_line(point_n($geometry, 3), point_n($geometry, 4)))"
_OVER_THE_POINT = 1
_CENTRED = 4
_LABELS_UP_TO_SCALE = 12_000


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    return etree.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def _symbol_layer(symbol: Any, kind: str, **options: str) -> Any:
    layer = _add(symbol, "layer", enabled=1, **{"class": kind})
    listed = _add(layer, "Option", type="Map")
    for name, value in options.items():
        _add(listed, "Option", type="QString", name=name, value=value)
    return layer


def _add_colours(root: Any, field: str, colours: Mapping[str, str]) -> None:
    renderer = _add(root, "renderer-v2", type="categorizedSymbol", attr=field)
    categories = _add(renderer, "categories")
    symbols = _add(renderer, "symbols")
    for number, (value, colour) in enumerate({**colours, "": OTHER_COLOUR}.items()):  # "" takes all other values.
        _add(categories, "category", value=value, label=value or "other", symbol=number, render="true")
        symbol = _add(symbols, "symbol", type="fill", name=number, alpha=1, clip_to_extent=0)
        _symbol_layer(symbol, "SimpleLine", line_color="0,0,0,140", line_width="0.9", line_width_unit="MM")
        _symbol_layer(symbol, "SimpleLine", line_color=colour, line_width="0.6", line_width_unit="MM")
        nose = _symbol_layer(symbol, "GeometryGenerator", SymbolType="Fill", geometryModifier=_NOSE)
        mark = _add(nose, "symbol", type="fill", name=f"@{number}@2", alpha=1)
        _symbol_layer(mark, "SimpleFill", color=colour, outline_color="0,0,0,140", outline_width="0.2")


def _add_labels(root: Any, expression: str) -> None:
    settings = _add(_add(root, "labeling", type="simple"), "settings")
    font = {"fontSize": 9, "fontWeight": 75, "namedStyle": "Bold", "textColor": "255,255,255,255"}
    text = _add(settings, "text-style", fieldName=expression, isExpression=1, **font)
    _add(text, "text-buffer", bufferDraw=1, bufferSize=0.7, bufferSizeUnits="MM", bufferColor="20,24,30,255")
    at_the_tail = {"geometryGenerator": _TAIL, "geometryGeneratorEnabled": 1, "geometryGeneratorType": "PointGeometry"}
    _add(settings, "placement", placement=_OVER_THE_POINT, quadOffset=_CENTRED, **at_the_tail)
    _add(settings, "rendering", scaleVisibility=1, scaleMin=0, scaleMax=_LABELS_UP_TO_SCALE, drawLabels=1)


def _add_form(root: Any, fields: Mapping[str, str]) -> None:
    aliases = _add(root, "aliases")
    _add(root, "editorlayout").text = "tablayout"
    form = _add(root, "attributeEditorForm")
    first = [*(name for name in FIELD_TITLES if name in fields), *(name for name in fields if name not in OWN_FIELDS)]
    tabs = {"Aircraft": dict.fromkeys(first), "Details": [name for name in fields if name not in first]}
    for title, names in tabs.items():
        tab = _add(form, "attributeEditorContainer", name=title, groupBox=0, columnCount=1, showLabel=1)
        for name in filter(str.isprintable, names):
            _add(tab, "attributeEditorField", name=fields[name], index=-1, showLabel=1)
            _add(aliases, "alias", field=fields[name], index=-1, name=FIELD_TITLES.get(name, ""))


def qgis_style(fields: Mapping[str, str]) -> str:
    """For a layer whose `fields` are stored under these names."""
    root = etree.Element("qgis", version="3.22.0", styleCategories="Symbology|Labeling|Fields|Forms", labelsEnabled="1")
    if "change" in fields:
        _add_colours(root, "change", CHANGE_COLOURS)
    else:
        _add_colours(root, "role" if "role" in fields else "label", ROLE_COLOURS if "role" in fields else {})
    likely = """nullif("type", '') || '?', """ if "type" in fields else ""
    name = f"""coalesce({likely}nullif("label", 'plane'))"""
    _add_labels(root, name)
    _add(root, "previewExpression").text = f'coalesce({name}, "label")'
    _add_form(root, fields)
    return str(etree.tostring(root, encoding="unicode", doctype="<!DOCTYPE qgis>"))
