"""The scenes of results that do not describe them: a CSV, or a layer that another program has saved."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from planform.errors import PlanformError
from planform.imagery.opening import open_scene
from planform.imagery.scene import SceneInfo
from planform.outputs.spreadsheet import SEARCHED_FIELD, WHOLE
from planform.outputs.table import CORNER_FIELDS
from planform.results.rows import Row, located, scene_number
from planform.vendors.times import parse_time

log = logging.getLogger(__name__)

_GSD_DIGITS = 4
_SAME_GSD = 0.01  # A tile's differs a little from its mosaic's.


def scenes_of_rows(path: Path, rows: Sequence[Row]) -> dict[int, SceneInfo]:
    """The scenes that the rows name, by their numbers; those that have none get negative ones."""
    members: dict[tuple[int | None, str], list[Row]] = defaultdict(list)
    for row in rows:
        if row.get("source"):
            members[scene_number(row), str(row["source"])].append(row)
    if rows and not members:
        raise ValueError("no row names its source")

    scenes: dict[int, SceneInfo] = {}
    for (number, source), own in sorted(members.items(), key=lambda item: item[0][0] or math.inf):
        scenes[-1 - len(scenes) if number is None or number in scenes else number] = _scene(path, source, own)
    numbers = [number for number in scenes if number > 0]
    if missing := max(numbers, default=0) - len(numbers):
        log.warning(f"{path}: does not list the scenes that had no aircraft, of which there were at least {missing}")
    return scenes


def _total(rows: Sequence[Row], name: str) -> float:
    return sum(float(row.get(name) or 0) for row in rows if row.get("length_m") and row.get("length_px"))


def _scene(path: Path, source: str, rows: Sequence[Row]) -> SceneInfo:
    """From its imagery. A scene in pixels can do without: it is then as large as its boxes need."""
    try:
        with open_scene(located(source, path)) as scene:
            info = replace(scene.info, source=source)
    except PlanformError as error:
        if any(row.get("lon") for row in rows):
            raise PlanformError(f"{error}; {path} does not say where it lies, so it must be at hand") from None
        width, height = (
            max(float(row.get(name) or 1) for row in rows for name in CORNER_FIELDS[at::2]) for at in (0, 1)
        )
        info = SceneInfo(source, max(math.ceil(width), 1), max(math.ceil(height), 1))
    stated = float(rows[0].get("gsd_m") or 0)
    if stated and not math.isclose(stated, info.gsd or 0, rel_tol=_SAME_GSD):  # It was given with --gsd.
        info = replace(info, gsd=stated, scale_correction=stated / (info.gsd or stated))
    elif not info.gsd and (pixels := _total(rows, "length_px")):  # Results of format 1 have no gsd_m.
        info = replace(info, gsd=float(f"{_total(rows, 'length_m') / pixels:.{_GSD_DIGITS}g}"))
    info = replace(info, smallest_m=float(rows[0].get("smallest_m") or 0) or None)
    acquired = parse_time(str(rows[0].get("acquired")))
    partly = any(row.get(SEARCHED_FIELD) not in (None, WHOLE) for row in rows)
    return replace(info, acquired=acquired or info.acquired, seen_is_lost=partly)
