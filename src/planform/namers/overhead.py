"""The namer of `overhead`: a small network tells the kinds apart, and a table of sizes gives the likely types."""

import logging

import numpy as np

from planform.aircraft.kinds import HELICOPTER, KIND_HAS_ROLE, KINDS, ROLES
from planform.aircraft.size_classes import letters_of, size_classes
from planform.aircraft.types import TypeTable, bundled_types, in_parts, summed_by
from planform.arrays import Array, Flags, Floats
from planform.chances import softmax
from planform.detections import Detections
from planform.finders.finder import Found
from planform.geometry.boxes import Knows, sizes
from planform.imagery.scene import Scene
from planform.model_file import Manifest
from planform.namers.chips import chip_logits
from planform.runtimes.runtime import Runtime

log = logging.getLogger(__name__)

_LEAST_ROLE_SCORE = 0.35
_FEW_PIXELS = 16  # An aircraft shorter and narrower than this gets no type, and a role only if that is
_LEAST_BLURRED_ROLE_SCORE = 0.8  # this likely.
_LEAST_TYPE_SCORE = 0.1
_LEAST_ALTERNATIVE = 0.05
_MOST_ALTERNATIVES = 3

# A scene's scale is doubted if it has so many sure aircraft, and no more than this share of them fit a type.
_ENOUGH_TO_DOUBT = 4
_SURE_AIRCRAFT = 0.5
_FEW_FIT = 0.3

_HELICOPTER = KINDS.index(HELICOPTER)


def names_kinds(manifest: Manifest) -> bool:
    """Whether a model has this namer, and so gives roles and types."""
    return manifest.namer is not None and manifest.namer.classes == KINDS


class OverheadNamer:
    """Gives the label, `plane` or `helicopter`, and the columns for role and type."""

    def __init__(self, runtime: Runtime, manifest: Manifest) -> None:
        assert manifest.namer is not None
        self._runtime = runtime
        self._temperature = manifest.namer.temperature

    def look(self, scene: Scene, found: Found) -> Found:
        """The aircraft with the chances of their kinds. Helicopters are of the second class."""
        chances = softmax(chip_logits(self._runtime, scene, found.boxes) / self._temperature)
        return found._replace(class_ids=(chances[:, _HELICOPTER] > 0.5).astype(int), chances=chances)

    def describe(self, detections: Detections, chances: Floats | None, types: TypeTable | None) -> Detections:
        """With role, role_score, type, type_score, type_alternatives and size_class."""
        chances = np.zeros((0, len(KINDS))) if chances is None else chances
        role_chances = chances @ KIND_HAS_ROLE
        columns = _no_types(detections)
        measured = (chances[:, _HELICOPTER] <= 0.5) & (detections.knows == Knows.NOSE)
        if (gsd := detections.scene.gsd) and measured.any():
            planes = detections[measured]
            is_plane = 1 - chances[measured, _HELICOPTER, None]
            kind_chances = chances[measured] * (np.arange(len(KINDS)) != _HELICOPTER)
            by_size_too, fit = _roles_by_size(planes, gsd, kind_chances)
            if _scale_holds(planes, gsd, fit):
                role_chances[measured] = by_size_too * is_plane
                for name, values in _types(planes, gsd, kind_chances, types or bundled_types()).items():
                    columns[name][measured] = values
        return detections.with_columns(_roles(detections, role_chances) | columns)


def _roles(detections: Detections, role_chances: Floats) -> dict[str, Array]:
    scores = role_chances.max(1)
    blurred = sizes(detections.boxes) < _FEW_PIXELS
    given = scores >= np.where(blurred, _LEAST_BLURRED_ROLE_SCORE, _LEAST_ROLE_SCORE)
    return {
        "role": np.where(given, np.array(ROLES)[role_chances.argmax(1)], ""),
        "role_score": np.where(given, scores.round(4), np.nan),
    }


def _roles_by_size(planes: Detections, gsd: float, kind_chances: Floats) -> tuple[Floats, Flags]:
    """The roles' chances once sizes are weighed in, and which aircraft fit a type.

    This uses the bundled table whatever the user's is, since a short list says nothing of what else exists.
    """
    table = bundled_types()
    role_of_row = KIND_HAS_ROLE[table.looks.argmax(1)]
    guesses = [table.guess(planes.extent_m[part], gsd, kind_chances[part]) for part in in_parts(len(planes))]
    role_chances = np.concatenate([rows @ role_of_row + unlisted @ KIND_HAS_ROLE for rows, unlisted in guesses])
    return role_chances, np.concatenate([unlisted.sum(1) < 0.5 for _, unlisted in guesses])


def _scale_holds(planes: Detections, gsd: float, fit: Flags) -> bool:
    """Warns if it does not."""
    fit = fit[planes.scores >= _SURE_AIRCRAFT]
    if len(fit) < _ENOUGH_TO_DOUBT or fit.mean() > _FEW_FIT:
        return True
    evidence = f"at {gsd:.3g} m a pixel, {fit.sum()} of its {len(fit)} aircraft fit a known type"
    log.warning(f"{planes.source}: its scale looks wrong: {evidence}, so none is given one")
    return False


def _no_types(detections: Detections) -> dict[str, Array]:
    count = len(detections)
    return {
        "type": np.full(count, "", object),
        "type_score": np.full(count, np.nan),
        "type_alternatives": np.full(count, "", object),
        "size_class": letters_of(detections.wingspan_m).astype(object),
    }


def _types(planes: Detections, gsd: float, kind_chances: Floats, table: TypeTable) -> dict[str, Array]:
    columns = _no_types(planes)
    sharp = sizes(planes.boxes) >= _FEW_PIXELS
    for part in in_parts(len(planes)):
        guesses = table.guess(planes.extent_m[part], gsd, kind_chances[part])
        columns["size_class"][part] = size_classes(planes.extent_m[part, 1], table, guesses)
        names, chances = summed_by(table.names, guesses.rows)
        ranked = np.argsort(-chances, axis=1)[:, : 1 + _MOST_ALTERNATIVES]
        for index, (own, (best, *others)) in enumerate(zip(chances, ranked, strict=True), part.start):
            if sharp[index] and own[best] >= _LEAST_TYPE_SCORE:
                columns["type"][index] = str(names[best])
                columns["type_score"][index] = round(own[best], 4)
                columns["type_alternatives"][index] = "; ".join(
                    names[i] for i in others if own[i] >= _LEAST_ALTERNATIVE
                )
    return columns
