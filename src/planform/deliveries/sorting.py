"""Sorting rasters into acquisitions, and saying what was done."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from planform.deliveries import extras
from planform.deliveries.grouping import Meeting, grouped
from planform.deliveries.listing import is_named_as_index
from planform.deliveries.mosaics import acquisitions_of
from planform.deliveries.products import Product, described
from planform.imagery.mosaic import OpenFiles
from planform.imagery.sources import Acquisition, public_name
from planform.progress import Progress

log = logging.getLogger(__name__)

_PLURALS = {
    "mask": "masks",
    "preview": "previews",
    "index": "indexes",
    "tile of an index": "tiles of an index",
    "coarser or repeated product": "coarser or repeated products",
}


class _Sorting:
    """The sources that are still to be searched, in order, and why the others are not."""

    def __init__(self, sources: Sequence[str], rasters: set[str]) -> None:
        self.described: extras.Described = {}
        self.passed_over: dict[str, str] = {}
        with Progress("reading headers") as progress:
            for done, source in enumerate(sources):
                self._describe(source) if source in rasters else self.described.setdefault(source)
                progress.update(done / len(sources))

    def _describe(self, source: str) -> None:
        for page in described(source):
            self.described |= {page.source: page} if isinstance(page, Product) else {page: None}

    def pass_over(self, source: str, kind: str) -> None:
        self.described.pop(source, None)
        self.passed_over[source] = kind

    def settle_indexes(self, indexes: Sequence[str]) -> None:
        """Either an index is searched or its tiles are, and never both."""
        listed = {extras.real_name(source): source for source in self.described}
        for index in indexes:
            names = list(dict.fromkeys(extras.members(index)))
            vendors = is_named_as_index(Path(index))
            for name in names if vendors else ():
                if listed.setdefault(extras.real_name(name), name) is name:
                    self._describe(name)
            present = [listed[real] for real in map(extras.real_name, names) if listed.get(real) in self.described]
            tiles = [product for source in present if (product := self.described[source])]
            own = self.described.get(index)
            # Tiles that lie on the map by themselves are better read without the vendor's index: GDAL takes only the
            # first of those that overlap.
            by_tiles = len(tiles) == len(names) if vendors else not extras.stands_for(own, tiles)
            if names and by_tiles:
                self.pass_over(index, "index")
                continue
            if own and tiles and not own.info.acquired:
                own.info = replace(own.info, acquired=tiles[0].info.acquired)
            for source in present:
                self.pass_over(source, "tile of an index")

    def summary(self, mosaics: Sequence[Acquisition]) -> str:
        parts = []
        if mosaics:
            noun = "acquisition" if len(mosaics) == 1 else "acquisitions"
            parts.append(f"grouped {sum(len(mosaic.files) for mosaic in mosaics)} files into {len(mosaics)} {noun}")
        of_kind = defaultdict(list)
        for source, kind in self.passed_over.items():
            of_kind[kind].append(Path(public_name(source)).name)
        kinds = [
            f"{len(names)} {_PLURALS[kind]} ({names[0]}, ...)" if names[1:] else f"1 {kind} ({names[0]})"
            for kind, names in of_kind.items()
        ]
        if kinds:
            parts.append(f"passed over {', '.join(kinds)}")
        return "; ".join(parts)


def _warn_of(apart: Sequence[Meeting]) -> None:
    overlapping = [meeting for meeting in apart if meeting.overlap]
    if not (meetings := overlapping or apart):
        return
    first, second = meetings[0].first.info.source, meetings[0].second.info.source
    others = f", as do {len(meetings) - 1} more pairs" if len(meetings) > 1 else ""
    reason = "nothing shows that they were taken at one time, so each is counted by itself"
    log.warning(f"{first} and {second} {'overlap' if overlapping else 'abut'}{others}; {reason}")


def sorted_into_acquisitions(sources: Sequence[str], rasters: set[str], each_file: bool) -> list[str | Acquisition]:
    """`rasters` are the sources that GDAL reads from this machine. A file that stands alone stays a name."""
    sorting = _Sorting(sources, rasters)
    if each_file:
        return list(sorting.described)
    indexes = [source for source in sources if is_named_as_index(Path(source)) or source.lower().endswith(".vrt")]
    sorting.settle_indexes([index for index in indexes if index in rasters])
    for page in list(extras.reduced_pages([source for source in sorting.described if "#" in source])):
        sorting.pass_over(page, "preview")

    with closing(OpenFiles()) as files:
        for source, kind in list(extras.masks_and_previews(sorting.described, files)):
            sorting.pass_over(source, kind)
        groups, apart = grouped([product for product in sorting.described.values() if product], files)

    places = {source: place for place, source in enumerate(sorting.described)}
    found: dict[int, str | Acquisition] = {
        places[source]: source for source, one in sorting.described.items() if not one
    }
    for group in groups:
        searched = set[str]()
        for acquisition in acquisitions_of(group):
            searched.update(acquisition.files)
            alone = len(group) == 1 and group[0].source not in indexes  # An index may have its tiles' time.
            found[min(places[file] for file in acquisition.files)] = group[0].source if alone else acquisition
        for product in group:
            if product.source not in searched:
                sorting.pass_over(product.source, "coarser or repeated product")

    if summary := sorting.summary([one for one in found.values() if isinstance(one, Acquisition) and one.scene.tiles]):
        log.info(summary)
    _warn_of(apart)
    return [found[place] for place in sorted(found)]
