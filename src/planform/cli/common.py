"""Options that several commands share, and how they speak."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from planform.errors import PlanformError
from planform.files import as_text

ModelOption = Annotated[str, Option(help="overhead, photo, a model file or a run folder.")]
DeviceOption = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
MinScoreOption = Annotated[float, Option(min=0, max=1, help="The least score that counts as found.")]
ClassesOption = Annotated[
    str | None, Option(help="Classes to keep, and new names: plane,A2=jet. '*=plane' merges all.")
]
KindsOption = Annotated[
    Path | None, Option(help="A CSV that gives labelled aircraft their kinds or roles: picture, x, y, kind.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]
SeedOption = Annotated[int, Option(min=0, help="The seed of every random choice.")]

BandsOption = Annotated[str | None, Option(help="The red, green and blue bands, such as 3,2,1; or one band.")]
AoiOption = Annotated[str | None, Option(help="Search only here: a vector file, FILE:LAYER, or west,south,east,north.")]
ZonesOption = Annotated[str | None, Option(help="Named polygons to count in: a vector file, or FILE:LAYER.")]
StacOption = Annotated[str | None, Option(help="A STAC item, item collection or catalogue of scenes: a file or a URL.")]
RESULT_FORMATS = ".gpkg, .geojson, .kmz, .kml, .shp, .parquet, .csv, or .txt for DOTA."
LABEL_FORMATS = "dota, yolo-obb, coco, voc, cvat, labelme, x-anylabeling or label-studio."


def printable(text: str) -> str:
    """A file name must not be able to drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in as_text(text))


def complain(message: str, prefix: str = "error: ") -> None:
    """One line on standard error."""
    print(prefix + printable(message), file=sys.stderr, flush=True)


def tell(message: str) -> None:
    """One line of news, on standard error so that it stays out of piped results."""
    complain(message, prefix="")


def print_json(value: Any) -> None:
    """A result, on standard output."""
    print(json.dumps(value, indent=2))


def print_table(columns: dict[str, list[str]]) -> None:
    """The first column is set to the left and the others to the right."""
    table = [[printable(cell) for cell in (name, *cells)] for name, cells in columns.items()]
    widths = [max(map(len, column)) for column in table]
    for first, *others in zip(*table, strict=True):
        print(
            first.ljust(widths[0]),
            *(cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True)),
            sep="  ",
        )


def band_list(text: str | None) -> list[int] | None:
    """The numbers of `--bands`."""
    try:
        return [int(part) for part in text.split(",")] if text else None
    except ValueError:
        raise PlanformError(f"--bands takes numbers with commas, such as 3,2,1, not '{text}'") from None
