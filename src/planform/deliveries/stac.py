"""The scenes, and their times, in a STAC item, item collection or static catalogue."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import shapely

from planform.errors import PlanformError, first_line, require_extra
from planform.files import StrPath, read_text
from planform.imagery.pictures import is_imagery
from planform.imagery.sources import is_url, public_name
from planform.vendors.times import written

log = logging.getLogger(__name__)

MAX_ITEMS = 100_000
_TIMEOUT_SECONDS = 20
_NOT_IMAGERY = {"thumbnail", "overview", "metadata", "data-mask", "cloud", "cloud-shadow", "snow-ice", "udm", "udm2"}
_BEST_FIRST = ("visual", "pan", "data", "green")  # Keys or roles.


def _reader(remote: bool) -> Any:
    import pystac
    import requests

    class Reader(pystac.StacIO):
        def read_text(self, source: Any, *arguments: Any, **options: Any) -> str:
            address = str(source)
            if not is_url(address):
                if remote:
                    raise ValueError(f"it links to {address}, which is not on a server")
                return read_text(Path(address))
            try:
                response = requests.get(address, timeout=_TIMEOUT_SECONDS)
            except requests.RequestException:
                raise PlanformError(f"{public_name(address)}: the server cannot be reached") from None
            if not response.ok:
                raise PlanformError(f"{public_name(address)}: the server answered {response.status_code}")
            return response.content.decode("utf-8-sig")

        def write_text(self, *arguments: Any, **options: Any) -> None:
            raise NotImplementedError

    return Reader()


def _items(address: str) -> Iterator[tuple[Any, str]]:
    """Each with the address that its links are relative to."""
    import pystac

    reader = _reader(is_url(address))
    waiting, visited = [address], {address}
    while waiting:
        document = reader.read_json(address := waiting.pop(0))
        features = [document] if document["type"] == "Feature" else document.get("features", [])
        yield from ((pystac.Item.from_dict(feature), address) for feature in features)
        for link in document.get("links", []) if document["type"] != "Feature" else ():
            if link["rel"] in ("child", "item", "next") and (linked := _resolved(link["href"], address)) not in visited:
                visited.add(linked)
                waiting.append(linked)
        if len(visited) > MAX_ITEMS:
            raise ValueError(f"a catalogue may have at most {MAX_ITEMS:,} items")


def _resolved(href: str, base: str) -> str:
    if is_url(href) or is_url(base):
        return urljoin(base, href)
    return str((Path(base).parent / href.removeprefix("file://")).resolve())


def _sharpest_picture(item: Any) -> str | None:
    options = []
    for key, asset in item.assets.items():
        words = {key.lower(), *(asset.roles or ())}
        is_picture = (asset.media_type or "").startswith("image/") or is_imagery(Path(urlsplit(asset.href).path))
        if is_picture and not words & _NOT_IMAGERY:
            gsd = asset.extra_fields.get("gsd") or item.properties.get("gsd") or 0
            options.append((gsd, [word not in words for word in _BEST_FIRST], asset.href))
    return min(options)[2] if options else None


def scenes_in(stac: StrPath, ground: Any = None) -> dict[str, str]:
    """Each item's sharpest picture, and its time. Items that miss some `ground`, in WGS 84, are left out."""
    require_extra("pystac", "stac")
    import pystac

    address = str(stac)
    scenes = {}
    try:
        for item, base in _items(address):
            if ground is not None and item.geometry and not shapely.geometry.shape(item.geometry).intersects(ground):
                continue
            if (href := _sharpest_picture(item)) is None:
                log.warning(f"{public_name(address)}: its item {item.id} has no picture")
                continue
            source = _resolved(href, base)
            if is_url(base) and not is_url(source):
                raise ValueError(f"it links to {source}, which is not on a server")
            scenes[source] = written(item.datetime or item.common_metadata.start_datetime)
    except (pystac.STACError, pystac.STACTypeError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{public_name(address)}: not usable STAC: {first_line(error)}") from None
    if not scenes:
        raise PlanformError(f"{public_name(address)}: has no scene{' of that ground' if ground is not None else ''}")
    return scenes
