"""Training the gate, the scout, then the inspector on the scout's mistakes, and then the namer."""

from dataclasses import replace
from functools import partial

import numpy as np

from planform.aircraft.kinds import HELICOPTER, KINDS, PLANE, are_all_aircraft
from planform.arrays import Floats, Ints
from planform.errors import PlanformError
from planform.geometry.boxes import Knows
from planform.model_file import WORKING_GSD, Manifest, Naming
from planform.models.cascade import GateBatch, ScoutBatch, gate_loss, inspector_loss, scout_loss
from planform.namers.overhead import names_kinds
from planform.runtimes.pytorch import TorchRuntime
from planform.training.augmentation.colour import recolour_overhead
from planform.training.augmentation.copies import damaged_copies, drawn_aprons
from planform.training.augmentation.crops import Cropper, Hardship, target_weights
from planform.training.augmentation.staging import staged_scenes
from planform.training.loop.fitting import Loop, Stage
from planform.training.recipes.cascade import completion, mining
from planform.training.recipes.cascade.chips import ChipSampler
from planform.training.recipes.cascade.gate import GATE_SIZES, gate_batch
from planform.training.recipes.cascade.heatmaps import SCOUT_SIZES, scout_batch
from planform.training.recipes.cascade.mining import Places
from planform.training.recipes.cascade.namer import class_sizes, train_class_namer, train_namer
from planform.training.settings import Settings
from planform.training.store import Store

# Shares of the budget.
_SCOUT_SHARE = 0.45  # Of the finder's.
_NAMER_SHARE = 0.25
_FIRST_INSPECTOR_SHARE = 0.05

_CHIPS_A_CROP = 4
_INSPECTOR_RATE = 0.6
_ROUNDS = 3
_TRAINING_BACKGROUND = 0.3
_GATE_BACKGROUND = 0.45

_MINING_BACKGROUND = 0.75
_STEPS_A_MINING_BATCH = 10
_CPU_STEPS_A_MINUTE = 600
_MOST_MINING_BATCHES = 1000
_MOST_FALSE_ALARMS = 150_000
_RANDOM_PLACES = 100_000
_FALSE_ALARM_WEIGHT = 3  # Of them all, beside 1 for the random places;
_ENOUGH_FALSE_ALARMS = 2000  # and less if there are fewer than these.
_BOOST_PER_ERROR = 40
_MOST_ERROR = 0.2  # The very hardest are often wrong labels.
_SURELY_UNLABELLED = 0.9


def plan(settings: Settings, manifest: Manifest, start: Manifest | None) -> Manifest:
    """The model that the settings ask for. It has a namer if kinds are given, or if its start's namer still fits."""
    # A start's gate is dropped if the finder is trained further, since it would shut out what is newly taught.
    keeps_gate = bool(start and start.gate and settings.namer_share == 1)
    manifest = replace(manifest, working_gsd=WORKING_GSD, gate=keeps_gate or bool(settings.gate_share))
    if start and settings.leaves_the_finder:
        manifest = replace(manifest, scout_threshold=start.scout_threshold, settled_iou=start.settled_iou)
    if settings.names_classes and start:
        return replace(manifest, knows=start.knows[:1] * len(manifest.classes), namer=Naming(manifest.classes))
    fixed_wing = [label for label in manifest.classes if label.casefold() != HELICOPTER]
    only_aircraft = are_all_aircraft(manifest.classes)
    if settings.kinds and not only_aircraft:
        raise PlanformError(f"kinds go with the classes plane and helicopter, not with {', '.join(manifest.classes)}")
    if not settings.kinds and (settings.namer_share or settings.teacher):
        raise PlanformError("the namer can be trained only with a file of kinds")

    inherited = start.namer if start and names_kinds(start) and settings.keeps_namer and only_aircraft else None
    if not inherited and not settings.kinds:
        return manifest
    helicopter = [label for label in manifest.classes if label not in fixed_wing]
    labels = (*fixed_wing, PLANE)[0], (*helicopter, HELICOPTER)[0]  # As the data spells them.
    return replace(manifest, classes=labels, knows=(Knows.NOSE,) * 2, namer=inherited or Naming(KINDS))


