"""`planform convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planform
from planform.cli.common import RESULT_FORMATS, tell
from planform.files import require_apart


def convert(
    results: Annotated[Path, Argument(help="Results in any format but DOTA's.")],
    output: Annotated[Path, Option("-o", "--output", help=RESULT_FORMATS)],
) -> None:
    """Write earlier results in another format, with no new search."""
    from planform.outputs.formats import checked_files, files_of

    require_apart(checked_files(output, []), files_of(results))
    scenes = planform.load(results)
    tell(f"{sum(map(len, scenes))} aircraft: {planform.save(scenes, output)}")
