"""Results as CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from planform.files import atomic
from planform.outputs.table import CORNER_FIELDS, Table, joined_columns, typed_values
from planform.tables import read_rows

# A CSV has no room for the shape of what was searched, so it says only whether that was the whole scene.
SEARCHED_FIELD = "searched"
WHOLE = "whole"
_PART = "part"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_REQUIRED = {"source", "label", "score", "knows", *CORNER_FIELDS}


def _guarded(value: Any) -> Any:
    """A spreadsheet would run such text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _guarded(text[1:]) == text else text


def write_csv(tables: Sequence[Table], path: Path) -> None:
    """The fields alone, in UTF-8."""
    searched = [WHOLE if table.scene.seen is None and not table.scene.seen_is_lost else _PART for table in tables]
    columns = joined_columns(tables)
    columns[SEARCHED_FIELD] = np.repeat(np.array(searched, object), [len(table.corners) for table in tables])
    cells = [list(map(_guarded, own)) if kind is str else own for kind, own in map(typed_values, columns.values())]
    _write(path, [list(map(_guarded, columns)), *zip(*cells, strict=True)])


def write_rows(path: Path, fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Any table, with None and NaN as empty cells."""
    cells = ([None if value != value else _guarded(value) for value in map(row.get, fields)] for row in rows)
    _write(path, chain([fields], cells))


def _write(path: Path, lines: Iterable[Sequence[Any]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows(lines)


def _parsed(cells: list[str]) -> list[Any]:
    """Numbers or flags, if every cell is written just as Python writes one. So "007" stays text."""
    for parse in (int, float, {"True": True, "False": False}.__getitem__):
        with suppress(KeyError, ValueError):
            values = [parse(cell) if cell else None for cell in cells]
            if all(str(value) == cell for value, cell in zip(values, cells, strict=True) if cell):
                return values
    return [cell or None for cell in cells]


def read_csv(path: Path, own_fields: Set[str]) -> tuple[list[str], list[dict[str, Any]]]:
    """Each row's place in the file, and the rows. Planform's `own_fields` stay text, and are found in any case."""
    numbered = list(read_rows(path, _REQUIRED, own_fields | {SEARCHED_FIELD}))
    columns = {}
    for name in numbered[0][1] if numbered else ():
        cells = [_unguarded(row[name]) for _, row in numbered]
        if name or any(cells):
            columns[_unguarded(name)] = [cell or None for cell in cells] if name in own_fields else _parsed(cells)
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return [f"{path}:{line}" for line, _ in numbered], rows
