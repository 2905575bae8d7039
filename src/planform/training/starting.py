"""What a run takes from the model that it starts from, which is decided by trying that model on the labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from planform.aircraft.kinds import are_all_aircraft
from planform.datasets import Sample
from planform.evaluation.matching import Matches, match
from planform.families import family_of
from planform.families.family import Options
from planform.families.networks import build_networks, state_of
from planform.geometry.boxes import Knows, turn_between
from planform.model_file import Manifest, Model
from planform.training.data import RunData
from planform.training.validation import detector_of, some_of

log = logging.getLogger(__name__)

_TRIED_PIXELS = 60_000_000
_FINDS_THEM = 0.85  # The share of the labelled objects, and
_FINDS_EACH_CLASS = 0.5  # of each class that has
_ENOUGH = 5  # so many.
_SAME_NOSE_DEGREES = 45
_CHOSEN_BY_THE_USER = ("finder_share", "namer_share", "gate_share", "kinds", "teacher", "adviser")


def has_the_classes(start: Manifest, classes: Sequence[str]) -> bool:
    """Whether a model already gives all these labels, in any case or, for aircraft, in any usual spelling."""
    own = {name.casefold() for name in start.classes}
    return {name.casefold() for name in classes} <= own or (
        are_all_aircraft(classes) and are_all_aircraft(start.classes)
    )


def _tried(start: Model, samples: Sequence[Sample], device: torch.device) -> Matches:
    labelled = some_of([sample for sample in samples if not sample.difficult.all()], _TRIED_PIXELS)
    results = detector_of(start, device).detect_all([sample.picture for sample in labelled], bands=labelled[0].bands)
    return match(labelled, list(results), "centre")


def options_for(start: Model, data: RunData, given: Options, device: torch.device) -> Options:
    """Options that follow from how the starting model does on the training pictures."""
    matches = _tried(start, data.training, device)
    best = matches.best(same_class=False)
    hits = matches.outcome(0.5, best)[0]
    truth, labels = matches.truth, best[0][hits]
    options = {}

    nosed = (truth.knows[labels] == Knows.NOSE) & (matches.found.knows[hits] == Knows.NOSE)
    agree = np.abs(turn_between(matches.found.boxes[hits, 4], truth.boxes[labels, 4]))[nosed] < _SAME_NOSE_DEGREES
    if "noses" not in given and len(agree) >= _ENOUGH and agree.mean() < 0.5:
        log.warning(
            f"{agree.sum()} of {len(agree)} labels start at the nose, so none is taken to; --noses says that they do"
        )
        options["noses"] = False

    namer_alone = family_of(start).namer_alone(start.manifest)
    is_open = namer_alone and not given.keys() & set(_CHOSEN_BY_THE_USER)
    if not is_open or len(data.classes) < 2 or has_the_classes(start.manifest, data.classes):
        return options
    found = np.isin(np.arange(len(truth.labels)), labels)[~matches.difficult]
    of_each = [found[truth.labels[~matches.difficult] == name] for name in data.classes]
    finds_each = all(own.mean() >= _FINDS_EACH_CLASS for own in of_each if len(own) >= _ENOUGH)
    finds_them = found.mean() >= _FINDS_THEM and finds_each
    what = "only a namer is trained" if finds_them else "its finder is trained too"
    log.info(f"{given['start']} finds {found.sum()} of {len(found)} labelled objects, so {what}")
    if finds_them:
        budget_given = {"steps"} if "minutes" in given else set()
        options |= {name: value for name, value in namer_alone.items() if name not in given.keys() | budget_given}
    return options


def _named_classes(manifest: Manifest) -> tuple[str, ...]:
    return manifest.namer.classes if manifest.namer else manifest.classes


def _class_tensors(networks: nn.Module, manifest: Manifest) -> set[str]:
    """The weights that have rows for the classes are those that grow when a class is added."""
    namer = manifest.namer and replace(manifest.namer, classes=(*manifest.namer.classes, ""))
    wider = replace(manifest, classes=(*manifest.classes, ""), knows=(*manifest.knows, Knows.UPRIGHT), namer=namer)
    grown = build_networks(wider).state_dict()
    return {name for name, value in networks.state_dict().items() if value.shape != grown[name].shape}


def _by_name(fresh: Tensor, names: Sequence[str], old: Tensor, old_names: Sequence[str]) -> Tensor:
    """Rows come in groups, one for each anchor, with a row for each class in each."""
    rows = fresh.clone().unflatten(0, (-1, len(names)))
    old_places = {name.casefold(): place for place, name in enumerate(old_names)}
    for place, name in enumerate(names):
        if name.casefold() in old_places:
            rows[:, place] = old.unflatten(0, (-1, len(old_names)))[:, old_places[name.casefold()]]
    return torch.flatten(rows, 0, 1)


def take_weights(networks: nn.Module, manifest: Manifest, start: Model) -> None:
    """All that fit. A class keeps the weights of the start's class of its name, and a new one starts afresh."""
    own = networks.state_dict()
    old = state_of(start)
    taken = {name: value for name, value in old.items() if name in own and value.shape == own[name].shape}
    names, old_names = _named_classes(manifest), _named_classes(start.manifest)
    if names != old_names and len(names) > 1:
        same_layers = bool(manifest.namer) == bool(start.manifest.namer)
        for name in _class_tensors(networks, manifest) & old.keys():
            taken[name] = _by_name(own[name], names, old[name], old_names if same_layers else ())
    networks.load_state_dict(taken, strict=False)
