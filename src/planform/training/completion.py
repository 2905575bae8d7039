"""Labels that know less than the model does are completed by the inspector. The result is model-labelled."""

import numpy as np

from planform.arrays import Floats
from planform.detection.cascade import inspect
from planform.detection.finder import Found, Runtime
from planform.geometry.boxes import Knows, quarter_turned, sizes, turn_between
from planform.training.store import Objects, Store


def complete(store: Store, runtime: Runtime) -> Floats:
    """A box with a nose for each label that has none, or NaN where the inspector is unsure: [G, 5]."""
    completed = np.full_like(store.objects.boxes, np.nan)
    todo = np.flatnonzero((store.objects.knows < Knows.NOSE) & (store.objects.class_ids >= 0))
    labels = store.objects.keep(todo)
    pyramids, size = [store.pyramids[picture] for picture in labels.pictures], sizes(labels.boxes)

    def settle(turn: float, mirror: bool) -> Found:
        found = Found(labels.boxes + np.array([0, 0, 0, 0, turn]))
        for _ in range(3):
            found = inspect(runtime, pyramids, found.boxes, mirror)
        return found

    first, second = settle(0, mirror=False), settle(135, mirror=True)
    sure = (np.minimum(first.logits, second.logits) > 0) & (
        np.abs(turn_between(first.boxes[:, 4], second.boxes[:, 4])) < 10
    )
    boxes = (first.boxes + second.boxes) / 2
    boxes[:, 4] = first.boxes[:, 4] + turn_between(first.boxes[:, 4], second.boxes[:, 4]) / 2
    sure &= np.linalg.norm(boxes[:, :2] - labels.boxes[:, :2], axis=1) < 0.2 * size
    sure &= (sizes(boxes) > 0.65 * size) & (sizes(boxes) < 1.35 * size)

    # A rectangle is kept as it was drawn, and only learns which of its edges is the nose.
    drawn = labels.knows == Knows.RECTANGLE
    nosed = quarter_turned(labels.boxes, np.round(turn_between(labels.boxes[:, 4], boxes[:, 4]) / 90).astype(int))
    sure &= ~drawn | (np.abs(turn_between(nosed[:, 4], boxes[:, 4])) < 20)
    completed[todo[sure]] = np.where(drawn[:, None], nosed, boxes)[sure]
    return completed


def with_completed(objects: Objects, completed: Floats, classes: int) -> Objects:
    """A class takes the completions only if it has real noses, or if the inspector knew most of its objects."""
    done, knows = ~np.isnan(completed[:, 0]), class_knows(objects, classes)
    for class_id in range(classes):
        members = objects.class_ids == class_id
        if knows[class_id] < Knows.NOSE and done[members].sum() < members.sum() / 2:
            done[members] = False
    boxes = np.where(done[:, None], completed, objects.boxes)
    # A box that the inspector made can keep it from forgetting, but would also teach it its own errors.
    trust = np.where(done & (objects.knows == Knows.UPRIGHT), 0.15, objects.trust)
    return objects._replace(boxes=boxes, knows=np.where(done, np.uint8(Knows.NOSE), objects.knows), trust=trust)


def class_knows(objects: Objects, classes: int) -> tuple[Knows, ...]:
    return tuple(Knows(objects.knows[objects.class_ids == class_id].max(initial=0)) for class_id in range(classes))


def as_taught(objects: Objects, knows: tuple[Knows, ...]) -> Objects:
    """A label that knows less than its class gives no box; one with no nose takes its long side as the axis."""
    trust = objects.trust * (objects.knows >= np.array(knows)[objects.class_ids]) * (objects.class_ids >= 0)
    sideways = (objects.knows < Knows.NOSE) & (objects.boxes[:, 3] > objects.boxes[:, 2])
    return objects._replace(boxes=quarter_turned(objects.boxes, sideways.astype(int)), trust=trust)
