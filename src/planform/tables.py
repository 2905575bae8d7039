"""CSV as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Set
from pathlib import Path

from planform.errors import PlanformError
from planform.files import read_text

_TITLE_LINES = 20


def _column_name(text: str) -> str:
    return text.strip().lower().replace(" ", "_")


def _cell(text: str, separator: str) -> str:
    """Spreadsheets separate with semicolons where the comma is the decimal mark."""
    text = text.strip()
    return text.replace(",", ".") if separator == ";" and re.fullmatch(r"-?\d+,\d+", text) else text


def read_rows(path: Path, required: Set[str], known: Set[str] | None = None) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows. The header is the first line with the required columns, and it shows the separator.

    Columns' names are given in lower case, with `_` for a space; or if some are `known`, only those are.
    """
    text = read_text(path)
    try:
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for header in reader:
                names = [_column_name(name) for name in header]
                if required <= set(names):
                    keys = [n if known is None or n in known else h.strip() for n, h in zip(names, header, strict=True)]
                    for row in reader:
                        cells = [_cell(text, separator) for text in row]
                        if any(cells[len(names) :]):
                            raise csv.Error(f"{len(cells)} fields, but the header has {len(names)}")
                        if any(cells) and list(map(_column_name, cells)) != names:
                            yield reader.line_num, dict(zip(keys, cells + [""] * len(names), strict=False))
                    return
                if reader.line_num > _TITLE_LINES:
                    break
    except csv.Error as error:
        raise PlanformError(f"{path}:{reader.line_num}: {error}") from None
    raise PlanformError(f"{path}:1: expected a header with the columns {', '.join(sorted(required))}")
