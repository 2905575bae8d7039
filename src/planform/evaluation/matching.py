"""DOTA's rule: a detection takes the label it fits best; a difficult one is ignored, and a taken one is a miss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from planform.aircraft.kinds import role_of
from planform.arrays import Array, Flags, Floats, Ints
from planform.datasets import Sample
from planform.detections import Detections
from planform.geometry.boxes import Knows, envelopes, from_corners, sizes, upright_corners
from planform.geometry.overlap import quadrilateral_iou, touching_pairs

Match = Literal["auto", "iou", "centre", "envelope"]
RULES = ("auto", "iou", "centre", "envelope")


def _roles_of(part: Sample | Detections) -> Array:
    if isinstance(part, Detections):
        return part.role
    return np.array([""] * len(part.labels) if part.kinds is None else list(map(role_of, part.kinds.tolist())), object)


@dataclass(frozen=True)
class Instances:
    """Detections or labels, of all the pictures together."""

    pictures: Ints
    corners: Floats
    boxes: Floats
    labels: Array
    knows: Array
    roles: Array

    @classmethod
    def of(cls, parts: Sequence[Sample | Detections], order: Ints | slice = slice(None)) -> "Instances":
        """From one part for each picture."""
        corners = np.concatenate([part.corners for part in parts])[order]
        return cls(
            np.repeat(np.arange(len(parts)), [len(part.corners) for part in parts])[order],
            corners,
            from_corners(corners),
            np.concatenate([part.labels for part in parts])[order],
            np.concatenate([part.knows for part in parts])[order],
            np.concatenate([_roles_of(part) for part in parts])[order],
        )


@dataclass(frozen=True)
class Matches:
    """Detections are in order of falling score."""

    found: Instances
    scores: Floats
    truth: Instances
    difficult: Flags
    pairs: tuple[Ints, Ints, Floats]  # Detection, label and fit, for all that come near each other.
    by_centre: Flags  # For each label: whether its fit is by position, not IoU.
    has_roles: bool  # Whether the detections come from a model that gives them.

    def best(self, same_class: bool = True) -> tuple[Ints, Floats]:
        """Each detection's best label and fit; -1 and 0 if none is near."""
        found, truth, fits = self.pairs
        if same_class:
            fits = fits * (self.found.labels[found] == self.truth.labels[truth])
        labels, best_fits = np.full(len(self.scores), -1), np.zeros(len(self.scores))
        order = np.lexsort((truth, -fits, found))
        order = order[np.diff(found[order], prepend=-1) > 0]
        labels[found[order]], best_fits[found[order]] = truth[order], fits[order]
        return labels, best_fits

    def outcome(self, least_fit: float, best: tuple[Ints, Floats] | None = None) -> tuple[Flags, Flags]:
        """Which detections are hits, and which count at all."""
        labels, fits = best or self.best()
        near = np.flatnonzero(fits > least_fit)
        hits, counted = np.zeros(len(fits), bool), np.ones(len(fits), bool)
        hits[near[np.unique(labels[near], return_index=True)[1]]] = True
        counted[near] = ~self.difficult[labels[near]]
        return hits & counted, counted


def _closeness(found: Floats, truth: Floats) -> Floats:
    """Above 0.5 when the centres are within 0.3 of the label's size, and the sizes within a factor of two."""
    size = sizes(truth).clip(min=1e-9)
    ratio, distance = sizes(found) / size, np.linalg.norm(found[:, :2] - truth[:, :2], axis=1) / size
    return np.where((ratio > 0.5) & (ratio < 2), 1 - distance / 0.6, 0)


def match(samples: Sequence[Sample], results: Sequence[Detections], rule: Match = "auto") -> Matches:
    """An oriented box overlaps an upright label poorly however right it is, so `auto` compares those by centre."""
    scores = np.concatenate([result.scores for result in results])
    order = np.argsort(-scores, kind="stable")
    found, truth = Instances.of(results, order), Instances.of(samples)
    by_centre = np.full(len(truth.boxes), rule == "centre")
    if rule == "auto" and found.knows.any():
        by_centre = truth.knows == Knows.UPRIGHT

    # Pictures are laid side by side, for one search.
    apart = 4 * max(np.abs(found.corners).max(initial=1), np.abs(truth.corners).max(initial=1))
    reach = np.where(by_centre, sizes(truth.boxes) * 0.3, 0)[:, None] * [-1, -1, 1, 1]
    places = found.corners, upright_corners(envelopes(truth.corners) + reach)
    rows, columns = touching_pairs(
        *(c + t.pictures[:, None, None] * [apart, 0] for c, t in zip(places, (found, truth), strict=True))
    )
    boxes, outlines = found.boxes[rows], truth.corners[columns]
    if rule == "envelope":
        boxes, outlines = (
            from_corners(upright_corners(envelopes(found.corners[rows]))),
            upright_corners(envelopes(outlines)),
        )
    fits = np.where(by_centre[columns], _closeness(boxes, truth.boxes[columns]), quadrilateral_iou(boxes, outlines))
    difficult = np.concatenate([sample.difficult for sample in samples])
    has_roles = any("role" in result.columns for result in results)
    return Matches(found, scores[order], truth, difficult, (rows, columns, fits), by_centre, has_roles)
