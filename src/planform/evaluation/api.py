"""`planform.evaluate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from planform.datasets import Dataset, Sample, read_dataset
from planform.datasets.kinds import with_kinds
from planform.datasets.sample import ClassChoice, parse_classes
from planform.detection.detector import DEFAULT_SCORE, Detector
from planform.detection.search import Bands, band_numbers
from planform.detections import Detections
from planform.errors import PlanformError, require_extra
from planform.evaluation import charts, errors_sheet
from planform.evaluation.classes import names_in_common, with_roles_apart
from planform.evaluation.foreign import as_results_class_them, read_results
from planform.evaluation.matching import RULES, Match
from planform.evaluation.matching import match as match_detections
from planform.evaluation.metrics import Evaluation, Figures
from planform.files import StrPath, require_apart, require_writable
from planform.imagery.sources import files_read
from planform.progress import Progress

log = logging.getLogger(__name__)

LEAST_SCORE = 0.01  # Average precision needs the doubtful detections too.
_PLOTS = {
    "precision-recall.png": charts.plot_precision_recall,
    "confusion.png": charts.plot_confusion,
    "worst.jpg": errors_sheet.write_sheet,
}


def detected(samples: Sequence[Sample], detector: Detector) -> list[Detections]:
    """Down to the least score that average precision needs."""
    pictures = [sample.picture for sample in samples]
    results = []
    with Progress("detecting") as progress:
        for result in detector.detect_all(pictures, min_score=LEAST_SCORE, bands=samples[0].bands if samples else None):
            results.append(result)
            progress.update(len(results) / len(samples))
    return results


def evaluate_samples(samples: Sequence[Sample], detector: Detector, rule: Match = "auto") -> Evaluation:
    """Score a model against labels that use its own names for their classes."""
    return Evaluation(samples, match_detections(samples, detected(samples, detector), rule))


def evaluate(
    data: StrPath,
    model: StrPath | Detector | None = None,
    *,
    results: StrPath | None = None,
    split: str | None = None,
    classes: ClassChoice | None = None,
    kinds: StrPath | None = None,
    bands: Bands | None = None,
    match: Match = "auto",
    min_score: float = DEFAULT_SCORE,
    device: str = "cpu",
    plots: StrPath | None = None,
) -> Figures:
    """Score a model, or another tool's results, against labels, and return the figures.

    Args:
        data: A folder of labelled pictures.
        model: overhead (the default), photo, a model file, a run folder or a `Detector`.
        results: Score these instead of a model: a DOTA Task 1 file or folder, COCO JSON, or Ultralytics' own.
        split: Score only this split, such as val or test.
        classes: The classes to keep, and new names for them: "plane,A2=jet".
        kinds: A CSV that gives labelled aircraft their kinds or roles, against which roles are scored.
        bands: The red, green and blue bands, or one grey band, counted from 1.
        match: auto, iou, centre, or envelope for the IoU of upright envelopes.
        min_score: The least score that counts as found.
        device: cpu, cuda or cuda:N.
        plots: A folder for the curves, the confusion matrix and a sheet of the worst errors.
    """
    if model is not None and results is not None:
        raise PlanformError("give a model or results, not both")
    if match not in RULES:
        raise PlanformError(f"the match must be one of {', '.join(RULES)}, not '{match}'")
    whole = read_dataset(data).with_bands(band_numbers(bands))
    if plots is not None:
        _check_plots(Path(plots), whole)
    if not split and len(whole.splits) > 1:
        log.warning(f"{data}: scoring all its splits together ({', '.join(whole.splits)}); --split picks one")
    dataset = whole.split(split) if split else whole
    chosen = parse_classes(classes, whole.classes) if classes else {}
    dataset = dataset.with_classes(chosen) if chosen else dataset

    if results is None:
        detector = model if isinstance(model, Detector) else Detector(model or "overhead", device)
        dataset = with_roles_apart(dataset, detector.manifest)
        dataset = with_kinds([dataset], kinds)[0] if kinds else dataset
        names = names_in_common(dataset, detector.manifest.classes, chosen)
        found = detected(dataset.samples, detector)
    else:
        dataset = as_results_class_them(Path(results), dataset)
        found, offered = read_results(Path(results), whole, dataset)
        names = names_in_common(dataset, offered, chosen)
    if unscored := dataset.classes.keys() - set(names.values()):
        log.warning(f"{data}: not scored, since the detector has no such class: {', '.join(sorted(unscored))}")
        dataset = dataset.with_classes({name.casefold(): name for name in names.values() if name})

    found = [_renamed(one, names) for one in found]
    evaluation = Evaluation(dataset.samples, match_detections(dataset.samples, found, match), min_score)
    if plots is not None:
        for name, draw in _PLOTS.items():
            draw(evaluation, Path(plots) / name)
    return evaluation.metrics


def _renamed(found: Detections, names: dict[str, str]) -> Detections:
    """Under the labels' names, and without the classes that are not scored."""
    found = replace(found, labels=np.array([names[name.casefold()] for name in found.labels.tolist()], str))
    return found if (found.labels != "").all() else found[found.labels != ""]


def _check_plots(folder: Path, dataset: Dataset) -> None:
    require_extra("matplotlib", "plots")
    files = [folder / name for name in _PLOTS]
    for file in files:
        require_writable(file)
    require_apart(files, files_read([*(sample.picture for sample in dataset.samples), *dataset.unlabelled]))
