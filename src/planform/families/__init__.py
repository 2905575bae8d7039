"""The families of models. To add one, declare it in a file here and list it in `FAMILIES`."""

from planform.errors import PlanformError
from planform.families import cascade, efficientdet, retinanet
from planform.families.family import Family
from planform.model_file import Model

FAMILIES = [
    cascade.FAMILY,
    retinanet.FAMILY,
    efficientdet.FAMILY,
]


def family_called(model_name: str) -> Family:
    """The family that has a model of this name, as `planform train --model` takes it."""
    for family in FAMILIES:
        if model_name in family.models:
            return family
    names = ", ".join(name for family in FAMILIES for name in family.models)
    raise PlanformError(f"there is no model '{model_name}'; choose from {names}")


def family_of(model: Model) -> Family:
    """The family that a model's manifest names."""
    manifest = model.manifest
    for family in FAMILIES:
        if family.kind == manifest.kind and str(manifest.architecture.name) in family.models:
            if manifest.namer and not family.namer:
                raise model.unusable(f"a model of the kind '{family.kind}' has no namer")
            return family
    what = f"'{manifest.architecture.name}' of the kind '{manifest.kind}'"
    raise model.unusable(f"it is a {what}, which may need a newer Planform")
