"""`planform report`, `review` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planform
from planform.cli.common import DeviceOption, JsonOption, MinScoreOption, ModelOption, print_json, tell
from planform.errors import PlanformError
from planform.files import require_apart, require_unused, require_writable


def report(
    results: Annotated[Path, Argument(help="A .geojson, .gpkg, .parquet or .csv that detect wrote.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The .html page; by default beside the results.")
    ] = None,
    min_score: MinScoreOption = 0.5,
) -> None:
    """Make a page on which to check and correct earlier results."""
    output = output or results.with_suffix(".html")
    require_apart([output], [results])
    tell(f"report: {planform.report(planform.load(results), output, min_score=min_score)}")


def review(
    edits: Annotated[Path, Argument(help="The file that a report's Save button gave.")],
    output: Annotated[Path | None, Option("-o", "--output", help="Corrected results, in any format of detect.")] = None,
    dataset: Annotated[Path | None, Option(help="A new folder of labelled pictures, for planform train.")] = None,
) -> None:
    """Turn a saved review into corrected results, or into training data."""
    from planform.detections import imagery_files
    from planform.outputs.formats import checked_files, is_layer
    from planform.outputs.shapes import on_the_ground
    from planform.review.corrections import read_review

    if not output and not dataset:
        raise PlanformError("say what to write: -o for corrected results, --dataset for training data, or both")
    reviewed = read_review(edits)
    corrected = reviewed.corrected

    labels = {label for found in corrected for label in found.labels.tolist()}
    files = checked_files(output, [found.source for found in corrected], labels) if output else []
    if output and is_layer(output):
        on_the_ground([found.table() for found in corrected])
    if dataset:
        require_unused(dataset)
    require_apart([*files, *filter(None, [dataset])], [edits, *imagery_files(corrected)])

    if dataset:
        tell(f"{reviewed.write_dataset(dataset)} labelled pictures: {dataset}")
    if output:
        tell(f"{sum(map(len, corrected))} aircraft: {planform.save(corrected, output)}")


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
    from planform.deliveries.listing import listed
    from planform.imagery.sources import files_read
    from planform.model_file import model_path
    from planform.outputs.formats import FORMATS, checked_files

    if output:
        require_writable(output, list(FORMATS))
        checked_files(output, [])
    if report:
        require_writable(report, [".html"])
    require_apart(list(filter(None, [output, report])), [*files_read(listed([before, after])), model_path(model)])

    changes = planform.compare(before, after, model=model, min_score=min_score, device=device)
    if output:
        changes.save(output)
    if report:
        changes.report(report)
    if as_json:
        print_json(changes.summary)
    else:
        print(changes)
