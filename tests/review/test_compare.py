import json
import sqlite3
from pathlib import Path

import cv2
import numpy as np
import pytest
from lxml import etree
from rasterio import Affine
from support import UTM, detections_of, nearest, write_raster

import planform
from planform.detection.detector import with_least_score
from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.imagery.ground import Georeference
from planform.imagery.scene import SceneInfo
from planform.review.changes import CHANGES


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
    write_raster("before.tif", draw_apron(1400, 1000, before, 1, ["twinjet"] * len(before)), **UTM)
    later = draw_apron(1400, 1000, after, 2, ["twinjet"] * len(after))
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


def field(name, pixels, gsd=0.3, east=0, time=None):
    place = Affine(gsd, 0, 500_000 + east, 0, -gsd, 5_000_000)
    return write_raster(name, pixels, tags=time and {"ACQUIRED": time}, crs=UTM["crs"], transform=place)


def counts(changes):
    return [changes.summary[name] for name in ("stayed", "left", "arrived", "not_seen")]


@pytest.mark.parametrize("at_hand", [True, False], ids=["by imagery", "by aircraft"])
def test_an_offset_of_ninety_metres_is_measured(cli, at_hand):
    boxes = scatter_aircraft(1400, 1000, 8, 1, (90, 130))
    # Where the imagery is at hand, no aircraft stays to vote.
    later = boxes + np.array([0, 0, 0, 0, 90 * at_hand])
    sides = [
        planform.detect(field(name, draw_apron(1400, 1000, own), east=east))
        for name, own, east in (("a.tif", boxes, 0), ("b.tif", later, 90))
    ]
    if not at_hand:
        Path("b.tif").unlink()
    changes = planform.compare(*sides)
    assert changes.offset_m == pytest.approx((90, 0), abs=1)
    assert counts(changes) == ([0, 8, 8, 0] if at_hand else [8, 0, 0, 0])


def test_no_offset_is_stated_for_unlike_ground(cli):
    names = [
        field(
            f"{seed}.tif",
            cv2.GaussianBlur(np.random.default_rng(seed).integers(255, size=(900, 900, 3), dtype="uint8"), (0, 0), 4),
        )
        for seed in (1, 2)
    ]
    assert planform.compare(*names).offset_m is None


def test_what_a_coarse_scene_could_not_show_is_not_seen(cli):
    boxes = np.array([[200, 200, 130, 120, 30], [600, 300, 130, 120, 200], [400, 500, 28, 36, 0]], float)
    pixels = draw_apron(800, 640, boxes, kinds=["twinjet", "twinjet", "light-single"])
    coarse = cv2.resize(pixels, (100, 80), interpolation=cv2.INTER_AREA)
    assert counts(planform.compare(field("a.tif", pixels), field("b.tif", coarse, 2.4))) == [2, 0, 0, 1]


def test_overlapping_scenes_of_one_side_count_each_aircraft_once():
    boxes = [[500, 500, 120, 110, 10], [900, 500, 120, 110, 10]]
    assert counts(planform.compare([placed(boxes), placed(boxes[1:])], placed(boxes))) == [2, 0, 0, 0]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet", ".kmz", ".shp"])
def test_a_results_file_keeps_its_doubtful_candidates(cli, suffix):
    box = [500, 500, 120, 110, 10]
    with_least_score(placed(box, [0.3]), 0.5).save(f"after{suffix}")
    assert len(planform.load(f"after{suffix}")[0]) == 0
    assert counts(planform.compare(placed(box), f"after{suffix}")) == [1, 0, 0, 0]


@pytest.mark.parametrize(("alternatives", "stayed"), [("", 0), ("P-3; A320", 1)])
def test_another_type_on_the_stand_has_not_stayed(alternatives, stayed):
    def typed(name, others):
        columns = {"type": [name], "type_score": [0.8], "type_alternatives": [others]}
        return placed([500, 500, 120, 110, 10]).with_columns(columns)

    assert planform.compare(typed("A320", ""), typed("737-800", alternatives)).summary["stayed"] == stayed


def test_wrong_order_no_overlap_and_several_dates_are_said(cli):
    pixels = draw_apron(400, 400, scatter_aircraft(400, 400, 2, 0, (90, 130)))
    Path("both").mkdir()
    first, second = (field(f"both/{year}.tif", pixels, time=f"{year}-05-01T10:00:00") for year in (2023, 2024))
    assert "wrong order" in cli("compare", second, first).err
    assert "do not overlap" in cli("compare", first, field("far.tif", pixels, east=5000)).err
    assert "holds 2 dates" in cli("compare", "both", second, status=1).err
    assert "warning" not in cli("compare", first, second, "-o", "changes.gpkg").err
    [[style]] = sqlite3.connect("changes.gpkg").execute("select styleQML from layer_styles")
    assert {one.get("value") for one in etree.fromstring(style).iter("category")} == {*CHANGES, ""}
