"""Labels that know less than the model does are completed by the inspector. The result is model-labelled."""

import numpy as np

from planform.arrays import Floats
from planform.finders.cascade import inspect
from planform.finders.finder import Found
from planform.geometry.boxes import Knows, quarter_turned, sizes, turn_between
from planform.geometry.codes import CODE_SIZE
from planform.runtimes.runtime import Runtime
from planform.training.store import Objects, Store

_LOOKS = 3
_OTHER_START = 135  # Degrees. Two series of looks must end in the same place from these different starts:
_AGREEING_DEGREES = 10
_MOST_SHIFT = 0.2  # From the label, in its sizes.
_SIZE_RATIOS = (0.65, 1.35)
_NEAR_A_DRAWN_EDGE = 20  # Degrees.
# A box that the inspector made can keep it from forgetting, but would also teach it its own errors.
_TRUST_IN_ITS_OWN = 0.15


def known_parts(objects: Objects) -> Floats:
    """[N, 10]: how far each number of the code can be learnt from a label."""
    known = np.repeat(objects.trust[:, None], CODE_SIZE, 1)
    known[:, 4:6] *= objects.knows[:, None] == Knows.NOSE
    return known


def complete(store: Store, runtime: Runtime) -> Floats:
    """A box with a nose for each label that has none, or NaN where the inspector is unsure: [G, 5]."""
    todo = np.flatnonzero((store.objects.knows < Knows.NOSE) & store.objects.wanted)
    labels = store.objects.keep(todo)
    pyramids = [store.pyramids[picture] for picture in labels.pictures]

    def settle(turn: float, mirror: bool) -> Found:
        found = Found(labels.boxes + np.array([0, 0, 0, 0, turn]))
        for _ in range(_LOOKS):
            found = inspect(runtime, pyramids, found.boxes, mirror)
        return found

    first = settle(0, mirror=False)
    second = settle(_OTHER_START, mirror=True)
    disagreement = turn_between(first.boxes[:, 4], second.boxes[:, 4])
    boxes = (first.boxes + second.boxes) / 2
    boxes[:, 4] = first.boxes[:, 4] + disagreement / 2

    ratios = sizes(boxes) / sizes(labels.boxes)
    sure = (np.minimum(first.logits, second.logits) > 0) & (np.abs(disagreement) < _AGREEING_DEGREES)
    sure &= np.linalg.norm(boxes[:, :2] - labels.boxes[:, :2], axis=1) < _MOST_SHIFT * sizes(labels.boxes)
    sure &= (ratios > _SIZE_RATIOS[0]) & (ratios < _SIZE_RATIOS[1])

    # A rectangle is kept as it was drawn, and only learns which of its edges is the nose.
    drawn = labels.knows == Knows.RECTANGLE
    quarters = np.round(turn_between(labels.boxes[:, 4], boxes[:, 4]) / 90).astype(int)
    nosed = quarter_turned(labels.boxes, quarters)
    sure &= ~drawn | (np.abs(turn_between(nosed[:, 4], boxes[:, 4])) < _NEAR_A_DRAWN_EDGE)

    completed = np.full_like(store.objects.boxes, np.nan)
    completed[todo[sure]] = np.where(drawn[:, None], nosed, boxes)[sure]
    return completed


def with_completed(objects: Objects, completed: Floats, classes: int) -> Objects:
    """A class takes the completions only if it has real noses, or if the inspector knew most of its objects."""
    done = ~np.isnan(completed[:, 0])
    for class_id, knows in enumerate(objects.known_of(classes)):
        members = objects.class_ids == class_id
        if knows < Knows.NOSE and done[members].sum() < members.sum() / 2:
            done[members] = False
    return objects._replace(
        boxes=np.where(done[:, None], completed, objects.boxes),
        knows=np.where(done, np.uint8(Knows.NOSE), objects.knows),
        trust=np.where(done & (objects.knows == Knows.UPRIGHT), _TRUST_IN_ITS_OWN, objects.trust),
    )


def as_taught(objects: Objects, knows: tuple[Knows, ...]) -> Objects:
    """A label that knows less than its class gives no box; one with no nose takes its long side as the axis."""
    sideways = (objects.knows < Knows.NOSE) & (objects.boxes[:, 3] > objects.boxes[:, 2])
    return objects.trusted_if_they_know(knows)._replace(boxes=quarter_turned(objects.boxes, sideways.astype(int)))
