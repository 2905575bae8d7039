"""The files that an index draws its pixels from: a VRT, Maxar's TIL or a DIMAP document."""

import re
from pathlib import Path

from lxml import etree

from planform.errors import PlanformError
from planform.files import read_xml
from planform.vendors import airbus, maxar

_REMOTE = re.compile(r"/vsi|://|^\s*[\\/]{2}", re.IGNORECASE)
_SNIFFED_BYTES = 2048


def members_of(path: Path) -> list[Path]:
    """None if the file is no index. Like GDAL, this goes by content. An index that refers to a URL is refused."""
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES)
    if b"<VRTDataset" in start:
        return _vrt_sources(path)
    if any(mark in start for mark in airbus.MARKS):
        return [_beside(path, name) for name in airbus.files_listed(path)]
    if path.resolve().suffix.lower() == ".til":
        return [_beside(path, name) for name in maxar.tiles_listed(path)]
    return []


def _beside(index: Path, name: str) -> Path:
    folder = index.resolve().parent if index.is_symlink() else index.parent
    member = Path(f"{folder}/{name}")
    if _REMOTE.search(name) or not member.is_file():
        raise PlanformError(f"{index}: lists {name[:200]}, which is not a file beside it")
    return member


def _vrt_sources(path: Path) -> list[Path]:
    sources = []
    for element in read_xml(path).iter(etree.Element):
        tag = etree.QName(element).localname.lower()
        # GDAL reads an attribute as it would a child element, whatever the case of either.
        values = {name.lower(): value for name, value in element.items()}
        for name, text in [(tag, element.text or ""), *values.items()]:
            if name not in ("mdi", "description") and _REMOTE.search(text):
                raise PlanformError(f"{path}:{element.sourceline}: refers to a URL; to read that, name the URL itself")
            if name in ("sourcefilename", "sourcedataset", "dempath") or (
                name == "mdi" and values.get("key", "").endswith("_DATASET")
            ):
                relative = values.get("relativetovrt", "0") != "0"
                sources.append(path.resolve().parent / text.strip() if relative else Path(text.strip()))
                if not sources[-1].is_file():
                    raise PlanformError(
                        f"{path}:{element.sourceline}: refers to {text.strip()[:200]}, which is not a file"
                    )
    return sources
