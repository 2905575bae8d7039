"""Where a run has got to, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor

from planform.errors import PlanformError, first_line
from planform.files import atomic

FORMAT = 2
CHECKPOINT = "checkpoint.safetensors"
# These notes point into made pictures, which format 1's releases made differently. They are worked out again.
_STALE_IN_FORMAT_1 = ("notes/false alarms", "notes/doubts")


@dataclass
class Position:
    """How far a run has come."""

    finished: list[str] = field(default_factory=list)  # Stages.
    step: int = 0  # Within the next stage.
    total_steps: int = 0
    seconds: float = 0
    stage_began: float = 0
    history: list[dict[str, float | str]] = field(default_factory=list)
    merits: list[float] = field(default_factory=list)  # Of each validation on the way.
    first_judged_at: int = 0  # The step of the first, which sets how many pictures they all take.


def save_checkpoint(path: Path, position: Position, tensors: dict[str, Tensor]) -> None:
    """Tensors are named weights/..., optimizer/..., best/... and notes/..."""
    metadata = {"format": str(FORMAT), "position": json.dumps(asdict(position))}
    on_host = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(on_host, metadata))


def load_checkpoint(path: Path) -> tuple[Position, dict[str, Tensor]]:
    """The start of a run, if there is no such file."""
    if not path.exists():
        return Position(), {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
        stored_format = int(metadata["format"])
        if stored_format > FORMAT:
            raise ValueError("it needs a newer Planform")
        position = Position(**json.loads(metadata["position"]))
        tensors = safetensors.torch.load(path.read_bytes())
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{path}: not a usable checkpoint: {first_line(error)}") from None
    if stored_format == 1:
        tensors = {name: value for name, value in tensors.items() if not name.startswith(_STALE_IN_FORMAT_1)}
    return position, tensors
