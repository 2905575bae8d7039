"""The default QGIS style of a layer of results."""

import copy
from importlib.resources import files

from lxml import etree

_CHANGE_COLOURS = {
    "stayed": "0,220,255,255",
    "left": "255,70,70,255",
    "arrived": "60,230,90,255",
    "not seen": "170,170,170,255",
}


def qgis_style(of_changes: bool) -> str:
    """Outlines with a mark on each nose. In a comparison, their colour is the `change`."""
    style = files(__package__).joinpath("noses.qml").read_text(encoding="utf-8")
    if not of_changes:
        return style
    root = etree.fromstring(style)
    renderer = root.find("renderer-v2")
    renderer.attrib.update({"type": "categorizedSymbol", "attr": "change"})
    categories = etree.SubElement(renderer, "categories")
    symbols = renderer.find("symbols")
    [plain] = symbols
    symbols.remove(plain)
    for number, (change, colour) in enumerate(_CHANGE_COLOURS.items()):
        etree.SubElement(categories, "category", value=change, label=change, symbol=str(number), render="true")
        symbol = copy.deepcopy(plain)
        symbol.set("name", str(number))
        symbol.find(".//symbol").set("name", f"@{number}@1")
        for option in symbol.xpath(".//Option[@name='line_color' or @name='color']"):
            option.set("value", colour)
        symbols.append(symbol)
    return str(etree.tostring(root.getroottree(), encoding="unicode"))
