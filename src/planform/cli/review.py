"""`planform report`, `review` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planform
from planform.cli.common import DeviceOption, JsonOption, MinScoreOption, ModelOption, print_json, tell
from planform.errors import PlanformError


def report(
    results: Annotated[Path, Argument(help="A .geojson, .gpkg, .parquet or .csv that detect wrote.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The .html page; by default beside the results.")
    ] = None,
    min_score: MinScoreOption = 0.5,
) -> None:
    """Make a page on which to check and correct earlier results."""
    page = planform.report(planform.load(results), output or results.with_suffix(".html"), min_score=min_score)
    tell(f"report: {page}")


def review(
    edits: Annotated[Path, Argument(help="The file that a report's Save button gave.")],
    output: Annotated[Path | None, Option("-o", "--output", help="Corrected results, in any format of detect.")] = None,
    dataset: Annotated[Path | None, Option(help="A new folder of labelled pictures, for planform train.")] = None,
) -> None:
    """Turn a saved review into corrected results, or into training data."""
    from planform.outputs.results import require_not_input
    from planform.review.corrections import read_review

    if not output and not dataset:
        raise PlanformError("say what to write: -o for corrected results, --dataset for training data, or both")
    require_not_input(filter(None, [output]), [edits])
    reviewed = read_review(edits)
    if dataset:
        tell(f"{reviewed.write_dataset(dataset)} labelled pictures: {dataset}")
    if output:
        tell(f"{sum(map(len, reviewed.corrected))} aircraft: {reviewed.save(output)}")


def compare(
    before: Annotated[str, Argument(help="A georeferenced scene, or its results.")],
    after: Annotated[str, Argument(help="The same place at a later date.")],
    output: Annotated[Path | None, Option("-o", "--output", help="A layer with a 'change' field.")] = None,
    report: Annotated[Path | None, Option(help="An .html page with the two dates side by side.")] = None,
    model: ModelOption = "overhead",
    min_score: MinScoreOption = 0.5,
    device: DeviceOption = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Say which aircraft stayed, left and arrived between two dates."""
    from planform.outputs.results import RESULT_SUFFIXES, check_output

    for path, suffixes in ((output, RESULT_SUFFIXES), (report, [".html"])):
        if path:
            check_output(path, [before, after], suffixes)
    changes = planform.compare(before, after, model=model, min_score=min_score, device=device)
    if output:
        changes.save(output)
    if report:
        changes.report(report)
    if as_json:
        print_json(changes.summary)
    else:
        print(changes)
