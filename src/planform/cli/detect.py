"""`planform detect`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from planform.cli.common import DeviceOption, MinScoreOption, ModelOption, complain, print_table, printable, tell
from planform.errors import PlanformError


def _band_numbers(text: str | None) -> list[int] | None:
    try:
        return [int(part) for part in text.split(",")] if text else None
    except ValueError:
        raise PlanformError(f"--bands takes numbers with commas, such as 3,2,1, not '{text}'") from None


def _plot_paths(plot: Path | None, sources: list[str]) -> dict[str, Path]:
    from planform.imagery.pictures import PICTURE_SUFFIXES
    from planform.imagery.sources import public_name

    names = [public_name(source) for source in sources]
    if plot is None:
        return {}
    if plot.suffix.lower() in PICTURE_SUFFIXES and len(sources) == 1:
        return {names[0]: plot}
    if plot.suffix and not plot.is_dir():
        raise PlanformError(
            f"{plot}: --plot takes a .png, .jpg or .webp file for one picture, and a folder for several"
        )
    stems = [Path(name).stem for name in names]
    distinct = len(set(map(str.casefold, stems))) == len(stems)
    return {
        name: plot / f"{stem}{'' if distinct else f'-{n}'}-plot.jpg"
        for n, (name, stem) in enumerate(zip(names, stems, strict=True), 1)
    }


def detect(
    inputs: Annotated[list[str], Argument(help="Pictures, rasters, folders, globs or URLs.", show_default=False)],
    output: Annotated[
        Path | None, Option("-o", "--output", help=".geojson, .gpkg, .parquet, .csv, or .txt for DOTA.")
    ] = None,
    model: ModelOption = "overhead",
    min_score: MinScoreOption = 0.5,
    plot: Annotated[Path | None, Option(help="A picture with the boxes drawn; a folder for several inputs.")] = None,
    report: Annotated[Path | None, Option(help="An .html page on which to check and correct the results.")] = None,
    bands: Annotated[str | None, Option(help="The red, green and blue bands, such as 3,2,1; or one band.")] = None,
    gsd: Annotated[float | None, Option(help="Metres a pixel, for pictures with no georeference.")] = None,
    aoi: Annotated[str | None, Option(help="Search only here: a vector file, or west,south,east,north.")] = None,
    device: DeviceOption = "cpu",
    ray: Annotated[str | None, Option(help="The address of a Ray cluster, or 'local' to start one.")] = None,
) -> None:
    """Find aircraft. Without -o, print them."""
    from planform.detection.batch import detect_batch
    from planform.detection.detector import DOUBTFUL_SHARE, Detector
    from planform.detection.journal import Journal
    from planform.detection.model_file import model_path
    from planform.imagery.sources import expand
    from planform.outputs import results as files
    from planform.outputs.text import readable

    sources = expand(inputs)
    plots = _plot_paths(plot, sources)
    if output:
        files.check_output(output, sources)
    if report:
        files.check_output(report, sources, [".html"])
    files.require_not_input(
        [*filter(None, (output, report)), *plots.values()], [*sources, model_path(model), *filter(None, [aoi])]
    )
    detector = Detector(model, device)
    search = detector.search(min_score * (DOUBTFUL_SHARE if report else 1), _band_numbers(bands), gsd, aoi)
    journal = Journal(kept, detector, search) if (kept := output or report) and len(sources) > 1 else None
    candidates, failures = detect_batch(detector, sources, search, journal, ray)

    found = [one[one.scores >= min_score] for one in candidates] if report else candidates
    layer = found
    if output and output.suffix.lower() in files.LAYER_SUFFIXES and any(one.scene.georeference for one in found):
        layer = [one for one in found if one.scene.georeference]
        for one in found:
            if not one.scene.georeference:
                complain(
                    f"{one.source}: has no georeference, so it is left out of this map layer; a .csv takes both kinds"
                )
                failures += 1
    if output and layer:
        written = files.save(layer, output, classes=detector.manifest.classes)
        tell(f"{sum(map(len, layer))} found in {len(layer)} {'picture' if len(layer) == 1 else 'pictures'}: {written}")
    for one in found:
        if not output:
            print(f"{printable(one.source)}: {len(one)} found")
            if len(one):
                print_table(readable(one))
        if plots:
            one.plot(plots[one.source])
    if report and candidates:
        from planform.review import page

        tell(f"report: {page.report(candidates, report, min_score=min_score)}")
    if journal:
        journal.discard()
    if failures:
        raise typer.Exit(1)
