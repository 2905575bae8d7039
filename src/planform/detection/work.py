"""The pieces of work that a detector hands to threads or to a cluster."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from planform.arrays import Floats
from planform.detection.finder import Found
from planform.imagery.area import Area, restricted
from planform.imagery.scene import Scene, SceneInfo, Window
from planform.imagery.sources import Reading, Source, open_scene


@dataclass(frozen=True)
class Search:
    """Everything besides the model and the file that decides a result."""

    min_score: float
    reading: Reading
    area: Area | None = None

    def open(self, source: Source) -> Scene:
        return restricted(open_scene(source, self.reading), self.area)


class Searched(NamedTuple):
    found: Found
    gaps: list[Floats]


class Plan(NamedTuple):
    """A scene's work. A scene with one portion is searched as it is opened, and has `done` in its place."""

    source: Source
    info: SceneInfo
    to_source: Floats
    portions: list[list[Window]]
    done: list[Searched]
    scene: Scene | None  # Still open, where threads will share it.


class Workers(Protocol):
    capacity: int  # How many scenes to open ahead.

    def plan(self, source: Source, search: Search) -> Future[Plan]: ...

    def find(self, plan: Plan, cores: list[Window], search: Search) -> Future[Searched]: ...
