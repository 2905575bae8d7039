"""What finders and namers ask of a runtime, and what a runtime is told about each graph."""

from dataclasses import dataclass
from typing import Protocol

from planform.arrays import Array, Pixels


@dataclass(frozen=True)
class Graph:
    """One network of a model. Its input is always `pixels`: uint8 RGB, [N, H, W, 3]."""

    outputs: tuple[str, ...]
    side: int | None = None  # Of its input, if that is fixed.
    takes_chips: bool = False  # It is given many small inputs, which are worth running in batches of a fixed size.
    on_demand: bool = False  # It is seldom needed, so it is compiled only then.
    int8: bool = False  # Export may quantise it,
    float_layers: tuple[str, ...] = ()  # all but the layers whose names start with these.
    ends_before: str | None = None  # Its one output is then what goes into the layer whose name starts with this.


class Runtime(Protocol):
    """Runs a model's graphs."""

    chips_at_once: int  # The batch that suits it.

    def run(self, graph: str, batch: Pixels) -> list[Array]:
        """A network's outputs for uint8 RGB [N, H, W, 3]. Safe from several threads."""
