"""The first paper's RetinaNets: upright, with rotating anchors, and with Harris fusion as well."""

from planform.families.family import PAPER_SGD, Family, lazy
from planform.finders.anchored import Windowed
from planform.runtimes.runtime import Graph

_DEFAULTS = {"backbone": "resnet50", "width": 256, "side": 512, "steps": 3000, "learning_rate": 4e-4, "copies": 1}

FAMILY = Family(
    kind="windowed",
    graphs=lambda manifest: {"detector": Graph(("boxes", "logits"))},
    finder=Windowed,
    models={"retinanet": _DEFAULTS, "retinanet-rotated": _DEFAULTS, "retinanet-harris": _DEFAULTS},
    presets={
        "paper": {**PAPER_SGD, "learning_rate": 5e-4, "schedule": "constant", "batch": 2, "steps": 50_000, "side": 800},
        "cpu": {"backbone": "resnet18", "width": 64, "side": 256, "batch": 8, "learning_rate": 1e-3},
    },
    options=frozenset({"backbone", "width", "frozen"}),
    build=lazy("planform.models.retinanet:build"),
    plan=lazy("planform.training.recipes.retinanet:plan"),
    recipe=lazy("planform.training.recipes.retinanet:train"),
)