def train(loop: Loop, store: Store, manifest: Manifest, start: Manifest | None) -> Manifest:
    """Returns the manifest with what the model has come to know."""
    settings = loop.settings
    class_ids = store.objects.class_ids
    if manifest.namer:
        store.objects = store.objects.of_one_class()
    has_upright_labels = np.isin(
        np.arange(len(store.pyramids)), store.objects.pictures[store.objects.knows == Knows.UPRIGHT]
    )
    knows = _prepare_labels(loop, store, manifest.finder_classes, start is not None and Knows.NOSE in start.knows)
    if settings.names_classes and manifest.namer:
        classes = len(manifest.classes)
        train_class_namer(loop, store, class_ids, classes, not (start and start.namer), _hardship(loop))
        sizes = class_sizes(store, TorchRuntime(loop.networks, loop.device), class_ids, classes)
        return replace(manifest, namer=replace(manifest.namer, sizes=sizes))
    _add_made_pictures(loop, store, only_aircraft=knows == (Knows.NOSE,))

    if settings.gate_share:
        _train_gate(loop, store, settings.gate_share)
    default_share = _NAMER_SHARE if settings.kinds else 0
    namer_share = default_share if settings.namer_share is None else settings.namer_share
    if not settings.leaves_the_finder:
        scout_share = (1 - namer_share) * (_SCOUT_SHARE if settings.finder_share is None else settings.finder_share)
        _train_scout(loop, store, scout_share)
        may_lack_labels = np.flatnonzero(has_upright_labels & (not settings.labels_complete))
        _train_inspector(loop, store, (1 - namer_share - scout_share) / (1 - scout_share), may_lack_labels)
    if namer_share and settings.gate_share != 1:
        train_namer(loop, store, is_new=not (start and start.namer), hardship=_hardship(loop))
    return replace(manifest, knows=knows * len(manifest.classes) if manifest.namer else knows)


