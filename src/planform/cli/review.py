"""`planform report`, `review` and `compare`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import planform
from planform.cli.common import (
    AoiOption,
    DeviceOption,
    JsonOption,
    MinScoreOption,
    ModelOption,
    print_json,
    print_table,
    tell,
)
from planform.cli.detect import area_files
from planform.errors import PlanformError
from planform.files import require_apart, require_unused, require_writable

if TYPE_CHECKING:
    from planform.detections import Detections
    from planform.review.changes import Changes


def report(
    results: Annotated[Path, Argument(help="Results that detect wrote, in any format but DOTA's; or a saved review.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The .html page; by default beside the results.")
    ] = None,
    min_score: Annotated[
        float | None, Option(min=0, max=1, help="The least score that counts as found; by default 0.5.")
    ] = None,
) -> None:
    """Make a page on which to check and correct earlier results."""
    from planform.results.reviews import REVIEW_SUFFIXES, read_review

    output = output or results.with_suffix(".html")
    require_apart([output], [results])
    scenes = read_review(results).candidates if results.suffix.lower() in REVIEW_SUFFIXES else planform.load(results)
    tell(f"report: {planform.report(scenes, output, min_score=min_score)}")


def _print_counts_by_date(scenes: list["Detections"]) -> None:
    counts: Counter[str] = Counter()
    for found in scenes:
        counts[found.scene.acquired or ""] += len(found)
    if len(counts) > 1 and "" not in counts:
        print_table({"acquired": sorted(counts), "count": [str(counts[time]) for time in sorted(counts)]})


def review(
    edits: Annotated[Path, Argument(help="The review.json or the page that a Save button gave.")],
    output: Annotated[Path | None, Option("-o", "--output", help="Corrected results, in any format of detect.")] = None,
    dataset: Annotated[Path | None, Option(help="A new folder of labelled pictures, for planform train.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a comparison's summary as one JSON object.")] = False,
) -> None:
    """Turn a saved review into corrected results, or into training data."""
    from planform.detections import imagery_files
    from planform.outputs.formats import checked_files, require_fitting
    from planform.results.reviews import read_review
    from planform.review.changes import Changes
    from planform.review.labelling import write_labels

    if not output and not dataset:
        raise PlanformError("say what to write: -o for corrected results, --dataset for training data, or both")
    reviewed = read_review(edits)
    corrected = reviewed.corrected

    labels = {label for found in corrected for label in found.labels.tolist()}
    files = checked_files(output, [found.source for found in corrected], labels) if output else []
    if output:
        require_fitting(output, [found.scene for found in corrected])
    if dataset:
        require_unused(dataset)
    require_apart([*files, *filter(None, [dataset])], [edits, *imagery_files(corrected)])

    if dataset:
        tell(f"labelled: {write_labels(reviewed.candidates, dataset, 'dota', keep_pictures=False)}: {dataset}")
    if earlier := reviewed.scenes_before:
        changes = Changes(corrected[:earlier], corrected[earlier:], reviewed.offset_m)
        _conclude(changes, output, as_json)
    elif output:
        tell(f"{sum(map(len, corrected))} aircraft: {planform.save(corrected, output)}")
        _print_counts_by_date(corrected)


def _conclude(changes: "Changes", output: Path | None, as_json: bool) -> None:
    if output:
        changes.save(output)
    if as_json:
        print_json(changes.summary)
    else:
        print(changes)


def compare(
    before: Annotated[str, Argument(help="A georeferenced scene, or its results.")],
    after: Annotated[str, Argument(help="The same place at a later date.")],
    output: Annotated[Path | None, Option("-o", "--output", help="A layer with a 'change' field.")] = None,
    report: Annotated[Path | None, Option(help="An .html page with the two dates side by side.")] = None,
    aoi: AoiOption = None,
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
    if report:
        require_writable(report, [".html"])
    read = [*files_read(listed([before, after])), *area_files(aoi, output), model_path(model)]
    require_apart([*(checked_files(output, []) if output else []), *filter(None, [report])], read)

    changes = planform.compare(before, after, aoi=aoi, model=model, min_score=min_score, device=device)
    if report:
        changes.report(report)
    _conclude(changes, output, as_json)
