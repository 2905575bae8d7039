"""The cascade: a scout and an inspector for overhead imagery, and a namer of kinds."""

from planform.families.family import Family, lazy
from planform.finders.cascade import CHIP, Cascade
from planform.model_file import Manifest
from planform.namers.classes import ClassNamer
from planform.namers.namer import Namer
from planform.namers.overhead import OverheadNamer, names_kinds
from planform.runtimes.runtime import Graph, Runtime

# The last layers state the box and the class, and cost little, so they stay in float.
_LAST_LAYERS = ("/verdict", "/classify")
_ALL_AUGMENTATION = {
    "copies": 1,
    "drawn": 100,
    "staged": 14_000,
    "coarse": 0.12,
    "clutter": 0.2,
    "labels_complete": False,
}
_NAMER_ALONE = {"names_classes": True, "namer_share": 1, "steps": 400, "learning_rate": 1.5e-3, "copies": 0}


def _graphs(manifest: Manifest) -> dict[str, Graph]:
    graphs = {
        "scout": Graph(("cells",), int8=True),
        "inspector": Graph(("verdicts",), CHIP, takes_chips=True, int8=True, float_layers=_LAST_LAYERS),
    }
    if manifest.namer:
        graphs["namer"] = Graph(("logits",), CHIP, takes_chips=True, int8=True, float_layers=_LAST_LAYERS)
    if manifest.gate:
        graphs["gate"] = Graph(("cells",), int8=True, on_demand=True)
    return graphs


def _namer(runtime: Runtime, manifest: Manifest) -> Namer:
    return (OverheadNamer if names_kinds(manifest) else ClassNamer)(runtime, manifest)


FAMILY = Family(
    kind="cascade",
    graphs=_graphs,
    finder=Cascade,
    namer=_namer,
    one_core_each=True,
    enlarges=True,
    smallest_px=8,
    models={"overhead": {"side": 256, "batch": 32, "steps": 16_000, "learning_rate": 4e-3, "copies": 1}},
    presets={
        "release": _ALL_AUGMENTATION | {"batch": 256, "steps": 30_000},
        "cpu": _ALL_AUGMENTATION | {"batch": 64, "steps": 20_000, "clutter": 0.1},
    },
    options=frozenset({"finder_share", "namer_share", "gate_share", "kinds", "teacher", "staged"}),
    namer_alone=lambda start: _NAMER_ALONE if start.finder_classes == 1 else {},
    teacher_side=154,
    build=lazy("planform.models.cascade:build"),
    plan=lazy("planform.training.recipes.cascade.recipe:plan"),
    recipe=lazy("planform.training.recipes.cascade.recipe:train"),
)
