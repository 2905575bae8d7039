"""Finding the `planform` command, and running programs apart from QGIS's own Python, GDAL and PROJ."""

from __future__ import annotations

import json
import os
import queue
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsSettings

SETTING = "planform/command"
_VARIABLE = "PLANFORM_COMMAND"
_OF_QGIS = ("PYTHONHOME", "PYTHONPATH", "PYTHONSTARTUP", "GDAL_DATA", "GDAL_DRIVER_PATH", "PROJ_LIB", "PROJ_DATA")
_OF_ITS_LOADER = ("LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH")
_POLL_SECONDS = 0.1


def find_planform() -> str:
    """The one that was set up or chosen, or else one on the path."""
    path = os.pathsep.join([os.environ.get("PATH", ""), str(Path.home() / ".local" / "bin")])
    for name in (os.environ.get(_VARIABLE), QgsSettings().value(SETTING), "planform"):
        if name and (found := shutil.which(name, path=path)):
            return found
    raise QgsProcessingException(
        "Planform is not installed yet: run Planform > Set up Planform in the Processing Toolbox"
    )


def _pass_on(lines: Iterable[str], waiting: queue.Queue[str | None]) -> None:
    for line in lines:
        waiting.put(line.rstrip())
    waiting.put(None)


def run_program(arguments: Sequence[object], feedback: Any, on_line: Callable[[str], None]) -> int:
    """Returns its exit status. It is stopped if the user cancels."""
    environment = {name: value for name, value in os.environ.items() if name not in (*_OF_QGIS, *_OF_ITS_LOADER)}
    try:
        process = subprocess.Popen(
            [str(argument) for argument in arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | {"PYTHONUTF8": "1"},
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(f"{arguments[0]}: cannot be run: {error.strerror}") from None

    waiting: queue.Queue[str | None] = queue.Queue()
    threading.Thread(target=_pass_on, args=(process.stdout, waiting), daemon=True).start()
    while not feedback.isCanceled():
        try:
            line = waiting.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            continue
        if line is None:
            return process.wait()
        on_line(line)
    process.kill()  # Planform writes nothing by halves.
    process.wait()
    raise QgsProcessingException("Cancelled")


def run_planform(arguments: Sequence[object], feedback: Any) -> None:
    """Passes on its progress and its messages, and raises its error as the one line that it is."""
    errors: list[str] = []
    others = ["planform stopped without a word"]
    stages = [""]

    def on_line(line: str) -> None:
        if line.startswith('{"stage":'):
            progress = json.loads(line)
            if progress["stage"] != stages[-1]:
                stages.append(progress["stage"])
                feedback.setProgressText(progress["stage"].capitalize())
            feedback.setProgress(100 * progress["done"])
        elif line.startswith("error: "):
            errors.append(line.removeprefix("error: "))
        elif line.startswith("warning: "):
            feedback.pushWarning(line.removeprefix("warning: "))
        elif line:
            others.append(line)
            feedback.pushInfo(line)

    if run_program([find_planform(), "--json-progress", *arguments], feedback, on_line):
        for line in errors[:-1]:
            feedback.reportError(line)
        raise QgsProcessingException((errors or others)[-1])
