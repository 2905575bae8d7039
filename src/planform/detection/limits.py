"""What a scene could not show, because of gaps, cloud or its scale; and telling the user so."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from planform.aircraft.kinds import HELICOPTER, means_plane
from planform.arrays import Floats
from planform.detections import Detections
from planform.imagery.area import seen_shape, shape_of, under_cloud, without_gaps
from planform.imagery.cloud import thick_cloud
from planform.imagery.scene import SceneInfo, Unseen

log = logging.getLogger(__name__)

_SMALLEST_M = 4  # From a microlight
_LARGEST_M = 125  # to the widest wing that has flown, with room for error.
_LIGHT_AIRCRAFT_M = 10
_SURE = 0.5
_TOO_MANY_IMPOSSIBLE = 0.2  # Of the sure ones. It is then the scale that is wrong.
_CLOUD_WORTH_A_WORD = 0.01
_CLEAR_AROUND_AN_AIRCRAFT = 1.0  # In its sizes.


def with_unseen_ground(info: SceneInfo, unseen: Sequence[Unseen], sure_boxes: Floats) -> SceneInfo:
    """Gaps and cloud are taken out of what was seen. Without a mask, ground round a sure aircraft is no cloud."""
    info = without_gaps(info, [gaps for part in unseen for gaps in part.gaps])
    rectangles = [cloud for part in unseen for cloud in part.cloud]
    if info.cloud is not None:
        cloud = shape_of(info.cloud)
    elif rectangles and info.gsd:
        reach = _CLEAR_AROUND_AN_AIRCRAFT * sure_boxes[:, 2:4].max(1)
        clear = shapely.union_all(shapely.buffer(shapely.points(sure_boxes[:, :2]), reach, quad_segs=2))
        cloud = thick_cloud(rectangles, info.gsd) - clear
    else:
        return info
    clouded = under_cloud(info, cloud)
    share = shape_of(clouded.cloud).area / seen_shape(info).area if clouded.cloud else 0
    if share >= _CLOUD_WORTH_A_WORD:
        log.info(f"{info.source}: cloud hides {share:.0%} of it, which counts as not seen")
    return clouded


def outside_the_mask(detections: Detections, masked: SceneInfo) -> Detections:
    """A count is of the ground that was seen."""
    if not masked.cloud:
        return detections
    hidden = shapely.contains_xy(shape_of(masked.cloud), *detections.boxes[:, :2].T)
    if sure := int((detections.scores[hidden] >= _SURE).sum()):
        log.warning(f"{detections.source}: left out {sure} found under its mask; --mask none counts them")
    return detections[np.flatnonzero(~hidden)]


def with_smallest(info: SceneInfo, smallest_px: float, working_gsd: float) -> SceneInfo:
    """Record the smallest aircraft that the scene could show, and warn if that leaves out light aircraft."""
    if not info.gsd:
        return info
    smallest = round(smallest_px * max(info.gsd, working_gsd), 1)
    if smallest > _LIGHT_AIRCRAFT_M:
        consequence = f"shows no aircraft under about {smallest:.0f} m, so light aircraft are not counted"
        log.warning(f"{info.source}: at {info.gsd:.3g} m a pixel it {consequence}")
    return replace(info, smallest_m=smallest)


def of_possible_size(detections: Detections) -> Detections:
    """Without what is too small or too large to be an aircraft, unless so much is that the scale must be wrong."""
    gsd = detections.scene.gsd
    if not gsd:
        return detections
    size = detections.extent_m.max(1)
    is_aircraft = np.array([means_plane(label) or label == HELICOPTER for label in detections.labels.tolist()], bool)
    impossible = is_aircraft & ((size <= _SMALLEST_M) | (size >= _LARGEST_M))
    possible = detections[np.flatnonzero(~impossible)]
    sure = detections.scores >= _SURE
    if not (count := int((impossible & sure).sum())):
        return possible

    sizes = f"{np.median(size[impossible & sure]):.3g} m across at {gsd:.3g} m a pixel"
    advice = "--gsd sets the scale"
    if count >= _TOO_MANY_IMPOSSIBLE * sure.sum():
        log.warning(
            f"{detections.source}: its scale looks wrong: {count} of {sure.sum()} aircraft are {sizes}; {advice}"
        )
        return detections
    log.warning(f"{detections.source}: left out {count} that would be {sizes}, unless its scale is wrong; {advice}")
    return possible
