"""Draw twelve weeks of an airfield, to try `planform timeline` on.

    python examples/draw_series.py weeks
    planform timeline weeks --zones weeks/zones.geojson -o counts.csv --report timeline.html

Each scene is misplaced by some metres. One is coarse, one has cloud, and one covers only part of the ground.
"""

import json
import sys
from datetime import date, timedelta
from pathlib import Path

import cv2
import numpy as np
import rasterio

from planform.drawing.apron import draw_apron

GSD = 0.5
WEST, NORTH = 500_000, 5_000_000
WIDTH, HEIGHT = 1280, 720
WEEKS = 12
COARSE, CLOUDY, PARTIAL = 4, 7, 9
PARTIAL_WIDTH = 700
# In pixels: each zone's box, and the kind, length, span, heading and stands of its aircraft.
ZONES = {
    "Terminal": ((80, 70, 680, 290), "twinjet", 76, 70, 0, [(150 + 115 * stand, 180) for stand in range(5)]),
    "Cargo": ((860, 90, 1200, 630), "prop-transport", 60, 81, 270, [(1030, 180 + 120 * stand) for stand in range(4)]),
    "Flying club": ((120, 440, 600, 620), "light-single", 17, 22, 180, [(190 + 68 * stand, 530) for stand in range(6)]),
}


def day_of(week):
    return date(2024, 3, 4) + timedelta(weeks=week)


def offset_of(week):
    """Metres east and north. They cancel out over the weeks."""
    return np.array([(0, 0), (14, -9), (-14, 9), (0, 0), (-5, -31), (5, 31)][week % 6], float)


def occupied(zone, week):
    """The stands of a zone that have an aircraft."""
    stands = ZONES[zone][-1]
    chance = {"Terminal": 0.75, "Cargo": 0.1 + week / WEEKS, "Flying club": 0.6}[zone]
    taken = np.random.default_rng([len(zone), week // 2]).random(len(stands)) < chance
    return [stand for stand, is_taken in zip(stands, taken, strict=True) if is_taken]


def picture_of(week):
    parked = [(zone, stand) for zone in ZONES for stand in occupied(zone, week)]
    boxes = np.array([[*stand, *ZONES[zone][2:5]] for zone, stand in parked], float)
    pixels = draw_apron(WIDTH, HEIGHT, boxes, kinds=[ZONES[zone][1] for zone, _ in parked])
    for left, top, right, bottom in [
        (90, 20, 660, 62),
        (1215, 120, 1265, 340),
        (1215, 380, 1265, 600),
        (150, 640, 330, 700),
    ]:
        cv2.rectangle(pixels, (left + 5, top + 5), (right + 5, bottom + 5), (60, 62, 68), -1)
        cv2.rectangle(pixels, (left, top), (right, bottom), (120, 134, 150), -1)
    if week == CLOUDY:
        rows, columns = np.mgrid[:HEIGHT, :WIDTH]
        cover = ((columns - 770 + 14 * np.sin(rows / 45)) / 40).clip(0, 1)[..., None]
        pixels = (pixels * (1 - cover) + 242 * cover).astype(np.uint8)
    if week == COARSE:
        return cv2.resize(cv2.GaussianBlur(pixels, (0, 0), 1.4), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return pixels[:, :PARTIAL_WIDTH] if week == PARTIAL else pixels


def draw_week(folder, week):
    pixels = picture_of(week)
    gsd = GSD * HEIGHT / len(pixels)
    east, north = offset_of(week)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(gsd, 0, WEST + east, 0, -gsd, NORTH + north)}
    with rasterio.open(
        folder / f"week{week + 1}.tif", "w", "GTiff", *pixels.shape[1::-1], 3, dtype="uint8", **place
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
        file.update_tags(ACQUISITIONDATETIME=f"{day_of(week)}T10:30:00")


def draw_series(folder, weeks=WEEKS):
    folder.mkdir(parents=True)
    for week in range(weeks):
        draw_week(folder, week)
    features = []
    for name, ((left, top, right, bottom), *_) in ZONES.items():
        corners = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
        ring = [[WEST + x * GSD, NORTH - y * GSD] for x, y in corners]
        features.append(
            {"type": "Feature", "properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        )
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    (folder / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))


if __name__ == "__main__":
    draw_series(Path(sys.argv[1]))
