"""Planet's deliveries: the files of an item all begin with its id."""

import re
from contextlib import suppress
from pathlib import Path

from planform.errors import PlanformError
from planform.files import read_json
from planform.vendors.facts import Facts, names_in, until_changed
from planform.vendors.times import parse_time

_ITEM = re.compile(r"20\d{6}_\d{6}_")
_SUPERDOVE = ("coastal", "blue", "green i", "green", "yellow", "red", "red edge", "near infrared")
_PRODUCT_WORDS = re.compile(r"_(?:[13][ab]|analytic|visual|pansharpened|panchromatic|ortho|basic|udm2)", re.I)


@until_changed
def _acquired(path: Path) -> str | None:
    """From Planet's own metadata, or from a STAC item."""
    with suppress(PlanformError, AttributeError, KeyError, TypeError):  # Other JSON may have such a name.
        properties = read_json(path)["properties"]
        return parse_time(properties.get("acquired") or properties["datetime"])
    return None


def _item(stem: str) -> str:
    return _PRODUCT_WORDS.split(stem)[0]


@until_changed
def _masks_in(folder: Path) -> dict[str, Path]:
    """Each item's UDM2. A basic product's mask is passed over, since it does not lie on the map."""
    names = [name for name in names_in(folder) if "udm2" in name and "_1a_" not in name]
    return {
        "" if name.startswith("udm2") else _item(name): names_in(folder)[name]
        for name in names
        if name.endswith((".tif", ".tiff"))
    }


def facts_about(raster: Path) -> Facts | None:
    """From the JSON and the mask whose names begin as the raster's does."""
    files = names_in(raster.parent)
    stem = raster.stem.lower()
    words = stem.split("_")
    beginnings = ["_".join(words[:count]) for count in range(len(words), 0, -1)]

    names = [f"{beginning}_metadata.json" for beginning in beginnings] + [f"{stem}.json", f"{_item(stem)}.json"]
    dated = next((files[name] for name in names if name in files and _acquired(files[name])), None)
    masks = _masks_in(raster.parent)
    mask = masks.get(_item(stem)) or masks.get("")
    bands = _SUPERDOVE if _ITEM.match(stem) or "analyticms" in stem else ()
    if not (dated or mask or bands):
        return None
    return Facts(_acquired(dated) if dated else None, bands, mask, tuple(filter(None, [dated, mask])))
