"""Results as text: CSV, DOTA's Task 1, and tables for people."""

import csv
import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from planform.detection.detections import Detections
from planform.errors import PlanformError
from planform.outputs.fields import Columns, columns_of, plain_values

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_SHOWN = {
    "label": "s",
    "score": ".2f",
    "heading_deg": ".0f",
    "length_m": ".1f",
    "wingspan_m": ".1f",
    "size_class": "s",
    "lon": ".5f",
    "lat": ".5f",
    "length_px": ".0f",
    "wingspan_px": ".0f",
    "x": ".0f",
    "y": ".0f",
}
_MOST_HTML_ROWS = 200


def _guarded(value: Any) -> Any:
    """A spreadsheet would run such text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _guarded(text[1:]) == text else text


def write_csv(results: Sequence[Detections], columns: Columns, path: Path) -> None:
    values = [plain_values(c) if c.dtype.kind == "f" else map(_guarded, c.tolist()) for c in columns.values()]
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*values, strict=True)])


def require_distinct_stems(sources: Sequence[str]) -> None:
    first: dict[str, str] = {}
    for source in sources:
        if first.setdefault(Path(source).stem, source) != source:
            raise PlanformError(
                f"{source}: has the same name as {first[Path(source).stem]}, and DOTA results could not tell them apart"
            )


def dota_text(results: Sequence[Detections], label: str | None = None) -> str:
    lines = []
    for one in results:
        one, stem = one if label is None else one[one.labels == label], " ".join(Path(one.source).stem.splitlines())
        for score, corners in zip(one.scores.tolist(), one.corners.reshape(-1, 8).tolist(), strict=True):
            lines.append(f"{stem} {score:.6f} {' '.join(f'{value:.2f}' for value in corners)}\n")
    return "".join(lines)


def task1_name(label: str) -> str:
    return "Task1_" + "".join(c if c.isalnum() or c in " -_." else quote(c, safe="") for c in label) + ".txt"


def readable(detections: Detections) -> dict[str, list[str]]:
    """The columns worth a look: on the ground if there is a ground, and only those that hold something."""
    columns = columns_of([detections]) | {"x": detections.boxes[:, 0], "y": detections.boxes[:, 1]}
    columns["heading_deg"] = columns["heading_deg"].round() % 360
    hidden = ("length_px", "wingspan_px", "x", "y") if detections.scene.georeference else ()
    shown = {
        name: ["" if v is None else format(v, style) for v in plain_values(columns[name])]
        for name, style in _SHOWN.items()
    }
    return {name: cells for name, cells in shown.items() if any(cells) and name not in hidden}


def html_table(detections: Detections) -> str:
    columns = readable(detections[:_MOST_HTML_ROWS])
    head = "".join(f"<th>{name}</th>" for name in columns)
    rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in zip(*columns.values(), strict=True))
    more = f", the first {_MOST_HTML_ROWS} shown" if len(detections) > _MOST_HTML_ROWS else ""
    caption = f"<caption>{html.escape(detections.source)}: {len(detections)} found{more}</caption>"
    return f"<table>{caption}<tr>{head}</tr>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
