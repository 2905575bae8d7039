"""`planform evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

import planform
from planform.cli.common import (
    BandsOption,
    ClassesOption,
    DeviceOption,
    JsonOption,
    KindsOption,
    MinScoreOption,
    band_list,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from planform.evaluation.matching import Match


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _print_groups(title: str, groups: dict[str, dict[str, Any]], keys: list[str]) -> None:
    print()
    print_table({title: list(groups)} | {key: [_cell(figures.get(key)) for figures in groups.values()] for key in keys})


def evaluate(
    data: Annotated[Path, Argument(help="A folder of labelled pictures.")],
    split: Annotated[str | None, Option(help="Score only this split, such as val or test.")] = None,
    model: Annotated[str | None, Option(help="overhead (the default), photo, a model file or a run folder.")] = None,
    results: Annotated[
        Path | None, Option(help="Score these instead: DOTA Task 1, COCO JSON, or Ultralytics' own.")
    ] = None,
    classes: ClassesOption = None,
    kinds: KindsOption = None,
    bands: BandsOption = None,
    match: Annotated[str, Option(help="auto, iou, centre, or envelope (IoU of upright envelopes).")] = "auto",
    min_score: MinScoreOption = 0.5,
    device: DeviceOption = "cpu",
    plots: Annotated[Path | None, Option("-o", "--plots", help="A folder for curves and the worst errors.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model, or another tool's results, against labels."""
    metrics = planform.evaluate(
        data,
        model,
        results=results,
        split=split,
        classes=classes,
        kinds=kinds,
        bands=band_list(bands),
        match=cast("Match", match),
        min_score=min_score,
        device=device,
        plots=plots,
    )
    if as_json:
        print_json(metrics)
        return
    overall = {key: value for key, value in metrics.items() if not isinstance(value, dict)}
    print_table({"overall": list(overall), "": [_cell(value) for value in overall.values()]})
    _print_groups("size, px", metrics["sizes"], ["objects", "missed", "recall", "false_alarms"])
    if len(metrics["classes"]) > 1:
        _print_groups("class", metrics["classes"], ["objects", "precision", "recall", "f1", "ap50", "ap50_95"])
        _print_groups("labelled \\ detected", metrics["confusion"], list(metrics["confusion"]))
    if roles := metrics.get("role_confusion"):
        _print_groups("role labelled \\ given", roles, list(next(iter(roles.values()))))
