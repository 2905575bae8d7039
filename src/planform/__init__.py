"""Find, measure and name aircraft in satellite and aerial pictures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planform.version import VERSION

if TYPE_CHECKING:
    from planform.deliveries.api import acquisitions
    from planform.detection.detector import Detector, detect
    from planform.detections import Detections
    from planform.errors import PlanformError
    from planform.evaluation.api import evaluate
    from planform.geometry.boxes import Knows
    from planform.results.storage import load, save
    from planform.review.changes import compare
    from planform.review.page import report
    from planform.series.api import timeline
    from planform.training.api import export, train

__version__ = VERSION
__all__ = [
    "Detections",
    "Detector",
    "Knows",
    "PlanformError",
    "acquisitions",
    "compare",
    "detect",
    "evaluate",
    "export",
    "load",
    "report",
    "save",
    "timeline",
    "train",
]

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "Detections": "detections",
    "Detector": "detection.detector",
    "Knows": "geometry.boxes",
    "PlanformError": "errors",
    "acquisitions": "deliveries.api",
    "compare": "review.changes",
    "detect": "detection.detector",
    "evaluate": "evaluation.api",
    "export": "training.api",
    "load": "results.storage",
    "report": "review.page",
    "save": "results.storage",
    "timeline": "series.api",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'planform' has no attribute '{name}'")
    return getattr(import_module(f"planform.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
