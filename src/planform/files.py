"""Reading text, checking outputs' names, and writing so that nothing is left half-written."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from planform.errors import PlanformError, first_line

StrPath = str | os.PathLike[str]

_UNDECODED = re.compile("[\udc80-\udcff]")  # How Python holds such bytes.
_LONGEST_NAME = 255  # Bytes, on every common file system.


def as_text(name: str) -> str:
    """A file name that can be stored and shown: bytes that are not UTF-8 become escapes such as \\xe9."""
    return name if name.isascii() else _UNDECODED.sub(lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", name)


def file_and_layer(given: StrPath) -> tuple[Path, str | None]:
    """From FILE or FILE:LAYER. A name that exists is a file, whatever is in it."""
    name = os.fspath(given)
    for colon in [len(name), *(found.start() for found in re.finditer(":", name))]:
        if os.path.isfile(name[:colon]):  # noqa: PTH113  This never raises.
            return Path(name[:colon]), name[colon + 1 :] or None
    return Path(name), None


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a BOM."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PlanformError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise PlanformError(f"{path}: {first_line(error)}") from None


def read_json(path: Path) -> Any:
    """What a JSON file holds."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise PlanformError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise PlanformError(f"{path}: not usable JSON: it is nested too deeply") from None


def read_xml(path: Path) -> Any:
    """The root of an XML file. Its entities are not followed."""
    from lxml import etree

    try:
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
        return etree.fromstring(path.read_bytes().lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise PlanformError(f"{path}:{error.lineno or 1}: not valid XML: {error.msg}") from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A failure of the system within the block, such as a full disk, becomes one line that names the output."""
    try:
        yield
    except OSError as error:
        raise PlanformError(f"{path}: cannot be written: {first_line(error)}") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` only if the block finishes.

    A link is written through. What is new gets its folder's ordinary permissions, and what is replaced keeps its own.
    """
    target = Path(os.path.realpath(path))
    # Not by tempfile, whose folders are private: on Windows, a file made in one stays private when it is moved.
    holder = target.parent / f".planform-{secrets.token_hex(6)}"
    scratch = holder / path.name
    try:
        with writing(path):
            holder.mkdir(parents=True)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            if target.is_dir():
                target.rmdir()  # It is empty. Windows renames nothing onto a folder.
            scratch.replace(target)
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """In UTF-8, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any) -> None:
    """Indented, whole or not at all."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def _require_room(path: Path) -> None:
    real = Path(os.path.realpath(path))
    if any(len(os.fsencode(part)) > _LONGEST_NAME for part in real.parts):
        raise PlanformError(f"{path}: cannot be written: its name is too long")
    nearest = next(folder for folder in real.parents if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PlanformError(f"{path}: cannot be written there")


def require_unused(folder: Path, advice: str = "name a new folder") -> None:
    """Refuse a folder that holds anything, or that could not be made."""
    if not os.access(folder, os.F_OK):
        _require_room(folder)
    elif not folder.is_dir() or any(folder.iterdir()):
        raise PlanformError(f"{folder}: already exists and would be overwritten; {advice}")


def require_writable(path: Path, suffixes: Sequence[str] = ()) -> None:
    """Refuse now a file's name that would fail after the work is done."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise PlanformError(f"{path}: the extension picks the format, and must be one of {', '.join(suffixes)}")
    _require_room(path)
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise PlanformError(f"{path}: cannot be written: it is {'read-only' if path.is_file() else 'not a file'}")


def require_apart(outputs: Sequence[Path], inputs: Iterable[StrPath]) -> None:
    """No output may be an input, by whatever name or link, nor be in the way of another output."""
    places: dict[Path, Path] = {}
    for output in outputs:
        if places.setdefault(Path(os.path.realpath(output)), output) is not output:
            raise PlanformError(f"{output}: is named for two outputs")
    for place, output in places.items():
        if holder := next((places[folder] for folder in place.parents if folder in places), None):
            raise PlanformError(f"{output}: lies inside {holder}, which is another output")

    existing = {_identity(output): output for output in outputs if output.exists()}
    for given in inputs if existing else ():
        if os.access(given, os.F_OK) and (clash := existing.get(_identity(given))):
            raise PlanformError(f"{clash}: is also an input, and would be overwritten")


def _identity(path: StrPath) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino
