"""The two papers' ablation tables, on any data. Each cell is an ordinary run, so a stopped table goes on."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from planform.datasets import Sample, read_dataset
from planform.datasets.reading import choose_classes
from planform.datasets.sample import ClassChoice
from planform.detection.detector import Detector
from planform.errors import PlanformError
from planform.evaluation.api import evaluate_samples
from planform.evaluation.matching import Match
from planform.files import StrPath, require_unused, write_json, write_text
from planform.models.transformer import FUSIONS
from planform.runtimes.pytorch import torch_device
from planform.training.api import train
from planform.training.data import load_data
from planform.training.settings import SETTINGS, stored_settings

TABLES = ("retinanet", "transeffidet", "fusion")
_COLUMNS = {"P": "precision", "R": "recall", "F1": "f1", "best F1": "best_f1", "AP50": "ap50"}

Row = dict[str, Any]


def _variants(table: str, backbones: Sequence[str]) -> dict[str, Row]:
    """Each row's name, and the arguments of `train` that make it."""
    if table == "retinanet":
        return {
            f"{model} {backbone}".strip(): {"model": model, "backbone": backbone or None}
            for model in ("retinanet", "retinanet-rotated", "retinanet-harris")
            for backbone in backbones or [""]
        }
    if table == "transeffidet":
        return {model: {"model": model} for model in ("efficientdet", "transeffidet")}
    if table == "fusion":
        return {f"model {number}": {"model": "transeffidet", "fusion": number} for number in FUSIONS}
    raise PlanformError(f"the table must be one of {', '.join(TABLES)}, not '{table}'")


def _test_sets(paths: Sequence[StrPath], classes: ClassChoice | None) -> dict[str, list[Sample]]:
    datasets = choose_classes([read_dataset(path) for path in paths], classes) if paths else []
    return {
        dataset.root.resolve().name: (dataset.split("test") if "test" in dataset.splits else dataset).samples
        for dataset in datasets
    }


def _scores(detector: Detector, samples: list[Sample], rule: Match) -> Row:
    detector.detect(samples[0].picture)  # Compiles the networks.
    began = time.perf_counter()
    list(detector.detect_all([sample.picture for sample in samples]))
    speed = len(samples) / (time.perf_counter() - began)

    metrics = evaluate_samples(samples, detector, rule).metrics
    row = {title: metrics.get(key) or 0 for title, key in _COLUMNS.items()}
    if len(metrics["classes"]) > 1:
        row |= {f"AP {name}": figures.get("ap50", 0) for name, figures in metrics["classes"].items()}
    return row | {"pictures/s": speed}


def _score_run(run: Path, test_sets: Mapping[str, list[Sample]]) -> dict[tuple[str, str], Row]:
    """Figures by the data that they are for, and by what the boxes were matched against."""
    settings = stored_settings(run)
    detector = Detector(run, str(torch_device(settings.device)))
    # An upright box cannot fit a turned label, so that comparison alone would flatter rotation.
    upright = settings.model == "retinanet"
    rules: dict[str, Match] = {"labels": "iou", "envelopes": "envelope"} if upright else {"labels": "auto"}
    sets = {"validation": load_data(settings).validation, **test_sets}
    return {
        (name, against): _scores(detector, samples, rule)
        for name, samples in sets.items()
        for against, rule in rules.items()
        if samples
    }


def _markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([str(row.get(key, "")) for key in columns] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def ablate(
    table: str,
    data: Sequence[StrPath],
    out: Path,
    *,
    backbones: Sequence[str] = (),
    folds: int | None = None,
    tests: Sequence[StrPath] = (),
    resume: bool = False,
    options: Mapping[str, Any],
) -> str:
    """Train and score each variant of a table, and return it as Markdown.

    Args:
        table: One of `TABLES`.
        data: Folders of labelled pictures, which are pooled.
        out: A new folder for the runs and the table.
        backbones: For the RetinaNets: each variant is trained with each of these.
        folds: Average the figures over this many folds.
        tests: Further folders to score, by their test splits if they have them.
        resume: Go on after a stop.
        options: Arguments of `train` for every run.
    """
    variants = _variants(table, backbones)
    test_sets = _test_sets(tests, options.get("classes"))
    if not resume:
        require_unused(out, "name a new folder, or go on with --resume")

    by_fold: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for name, variant in variants.items():
        for fold in [(index, folds) for index in range(folds)] if folds else [None]:
            run = out / (name.replace(" ", "-") + (f"-fold{fold[0] + 1}" if fold else ""))
            train(data, run, resume=(run / SETTINGS).exists(), fold=fold, **{**options, **variant})
            for (set_name, against), figures in _score_run(run, test_sets).items():
                by_fold[set_name, name, against].append(figures)

    rows = []
    for (set_name, name, against), each in sorted(by_fold.items(), key=lambda cell: cell[0][0]):
        means = {key: round(float(np.mean([figures.get(key, 0) for figures in each])), 4) for key in each[0]}
        rows.append({"data": set_name, "model": name, "against": against, **means})
    write_json(out / "table.json", rows)
    write_text(out / "table.md", _markdown(rows))
    return _markdown(rows)
