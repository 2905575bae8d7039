"""From the products of one acquisition to what is searched: the sharpest that there is of each piece of ground."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from planform.arrays import Floats
from planform.deliveries.products import Product
from planform.geometry.boxes import transform_points
from planform.imagery.area import rings_of
from planform.imagery.ground import METRES_A_DEGREE
from planform.imagery.scene import SceneInfo, Tile, Window
from planform.imagery.sources import Acquisition
from planform.imagery.tiles import outlines_of
from planform.vendors.times import has_clock

_EQUALLY_SHARP = 1.1
_MOST_MISFIT_PX = 1.5  # A file that no affine map fits better is searched apart.
_SNAP_PX = 0.02
_SLACK_M = 15  # With a few pixels: how far one product may reach beyond another and add nothing.
_SLACK_PX = 3


def _best_first(products: Sequence[Product]) -> list[Product]:
    """The sharpest; then colour before grey, a finished picture before raw values, and a whole before its parts."""
    finest = min(product.gsd for product in products)

    def rank(product: Product) -> tuple[Any, ...]:
        sharpness = math.floor(math.log(product.gsd / finest, _EQUALLY_SHARP))
        visible = {"rgb", "pan", "green"} & set(product.product_words)
        area = product.info.width * product.info.height
        return sharpness, -product.channels, product.dtype != "uint8", not visible, -area, product.source

    return sorted(products, key=rank)


def _snapped(matrix: Floats, size: int) -> Floats:
    """Rounding in a georeference must not make tiles of one grid be resampled."""
    near = np.abs(matrix - matrix.round()) < _SNAP_PX / np.array([size, size, 1])
    return np.where(near, matrix.round() + 0, matrix)


def _tile(product: Product, matrix: Floats) -> Tile:
    info = product.info
    return Tile(
        info.source, info.width, info.height, tuple(_snapped(matrix, max(info.width, info.height)).ravel().tolist())
    )


def _of_one_product(placed: dict[Product, Floats]) -> dict[Product, Floats]:
    """Without the files, such as other bands, that only repeat the ground of those before them."""
    firsts: dict[bytes, Product] = {}
    for product, matrix in placed.items():
        firsts.setdefault(transform_points(product.bounds.corners, matrix).round().astype(int).tobytes(), product)
    words = {product.product_words for product in firsts.values()}
    # A repeat of the same product is kept, since it may have data where the first has none.
    return {product: matrix for product, matrix in placed.items() if product.product_words in words}


def _mosaic(placed: dict[Product, Floats]) -> SceneInfo:
    """On the grid of the first."""
    first = next(iter(placed))
    if len(placed) == 1:
        return first.info
    corners = np.array([transform_points(product.bounds.corners, matrix) for product, matrix in placed.items()])
    bounds = Window.around(corners.round(1))
    tiles = tuple(_tile(product, matrix - np.c_[np.zeros((2, 2)), bounds.origin]) for product, matrix in placed.items())
    georeference = first.georeference.starting_at(bounds.left, bounds.top)
    covered = shapely.union_all(outlines_of(tiles)).buffer(1, join_style="mitre").simplify(0.5)
    whole = shapely.box(0, 0, bounds.width, bounds.height)
    return SceneInfo(
        f"{min(tile.source for tile in tiles)} and {len(tiles) - 1} more",
        bounds.width,
        bounds.height,
        georeference.gsd(bounds.width / 2, bounds.height / 2),
        georeference,
        seen=None if covered.covers(whole) else rings_of(covered & whole),
        tiles=tiles,
    )


def acquisitions_of(group: Sequence[Product]) -> Iterator[Acquisition]:
    """One, unless a coarser product reaches beyond the sharpest. Only that further ground of it is then searched."""
    times = sorted(filter(None, (product.info.acquired for product in group)))
    acquired = max(times, key=has_clock, default=None)
    waiting = _best_first(group)
    covered = shapely.Polygon()
    while waiting:
        placed: dict[Product, Floats] = {waiting[0]: np.eye(2, 3)}
        for product in filter(waiting[0].is_like, waiting[1:]):
            matrix, misfit = product.placed_in(waiting[0])
            if misfit < _MOST_MISFIT_PX:
                placed[product] = matrix
        waiting = [product for product in waiting if product not in placed]
        placed = _of_one_product(placed)
        info = replace(_mosaic(placed), acquired=acquired)

        if waiting or not covered.is_empty:
            outline = shapely.union_all([product.outline for product in placed])
            if not covered.is_empty and info.georeference:
                further = info.georeference.shape_to_pixels(outline - covered, info.width, info.height)
                info = replace(info, seen=rings_of(further & shapely.box(0, 0, info.width, info.height)))
            covered |= outline
            slack_m = _SLACK_M + _SLACK_PX * max((product.gsd for product in waiting), default=0)
            nearly_covered = covered.buffer(slack_m / METRES_A_DEGREE, 2)
            shapely.prepare(nearly_covered)
            waiting = [product for product in waiting if not nearly_covered.covers(product.outline)]
        yield Acquisition(info, tuple(product.source for product in placed))
