"""The pieces of work that a detector hands to threads or to a cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from planform.arrays import Floats
from planform.detection.search import Search
from planform.finders.finder import Found
from planform.imagery.opening import bytes_when_open
from planform.imagery.scene import Scene, SceneInfo, Unseen, Window
from planform.imagery.sources import Source
from planform.sharing import SharingPool


class Searched(NamedTuple):
    """What some tiles held."""

    found: Found
    unseen: Unseen


class Plan(NamedTuple):
    """A scene's work. A scene with one job is searched as it is opened, and has `done` in its place."""

    source: Source
    info: SceneInfo
    to_source: Floats
    jobs: list[list[Window]]  # The tiles of each.
    done: list[Searched]
    scene: Scene | None  # Still open, where threads will share it.


class Workers(Protocol):
    """Where the work is done."""

    capacity: int  # How many scenes to open ahead.

    def bytes_held(self, source: Source) -> int:
        """How much of this machine's memory a scene takes while it waits."""

    def plan(self, source: Source, search: Search) -> Future[Plan]:
        """Start `Detector.plan`."""

    def find(self, plan: Plan, tiles: list[Window], search: Search) -> Future[Searched]:
        """Start `Detector.find`."""


class Threads:
    """`Workers` in this process."""

    def __init__(
        self,
        count: int,
        plan: Callable[[Source, Search], Plan],
        find: Callable[[Scene, list[Window], Search], Searched],
    ) -> None:
        self.capacity = count + 1
        self._pool = SharingPool(count)
        self._plan = plan
        self._find = find

    def bytes_held(self, source: Source) -> int:
        """How much memory a scene takes while it waits."""
        return bytes_when_open(source)

    def plan(self, source: Source, search: Search) -> Future[Plan]:
        """Start opening a scene."""
        return self._pool.submit(self._plan, source, search)

    def find(self, plan: Plan, tiles: list[Window], search: Search) -> Future[Searched]:
        """Start searching some of its tiles."""
        assert plan.scene is not None
        return self._pool.submit(self._find, plan.scene, tiles, search)
