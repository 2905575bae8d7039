"""`planform.evaluate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from planform.datasets import Dataset, Sample, read_dataset
from planform.datasets.sample import ClassChoice, parse_classes, renamed_class
from planform.detection.detections import Detections
from planform.detection.detector import DEFAULT_SCORE, Detector
from planform.errors import PlanformError, require_extra
from planform.evaluation.matching import RULES, Match
from planform.evaluation.matching import match as match_detections
from planform.evaluation.metrics import Evaluation, Figures
from planform.files import StrPath
from planform.progress import Progress

log = logging.getLogger(__name__)

LEAST_SCORE = 0.01  # Average precision needs the doubtful detections too.


def _detect(samples: Sequence[Sample], detector: Detector) -> list[Detections]:
    results = []
    with Progress("detecting") as progress:
        for result in detector.detect_all([sample.picture for sample in samples], min_score=LEAST_SCORE):
            results.append(result)
            progress.update(len(results) / len(samples))
    return results


def evaluate_samples(samples: Sequence[Sample], detector: Detector, rule: Match = "auto") -> Evaluation:
    return Evaluation(samples, match_detections(samples, _detect(samples, detector), rule))


def _names_in_common(dataset: Dataset, offered: Sequence[str], chosen: dict[str, str]) -> dict[str, str]:
    """What each class of the detections is called in the labels, by its name in lower case."""
    labelled = {name.casefold(): name for name in dataset.classes}
    if len(offered) == 1 == len(labelled):
        if offered[0].casefold() not in labelled:
            log.warning(f"{dataset.root}: taking its one class, {min(labelled.values())}, to be {offered[0]}")
        return {offered[0].casefold(): next(iter(labelled.values()))}
    names = {
        name.casefold(): labelled.get(name.casefold()) or renamed_class(name, chosen or {"*": name}) for name in offered
    }
    if labelled and offered and not set(labelled.values()) & set(names.values()):
        both = f"its classes ({', '.join(labelled.values())}) are none of those detected ({', '.join(offered)})"
        raise PlanformError(f"{dataset.root}: {both}; rename them with --classes OLD=NEW")
    return names


def evaluate(
    data: StrPath,
    model: StrPath | Detector | None = None,
    *,
    results: StrPath | None = None,
    split: str | None = None,
    classes: ClassChoice | None = None,
    match: Match = "auto",
    min_score: float = DEFAULT_SCORE,
    device: str = "cpu",
    plots: StrPath | None = None,
) -> Figures:
    """Score a model, or another tool's DOTA or COCO `results`, against a labelled folder.

    `plots` names a folder for curves, the confusion matrix and a sheet of the worst errors.
    """
    if model is not None and results is not None:
        raise PlanformError("give a model or results, not both")
    if match not in RULES:
        raise PlanformError(f"the match must be one of {', '.join(RULES)}, not '{match}'")
    if plots is not None:
        require_extra("matplotlib", "plots")
    whole = read_dataset(data)
    if not split and len(whole.splits) > 1:
        log.warning(f"{data}: scoring all its splits together ({', '.join(whole.splits)}); --split picks one")
    dataset = whole.split(split) if split else whole
    chosen = parse_classes(classes, whole.classes) if classes else {}
    dataset = dataset.with_classes(chosen) if chosen else dataset
    if results is None:
        detector = model if isinstance(model, Detector) else Detector(model or "overhead", device)
        names = _names_in_common(dataset, detector.manifest.classes, chosen)
        found = _detect(dataset.samples, detector)
    else:
        from planform.evaluation.foreign import read_results

        found, offered = read_results(Path(results), whole, dataset)
        names = _names_in_common(dataset, offered, chosen)
    if unscored := dataset.classes.keys() - set(names.values()):
        log.warning(f"{data}: not scored, since the detector has no such class: {', '.join(sorted(unscored))}")
        dataset = dataset.with_classes({name.casefold(): name for name in names.values() if name})
    found = [
        replace(one, labels=np.array([names[name.casefold()] for name in one.labels.tolist()], str)) for one in found
    ]
    found = [one if (one.labels != "").all() else one[one.labels != ""] for one in found]
    evaluation = Evaluation(dataset.samples, match_detections(dataset.samples, found, match), min_score)
    if plots is not None:
        from planform.evaluation import charts, errors_sheet

        charts.plot_precision_recall(evaluation, Path(plots) / "precision-recall.png")
        charts.plot_confusion(evaluation, Path(plots) / "confusion.png")
        errors_sheet.write_sheet(evaluation, Path(plots) / "worst.jpg")
    return evaluation.metrics