def _prepare_labels(loop: Loop, store: Store, classes: int, start_knows_noses: bool) -> tuple[Knows, ...]:
    """Complete the labels that lack a nose, if anything can teach one. Returns what each class then knows."""
    labels = store.objects
    has_nose = labels.knows[labels.wanted] == Knows.NOSE
    if not has_nose.all() and (start_knows_noses or has_nose.any()):
        if not start_knows_noses:
            store.objects = completion.as_taught(labels, labels.known_of(classes))
            anywhere = Places.of_table(mining.random_background(store, _RANDOM_PLACES // 5, loop.settings.seed))
            sampler = ChipSampler(store, target_weights(store), anywhere, np.ones(len(anywhere.pictures)))
            _fit_inspector(loop, "first inspector", sampler, _FIRST_INSPECTOR_SHARE, rates=(1, 0))
        runtime = TorchRuntime(loop.networks, loop.device)
        completed = loop.remember("completed", lambda: completion.complete(store, runtime))
        labels = completion.with_completed(labels, completed, classes)
    knows = labels.known_of(classes)
    store.objects = completion.as_taught(labels, knows)
    return knows


def _add_made_pictures(loop: Loop, store: Store, only_aircraft: bool) -> None:
    """Each maker draws on the real pictures alone, so all are set up before any is added."""
    settings = loop.settings
    makers = [damaged_copies(store, settings.copies, settings.seed)]
    if only_aircraft:
        makers.append(drawn_aprons(settings.drawn, settings.seed))
    if only_aircraft and settings.staged:
        makers.append(staged_scenes(store, settings.staged, settings.seed))
    for maker in makers:
        store.add_made(maker, loop.each)


def _hardship(loop: Loop) -> Hardship:
    return Hardship(loop.settings.coarse, loop.settings.clutter)


def _cropper(loop: Loop, store: Store, background: float) -> Cropper:
    return Cropper(store, loop.settings.side or 256, SCOUT_SIZES, background, _hardship(loop))


def _train_gate(loop: Loop, store: Store, share: float) -> None:
    cropper = Cropper(store, loop.settings.side or 256, GATE_SIZES, _GATE_BACKGROUND, _hardship(loop))

    def make_batch(rng: np.random.Generator) -> GateBatch:
        return gate_batch(cropper(rng, loop.settings.batch))

    loop.fit(Stage("gate", loop.networks["gate"], make_batch, recolour_overhead, gate_loss, share))


def _train_scout(loop: Loop, store: Store, share: float) -> None:
    cropper = _cropper(loop, store, _TRAINING_BACKGROUND)

    def make_batch(rng: np.random.Generator) -> ScoutBatch:
        return scout_batch(cropper(rng, loop.settings.batch))

    loop.fit(Stage("scout", loop.networks["scout"], make_batch, recolour_overhead, scout_loss, share))


def _fit_inspector(loop: Loop, name: str, sampler: ChipSampler, share: float, rates: tuple[float, float]) -> None:
    batches = partial(sampler, count=loop.settings.batch * _CHIPS_A_CROP)
    scaled = rates[0] * _INSPECTOR_RATE, rates[1] * _INSPECTOR_RATE
    loop.fit(Stage(name, loop.networks["inspector"], batches, recolour_overhead, inspector_loss, share, scaled))


def _mine(loop: Loop, store: Store) -> Floats:
    steps = loop.settings.steps or round((loop.settings.minutes or 0) * _CPU_STEPS_A_MINUTE)
    batches = int(np.clip(steps // _STEPS_A_MINING_BATCH, 1, _MOST_MINING_BATCHES))
    cropper = _cropper(loop, store, _MINING_BACKGROUND)
    return mining.scout_false_alarms(loop, store, cropper, batches)[:_MOST_FALSE_ALARMS]


def _errors(loop: Loop, store: Store, alarms: Places) -> Floats:
    """How wrong the inspector now is about each label, and then about each false alarm."""
    runtime = TorchRuntime(loop.networks, loop.device)
    of_labels = mining.inspector_scores(store, runtime, store.objects.pictures, store.objects.boxes)
    return np.concatenate([1 - of_labels, mining.inspector_scores(store, runtime, alarms.pictures, alarms.boxes)])


def _train_inspector(loop: Loop, store: Store, share: float, may_lack_labels: Ints) -> None:
    """In rounds, between which every label and false alarm is weighed again by how wrong the inspector still is."""
    settings = loop.settings
    mined = loop.remember("false alarms", lambda: _mine(loop, store))
    anywhere = mining.random_background(store, _RANDOM_PLACES, settings.seed)
    alarms = Places.of_table(mined)
    background = Places.of_table(np.vstack([mined, anywhere]))
    labels = len(store.objects.boxes)

    for done in range(_ROUNDS):
        errors = np.zeros(labels + len(mined))
        if done or len(may_lack_labels):
            errors = loop.remember(f"doubts {done}", lambda: _errors(loop, store, alarms))
        label_boost, alarm_boost = np.split(1 + _BOOST_PER_ERROR * errors.clip(max=_MOST_ERROR), [labels])
        alarm_boost[np.isin(alarms.pictures, may_lack_labels) & (errors[labels:] > _SURELY_UNLABELLED)] = 0
        alarm_weights = alarm_boost * _FALSE_ALARM_WEIGHT / max(alarm_boost.sum(), _ENOUGH_FALSE_ALARMS)
        weights = np.concatenate([alarm_weights, np.full(len(anywhere), 1 / len(anywhere))])
        sampler = ChipSampler(store, target_weights(store) * label_boost, background, weights, _hardship(loop))

        of_what_is_left = share / (_ROUNDS - done * share)
        rates = 1 - done / _ROUNDS, 1 - (done + 1) / _ROUNDS
        _fit_inspector(loop, f"inspector {done + 1}", sampler, of_what_is_left, rates)
