"""Maxar's deliveries: an .IMD describes a whole product, and a .TIL lists its tiles."""

import re
from pathlib import Path

from planform.errors import PlanformError
from planform.vendors.facts import Facts, names_in, until_changed, without_tile_mark
from planform.vendors.times import parse_time

_TIME = re.compile(r"\b(?:firstLineTime|earliestAcqTime)\s*=\s*\"?([^;\"]+)")
_BAND = re.compile(r"BEGIN_GROUP\s*=\s*BAND_(\w+)")
_COLOURS = {"R": "red", "G": "green", "B": "blue"}
_TILE_FILE = re.compile(r'filename\s*=\s*"([^"\\\n]+)"\s*;', re.I)


@until_changed
def _read_imd(path: Path) -> Facts:
    text = path.read_text("latin-1")
    time = _TIME.search(text)
    bands = tuple(_COLOURS.get(letter, letter) for letter in _BAND.findall(text))
    return Facts(parse_time(time[1]) if time else None, bands, read_from=(path,))


@until_changed
def _imd_of_the_order(folder: Path) -> Path | None:
    """A folder's only IMD, unless that is some one raster's own."""
    files = names_in(folder)
    imds = [name for name in files if name.endswith(".imd")]
    if len(imds) != 1:
        return None
    stem = imds[0].removesuffix(".imd")
    owners = (Path(name) for name in files if name.endswith((".tif", ".tiff", ".ntf", ".jp2")))
    return None if any(without_tile_mark(owner.stem) == stem for owner in owners) else files[imds[0]]


def facts_about(raster: Path) -> Facts | None:
    """From the IMD of the raster's own name, of the product that it is a tile of, or of the order."""
    files = names_in(raster.parent)
    stem = raster.stem.lower()
    product = without_tile_mark(stem)
    imd = files.get(f"{stem}.imd") or files.get(f"{product}.imd")
    if not imd and product != stem:
        imd = _imd_of_the_order(raster.parent)
    return _read_imd(imd) if imd else None


def tiles_listed(til: Path) -> list[str]:
    """The names in a .TIL. One that GDAL might read otherwise is refused."""
    text = til.read_text("latin-1")
    names = _TILE_FILE.findall(text)
    if not names or len(names) != _TILE_FILE.sub("filename", text).lower().count("filename"):
        raise PlanformError(f'{til}: each tile must be listed as filename = "NAME";')
    return names
