"""The figures that follow from matched detections."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from planform.arrays import Flags, Floats
from planform.datasets import Sample
from planform.evaluation.coco import coco_average_precision
from planform.evaluation.matching import Matches
from planform.geometry.boxes import Knows, sizes, turn_between

Figures = dict[str, Any]
NOTHING = "(nothing)"
_IOUS = [percent / 100 for percent in range(50, 100, 5)]
_SIZE_BANDS = (0, 18, 32, 64, 128, 256, np.inf)


def precision_and_recall(hits: Flags, total: int) -> tuple[Floats, Floats]:
    """After each of a ranked list of detections, where `total` objects are labelled."""
    return hits.cumsum() / np.arange(1, len(hits) + 1), hits.cumsum() / max(total, 1)


def average_precision(hits: Flags, total: int) -> float:
    """The area under the precision envelope."""
    precision, _ = precision_and_recall(hits, total)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / total)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    return round(float(value), 4) if isinstance(value, float) else value


@dataclass(frozen=True)
class Evaluation:
    """Detections matched to labels, and the figures that follow."""

    samples: Sequence[Sample]
    matches: Matches
    threshold: float = 0.5

    @cached_property
    def classes(self) -> list[str]:
        """Every class that is labelled or found."""
        return sorted({*self.matches.truth.labels.tolist(), *self.matches.found.labels.tolist()})

    @cached_property
    def _best(self) -> tuple[Any, Floats]:
        return self.matches.best()

    @cached_property
    def _outcomes(self) -> list[tuple[Flags, Flags]]:
        return [self.matches.outcome(least, self._best) for least in _IOUS]

    @cached_property
    def _right(self) -> Flags:
        return self._outcomes[0][0] & (self.matches.scores >= self.threshold)

    @cached_property
    def false_alarms(self) -> Flags:
        """For each detection."""
        hits, counted = self._outcomes[0]
        return counted & ~hits & (self.matches.scores >= self.threshold)

    @cached_property
    def missed(self) -> Flags:
        """For each label."""
        missed = ~self.matches.difficult
        missed[self._best[0][self._right]] = False
        return missed

    def ranked(self, name: str | None, level: int = 0) -> tuple[Flags, int]:
        """Hits in order of score, and the number of labels, for one class or for all together."""
        found, truth = self.matches.found.labels, self.matches.truth.labels
        hits, counted = self._outcomes[level]
        wanted = ~self.matches.difficult & (True if name is None else truth == name)
        return hits[counted & (True if name is None else found == name)], int(wanted.sum())

    def _counts(self, name: str | None) -> Figures:
        own = True if name is None else self.matches.found.labels == name
        right, wrong = int((self._right & own).sum()), int((self.false_alarms & own).sum())
        hits, total = self.ranked(name)
        f1_at_each_score = 2 * hits.cumsum() / (np.arange(1, len(hits) + 1) + total)
        return {
            "objects": total,
            "false_alarms": wrong,
            "missed": total - right,
            "precision": _ratio(right, right + wrong),
            "recall": _ratio(right, total),
            "f1": 2 * right / (right + wrong + total) if total else None,
            "best_f1": float(f1_at_each_score.max(initial=0)) if total else None,
        }

    def _precisions(self, name: str) -> Figures:
        hits, total = self.ranked(name)
        if not total:
            return {}
        precision, recall = precision_and_recall(hits, total)
        eleven = [precision[recall >= tenth / 10].max(initial=0) for tenth in range(11)]
        figures = {"ap50": average_precision(hits, total), "ap50_11_point": float(np.mean(eleven))}
        if self.matches.by_centre.any():  # A stricter IoU means nothing there.
            return figures
        each = [average_precision(*self.ranked(name, level)) for level in range(len(_IOUS))]
        return figures | {"ap75": each[5], "ap50_95": float(np.mean(each))}

    def _measurements(self) -> Figures:
        """Errors of heading and size, using no more than both sides know."""
        found, truth, labels = self.matches.found, self.matches.truth, self._best[0][self._right]
        ours, theirs = found.boxes[self._right], truth.boxes[labels]
        knows = np.minimum(found.knows[self._right], truth.knows[labels])
        nosed, figures = knows == Knows.NOSE, Figures()
        if nosed.any():
            turn = np.abs(turn_between(ours[nosed, 4], theirs[nosed, 4]))
            figures |= {"heading_within_15": float(np.mean(turn < 15)), "heading_median_deg": float(np.median(turn))}
        if knows.any():
            sides = [
                np.where(nosed[:, None], boxes[:, 2:4], np.sort(boxes[:, 2:4]))[knows > 0] for boxes in (ours, theirs)
            ]
            figures["size_median_error"] = float(np.median(np.abs(sides[0] / sides[1] - 1)))
        return figures

    def _by_size(self) -> Figures:
        truth, found, bands = sizes(self.matches.truth.boxes), sizes(self.matches.found.boxes), {}
        for low, high in pairwise(_SIZE_BANDS):
            wanted = ~self.matches.difficult & (truth >= low) & (truth < high)
            total, missed = int(wanted.sum()), int(self.missed[wanted].sum())
            bands[f"{low}-{high}" if high < np.inf else f"{low}+"] = {
                "objects": total,
                "missed": missed,
                "recall": _ratio(total - missed, total),
                "false_alarms": int((self.false_alarms & (found >= low) & (found < high)).sum()),
            }
        return bands

    def _confusion(self) -> Figures:
        """Counts by true class and then by given class, with classes ignored in matching."""
        matches, best = self.matches, self.matches.best(same_class=False)
        hits, counted = (flags & (matches.scores >= self.threshold) for flags in matches.outcome(0.5, best))
        unseen = ~matches.difficult
        unseen[best[0][hits]] = False
        cells = Counter(
            zip(matches.truth.labels[best[0][hits]].tolist(), matches.found.labels[hits].tolist(), strict=True)
        )
        cells.update((NOTHING, name) for name in matches.found.labels[counted & ~hits].tolist())
        cells.update((name, NOTHING) for name in matches.truth.labels[unseen].tolist())
        names = [*self.classes, NOTHING]
        return {true: {given: cells[true, given] for given in names} for true in names}

    def _roles(self) -> Figures:
        """Over the aircraft that were found and whose labels have a role. An empty role counts as wrong."""
        matches = self.matches
        best = matches.best(same_class=False)
        hits = matches.outcome(0.5, best)[0] & (matches.scores >= self.threshold)
        pairs = zip(matches.truth.roles[best[0][hits]].tolist(), matches.found.roles[hits].tolist(), strict=True)
        cells = Counter((true, given or NOTHING) for true, given in pairs if true)
        if not matches.has_roles or not cells:
            return {}
        labelled = sorted({true for true, _ in cells})
        given = sorted({*labelled, *(role for _, role in cells)})
        return {
            "role_accuracy": sum(cells[role, role] for role in labelled) / cells.total(),
            "role_confusion": {true: {role: cells[true, role] for role in given} for true in labelled},
        }

    @cached_property
    def metrics(self) -> Figures:
        """Counts pool the classes; each AP is the mean over the classes that have labels."""
        precisions = {name: self._precisions(name) for name in self.classes}
        scored = [figures for figures in precisions.values() if figures]
        means = {key: float(np.mean([figures[key] for figures in scored])) for key in (scored[0] if scored else ())}
        upright = scored and len(self.matches.scores) and not self.matches.found.knows.any()
        metrics: Figures = _rounded(
            {"images": len(self.samples), "threshold": self.threshold}
            | {"match": "centre" if self.matches.by_centre.any() else "iou"}
            | self._counts(None)
            | means
            | (coco_average_precision(self.matches) if upright else {})
            | self._measurements()
            | self._roles()
            | {"classes": {name: self._counts(name) | precisions[name] for name in self.classes}}
            | {"sizes": self._by_size(), "confusion": self._confusion()}
        )
        return metrics

    @property
    def summary(self) -> str:
        """The main figures, in a line."""
        names = {
            "f1": "F1",
            "ap50": "AP50",
            "role_accuracy": "roles right",
            "missed": "missed",
            "false_alarms": "false alarms",
        }
        return ", ".join(
            f"{title} {self.metrics[key]}" for key, title in names.items() if self.metrics.get(key) is not None
        )
