"""What the scout should answer: a bell at each aircraft's centre, and a box code in the cells under it."""

import numpy as np

from planform.arrays import Flags, Floats, Ints
from planform.finders.scout import CELL_SIZE, STRIDE, cell_frames
from planform.geometry import codes
from planform.geometry.boxes import sizes
from planform.models.cascade import ScoutBatch
from planform.training.augmentation.crops import Crops
from planform.training.recipes.cascade.completion import known_parts
from planform.training.store import Objects

SCOUT_SIZES = (13, 220)  # Crops bring an aircraft to a size in this range,
_TAUGHT_SIZES = (10.4, 286)  # and its neighbours are targets if they are in this one.

_SIGMA = 0.14  # Of the geometric mean of a box's sides.
_IGNORED_SIGMA = 0.2  # Of the size of an object that is no target.
_LEAST_SIGMA = 4.5
_IGNORED_ABOVE = 0.1  # Heights of a bell.
_FLOOR = 0.02
_STATES_A_BOX_ABOVE = 0.4
_LEAST_SKIRT_WEIGHT = 0.15
_PEAK_WEIGHT = 2.5  # A false candidate costs one look, but a missed one is final.
_CODE_WEIGHTS = [0, 0, 1, 1, 0.25, 0.25, 0.25, 0.25, 0.15, 0.15]  # The first two are set for each box.
_UNTRUSTED_CENTRE_WEIGHT = 0.2
_TRUSTED_CENTRE_WEIGHT = 0.7


def _heat(objects: Objects, wanted: Flags, sigmas: Floats, count: int, side: int) -> tuple[Floats, Ints, Flags]:
    """For each cell of each crop: the highest bell, whose it is, and whether an ignored object lies there."""
    cells = side // STRIDE
    squares = ((np.arange(cells) + 0.5) * STRIDE - objects.boxes[:, :2, None]) ** 2  # [G, 2, cells]
    squares -= squares.min(2, keepdims=True) * wanted[:, None, None]  # The nearest cell gets exactly 1.
    across, down = np.exp(-squares / (2 * sigmas[:, None, None] ** 2)).astype(np.float32).swapaxes(0, 1)

    heat = np.zeros((count, cells, cells), np.float32)
    owners = np.zeros(heat.shape, int)
    ignored = np.zeros(heat.shape, bool)
    starts = objects.pictures.searchsorted(np.arange(count + 1))
    for crop in np.unique(objects.pictures):
        own = slice(starts[crop], starts[crop + 1])
        bells = down[own, :, None] * across[own, None, :]
        ignored[crop] = (bells[~wanted[own]] > _IGNORED_ABOVE).any(0)
        bells[~wanted[own]] = 0
        heat[crop] = bells.max(0)
        owners[crop] = bells.argmax(0) + own.start
    heat[heat < _FLOOR] = 0
    return heat, owners, ignored


def scout_batch(crops: Crops) -> ScoutBatch:
    """The targets and their weights for some crops."""
    objects = crops.objects
    count, side = crops.pixels.shape[:2]
    size = sizes(objects.boxes)
    inside = (np.abs(objects.boxes[:, :2] - side / 2) < side / 2).all(1)
    wanted = objects.wanted & inside & (size > _TAUGHT_SIZES[0]) & (size < _TAUGHT_SIZES[1])
    sigmas = np.where(wanted, _SIGMA * np.sqrt(objects.boxes[:, 2:4].prod(1)), _IGNORED_SIGMA * size)
    sigmas = sigmas.clip(min=_LEAST_SIGMA)
    heat, owners, ignored = _heat(objects, wanted, sigmas, count, side)

    # A large aircraft covers more cells, but should count no more than a small one.
    heat_weight = (~ignored).astype(np.float32)
    warm = heat > 0
    heat_weight[warm] = np.maximum((_LEAST_SIGMA / sigmas[owners[warm]]) ** 2, _LEAST_SKIRT_WEIGHT * (1 - heat[warm]))
    heat_weight[heat == 1] = _PEAK_WEIGHT

    stating = heat > _STATES_A_BOX_ABOVE
    _, rows, columns = np.nonzero(stating)
    owner = owners[stating]
    share = heat[stating] / np.bincount(owner, heat[stating], len(size))[owner]
    code_weight = known_parts(objects)[owner] * share[:, None] * _CODE_WEIGHTS
    centre_weight = np.interp(objects.trust[owner], (0, 1), (_UNTRUSTED_CENTRE_WEIGHT, _TRUSTED_CENTRE_WEIGHT))
    code_weight[:, :2] = (share * centre_weight * CELL_SIZE / size[owner])[:, None]
    targets = codes.encode(objects.boxes[owner], cell_frames(rows, columns))

    cells = np.flatnonzero(stating)
    return ScoutBatch._make([crops.pixels, heat, heat_weight, cells, np.float32(targets), np.float32(code_weight)])
