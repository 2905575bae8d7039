"""`planform timeline`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import planform
from planform.cli.common import (
    AoiOption,
    BandsOption,
    DeviceOption,
    MinScoreOption,
    ModelOption,
    StacOption,
    ZonesOption,
    band_list,
    print_table,
    tell,
)
from planform.files import require_apart, require_writable


def timeline(
    inputs: Annotated[list[str] | None, Argument(help="Deliveries, scenes or results, of any number of dates.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A .csv of counts; NAME-places.csv goes beside it.")
    ] = None,
    report: Annotated[Path | None, Option(help="An .html page with a chart, a map and the parking places.")] = None,
    zones: ZonesOption = None,
    stac: StacOption = None,
    aoi: AoiOption = None,
    model: ModelOption = "overhead",
    min_score: MinScoreOption = 0.5,
    bands: BandsOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Count aircraft by zone and date. Without -o, print the counts."""
    from planform.deliveries.listing import listed
    from planform.detection.journal import hidden_beside
    from planform.imagery.sources import files_read
    from planform.series.api import places_file

    tables = [output, places_file(output)] if output else []
    for path in tables:
        require_writable(path, [".csv"])
    if report:
        require_writable(report, [".html"])
    require_apart([*tables, *filter(None, [report])], files_read(listed(inputs or [])))

    cache = hidden_beside(kept_in, "dates") if (kept_in := output or report) else None
    series = planform.timeline(
        inputs or [],
        zones=zones,
        stac=stac,
        aoi=aoi,
        model=model,
        min_score=min_score,
        bands=band_list(bands),
        device=device,
        cache=cache,
    )
    if output:
        tell(f"{len(series.counts)} counts: {series.save(output)}, and parking places: {places_file(output)}")
    else:
        shown = [
            name for name in list(series.counts[0])[:-3] if name == "count" or any(row[name] for row in series.counts)
        ]
        print_table({name: ["" if row[name] is None else str(row[name]) for row in series.counts] for name in shown})
    if report:
        tell(f"report: {series.report(report)}")
