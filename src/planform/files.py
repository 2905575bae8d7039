"""Reading text, and writing so that nothing is left half-written."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from planform.errors import PlanformError, first_line

StrPath = str | os.PathLike[str]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PlanformError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise PlanformError(f"{path}: {first_line(error)}") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise PlanformError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` only if the block finishes."""
    scratch = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".planform-", dir=path.parent))
        yield scratch / path.name
        (scratch / path.name).replace(path)
    except OSError as error:
        raise PlanformError(f"{path}: cannot be written: {first_line(error)}") from None
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def require_unused(folder: Path, advice: str = "name a new folder") -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PlanformError(f"{folder}: already exists and would be overwritten; {advice}")
