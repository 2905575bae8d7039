"""The files that a VRT draws its pixels from."""

import re
from pathlib import Path

from lxml import etree

from planform.errors import PlanformError

_REMOTE = re.compile(r"/vsi|://|^\s*[\\/]{2}", re.IGNORECASE)
_SNIFFED_BYTES = 2048


def vrt_sources(path: Path) -> list[Path]:
    """None if the file is no VRT, whatever it is called. A VRT that refers to a URL is refused."""
    with path.open("rb") as file:
        if b"<VRTDataset" not in file.read(_SNIFFED_BYTES):
            return []
    try:
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(resolve_entities=False, remove_comments=True))
    except etree.XMLSyntaxError as error:
        raise PlanformError(f"{path}:{error.lineno}: not valid XML: {error.msg}") from None
    sources = []
    for element in root.iter(etree.Element):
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
