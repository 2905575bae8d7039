"""Setting the classes that a model gives against those that the labels have."""

import logging
from collections.abc import Mapping, Sequence

from planform.aircraft.kinds import HELICOPTER, are_all_aircraft, as_name, role_of
from planform.datasets import Dataset
from planform.datasets.kinds import with_classes_as_kinds
from planform.datasets.sample import renamed_class
from planform.errors import PlanformError
from planform.model_file import Manifest
from planform.namers.overhead import names_kinds

log = logging.getLogger(__name__)


def with_roles_apart(dataset: Dataset, manifest: Manifest) -> Dataset:
    """For a model that gives roles beside its labels, classes that are roles or kinds are scored as roles."""
    has_roles = any(role_of(as_name(name)) not in ("", HELICOPTER) for name in dataset.classes)
    return with_classes_as_kinds(dataset) if names_kinds(manifest) and has_roles else dataset


def names_in_common(dataset: Dataset, offered: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """What each class of the detections is called in the labels, by its name in lower case; "" if it is not scored."""
    labelled = {name.casefold(): name for name in dataset.classes}
    names = {
        name.casefold(): labelled.get(name.casefold()) or renamed_class(name, chosen or {"*": name}) for name in offered
    }
    if len(offered) > 1 and are_all_aircraft(offered) and labelled and names[HELICOPTER] not in labelled.values():
        names[HELICOPTER] = ""  # Most datasets leave helicopters unlabelled, so finding one is no error.

    # Where each side has one class left over, those are taken to be the same.
    main_offered = [name for name in offered if name.casefold() != HELICOPTER] or list(offered)
    main_labelled = [name for key, name in labelled.items() if key != HELICOPTER]
    if len(main_offered) == 1 == len(main_labelled) and names[main_offered[0].casefold()] not in labelled.values():
        log.warning(f"{dataset.root}: taking its class {main_labelled[0]} to be {main_offered[0]}")
        names[main_offered[0].casefold()] = main_labelled[0]

    if labelled and offered and not set(labelled.values()) & set(names.values()):
        both = f"its classes ({', '.join(labelled.values())}) are none of those detected ({', '.join(offered)})"
        raise PlanformError(f"{dataset.root}: {both}; rename them with --classes OLD=NEW")
    return names


def in_the_models_words(dataset: Dataset, manifest: Manifest) -> Dataset:
    """The labels of the classes that a model has, under its names for them."""
    dataset = with_roles_apart(dataset, manifest)
    names = names_in_common(dataset, manifest.classes, {})
    return dataset.with_classes({names[name.casefold()].casefold(): name for name in manifest.classes})
