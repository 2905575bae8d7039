"""Which products belong to one acquisition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import shapely

from planform.deliveries import evidence
from planform.deliveries.products import Product
from planform.errors import PlanformError
from planform.geometry.boxes import transform_points
from planform.imagery.ground import METRES_A_DEGREE
from planform.imagery.mosaic import OpenFiles

_MOST_NEIGHBOURS = 16  # A pile of undated files is not compared each with each.
_TOUCHING_PX = 1.5
_THIN_M = 12  # A narrower overlap is judged as a join.
_MOSTLY = 0.6


class Meeting(NamedTuple):
    """Two products that overlap or abut."""

    first: Product
    second: Product
    shared: Any  # In the first's pixels.
    share: float  # Of the smaller one.
    overlap: bool


class Neighbours:
    """Finds the products that lie on or beside one."""

    def __init__(self, products: Sequence[Product]) -> None:
        self._products = products
        self._tree = shapely.STRtree([product.outline for product in products])
        self._occasions = np.array([-1 if product.occasion is None else product.occasion for product in products])

    def of(self, product: Product, place: int = 0) -> list[Product]:
        """Not those that are known to be of another time; and of many, those listed nearest to a place."""
        reach = (
            2 * _TOUCHING_PX * product.gsd / METRES_A_DEGREE / max(np.cos(np.radians(product.outline.bounds[1])), 0.01)
        )
        around = np.add(product.outline.bounds, [-reach, -reach, reach, reach])
        turns = [0, *([-360] if around[2] > 179 else []), *([360] if around[0] < -179 else [])]
        near = np.concatenate([self._tree.query(shapely.box(*around + np.array([turn, 0, turn, 0]))) for turn in turns])
        if product.occasion is not None:
            near = near[np.isin(self._occasions[near], (-1, product.occasion))]
        if len(near) > _MOST_NEIGHBOURS + 1:
            near = near[np.argpartition(np.abs(near - place), _MOST_NEIGHBOURS)[: _MOST_NEIGHBOURS + 1]]
        return [self._products[index] for index in np.sort(near) if self._products[index] is not product]


def meeting_of(first: Product, second: Product) -> Meeting | None:
    """None if they are apart, or touch only at a corner."""
    matrix, error = second.placed_in(first)
    if not np.isfinite(error):
        return None
    own = shapely.box(*first.bounds)
    other = shapely.Polygon(transform_points(second.bounds.corners, matrix))
    near = shapely.box(*np.add(first.bounds, np.array([-1, -1, 1, 1]) * _TOUCHING_PX)) & other
    if near.length < 16 * _TOUCHING_PX:
        return None
    shared = own & other
    thickness_m = 2 * shared.area / max(shared.length, 1) * first.gsd
    return Meeting(first, second, shared, shared.area / min(own.area, other.area), thickness_m > _THIN_M)


def _meetings(products: Sequence[Product]) -> Iterator[Meeting]:
    neighbours = Neighbours(products)
    places = {product: place for place, product in enumerate(products)}
    pairs = {
        (min(place, places[other]), max(place, places[other]))
        for product, place in places.items()
        for other in neighbours.of(product, place)
    }
    for first, second in ((products[one], products[other]) for one, other in sorted(pairs)):
        if evidence.by_times_and_names(first, second) is not False and (meeting := meeting_of(first, second)):
            yield meeting


class _Groups:
    """Sets of products that are joined one link at a time, and never across a known difference."""

    def __init__(self, products: Sequence[Product]) -> None:
        self._members = {product: [product] for product in products}
        self._leader = {product: product for product in products}
        self._dated = {product: product for product in products}  # For each leader, the member that knows most.
        self._unlike: dict[Product, set[Product]] = defaultdict(set)

    def together(self, first: Product, second: Product) -> bool:
        return self._leader[first] is self._leader[second]

    def differ(self, first: Product, second: Product) -> bool:
        first, second = self._leader[first], self._leader[second]
        if first is second:
            return False
        return (
            second in self._unlike[first]
            or evidence.by_times_and_names(self._dated[first], self._dated[second]) is False
        )

    def part(self, first: Product, second: Product) -> None:
        self._unlike[self._leader[first]].add(self._leader[second])
        self._unlike[self._leader[second]].add(self._leader[first])

    def join(self, first: Product, second: Product) -> None:
        smaller, larger = sorted((self._leader[first], self._leader[second]), key=lambda one: len(self._members[one]))
        self._leader |= dict.fromkeys(self._members[smaller], larger)
        self._members[larger] += self._members.pop(smaller)
        self._dated[larger] = max(self._dated[larger], self._dated[smaller], key=_knowledge)
        for other in self._unlike.pop(smaller, ()):
            self._unlike[other].discard(smaller)
            self.part(other, larger)

    def all(self) -> list[list[Product]]:
        return list(self._members.values())


def _knowledge(product: Product) -> tuple[bool, bool, int]:
    return product.occasion is not None, bool(product.info.acquired), len(product.dates_in_path)


def _is_vouched_for(meeting: Meeting) -> bool:
    """The vendor's word is enough, but not for two like files of the same ground, which are more often two dates."""
    first, second = meeting.first, meeting.second
    doubles = meeting.share > _MOSTLY and first.is_like(second) and first.product_words == second.product_words
    return bool(evidence.by_times_and_names(first, second)) and not (doubles and first.occasion is None)


def grouped(products: Sequence[Product], files: OpenFiles) -> tuple[list[list[Product]], list[Meeting]]:
    """The products of each acquisition, and the undated pairs that meet and were kept apart."""
    evidence.number_occasions(products)
    meetings = list(_meetings(products))
    # The widest overlaps come first, since they show which files are different dates.
    meetings.sort(key=lambda one: (-round(one.share, 1), not _is_vouched_for(one), one.first.name_distance(one.second)))
    meetings_of = defaultdict(list)
    for index, meeting in enumerate(meetings):
        meetings_of[meeting.first].append((meeting.second, index))
        meetings_of[meeting.second].append((meeting.first, index))

    @cache
    def same_pixels(index: int) -> bool | None:
        first, second, shared, _, overlap = meetings[index]
        with suppress(PlanformError):  # The search will say what is wrong.
            return (
                evidence.by_overlap(first, second, shared, files) if overlap else evidence.by_join(first, second, files)
            )
        return None

    def has_a_rival(product: Product, partner: Product) -> bool:
        """Whether another date fits as well, as it does where the ground has not changed."""
        return any(
            groups.differ(rival, partner)
            and product.name_distance(rival) <= product.name_distance(partner)
            and same_pixels(index)
            for rival, index in meetings_of[product]
        )

    groups = _Groups(products)
    for index, meeting in enumerate(meetings):
        first, second = meeting.first, meeting.second
        if groups.together(first, second) or groups.differ(first, second):
            continue
        if _is_vouched_for(meeting) or (
            same_pixels(index) and not has_a_rival(first, second) and not has_a_rival(second, first)
        ):
            groups.join(first, second)
        elif meeting.overlap and same_pixels(index) is False:
            groups.part(first, second)
    return groups.all(), [one for one in meetings if not groups.together(one.first, one.second)]
