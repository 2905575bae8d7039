"""Planform marks the layers, pictures and datasets that it writes, so that it does not take them for the user's."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

RESULTS_LAYER = "aircraft"
DESCRIPTION_KEY = "planform"  # Under which a layer of results holds the description of its scenes.
DRAWN_ON = "Drawn on by Planform; not imagery"  # A comment in a plot, a sheet or a chart.
_MADE_FROM = ".planform-made-from"  # A file in a dataset, with a line for each place that its pictures came from.
_SEARCHED_BYTES = 512


def is_drawn_on(path: Path) -> bool:
    """Whether a picture is one of Planform's plots, sheets or charts."""
    suffix = path.suffix.lower()
    if suffix not in (".jpg", ".jpeg", ".png", ".webp"):
        return False
    with suppress(OSError), path.open("rb", buffering=0) as file:
        if suffix == ".webp":  # Its metadata comes last.
            file.seek(max(path.stat().st_size - _SEARCHED_BYTES, 0))
        return DRAWN_ON.encode() in file.read(_SEARCHED_BYTES)
    return False


def mark_as_made_from(scratch: Path, folder: Path, origins: Iterable[Path]) -> None:
    """Record, in the scratch form of a new folder, the folders that its pictures are copies from."""
    lines = set()
    for origin in origins:
        with suppress(ValueError):  # On another drive.
            lines.add(os.fsencode(os.path.relpath(origin.resolve(), folder.resolve())))
    (scratch / _MADE_FROM).write_bytes(b"\n".join(sorted(lines)))


def _repeats_part_of(root: Path, folder: Path) -> bool:
    if not (folder / _MADE_FROM).is_file():
        return False
    origins = [(folder / os.fsdecode(line)).resolve() for line in (folder / _MADE_FROM).read_bytes().splitlines()]
    return any(origin.is_dir() and origin.is_relative_to(root.resolve()) for origin in origins)


def visible_files(root: Path) -> list[Path]:
    """Every file below a folder, through links, in a fixed order.

    That is without hidden ones, and without the datasets that Planform made from others among them.
    """
    files: list[Path] = []
    visited = set()
    folders = [root]
    while folders:
        folder = folders.pop()
        if folder.resolve() in visited:
            continue
        visited.add(folder.resolve())
        if folder != root and _repeats_part_of(root, folder):
            log.info(f"{folder}: passed over, since Planform made it from other pictures in {root}")
            continue
        for entry in os.scandir(folder):
            if not entry.name.startswith((".", "__MACOSX")):
                (folders if entry.is_dir() else files).append(folder / entry.name)
    return sorted(files, key=str)
