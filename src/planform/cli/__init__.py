"""The `planform` command. Each command imports what it needs when it runs, which keeps start-up short."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

import planform
from planform.cli import convert, data, detect, evaluate, review, timeline, train
from planform.cli.common import complain
from planform.errors import PlanformError, first_line
from planform.progress import Progress

_GDAL_CACHE_MB = "64"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    detect.detect,
    convert.convert,
    review.report,
    review.review,
    review.compare,
    timeline.timeline,
    train.train,
    evaluate.evaluate,
    train.export,
    train.ablate,
):
    app.command()(command)
app.add_typer(data.app, name="data")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"planform {planform.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
    json_progress: Annotated[
        bool, typer.Option("--json-progress", help="Give progress as lines of JSON on standard error, for programs.")
    ] = False,
) -> None:
    """Find, measure and name aircraft in satellite and aerial pictures."""
    Progress.as_json = json_progress


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage(), f"{record.levelname.lower()}: " if record.levelno > logging.INFO else "")


def main(arguments: list[str] | None = None) -> None:
    """Run the command with these arguments, or with the process's own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name must not crash a terminal that cannot show it.
    if arguments is None:  # The process is Planform's own, which never reads one of GDAL's blocks twice.
        os.environ.setdefault("GDAL_CACHEMAX", _GDAL_CACHE_MB)
    logger = logging.getLogger("planform")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="planform")
    except PlanformError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {first_line(error)}" if error.filename else first_line(error))
        sys.exit(1)
