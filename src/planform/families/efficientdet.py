"""EfficientDet for photographs: plain, with the second paper's Transformer, or with a namer as `photo`."""

from planform.families.family import PAPER_SGD, Family, lazy
from planform.finders.anchored import WholePicture
from planform.model_file import Manifest
from planform.namers.photo import ROLE_CHIP, PhotoNamer
from planform.runtimes.runtime import Graph

_DEFAULTS = {"size": "d0", "steps": 3000, "learning_rate": 1.5e-3}


def _graphs(manifest: Manifest) -> dict[str, Graph]:
    graphs = {"detector": Graph(("boxes", "logits"), manifest.input_side)}
    if manifest.namer:
        graphs["roles"] = Graph(("logits",), ROLE_CHIP)
    if manifest.namer and manifest.namer.adviser:
        graphs["adviser"] = Graph(("logits",), ROLE_CHIP, on_demand=True)
    return graphs


FAMILY = Family(
    kind="whole",
    graphs=_graphs,
    finder=WholePicture,
    namer=PhotoNamer,
    models={
        "efficientdet": _DEFAULTS,
        "transeffidet": {**_DEFAULTS, "fusion": 8},
        "photo": {**_DEFAULTS, "side": 384, "roles": "tf_efficientnet_b0.ns_jft_in1k", "steps": 4000},
    },
    presets={
        "paper": {
            **PAPER_SGD,
            "size": "d2",
            "side": 768,
            "learning_rate": 0.02,
            "steps": 20_000,
            "validation_share": 0.25,
        },
        "release": {"batch": 32, "steps": 6000, "validation_share": 0.06},
        "cpu": {"side": 256, "batch": 8, "frozen": 4},
    },
    options=frozenset({"backbone", "width", "size", "fusion", "frozen", "roles", "adviser", "teacher", "finder_share"}),
    side_multiple=128,
    namer_alone=lambda start: {"finder_share": 0} if start.namer else {},
    build=lazy("planform.models.efficientdet:build"),
    plan=lazy("planform.training.recipes.efficientdet:plan"),
    recipe=lazy("planform.training.recipes.efficientdet:train"),
)
