import json
from pathlib import Path

import numpy as np
import pytest
from rasterio import Affine
from support import UTM, detections_of, nearest, write_raster

import planform
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.imagery.ground import Georeference
from planform.imagery.scene import SceneInfo


@pytest.fixture
def pair(cli):
    """The later scene lies 600 px east, is misplaced by 5 m, and has no data in its last 250 rows."""
    spots = [(x, y) for x in (150, 400, 750, 950, 1150, 1650, 1850) for y in (130, 350, 570, 900)]
    boxes = scatter_aircraft(9000, 9000, len(spots), 3, (70, 130))
    boxes[:, :2] = spots
    left, arrived, replaced = [8, 13], [9, 18], 17
    newcomer = boxes[replaced] * [1, 1, 0.7, 0.7, 1]
    before = np.delete(boxes, arrived, 0)
    after = np.vstack([np.delete(boxes, [*left, replaced], 0), newcomer]) - [600, 0, 0, 0, 0]
    write_raster("before.tif", draw_apron(1400, 1000, before, 1), **UTM)
    later = draw_apron(1400, 1000, after, 2)
    later[750:] = 0
    write_raster(
        "after.tif",
        later,
        nodata=0,
        crs=UTM["crs"],
        transform=Affine.translation(4, -3) * UTM["transform"] * Affine.translation(600, 0),
    )
    shared = (boxes[:, 0] > 600) & (boxes[:, 0] < 1400) & (boxes[:, 1] < 750)
    fates = np.where(shared, "stayed", "not seen").astype(object)
    fates[left], fates[arrived], fates[replaced] = "left", "arrived", "left"
    visible = (boxes[:, 0] < 1400) | (boxes[:, 1] < 750)
    return np.vstack([boxes[visible], newcomer]), [*fates[visible], "arrived"]


@pytest.mark.parametrize("kind", [".tif", ".gpkg", ".geojson"])
def test_every_aircraft_gets_its_known_fate(cli, pair, kind):
    for name in ("before", "after") if kind != ".tif" else ():
        cli("detect", f"{name}.tif", "-o", name + kind)
    summary = json.loads(cli("compare", f"before{kind}", f"after{kind}", "-o", "out.geojson", "--json").out)
    assert summary["offset_m"] == pytest.approx({"east": 4, "north": -3}, abs=0.5)
    rows = [feature["properties"] for feature in json.loads(Path("out.geojson").read_text())["features"]]
    found = np.array(
        [
            [(r["x1"] + r["x3"]) / 2 + 600 * (r["source"] == "after.tif") + r["length_px"], (r["y1"] + r["y3"]) / 2]
            for r in rows
        ]
    )
    boxes, fates = pair
    assert len(rows) == len(fates)
    assert [rows[index]["change"] for index in nearest(found, boxes[:, :2] + boxes[:, 2:3] * [1, 0])] == fates


def placed(boxes, scores=None):
    place = Georeference(UTM["crs"], transform=list(UTM["transform"][:6]))
    return detections_of(boxes, scores, scene=SceneInfo("a.tif", 2000, 2000, 0.3, place))


def test_nothing_on_either_date():
    assert planform.compare(placed([]), placed([])).summary["stayed"] == 0


def test_a_lone_aircraft_stays_despite_an_offset_that_cannot_be_measured():
    summary = planform.compare(placed([500, 500, 120, 110, 10]), placed([517, 500, 120, 110, 10])).summary
    assert summary == {"stayed": 1, "left": 0, "arrived": 0, "not_seen": 0, "offset_m": None}


def test_a_doubtful_second_sighting_is_not_a_departure():
    both = [[500, 500, 120, 110, 10], [900, 500, 120, 110, 10]]
    summary = planform.compare(placed(both, [0.9, 0.3]), placed(both, [0.3, 0.3])).summary
    assert (summary["stayed"], summary["left"], summary["arrived"]) == (1, 0, 0)


def test_a_row_of_light_aircraft_is_not_matched_one_place_along():
    row = np.array([[300 + 40 * place, 500, 28, 36, 0] for place in range(8)])
    summary = planform.compare(placed(row), placed(row + np.array([10, 13, 0, 0, 0]))).summary
    assert (summary["stayed"], summary["offset_m"]["east"]) == (8, pytest.approx(3, abs=0.1))


def test_pixels_cannot_be_compared():
    with pytest.raises(planform.PlanformError, match="no georeference"):
        planform.compare(detections_of([]), placed([]))
