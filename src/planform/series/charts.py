"""The timeline's drawings, as SVG that needs no script: counts over time, and a strip for each parking place."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

import numpy as np

from planform.aircraft.kinds import ROLES
from planform.arrays import Floats
from planform.series.counts import NO_ROLE, Row
from planform.series.places import EMPTY, NOT_SEEN, Places
from planform.series.visits import Visit
from planform.vendors.times import moment_of

# Paul Tol's "muted" scheme, which the colour-blind can tell apart.
_TOL = ("#332288", "#44aa99", "#88ccee", "#ddcc77", "#cc6677", "#882255", "#117733", "#aa4499", "#999933")
COLOURS = dict(zip(ROLES, _TOL, strict=True)) | {NO_ROLE: "#8a94a0"}
WHOLLY_SEEN = 0.98
_INK = "#17202b"
_QUIET = "#586574"
_EMPTY = "#eef1f5"
_RULE = "#d7dde5"

_WIDTH = 960
_LEFT, _RIGHT = 64, 24
_KEY_LINE = 22
_TITLE = 34
_PLOT = 96
_AXIS = 26
_WIDEST_BAR = 26
_MOST_TICKS = 8
_STRIP = 13
_HATCH = (
    '<pattern id="unseen" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<rect width="1.4" height="5" fill="#aab3bf"/></pattern>'
)
_UNSEEN = "url(#unseen)"


def _svg(height: float, title: str, parts: Sequence[str]) -> str:
    style = f'font-family="system-ui, sans-serif" font-size="12" fill="{_INK}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height:.0f}" role="img" {style}>'
    paper = '<rect width="100%" height="100%" fill="#fff"/>'
    return f"{start}<title>{escape(title)}</title>{_HATCH}{paper}{''.join(parts)}</svg>"


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    shown = "".join(character for character in text if character.isprintable())  # XML has no place for the others.
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(shown)}</text>'


def _rect(x: float, y: float, width: float, height: float, fill: str, tip: str = "", role: str = "") -> str:
    size = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    size += f' data-role="{role}"' if role else ""
    return f'<rect {size} fill="{fill}">{f"<title>{escape(tip)}</title>" if tip else ""}</rect>'


def _key(fills: dict[str, str]) -> tuple[list[str], float]:
    """Its parts, and its height."""
    parts = []
    x, y = _LEFT, 6
    for name, fill in fills.items():
        width = 34 + 6 * len(name)
        if x + width > _WIDTH:
            x, y = _LEFT, y + _KEY_LINE
        parts += [_rect(x, y, 12, 12, fill), _text(x + 17, y + 10.5, name.replace("_", " "))]
        x += width
    return parts, y + _KEY_LINE


def _dates(visits: Sequence[Visit], xs: Floats, y: float) -> Iterator[str]:
    last = -np.inf
    for visit, x in zip(visits, xs, strict=True):
        if x - last >= _WIDTH / _MOST_TICKS * 0.7:
            yield _text(x, y, visit.acquired[:10], f'text-anchor="middle" fill="{_QUIET}" font-size="11"')
            last = x


def _bar(row: Row, x: float, width: float, base: float, scale: float) -> Iterator[str]:
    """Stacked roles. Hatching stands for the ground that was not seen, above what was counted on the rest."""
    day = row["acquired"][:10]
    top = base
    for role, colour in COLOURS.items():
        if count := row[role]:
            top -= count * scale
            yield _rect(x - width / 2, top, width, count * scale, colour, f"{day}: {count} {role}", role)
    if row["count"] == 0:
        yield _rect(x - width / 2, base - 2, width, 2, _INK, f"{day}: none")
    if row["seen"] < WHOLLY_SEEN:
        yield _rect(x - width / 2, base - _PLOT, width, _PLOT - (base - top), _UNSEEN, f"{day}: {row['seen']:.0%} seen")
    label = "" if row["count"] is None else f"{row['count']}{'+' * (row['seen'] < WHOLLY_SEEN)}" if width > 13 else ""
    if label := label + "*" * bool(row["could_not_show"]):
        yield _text(x, top - 4, label, 'text-anchor="middle" font-size="11"')


def counts_chart(rows: Sequence[Row], visits: Sequence[Visit]) -> str:
    """A panel for each zone, with a bar at each time."""
    seconds = np.array([moment_of(visit.acquired).timestamp() for visit in visits])
    shares = (seconds - seconds[0]) / np.ptp(seconds) if len(visits) > 1 else np.array([0.5])
    xs = _LEFT + _WIDEST_BAR + shares * (_WIDTH - _LEFT - _RIGHT - 2 * _WIDEST_BAR)
    width = float(np.clip(0.8 * np.percentile(np.diff(xs), 10), 1.5, _WIDEST_BAR)) if len(visits) > 1 else _WIDEST_BAR

    fills = {role: colour for role, colour in COLOURS.items() if any(row[role] for row in rows)}
    fills |= {"not all seen": _UNSEEN} if any(row["seen"] < WHOLLY_SEEN for row in rows) else {}
    fills |= {"* too coarse for small aircraft": "none"} if any(row["could_not_show"] for row in rows) else {}
    parts, y = _key(fills)
    zones = len(rows) // len(visits)
    for zone in range(zones):
        own = rows[zone::zones]
        most = max(2, *(-(-(row["count"] or 0) // 2) * 2 for row in own))
        base = y + _TITLE + _PLOT
        parts.append(_text(_LEFT, y + 14, own[0]["zone"], 'font-size="14" font-weight="600"'))
        for level in (0, most // 2, most):
            height = base - level / most * _PLOT
            parts.append(_rect(_LEFT, height, _WIDTH - _LEFT - _RIGHT, 1, _RULE))
            parts.append(_text(_LEFT - 8, height + 4, str(level), f'text-anchor="end" fill="{_QUIET}"'))
        for date, (row, x) in enumerate(zip(own, xs, strict=True)):
            # The page's script lowers a bar when one of its aircraft is rejected.
            bar = "".join(_bar(row, x, width, base, _PLOT / most))
            parts.append(f'<g id="bar-{date}-{zone}" data-scale="{_PLOT / most:.4f}">{bar}</g>')
        parts += _dates(visits, xs, base + 16)
        y = base + _AXIS
    return _svg(y, "Aircraft by zone, date and role", parts)


def strips(places: Places, chosen: Sequence[int], visits: Sequence[Visit]) -> str:
    """A row for each of some places, and a column for each time. Runs of the same are drawn as one."""
    step = (_WIDTH - _LEFT - _RIGHT) / len(visits)
    occupants = [
        list(zip(visit.column("role").tolist(), visit.column("type").tolist(), strict=True)) for visit in visits
    ]
    roles = {role if role in COLOURS else NO_ROLE for own in occupants for role, _ in own}
    fills = {role: colour for role, colour in COLOURS.items() if role in roles}
    parts, top = _key(fills | {"empty": _EMPTY, "not seen": _UNSEEN})
    parts += _dates(visits, _LEFT + step * (np.arange(len(visits)) + 0.5), top + 8)
    for row, place in enumerate(chosen):
        y = top + _STRIP * (row + 1)
        parts.append(_text(_LEFT - 8, y + 9.5, str(place + 1), f'text-anchor="end" font-size="10" fill="{_QUIET}"'))
        cells = [
            own[index] if index >= 0 else index
            for own, index in zip(occupants, places.occupants[place].tolist(), strict=True)
        ]
        x = float(_LEFT)
        for cell, run in groupby(cells):
            width = step * len(list(run))
            if cell in (EMPTY, NOT_SEEN):
                parts.append(_rect(x, y, width - 0.5, _STRIP - 2, _EMPTY if cell == EMPTY else _UNSEEN))
            else:
                role, likely = cell
                name = f"{likely}?" if likely else role or ""
                parts.append(_rect(x, y, width - 0.5, _STRIP - 2, COLOURS.get(role, COLOURS[NO_ROLE]), name))
                if width > 6 * len(name) + 4:
                    ink = _INK if role in ("turboprop", "light") else "#fff"
                    parts.append(_text(x + 3, y + 8.7, name, f'font-size="9" fill="{ink}"'))
            x += width
        cell_size = f'data-left="{_LEFT}" data-step="{step:.4f}" data-top="{y}" data-height="{_STRIP - 2}"'
        parts.append(f'<g id="strip-{place}" {cell_size} fill="{_EMPTY}"></g>')  # For the cells of what is rejected.
    return _svg(top + _STRIP * (len(chosen) + 1.5), "What stood on each parking place", parts)
