"""How far one date's georeference is from another's: by their imagery, and otherwise by the aircraft that stayed."""

from collections.abc import Sequence
from contextlib import suppress

import cv2
import numpy as np
import shapely

from planform.arrays import Floats, Pixels
from planform.detections import Detections
from planform.errors import PlanformError
from planform.imagery.ground import east_and_north, moved_by
from planform.review.ground_views import Frame, ground_shape, view_of_ground
from planform.review.sightings import Sightings, alike_pairs

MAX_OFFSET_M = 100

_FINEST_M = 1.25
_MOST_SIDE = 800
_LEAST_SIDE = 48
_BLUR = 1
_RIM = np.ones((9, 9), np.uint8)
_PEAK_PX = 4  # A peak's own width,
_LEAN_M = 10  # or as far as roofs lean between two views.
_CLEAR_PEAK = 1.5  # Times the next highest,
_LEAST_DEVIATIONS = 8  # and so far above the rest.

_AGREEMENT_M = 1.5
_FEWEST_VOTES = 3
_MOST_OFFSETS_TRIED = 500
_USUAL_OFFSET_M = 25  # A longer one needs most aircraft to agree, since a row of them also fits one place along.
_REFINED_WITHIN_M = 3


def edge_spectrum(pixels: Pixels, frame: Frame) -> Floats:
    """The Fourier transform of the directions of a picture's edges, which outlast changes of season and sensor."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _BLUR)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    strength = across**2 + down**2
    # Doubled angles make an edge the same whichever side is darker. Faint ones, which are mostly noise, count less.
    weight = cv2.erode((grey > 0).view(np.uint8), _RIM) / (strength + strength[::8, ::8].mean() + np.float32(1e-3))
    field = cv2.merge([(across**2 - down**2) * weight, 2 * across * down * weight])
    reach = int(MAX_OFFSET_M / frame.gsd) + 2 * _PEAK_PX
    height, width = (cv2.getOptimalDFTSize(max(side, reach + 1) + reach) for side in grey.shape)
    return np.asarray(
        cv2.dft(cv2.copyMakeBorder(field, 0, height - len(grey), 0, width - grey.shape[1], cv2.BORDER_CONSTANT))
    )


def offset_of_spectra(first: Floats, second: Floats, frame: Frame) -> Floats | None:
    """Metres east and north from the first picture to the second, if one shift fits far better than any other."""
    reach = int(MAX_OFFSET_M / frame.gsd) + _PEAK_PX
    shifts = np.arange(-reach, reach + 1)
    fits = cv2.idft(cv2.mulSpectrums(second, first, 0, conjB=True))[..., 0][np.ix_(shifts, shifts)]
    fits = fits - cv2.blur(fits, (4 * _PEAK_PX + 1,) * 2)
    row, column = map(int, np.unravel_index(fits.argmax(), fits.shape))
    elsewhere = np.hypot(*np.ogrid[-row : len(fits) - row, -column : len(fits) - column]) > max(
        _PEAK_PX, _LEAN_M / frame.gsd
    )
    rival = max(_CLEAR_PEAK * fits[elsewhere].max(), _LEAST_DEVIATIONS * fits[elsewhere].std())
    if not fits[row, column] > rival or min(row, column) == 0 or max(row, column) == 2 * reach:
        return None

    def between_pixels(before: float, peak: float, after: float) -> float:
        return (after - before) / (2 * (2 * peak - before - after))

    across = column + between_pixels(*fits[row, column - 1 : column + 2]) - reach
    down = row + between_pixels(*fits[row - 1 : row + 2, column]) - reach
    return np.array([across * frame.gsd, -down * frame.gsd], float)


def frame_for(scenes: Sequence[Detections], ground: shapely.Geometry, origin: Floats, gsd: float) -> Frame | None:
    """The part of some ground, in metres from a place, that is round most of the scenes' aircraft."""
    if ground.is_empty:
        return None
    gsd = max(gsd, _FINEST_M)
    low, high = np.reshape(ground.bounds, (2, 2))
    places = east_and_north(origin, Sightings.of(scenes).places)
    places = places[shapely.contains_xy(ground, *places.T)]
    middle = shapely.get_coordinates(ground.point_on_surface())[0]
    if len(places):
        middle = places[np.linalg.norm(places - np.median(places, 0), axis=1).argmin()]
    size = np.minimum(high - low, _MOST_SIDE * gsd)
    width, height = (size / gsd).astype(int).tolist()
    [centre] = moved_by(origin, np.minimum(np.maximum(middle, low + size / 2), high - size / 2)[None])
    return Frame(centre, gsd, width, height) if min(width, height) >= _LEAST_SIDE else None


def spectrum_of(scenes: Sequence[Detections], frame: Frame | None) -> Floats | None:
    """None if their imagery is not at hand."""
    with suppress(PlanformError):
        return edge_spectrum(view_of_ground(scenes, frame), frame) if frame else None
    return None


def offset_by_imagery(before: Sequence[Detections], after: Sequence[Detections], origin: Floats) -> Floats | None:
    """On the ground that both saw."""
    shared = ground_shape(before, origin) & ground_shape(after, origin)
    frame = frame_for([*before, *after], shared, origin, max(found.scene.gsd or 0 for found in [*before, *after]))
    first = spectrum_of(before, frame)
    second = None if first is None else spectrum_of(after, frame)
    return None if frame is None or first is None or second is None else offset_of_spectra(first, second, frame)


def offset_by_aircraft(before: Sightings, after: Sightings, by_imagery: Floats | None) -> Floats | None:
    """The move that most like pairs agree on. Where the imagery gave one, they can only refine it."""
    moves = alike_pairs(before, after, MAX_OFFSET_M + _REFINED_WITHIN_M).moves
    if by_imagery is not None:
        near = moves[np.linalg.norm(moves - by_imagery, axis=1) < _REFINED_WITHIN_M]
        return np.asarray(np.median(near, 0)) if len(near) >= _FEWEST_VOTES else by_imagery

    options = moves[:: len(moves) // _MOST_OFFSETS_TRIED + 1]
    agreement_m = max(_AGREEMENT_M, before.gsds.max(initial=0), after.gsds.max(initial=0))
    votes = np.bincount(
        shapely.STRtree(shapely.points(moves)).query(shapely.points(options), "dwithin", agreement_m)[0]
    )
    lengths = np.hypot(*options.T)
    most = min(len(before.scores), len(after.scores)) / 2
    at_home = votes[lengths < _USUAL_OFFSET_M].max(initial=0)
    credible = (votes >= _FEWEST_VOTES) & ((lengths < _USUAL_OFFSET_M) | ((votes > most) & (votes > 2 * at_home)))
    if not credible.any():
        return None
    best = options[np.where(credible, votes - lengths / MAX_OFFSET_M, 0).argmax()]  # Of equals, the shortest.
    return np.asarray(np.median(moves[np.linalg.norm(moves - best, axis=1) < agreement_m], 0))
