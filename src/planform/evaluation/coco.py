"""COCO's mean average precision for upright boxes, with difficult labels in the place of its crowds."""

import numpy as np

from planform.arrays import Flags, Floats
from planform.evaluation.matching import Matches
from planform.geometry.boxes import envelopes

_IOUS, _RECALLS, _MOST_A_PICTURE = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101), 100


def _overlaps(found: Floats, truth: Floats, crowd: Flags) -> Floats:
    sides = np.minimum(found[:, 2:], truth[:, 2:]) - np.maximum(found[:, :2], truth[:, :2])
    shared = sides.clip(min=0).prod(1)
    own, other = ((bounds[:, 2:] - bounds[:, :2]).prod(1) for bounds in (found, truth))
    return np.asarray(shared / np.where(crowd, own, own + other - shared).clip(min=1e-12))


def coco_average_precision(matches: Matches) -> dict[str, float]:
    """Unlike DOTA's rule, a detection whose best label is taken may have its next best."""
    found, truth, crowd = matches.found, matches.truth, matches.difficult
    grouped = np.lexsort((found.labels, found.pictures))
    new_group = np.diff(found.pictures[grouped], prepend=-1).astype(bool) | (
        found.labels[grouped] != np.roll(found.labels[grouped], 1)
    )
    places = np.arange(len(grouped))
    allowed = np.zeros(len(grouped), bool)
    allowed[grouped] = places - np.maximum.accumulate(places * new_group) < _MOST_A_PICTURE

    rows, columns, _ = matches.pairs
    ious = _overlaps(envelopes(found.corners[rows]), envelopes(truth.corners[columns]), crowd[columns])
    order = np.lexsort((-ious, crowd[columns], rows))
    order = order[(allowed[rows] & (found.labels[rows] == truth.labels[columns]))[order]]
    names, table = np.unique(truth.labels[~crowd]), []
    for least in _IOUS:
        partner, taken, close = np.full(len(allowed), -1), set(), order[ious[order] >= least]
        for row, column in zip(rows[close].tolist(), columns[close].tolist(), strict=True):
            if partner[row] < 0 and (column not in taken or crowd[column]):
                partner[row] = column
                taken.add(column)
        counted = allowed & ~((partner >= 0) & crowd[partner])
        for name in names:
            hits = (partner >= 0)[counted & (found.labels == name)].cumsum()
            envelope = np.maximum.accumulate(np.append(hits / np.arange(1, len(hits) + 1), 0)[::-1])[::-1]
            table.append(envelope[np.searchsorted(hits / (~crowd & (truth.labels == name)).sum(), _RECALLS)].mean())
    by_iou = np.reshape(table, (len(_IOUS), -1)).mean(1)
    return {"coco_map": float(by_iou.mean()), "coco_ap50": float(by_iou[0]), "coco_ap75": float(by_iou[5])}
