"""Training the scout, and then the inspector on the scout's mistakes."""

from functools import partial

import numpy as np

from planform.arrays import Floats
from planform.detection.pytorch import TorchRuntime
from planform.geometry.boxes import Knows
from planform.models.cascade import inspector_loss, scout_loss
from planform.training import completion, mining
from planform.training.cascade_batches import SCOUT_SIZES, ChipSampler, scout_batch
from planform.training.crops import Cropper, add_copies, add_drawn, target_weights
from planform.training.loop import Loop, Stage
from planform.training.store import Store

_CHIPS_A_CROP, _ROUNDS = 4, 3
_INSPECTOR_RATE = 0.6
_CPU_STEPS_A_MINUTE = 600
_MOST_FALSE_ALARMS = 150_000


def train_cascade(loop: Loop, store: Store, classes: int, start_knows_noses: bool) -> tuple[Knows, ...]:
    """Returns what the model knows of each class."""
    settings, runtime = loop.settings, TorchRuntime(loop.networks, loop.device)

    def fit_inspector(name: str, sampler: ChipSampler, share: float, rates: tuple[float, float]) -> None:
        batches = partial(sampler, count=settings.batch * _CHIPS_A_CROP)
        scaled = rates[0] * _INSPECTOR_RATE, rates[1] * _INSPECTOR_RATE
        loop.fit(Stage(name, loop.networks["inspector"], batches, inspector_loss, share, scaled))

    labels = store.objects
    has_nose = labels.knows[labels.class_ids >= 0] == Knows.NOSE
    if not has_nose.all() and (start_knows_noses or has_nose.any()):
        if not start_knows_noses:
            store.objects = completion.as_taught(labels, completion.class_knows(labels, classes))
            background = mining.random_background(store, 20_000, settings.seed)
            sampler = ChipSampler(store, target_weights(labels), background, np.ones(len(background)))
            fit_inspector("first inspector", sampler, 0.05, (1, 0))
        labels = completion.with_completed(
            labels, loop.remember("completed", lambda: completion.complete(store, runtime)), classes
        )
    knows = completion.class_knows(labels, classes)
    store.objects = completion.as_taught(labels, knows)
    add_copies(store, settings.copies, settings.seed)
    add_drawn(store, settings.drawn if knows == (Knows.NOSE,) else 0, settings.seed)

    side = settings.side or 256
    cropper = Cropper(store, side, SCOUT_SIZES, background=0.3)
    share = 0.45 if settings.finder_share is None else settings.finder_share
    loop.fit(
        Stage("scout", loop.networks["scout"], lambda rng: scout_batch(cropper(rng, settings.batch)), scout_loss, share)
    )

    def mine() -> Floats:
        budget = settings.steps or round((settings.minutes or 0) * _CPU_STEPS_A_MINUTE)
        batches = min(max(budget // 10, 1), 1000)
        return mining.scout_false_alarms(loop, store, Cropper(store, side, SCOUT_SIZES, 0.75), batches)[
            :_MOST_FALSE_ALARMS
        ]

    mined, anywhere = loop.remember("false alarms", mine), mining.random_background(store, 100_000, settings.seed)
    objects, background = store.objects, np.vstack([mined, anywhere])

    def doubts() -> Floats:
        """How wrong the inspector now is about each label, and then about each false alarm."""
        pictures = np.concatenate([objects.pictures, mined[:, 0].astype(int)])
        scores = mining.inspector_scores(
            store, runtime, pictures, np.vstack([objects.boxes, mined[:, [1, 2, 3, 3, 4]]])
        )
        return np.abs(scores - (np.arange(len(scores)) < len(objects.boxes)))

    for done in range(_ROUNDS):
        doubt = loop.remember(f"doubts {done}", doubts) if done else np.zeros(len(objects.boxes) + len(mined))
        # Capped, since the very hardest are often wrong labels.
        label_boost, alarm_boost = np.split(1 + 40 * doubt.clip(max=0.2), [len(objects.boxes)])
        mined_weights = alarm_boost * 3 / max(alarm_boost.sum(), 2000)
        weights = np.concatenate([mined_weights, np.full(len(anywhere), 1 / len(anywhere))])
        sampler = ChipSampler(store, target_weights(objects) * label_boost, background, weights)
        rates = 1 - done / _ROUNDS, 1 - (done + 1) / _ROUNDS
        fit_inspector(f"inspector {done + 1}", sampler, 1 / (_ROUNDS - done), rates)
    return knows
