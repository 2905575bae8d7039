"""A page as one file, with its pictures, its style, and its JavaScript modules as one script."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import simplejpeg

from planform.arrays import Pixels
from planform.files import write_text

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|class) (\w+))", re.MULTILINE)


def asset(name: str) -> str:
    """The text of one of the page's files."""
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def bundled_script(entry: str) -> str:
    """A module and all that it imports, each in a function of its own so that they share no names.

    Only `import { a, b } from "./name.js";` and `export const`, `function` or `class` are understood.
    """
    sources: dict[str, str] = {}
    needs: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name] = asset(f"{name}.js")
            needs[name] = [other for _, other in _IMPORT.findall(sources[name])]
            waiting += needs[name]

    parts = ["const modules = {};"]
    for name in TopologicalSorter(needs).static_order():
        exported = ", ".join(_EXPORT.findall(sources[name]))
        body = _EXPORT.sub("", _IMPORT.sub(r"const \1 = modules.\2;", sources[name]))
        parts.append(f"modules.{name} = (() => {{\n{body}\nreturn {{ {exported} }};\n}})();")
    return "\n".join(parts)


def jpeg_text(pixels: Pixels, quality: int) -> str:
    """A picture in base 64."""
    encoded = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420")
    return base64.b64encode(encoded).decode()


def _digest(text: str) -> str:
    """SHA-256 in base 64, as a content security policy takes it."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def write_page(
    path: Path, page: str, entry: str, styles: Sequence[str], data: Any, parts: Mapping[str, str] | None = None
) -> None:
    """Fill one of the assets with a script, styles, the script's data and any further HTML."""
    script = bundled_script(entry)
    payload = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # It cannot then end its own element.
    style = "\n".join(map(asset, styles))
    own = {"style": style, "script": script, "script_digest": _digest(script), "data": payload}
    write_text(path, Template(asset(page)).substitute(own | dict(parts or {})))
