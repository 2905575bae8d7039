"""Whatever is saved loads as it was, or as a GIS has since left it."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
import pytest
import shapely
from PIL import Image
from shapely import affinity
from support import UTM, apron, detections_of, write_raster

import planform
from planform import Knows, PlanformError
from planform.geometry.boxes import turn_between

LAYERS = [".geojson", ".gpkg", ".parquet"]
READABLE = [*LAYERS, ".csv"]


@pytest.mark.parametrize("suffix", READABLE)
def test_scenes_that_share_a_name_stay_apart(tmp_path, detector, suffix):
    results = list(detector.detect_all([apron(count=count)[0] for count in (3, 1, 2)], gsd=0.3))
    loaded = planform.load(planform.save(results, tmp_path / f"out{suffix}"))
    assert [len(found) for found in loaded] == [3, 1, 2]
    for before, after in zip(results, loaded, strict=True):
        assert after.wingspan_m == pytest.approx(before.wingspan_m, abs=0.02)
        for name in ("role", "role_score", "type", "type_score", "type_alternatives", "size_class"):
            np.testing.assert_array_equal(after[name], before[name])


def test_dota_refuses_scenes_that_it_could_not_tell_apart(tmp_path):
    with pytest.raises(PlanformError, match="same name"):
        planform.save([detections_of([]), detections_of([])], tmp_path / "out.txt")


@pytest.mark.parametrize("suffix", READABLE)
def test_named_columns_survive_slicing_saving_and_loading(tmp_path, suffix):
    own = {
        "Tail No": ["007", "=1+1", ""],
        "stand": [4, None, 6],
        "checked": [True, False, True],
        "fuel": [0.5, np.nan, 2.0],
        "type": ["747", "727", "717"],
    }
    found = detections_of([[50 * place, 50, 40, 30, 20] for place in (1, 2, 3)]).with_columns(own)[::-1]
    [_, loaded] = planform.load(planform.save([detections_of([9, 9, 9, 9, 9]), found], tmp_path / f"out{suffix}"))
    for name, values in own.items():
        np.testing.assert_equal(loaded[name].tolist(), values[::-1])


@pytest.mark.parametrize("suffix", READABLE)
def test_no_scenes_load_as_none(tmp_path, suffix):
    assert planform.load(planform.save([], tmp_path / f"out{suffix}")) == []


def test_shapes_are_checked_when_detections_are_made():
    two = detections_of([[50, 50, 40, 30, 0]] * 2)
    with pytest.raises(PlanformError, match="scores must have one value for each of 2"):
        planform.Detections(two.scene, two.corners, np.ones(7), two.labels, two.knows)
    with pytest.raises(PlanformError, match="cannot be called score"):
        two.with_columns({"score": [1, 2]})


def edit(path, change):
    """As a GIS does it: the layer's description stays, except in Parquet."""
    if path.suffix == ".parquet":
        change(geopandas.read_parquet(path).to_crs(UTM["crs"])).to_parquet(path)
    elif path.suffix == ".gpkg":
        described = pyogrio.read_info(path, layer="aircraft")["layer_metadata"]
        change(geopandas.read_file(path, layer="aircraft")).to_file(path, layer="aircraft", layer_metadata=described)
    else:
        features = json.loads(change(geopandas.read_file(path).to_crs(UTM["crs"])).to_crs(4326).to_json())["features"]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"features": features}))


@pytest.mark.parametrize("suffix", LAYERS)
def test_a_layer_that_was_edited_in_a_gis_is_the_truth(cli, suffix):
    def change(layer):
        layer["note"] = ["gone", "moved", "turned", "as it was", None]
        layer.loc[1, "geometry"] = affinity.translate(layer.geometry[1], 6, 0).reverse()
        layer.loc[2, "geometry"] = affinity.rotate(layer.geometry[2], -30)
        west, north = UTM["transform"] * (10, 10)
        drawn = geopandas.GeoDataFrame(geometry=[shapely.box(west, north - 30, west + 24, north)], crs=layer.crs)
        return pandas.concat([layer[1:], drawn], ignore_index=True)

    found = planform.detect(write_raster("a.tif", apron()[0], **UTM))
    found.save(path := Path(f"out{suffix}"))
    edit(path, change)
    [edited] = planform.load(path)
    assert edited["note"].tolist() == ["moved", "turned", "as it was", "", ""]
    assert edited.boxes[0] == pytest.approx(found.boxes[1] + [20, 0, 0, 0, 0], abs=0.05)
    assert turn_between(found.heading_deg[2], edited.heading_deg[1]) == pytest.approx(30, abs=0.1)
    assert edited.corners[2:4] == pytest.approx(found.corners[3:], abs=0.01)
    assert (edited.labels[4], edited.scores[4], edited.knows[4]) == ("plane", 1, Knows.RECTANGLE)
    assert edited.boxes[4, :2] == pytest.approx([50, 60], abs=0.05)


def test_a_point_among_the_aircraft_is_named(cli):
    planform.detect(write_raster("a.tif", apron()[0], **UTM)).save("out.geojson")
    edit(Path("out.geojson"), lambda layer: layer.set_geometry([*layer.geometry[:4], layer.geometry[4].centroid]))
    assert (
        "feature 5: not a row of Planform's results: an aircraft is a polygon"
        in cli("report", "out.geojson", status=1).err
    )


def test_a_step_says_what_a_csv_could_not_hold(cli):
    write_raster("a.tif", apron()[0], **UTM)
    west, north = UTM["transform"] * (0, 0)
    cli("detect", "a.tif", "--aoi", f"{west},{north - 150},{west + 100},{north}", "-o", "half.csv")
    assert "searched in part" in cli("compare", "half.csv", "a.tif", status=1).err

    Image.fromarray(apron()[0] * 0 + 130).save("bare.png")
    cli("detect", "bare.png", "a.tif", "-o", "both.csv")
    assert "does not list the scenes that had no aircraft" in cli("report", "both.csv").err
    Path("a.tif").unlink()
    assert "must be at hand" in cli("report", "both.csv", status=1).err


def test_a_heading_is_never_360():
    found = detections_of([[50, 50, 40, 30, heading] for heading in (-1e-14, 360, 359.99)])
    assert found.heading_deg[:2].tolist() == [0, 0]
    assert found["heading_deg"].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda review: [],
        lambda review: review | {"scenes": [7]},
        lambda review: review | {"aircraft": [7]},
        lambda review: review | {"scenes": [review["scenes"][0] | {"width": "wide"}]},
        lambda review: review | {"scenes": [review["scenes"][0] | {"georeference": {"crs": "?", "transform": [1]}}]},
        lambda review: review | {"scenes": [review["scenes"][0] | {"seen": [[[1]]]}]},
        lambda review: review | {"aircraft": [review["aircraft"][0] | {"x1": "left"}]},
        lambda review: review | {"aircraft": [review["aircraft"][0] | {"review": None}]},
    ],
)
def test_a_damaged_review_gives_one_line(cli, damage):
    review = json.loads((Path(__file__).parent / "format1" / "review.json").read_text())
    Path("review.json").write_text(json.dumps(damage(review)))
    [line] = cli("review", "review.json", "-o", "out.gpkg", status=1).err.splitlines()
    assert line.startswith("error: review.json: ")
