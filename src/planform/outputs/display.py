"""Results as tables for people: in a terminal, and in a notebook."""

import html
from collections import Counter

from planform.outputs.table import Table, plain_values

MOST_HTML_ROWS = 200

_SHOWN = {
    "label": "",
    "score": ".2f",
    "role": "",
    "type": "",
    "zone": "",
    "heading_deg": ".0f",
    "length_m": ".1f",
    "wingspan_m": ".1f",
    "size_class": "",
    "lon": ".5f",
    "lat": ".5f",
    "length_px": ".0f",
    "wingspan_px": ".0f",
    "x": ".0f",
    "y": ".0f",
}
_IN_PIXELS = ("length_px", "wingspan_px", "x", "y")
_TITLES = {"type": "likely_type"}


def readable(table: Table) -> dict[str, list[str]]:
    """The columns worth a look: on the ground if there is a ground, and only those that hold something."""
    x, y = table.corners.mean(1).T
    columns = table.columns | {"x": x, "y": y, "heading_deg": table.columns["heading_deg"].round() % 360}
    shown = {}
    for name, style in _SHOWN.items():
        if name in columns and not (table.scene.georeference and name in _IN_PIXELS):
            cells = ["" if value is None else format(value, style) for value in plain_values(columns[name])]
            if any(cells):
                shown[_TITLES.get(name, name)] = cells
    return shown


def counts_by_role(table: Table) -> str:
    """Such as "6 airliner, 2 light", from the commonest. An aircraft with no role goes by its label."""
    labels = table.columns["label"].tolist()
    roles = table.columns["role"].tolist() if "role" in table.columns else labels
    counts = Counter(role or label for role, label in zip(roles, labels, strict=True))
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def html_table(first_rows: Table, count: int) -> str:
    """The first of so many aircraft."""
    columns = readable(first_rows)
    head = "".join(f"<th>{name}</th>" for name in columns)
    cells = ([f"<td>{html.escape(cell)}</td>" for cell in row] for row in zip(*columns.values(), strict=True))
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in cells)
    more = f", the first {MOST_HTML_ROWS} shown" if count > MOST_HTML_ROWS else ""
    caption = f"<caption>{html.escape(first_rows.scene.source)}: {count} found{more}</caption>"
    return f"<table>{caption}<tr>{head}</tr>{body}</table>"
