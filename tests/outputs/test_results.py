import csv
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from lxml import etree
from PIL import Image
from rasterio import Affine
from support import UTM, apron, detections_of, write_raster

import planform
from planform import Knows
from planform.imagery.ground import Georeference
from planform.imagery.scene import SceneInfo

READABLE = [".geojson", ".gpkg", ".parquet", ".csv"]


@pytest.fixture
def scenes(cli):
    write_raster("geo.tif", apron()[0], **UTM)
    Image.fromarray(apron()[0]).save("plain.png")
    Image.fromarray(apron(count=1)[0] * 0 + 130).save("bare.png")


@pytest.mark.parametrize("suffix", READABLE)
@pytest.mark.parametrize("source", ["geo.tif", "plain.png"])
def test_results_read_back(cli, scenes, suffix, source):
    cli("detect", source, "-o", f"out{suffix}")
    [back], found = planform.load(f"out{suffix}"), planform.detect(source)
    assert back.scene == found.scene
    assert [file.name for file in Path().glob("out*")] == [f"out{suffix}"]
    assert back.corners == pytest.approx(found.corners, abs=0.006)
    assert back.heading_deg == pytest.approx(found.heading_deg, abs=0.02)


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv"])
@pytest.mark.parametrize(("source", "count"), [("bare.png", 0), ("geo.tif", 5), ("plain.png", 5)])
def test_ogrinfo_reads_them(cli, scenes, suffix, source, count):
    cli("detect", source, "-o", f"out{suffix}")
    answer = subprocess.run(["ogrinfo", "-so", "-al", f"out{suffix}"], capture_output=True, text=True, check=True)
    assert f"Feature Count: {count}\n" in answer.stdout
    assert answer.stderr == ""
    assert ("WGS 84" in answer.stdout) == (source == "geo.tif" and suffix != ".csv")


def test_each_layer_has_its_crs_and_the_same_shapes(cli, scenes):
    for suffix in READABLE[:3]:
        cli("detect", "geo.tif", "-o", f"out{suffix}")
    package, reference = geopandas.read_file("out.gpkg", layer="aircraft"), planform.detect("geo.tif").to_geopandas()
    assert package.crs.to_epsg() == 32633
    for layer in (package.to_crs(4326), geopandas.read_file("out.geojson"), geopandas.read_parquet("out.parquet")):
        assert shapely.get_coordinates(layer.geometry) == pytest.approx(
            shapely.get_coordinates(reference.geometry), abs=1e-7
        )
        assert layer.geometry.exterior.is_ccw.all()
    with closing(sqlite3.connect("out.gpkg")) as database:
        [(style,)] = database.execute(
            "select styleQML from layer_styles where useAsDefault and f_table_name = 'aircraft' order by update_time"
        )
    assert etree.fromstring(style).find(".//layer[@class='GeometryGenerator']") is not None


@pytest.mark.parametrize("suffix", [*READABLE, ".txt"])
def test_no_aircraft_is_a_valid_empty_output(cli, scenes, suffix):
    cli("detect", "bare.png", "-o", f"out{suffix}")
    assert Path("out.txt").read_text() == "" if suffix == ".txt" else sum(map(len, planform.load(f"out{suffix}"))) == 0


def test_pixels_never_join_a_map_layer(cli, scenes):
    assert "plain.png: has no georeference" in cli("detect", "geo.tif", "plain.png", "-o", "out.geojson", status=1).err
    assert [one.source for one in planform.load("out.geojson")] == ["geo.tif"]
    cli("detect", "geo.tif", "plain.png", "-o", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert {(row["source"], row["heading_from"], bool(row["lon"])) for row in rows} == {
        ("geo.tif", "north", True),
        ("plain.png", "up", False),
    }


def test_a_box_across_the_antimeridian_is_cut_there(tmp_path):
    place = Georeference("EPSG:4326", transform=list(Affine(3e-6, 0, 180 - 100 * 3e-6, 0, -3e-6, -16.7)[:6]))
    found = detections_of([100, 100, 120, 100, 30], scene=SceneInfo("a.tif", 200, 200, 0.3, place))
    found.save(tmp_path / "a.geojson")
    shape = shapely.geometry.shape(json.loads((tmp_path / "a.geojson").read_text())["features"][0]["geometry"])
    assert sorted(round(part.centroid.x) for part in shape.geoms) == [-180, 180]
    assert shape.area == pytest.approx(120 * 100 * 9e-12, rel=1e-3)
    assert 38 < found.length_m[0] < 41


def test_without_a_nose_nothing_is_guessed(tmp_path):
    detections_of([50, 50, 40, 30, 20], knows=Knows.RECTANGLE).save(tmp_path / "a.csv")
    [row] = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert (row["heading_deg"], row["length_px"], row["wingspan_px"], row["knows"]) == ("", "", "", "rectangle")


def test_names_stay_text_in_a_spreadsheet(cli):
    Image.fromarray(apron(count=1)[0]).save(name := '=SUM(1;2),"é".png')
    cli("detect", name, "-o", "out.csv")
    [row] = csv.DictReader(Path("out.csv").read_text(encoding="utf-8").splitlines())
    assert row["source"] == f"'{name}"
    assert planform.load("out.csv")[0].source == name


def test_several_classes_make_a_task1_file_each(tmp_path):
    found = detections_of([[50, 50, 40, 30, 0], [150, 50, 40, 30, 0]], labels=["jet", "../x"])
    folder = planform.save(found, tmp_path / "out.txt", classes=["jet", "../x", "unseen"])
    assert sorted(file.name for file in folder.iterdir()) == ["Task1_..%2Fx.txt", "Task1_jet.txt", "Task1_unseen.txt"]
    assert (folder / "Task1_jet.txt").read_text() == "a 0.900000 35.00 30.00 65.00 30.00 65.00 70.00 35.00 70.00\n"


def test_an_input_is_never_overwritten(cli, scenes):
    before = Path("plain.png").read_bytes()
    Path("link.csv").symlink_to("plain.png")
    for option, name in (("--plot", "plain.png"), ("-o", "link.csv")):
        assert "is also an input" in cli("detect", "plain.png", option, name, status=1).err
    assert Path("plain.png").read_bytes() == before


def test_a_failure_leaves_the_earlier_output(cli, scenes, monkeypatch):
    Path("out.csv").write_text("earlier")
    cli("detect", "missing.png", "-o", "out.csv", status=1)

    def disk_full(file):
        file.write("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(csv, "writer", disk_full)
    assert "no space left" in cli("detect", "plain.png", "-o", "out.csv", status=1).err
    assert Path("out.csv").read_text() == "earlier"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(("area", "left"), [("0,0,640,480", 0), ("300,0,640,480", 108)])
def test_the_plot_marks_each_nose(cli, scenes, area, left):
    cli("detect", "plain.png", "--plot", "plot.png", "--aoi", area)
    pixels, found = np.asarray(Image.open("plot.png")), planform.detect("plain.png", aoi=area)
    noses = found.corners[:, :2].mean(1)
    x, y = (noses + (noses - found.boxes[:, :2]) * 0.1 - (left, 0)).astype(int).T
    assert len(found)
    assert (pixels[y, x] == (255, 150, 0)).all()


def test_results_stored_at_format_1_still_open():
    path = Path(__file__).parent / "format1" / "results.geojson"
    [found], rows = planform.load(path), [feature["properties"] for feature in json.loads(path.read_text())["features"]]
    assert found.wingspan_m == pytest.approx([row["wingspan_m"] for row in rows], abs=0.02)
    assert found.lon == pytest.approx([row["lon"] for row in rows], abs=1e-6)
