"""What every page is told about a scene and its aircraft. assets/data.js describes it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from planform.arrays import Floats
from planform.detections import Detections
from planform.errors import PlanformError
from planform.imagery.archives import place_of
from planform.imagery.sources import local_names
from planform.outputs.table import plain_values

Data = dict[str, Any]

_FIELDS = ("label", "score", "knows", "heading_deg", "length_m", "wingspan_m", "size_class", "lon", "lat")
_BLOCK = 2**16
_MOST_BLOCKS = 1024  # Of a scene's files that are hashed. Larger ones are sampled evenly.
_FINGERPRINT_BYTES = 9


def canvas_matrix(*steps: Floats) -> list[float]:
    """The 2x3 maps, applied last to first, in the order that a canvas takes."""
    product = np.linalg.multi_dot([np.eye(3), *(np.vstack([step, [0, 0, 1]]) for step in steps)])
    return [float(f"{value:.9g}") for value in product[:2].T.ravel()]


def _blocks_of(name: str, most: int) -> Iterator[bytes]:
    place = place_of(name)
    size = place.path.stat().st_size
    yield f"{size} {place.page}".encode()
    with place.path.open("rb") as file:
        for start in range(0, size, max(size // most, _BLOCK)):
            file.seek(start)
            yield file.read(_BLOCK)


def _hashed(parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()[:_FINGERPRINT_BYTES].hex()


def fingerprint(found: Detections) -> str:
    """The same for the same imagery, wherever it is kept and however it was searched. A page's edits are tied to it."""
    imagery = found.opens_as
    if isinstance(imagery, np.ndarray):
        return _hashed([np.ascontiguousarray(imagery)])
    if names := local_names(imagery):
        with suppress(OSError, PlanformError):
            most = max(_MOST_BLOCKS // len(names), 4)
            return _hashed(own.encode() for own in sorted(_hashed(_blocks_of(name, most)) for name in names))
    info = found.scene
    name = Path(info.source).name if names else info.source
    georeference = info.georeference and asdict(info.georeference)
    return _hashed([json.dumps([name, info.width, info.height, georeference]).encode()])


def scene_data(found: Detections, to_world: Floats) -> Data:
    """All but its pictures. The aircraft go by columns, which takes a third of the room of rows."""
    info = found.scene
    table = found.table().columns
    fields = {name: plain_values(table[name]) for name in _FIELDS}
    return {
        "source": info.source,
        "imagery": fingerprint(found),
        "width": info.width,
        "height": info.height,
        "gsd": info.gsd,
        "acquired": info.acquired,
        "extent": [0, 0, info.width, info.height],
        "north": bool(info.georeference),
        "toWorld": canvas_matrix(to_world),
        "fields": fields | {"corners": found.corners.round(2).reshape(-1, 8).tolist()},
        "columns": {name: plain_values(values) for name, values in found.columns.items() if name != "size_class"},
    }
