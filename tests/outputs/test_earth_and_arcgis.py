"""KML, KMZ, Shapefile and `planform convert`."""

import json
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from lxml import etree
from PIL import Image
from support import UTM, apron, write_raster

import planform

TEXTS = ['<img src="http://127.0.0.1:1/x"> & $[name]', "=1+1", " Жуковский ", "é" * 300, ""]


@pytest.fixture
def found(cli):
    plain = planform.detect(write_raster("a.tif", apron()[0], **UTM), acquired="2024-05-01T17:50:00Z")
    own = {
        "a rather long name": TEXTS,
        "a rather long name too": range(5),
        "7 up": [True, False] * 2 + [True],
        "name": TEXTS,
    }
    return plain.with_columns(own)


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's commands are not installed")
@pytest.mark.parametrize("name", ["out.kmz", "out.kml", "out.shp"])
def test_gdal_reads_the_places_and_the_fields(found, name):
    found.save(name)
    subprocess.run(["ogr2ogr", "-t_srs", "EPSG:4326", "read.geojson", name], check=True)
    features = json.loads(Path("read.geojson").read_text())["features"]
    centres = [shapely.geometry.shape(feature["geometry"]).centroid.coords[0] for feature in features]
    assert np.array(centres) == pytest.approx(np.column_stack([found.lon, found.lat]), abs=1e-6)
    heading = "heading" if name == "out.shp" else "heading_deg"
    for field, own in {"role": "role", "wingspan_m": "wingspan_m", heading: "heading_deg"}.items():
        assert [feature["properties"][field] for feature in features] == found[own].tolist()
    assert "17:50" in features[0]["properties"]["acquired" if name == "out.shp" else "timestamp"]


def test_results_go_through_every_format_unchanged(cli, found):
    planform.save([found, replace(found[:0], scene=replace(found.scene, source="b.tif"))], "out.gpkg")
    Path("a.tif").rename("gone.tif")
    for start, end in pairwise([".gpkg", ".kmz", ".SHP", ".parquet", ".kml", ".geojson"]):
        cli("convert", f"out{start}", "-o", f"out{end}")
    loaded, empty = planform.load("out.geojson")
    assert (len(empty), loaded.scene.acquired) == (0, found.scene.acquired)
    assert loaded.corners == pytest.approx(found.corners, abs=0.01)
    for name, values in found.columns.items():
        np.testing.assert_array_equal(loaded[name], values, name)
    cli("convert", "out.kmz", "-o", "out.txt")
    assert len(Path("out.txt").read_text().splitlines()) == 5
    assert "is also an input" in cli("convert", "out.kml", "-o", "out.kml", status=1).err


def test_a_placemark_has_a_name_a_style_and_a_nose_and_its_text_is_no_markup(found):
    replace(found, labels=np.array([TEXTS[0] + "\x07"] * 5), columns={"role": found.role}).save("out.kml")
    root = etree.parse("out.kml")
    for placemark, corners in zip(root.iter("{*}Placemark"), found.corners, strict=True):
        assert "<" not in placemark.findtext("{*}name")
        assert "&lt;img" in placemark.findtext("{*}description")
        assert root.find(f".//{{*}}Style[@id='{placemark.findtext('{*}styleUrl')[1:]}']") is not None
        tip = np.array(placemark.findtext(".//{*}LineString/{*}coordinates").split()[1].split(","), float)
        assert found.scene.georeference.from_lonlat(tip[None])[0] == pytest.approx(corners[:2].mean(0), abs=22)
    assert root.find(".//{*}href") is None


def test_a_shapefile_keeps_noses_first_and_counts_its_edits(found):
    Path("out.qix").write_text("a stale index")
    Path("out.qml").write_text("the user's style")
    found.save("out.shp")
    assert (Path("out.qix").exists(), Path("out.qml").read_text()) == (False, "the user's style")
    layer = geopandas.read_file("out.shp")
    first_edges = shapely.get_coordinates(layer.geometry).reshape(-1, 5, 2)[:, :2].mean(1)
    assert first_edges == pytest.approx(found.scene.georeference.to_map(found.corners[:, :2].mean(1)), abs=0.01)
    layer.set_geometry(layer.translate(3, 0))[1:].to_file("out.shp")
    assert planform.load("out.shp")[0].boxes == pytest.approx(found.boxes[1:] + np.array([10, 0, 0, 0, 0]), abs=0.05)


def test_a_picture_has_no_place_in_google_earth_and_no_crs_in_a_shapefile(cli, found):
    Image.fromarray(apron()[0]).save("plain.png")
    assert "has no georeference" in cli("detect", "plain.png", "-o", "out.kmz", status=1).err
    for source in ("a.tif", "plain.png"):
        cli("detect", source, "-o", "out.shp")
    assert (Path("out.prj").exists(), len(planform.load("out.shp")[0])) == (False, 5)


def test_the_table_begins_with_counts_by_role_and_programs_get_progress(cli, found):
    outcome = cli("--json-progress", "detect", "a.tif")
    counts = [part.split() for part in outcome.out.splitlines()[1].split(", ")]
    assert {role: int(count) for count, role in counts} == {role: (found.role == role).sum() for role in found.role}
    assert "detecting" in [json.loads(line)["stage"] for line in outcome.err.splitlines()]
    assert cli("detect", "a.tif").err == ""
