"""`planform detect`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from planform.cli.common import (
    LABEL_FORMATS,
    RESULT_FORMATS,
    AoiOption,
    BandsOption,
    DeviceOption,
    MinScoreOption,
    ModelOption,
    StacOption,
    ZonesOption,
    band_list,
    complain,
    print_table,
    printable,
    tell,
)
from planform.errors import PlanformError
from planform.files import file_and_layer, require_apart, require_unused, require_writable

if TYPE_CHECKING:
    from planform.detections import Detections
    from planform.imagery.sources import Acquisition

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


def _plot_paths(plot: Path | None, sources: Sequence["str | Acquisition"]) -> dict[object, Path]:
    """Where each source's plot goes."""
    from planform.imagery.pictures import PICTURE_SUFFIXES
    from planform.imagery.sources import public_name

    if plot is None:
        return {}
    if plot.suffix.lower() in PICTURE_SUFFIXES and len(sources) == 1:
        return {sources[0]: plot}
    if plot.suffix and not plot.is_dir():
        raise PlanformError(f"{plot}: --plot takes a .png, .jpg or .webp for one picture, and a folder for several")
    stems = [Path(public_name(source)).stem for source in sources]
    if len(set(map(str.casefold, stems))) < len(stems):
        stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    return {source: plot / f"{stem}-plot.jpg" for source, stem in zip(sources, stems, strict=True)}


def area_files(aoi: str | None, output: Path | None) -> Iterator[Path]:
    """The user's own layer of a GeoPackage stays as it is when results are written beside it."""
    if aoi is None or not (area := file_and_layer(aoi)[0]).is_file():
        return
    from planform.imagery.vectors import has_layer_of_the_users

    beside_it = output is not None and output.suffix.lower() == area.suffix.lower() == ".gpkg"
    if not (beside_it and has_layer_of_the_users(area)):
        yield from (area, *map(area.with_suffix, _SHAPEFILE_PARTS))


def _imagery_files(
    inputs: Sequence[str], sources: Sequence["str | Acquisition"], masks: Sequence[Path]
) -> Iterator[Path]:
    """Those that were passed over are the user's too."""
    from planform.deliveries.listing import listed
    from planform.imagery.sources import files_read
    from planform.imagery.vectors import is_vector_file
    from planform.marks import is_drawn_on

    named = [source for source in listed(inputs) if not is_drawn_on(Path(source))]
    yield from files_read([*sources, *named, *(mask for mask in masks if not is_vector_file(mask))])


def _save(results: list["Detections"], output: Path, classes: Sequence[str]) -> int:
    """Returns how many scenes had to be left out."""
    from planform.outputs.formats import is_layer
    from planform.results.storage import save

    kept = results
    if is_layer(output) and any(found.scene.georeference for found in results):
        kept = [found for found in results if found.scene.georeference]
        for source in (found.source for found in results if not found.scene.georeference):
            complain(f"{source}: has no georeference, so it is left out of this map layer; a .csv takes both kinds")
    noun = "scene" if any(found.scene.tiles for found in kept) else "picture"
    written = save(kept, output, classes=classes)
    tell(f"{sum(map(len, kept))} found in {len(kept)} {noun}{'s' * (len(kept) != 1)}: {written}")
    if len(days := {found.scene.acquired[:10] for found in kept if found.scene.acquired}) > 1:
        tell(f"that is the sum of {len(days)} dates; planform timeline counts each")
    return len(results) - len(kept)


def _print(found: "Detections") -> None:
    from planform.outputs.display import counts_by_role, readable

    print(f"{printable(found.source)}: {len(found)} found")
    if len(found):
        table = found.table()
        print(printable(counts_by_role(table)))
        print_table(readable(table))


