"""Progress on stderr: a bar on a terminal, an occasional line in a log, nothing for short work."""

import json
import sys
import time
from types import TracebackType
from typing import Any, Self


class Progress:
    """A bar on a terminal and an occasional line elsewhere. Quick work shows nothing."""

    as_json = False  # A program is reading: it gets {"stage": title, "done": share} from the start.

    def __init__(self, title: str, enabled: bool = True) -> None:
        self._title, self._enabled = title, enabled
        self._terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (0 if self.as_json else 1 if self._terminal else 5)
        self._bar: Any = None

    def update(self, fraction: float, note: str = "") -> None:
        """Say what share is done."""
        if not self._enabled or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (0.1 if self._terminal or self.as_json else 15)
        if self.as_json:
            print(json.dumps({"stage": self._title, "done": round(fraction, 4)}), file=sys.stderr, flush=True)
            return
        if not self._terminal:
            print(f"{self._title}: {fraction:.0%} {note}", file=sys.stderr, flush=True)
            return
        if self._bar is None:
            from rich import console, progress

            text = progress.TextColumn("{task.description}", markup=False)
            columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn(), text
            self._bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
            self._task = self._bar.add_task("", total=1)
            self._bar.start()
        self._bar.update(self._task, completed=fraction, description=f"{self._title} {note}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        if self._bar is not None:
            self._bar.stop()
