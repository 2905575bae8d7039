"""The fields that every output has, and the way back from them to `Detections`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from planform.arrays import Array
from planform.detection.detections import Detections
from planform.errors import PlanformError
from planform.geometry.boxes import Knows
from planform.imagery.scene import SceneInfo

FORMAT = 1
CORNER_FIELDS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
_KNOWS_NAMES = np.array([level.name.lower() for level in Knows])
Columns = dict[str, Array]  # Numbers are float and NaN where unknown; text is str and empty where unknown.


def _columns(one: Detections) -> Columns:
    def same(text: str | None) -> Array:
        return np.full(len(one), text or "", object)

    measures = {name: getattr(one, name).round(2) for name in ("length_px", "wingspan_px", "length_m", "wingspan_m")}
    return {
        "source": same(one.source),
        "label": one.labels.astype(object),
        "score": one.scores.round(6),
        "heading_deg": one.heading_deg.round(1) % 360,
        **measures,
        "size_class": one.size_class.astype(object),
        "lon": one.lon.round(7),
        "lat": one.lat.round(7),
        "acquired": same(one.scene.acquired),
        "heading_from": np.where(one.knows == Knows.NOSE, same("north" if one.scene.georeference else "up"), ""),
        "knows": _KNOWS_NAMES[one.knows].astype(object),
        **dict(zip(CORNER_FIELDS, one.corners.reshape(-1, 8).round(2).T, strict=True)),
    }


def columns_of(results: Sequence[Detections]) -> Columns:
    parts = [_columns(one) for one in [Detections.empty(SceneInfo("", 0, 0)), *filter(len, results)]]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def plain_values(column: Array) -> list[Any]:
    """With None for what is unknown."""
    unknown = np.isnan(column) if column.dtype.kind == "f" else column == ""
    return np.where(unknown, None, column).tolist()  # type: ignore[no-any-return,call-overload]


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(plain_values, columns.values()), strict=True)]


def describe_scenes(results: Sequence[Detections]) -> dict[str, Any]:
    """Stored with results, so that an empty scene is known to have been searched, and where."""
    return {"format": FORMAT, "scenes": [asdict(one.scene) for one in results]}


def scenes_from(description: Mapping[str, Any]) -> list[SceneInfo]:
    if description["format"] > FORMAT:
        raise ValueError(f"its format, {description['format']}, needs a newer Planform")
    scenes = []
    for stored in description["scenes"]:
        stored = stored | {"bands": stored["bands"] and tuple(stored["bands"])}
        if stored["georeference"]:
            from planform.imagery.ground import Georeference

            stored["georeference"] = Georeference(**stored["georeference"])
        scenes.append(SceneInfo(**stored))
    return scenes


def detections_from(scenes: Sequence[SceneInfo], rows: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Detections]:
    """Each row comes with its place in its file, for messages. Measures are worked out again from the corners."""
    known, parsed = {scene.source for scene in scenes}, defaultdict(list)
    for place, row in rows:
        try:
            numbers = np.array([row[name] for name in ("score", *CORNER_FIELDS)], float)
            if row["source"] not in known or not np.isfinite(numbers).all():
                raise ValueError("its source, score or corners are missing")
            parsed[row["source"]].append((numbers, str(row["label"]), Knows[str(row["knows"]).upper()]))
        except (KeyError, TypeError, ValueError) as error:
            raise PlanformError(f"{place}: not a row of Planform's results: {error}") from None
    results = []
    for scene in scenes:
        numbers, labels, knows = (
            np.array([row[part] for row in parsed[scene.source]], kind)
            for part, kind in enumerate((float, str, np.uint8))
        )
        numbers = numbers.reshape(-1, 9)
        results.append(Detections(scene, numbers[:, 1:].reshape(-1, 4, 2), numbers[:, 0], labels, knows))
    return results


def to_record(one: Detections) -> dict[str, Any]:
    """All of one scene's detections, exactly, for JSON."""
    return describe_scenes([one]) | {
        name: getattr(one, name).tolist() for name in ("corners", "scores", "labels", "knows")
    }


def from_record(record: Mapping[str, Any]) -> Detections:
    corners, scores = np.array(record["corners"], float).reshape(-1, 4, 2), np.array(record["scores"], float)
    return Detections(
        scenes_from(record)[0], corners, scores, np.array(record["labels"], str), np.array(record["knows"], np.uint8)
    )