def detect(
    inputs: Annotated[list[str] | None, Argument(help="Pictures, rasters, folders, zips, globs or URLs.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", help=RESULT_FORMATS)] = None,
    model: ModelOption = "overhead",
    min_score: MinScoreOption = 0.5,
    plot: Annotated[Path | None, Option(help="A picture with the boxes drawn; a folder for several inputs.")] = None,
    report: Annotated[Path | None, Option(help="An .html page on which to check and correct the results.")] = None,
    dataset: Annotated[Path | None, Option(help="A new folder with the results as labels, to correct.")] = None,
    to: Annotated[str, Option("--to", help=f"The dataset's format: {LABEL_FORMATS}")] = "dota",
    bands: BandsOption = None,
    gsd: Annotated[float | None, Option(help="Metres a pixel, whatever the file says.")] = None,
    acquired: Annotated[str | None, Option(help="When it was taken, such as 2024-05-01T17:50Z.")] = None,
    mask: Annotated[str | None, Option(help="A raster or vector file that marks cloud; or none.")] = None,
    each_file: Annotated[bool, Option("--each-file", help="Search every file by itself, with no grouping.")] = False,
    aoi: AoiOption = None,
    zones: ZonesOption = None,
    stac: StacOption = None,
    types: Annotated[Path | None, Option(help="A CSV of the types to choose from: type, length_m, wingspan_m.")] = None,
    device: DeviceOption = "cpu",
    ray: Annotated[str | None, Option(help="The address of a Ray cluster, or 'local' to start one.")] = None,
) -> None:
    """Find, measure and name aircraft. Without -o, print them."""
    from planform.deliveries.api import acquisitions
    from planform.detection.batch import detect_batch
    from planform.detection.detector import DOUBTFUL_SHARE, Detector, with_least_score
    from planform.detection.journal import Journal, hidden_beside
    from planform.detection.search import checked_search, with_stac
    from planform.imagery.sources import local_names, public_name
    from planform.model_file import model_path
    from planform.outputs.formats import checked_files

    if not inputs and stac is None:
        raise PlanformError("name at least one picture, folder or URL, or a catalogue with --stac")
    detector = Detector(model, device)
    least_score = min_score * (DOUBTFUL_SHARE if report else 1)
    search = checked_search(detector.manifest, least_score, band_list(bands), gsd, aoi, types, acquired, mask, zones)
    search, from_stac = with_stac(search, stac)
    sources = [*acquisitions(inputs or [], each_file=each_file), *from_stac]

    # Every output is checked before any work.
    plots = _plot_paths(plot, sources)
    names = [name for source in sources for name in local_names(source) or [public_name(source)]]
    files = checked_files(output, names, detector.manifest.classes) if output else []
    for path in plots.values():
        require_writable(path)
    if report:
        require_writable(report, [".html"])
    if dataset:
        from planform.datasets.writing import require_format

        require_format(to.lower())
        require_unused(dataset)
    read = chain(
        _imagery_files(inputs or [], sources, search.masks or ()),
        area_files(aoi, output),
        area_files(mask, output),
        area_files(zones, output),
        filter(None, [model_path(model), types, stac]),
    )
    require_apart([*files, *plots.values(), *filter(None, [report, dataset])], read)

    journal = (
        Journal(hidden_beside(kept_in, "progress"), detector, search)
        if (kept_in := output or report) and len(sources) > 1
        else None
    )
    candidates, failures = detect_batch(detector, sources, search, journal, ray)
    results = [with_least_score(found, min_score) for found in candidates] if report else candidates
    if output and results:
        failures += _save(results, output, detector.manifest.classes)
    for found in results:
        if not output and not dataset:
            _print(found)
        if plots:
            found.plot(plots[found.opens_as])
    if report and candidates:
        from planform.review import page

        tell(f"report: {page.report(candidates, report, min_score=min_score)}")
    if dataset and results:
        from planform.review.labelling import write_labels

        tell(f"model-labelled: {write_labels(results, dataset, to.lower(), keep_pictures=True)}: {dataset}")
    if journal:
        journal.discard()
    if failures:
        raise typer.Exit(1)
