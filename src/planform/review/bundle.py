"""The page's JavaScript modules as one script, since a page that is one file cannot import others."""

import re
from graphlib import TopologicalSorter
from importlib.resources import files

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
