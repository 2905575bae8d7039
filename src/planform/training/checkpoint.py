"""Where a run has got to, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
from torch import Tensor

from planform.errors import PlanformError, first_line
from planform.files import atomic

FORMAT = 1


@dataclass
class Position:
    finished: list[str] = field(default_factory=list)  # Stages.
    step: int = 0  # Within the next stage.
    total_steps: int = 0
    seconds: float = 0
    stage_began: float = 0
    history: list[dict[str, float | str]] = field(default_factory=list)


def save_checkpoint(path: Path, position: Position, tensors: dict[str, Tensor]) -> None:
    metadata = {"format": str(FORMAT), "position": json.dumps(asdict(position))}
    with atomic(path) as scratch:
        safetensors.torch.save_file(
            {name: value.cpu().contiguous() for name, value in tensors.items()}, scratch, metadata
        )


def load_checkpoint(path: Path) -> tuple[Position, dict[str, Tensor]]:
    if not path.exists():
        return Position(), {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata()
        if int(metadata["format"]) > FORMAT:
            raise ValueError("it needs a newer Planform")
        return Position(**json.loads(metadata["position"])), safetensors.torch.load(path.read_bytes())
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise PlanformError(f"{path}: not a usable checkpoint: {first_line(error)}") from None
