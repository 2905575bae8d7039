"""Airbus's deliveries: a DIMAP document describes a product and lists its tiles, and a volume lists products."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lxml import etree

from planform.errors import PlanformError
from planform.files import read_xml
from planform.vendors.facts import Facts, names_in, until_changed
from planform.vendors.times import parse_time

MARKS = (b"<Dimap_Document", b"<PHR_DIMAP_Document")
_COLOURS = {"r": "red", "g": "green", "b": "blue"}


def is_named_as_dimap(name: str) -> bool:
    """Whether a file in a folder is a product's document. Other XML in a delivery is DIMAP too, but has no pixels."""
    name = name.lower()
    return name.endswith(".dim") or (name.startswith("dim_") and name.endswith(".xml"))


def _called(root: Any, name: str) -> Iterator[Any]:
    """In any case, as GDAL finds them."""
    return (element for element in root.iter(etree.Element) if etree.QName(element).localname.lower() == name)


def _text(root: Any, name: str) -> str:
    return next(((element.text or "").strip() for element in _called(root, name)), "")


def _links(root: Any, name: str) -> Iterator[str]:
    for element in _called(root, name):
        yield from (value for key, value in element.items() if key.lower() == "href")
        yield from (child.text or "" for child in _called(element, "href"))


def files_listed(document: Path) -> list[str]:
    """A product's tiles, or a volume's products."""
    root = read_xml(document)
    names = list(_links(root, "data_file_path"))
    if root.find("Raster_Data") is None:
        for component in (
            element.getparent() for element in _called(root, "component_type") if element.text == "DIMAP"
        ):
            names += _links(component, "component_path")
    return names


def _bands(root: Any, data_files: Any) -> tuple[str, ...]:
    indexed = [*_called(data_files, "raster_index")] or [*_called(root, "spectral_band_info")]
    if indexed:
        in_order = sorted(indexed, key=lambda band: _text(band, "band_index").zfill(3))
        names = ((_text(band, "band_id") or _text(band, "band_description")).lower() for band in in_order)
        return tuple(_COLOURS.get(name, name) for name in names)
    # Pléiades and SPOT 6 number their bands from blue, but store them in the order of display.
    return ("red", "green", "blue") if _text(root, "red_channel") == "B2" else ()


@until_changed
def _read(document: Path) -> dict[str, Facts]:
    """The facts of the document itself and of each file that it lists, by their names in lower case."""
    root = read_xml(document)
    acquired = parse_time(f"{_text(root, 'imaging_date')}T{_text(root, 'imaging_time')}")
    facts: dict[str, Facts] = {}
    for data_file in _called(root, "data_file"):
        own = Facts(acquired, _bands(root, data_file.getparent()), read_from=(document,))
        facts |= dict.fromkeys((Path(link).name.lower() for link in _links(data_file, "data_file_path")), own)
    return facts | {document.name.lower(): Facts(acquired, _bands(root, root))}


@until_changed
def _documents_in(folder: Path) -> list[Path]:
    return [path for name, path in names_in(folder).items() if is_named_as_dimap(name)]


def facts_about(raster: Path) -> Facts | None:
    """From the document beside the raster that lists it."""
    for document in _documents_in(raster.parent):
        with suppress(KeyError, PlanformError):  # A damaged document is reported where it is itself an input.
            return _read(document)[raster.name.lower()]
    return None
