"""No output destroys anything of the user's, and a command that would is refused before it does any work."""

import os
import resource
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image
from support import COMMAND, UTM, apron, make_dota, write_raster

import planform
from planform.outputs import geopackage

WEST, NORTH = UTM["transform"].c, UTM["transform"].f
OWN_GRID = "+proj=tmerc +lon_0={} +datum=WGS84"


@pytest.fixture
def airport(cli):
    write_raster("five.tif", apron()[0], **UTM)
    write_raster("two.tif", apron(count=2)[0], **UTM)
    stands = geopandas.GeoDataFrame({"name": ["stand 1"]}, geometry=[shapely.box(WEST, NORTH - 200, WEST + 200, NORTH)])
    stands.set_crs(UTM["crs"]).to_file("airport.gpkg", layer="stands", VERSION="1.2")
    return Path("airport.gpkg")


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def test_only_planforms_own_layer_is_replaced(cli, airport):
    for scene, count in (("five.tif", 5), ("two.tif", 2)):
        cli("detect", scene, "-o", airport)
        assert len(planform.load(airport)[0]) == count
        assert len(geopandas.read_file(airport, layer="aircraft", bbox=(WEST, NORTH - 200, WEST + 200, NORTH))) == count
    assert geopandas.read_file(airport, layer="stands")["name"].tolist() == ["stand 1"]
    assert sorted(pyogrio.list_layers(airport)[:, 0]) == ["aircraft", "layer_styles", "stands"]
    assert query(airport, "select count(*) from layer_styles union all select count(*) from gpkg_metadata") == [
        (1,),
        (1,),
    ]
    assert query(airport, "pragma foreign_key_check") == []

    cli("report", airport)
    assert "2 stayed" in cli("compare", airport, "two.tif").out
    assert "5 found" in cli("detect", "five.tif", "--aoi", airport, "-o", airport).err


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
def test_a_layer_written_beside_others_can_be_edited(cli, airport):
    cli("detect", "five.tif", "-o", airport)
    subprocess.run(["ogrinfo", "-q", airport, "-sql", "delete from aircraft where fid = 1"], check=True)
    answer = subprocess.run(["ogrinfo", "-so", airport, "aircraft"], capture_output=True, text=True, check=True)
    assert ("Feature Count: 4" in answer.stdout, answer.stderr) == (True, "")
    assert query(airport, "select count(*) from rtree_aircraft_geom") == [(4,)]


def test_two_grids_with_no_epsg_code_keep_apart(cli):
    geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 9, 9)], crs=OWN_GRID.format(10)).to_file("a.gpkg", layer="own")
    write_raster("a.tif", apron()[0], crs=OWN_GRID.format(20), transform=UTM["transform"])
    cli("detect", "a.tif", "-o", "a.gpkg")
    assert geopandas.read_file("a.gpkg", layer="own").to_crs(4326).total_bounds[0] == pytest.approx(10)
    bounds = geopandas.read_file("a.gpkg", layer="aircraft").to_crs(4326).total_bounds
    assert bounds[0] == pytest.approx(planform.detect("a.tif").lon.min(), abs=0.01)


def test_the_users_own_style_stays_the_default(cli, airport):
    cli("detect", "five.tif", "-o", airport)
    with closing(sqlite3.connect(airport)) as database, database:
        database.execute("update layer_styles set styleName = 'mine'")
    cli("detect", "two.tif", "-o", airport)
    assert query(airport, "select styleName, useAsDefault from layer_styles") == [("mine", 1), ("noses", 0)]


def test_a_geopackage_that_a_gis_has_open_stays_sound(cli, airport):
    cli("detect", "five.tif", "-o", airport)
    with closing(sqlite3.connect(airport)) as gis:
        gis.executescript("pragma journal_mode=wal; delete from aircraft where fid < 3")
        subprocess.run([*COMMAND, "detect", "two.tif", "-o", airport], check=True)
        assert gis.execute("select distinct source from aircraft").fetchall() == [("two.tif",)]
    assert query(airport, "pragma integrity_check") == [("ok",)]


def test_a_failure_part_of_the_way_leaves_the_earlier_layer(cli, airport, monkeypatch):
    def disk_full(database):
        raise sqlite3.OperationalError("database or disk is full")

    cli("detect", "five.tif", "-o", airport)
    monkeypatch.setattr(geopackage, "_copy_style", disk_full)
    assert "disk is full" in cli("detect", "two.tif", "-o", airport, status=1).err
    assert len(planform.load(airport)[0]) == 5


def test_what_is_not_ours_to_replace_is_refused(cli, airport, monkeypatch):
    geopandas.read_file(airport).to_file("named.gpkg", layer="aircraft")
    Path("notes.gpkg").write_text("a year of notes")
    monkeypatch.setattr(geopackage, "_PATIENCE_SECONDS", 0)
    with closing(sqlite3.connect(airport, isolation_level=None)) as gis:
        gis.execute("begin immediate")
        reasons = {"named.gpkg": "did not write", "notes.gpkg": "not a database", airport: "another program"}
        for name, reason in reasons.items():
            assert reason in cli("detect", "five.tif", "-o", name, status=1).err
    assert Path("notes.gpkg").read_text() == "a year of notes"


@pytest.mark.parametrize(
    "arguments",
    [
        "detect mosaic.vrt --plot a.png",
        "detect outer.vrt --plot a.png",
        "detect a.tif -o a_rpc.txt",
        "detect a.tif --aoi area.geojson -o area.geojson",
        "detect a.tif --types types.csv -o types.csv",
        "detect a.tif -o hard.csv",
        "compare area.geojson a.tif -o area.geojson",
        "report area.geojson -o link.html",
        "data check data --sheet data/images/p0.png",
        "evaluate data -o data/images",
    ],
)
def test_no_output_replaces_what_an_input_is_read_from(cli, arguments):
    Image.fromarray(apron()[0]).save("a.png")
    write_raster("a.tif", apron()[0], **UTM)
    planform.detect("a.tif").save("area.geojson")
    vrt = '<VRTDataset rasterXSize="640" rasterYSize="480"><VRTRasterBand band="1"><SimpleSource><SourceFilename>{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>'  # noqa: E501
    Path("mosaic.vrt").write_text(vrt.format("a.png"))
    Path("outer.vrt").write_text(vrt.format("mosaic.vrt"))
    Path("a_rpc.txt").write_text("LINE_OFF: 0")
    Path("types.csv").write_text("type,length_m,wingspan_m\nA320,37.6,35.8\n")
    os.link("a.tif", "hard.csv")
    Path("link.html").symlink_to("area.geojson")
    make_dota(Path("data"), 1)
    shutil.copy("data/images/p0.png", "data/images/confusion.png")

    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    assert "is also an input" in cli(*arguments.split(), status=1).err
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--report", "page.txt"], "must be one of .html"),
        (["--plot", "a.png/plots"], "cannot be written"),
        (["--plot", "x" * 300 + ".png"], "too long"),
        (["--report", "out.csv/page.html"], "lies inside"),
    ],
)
def test_every_name_is_checked_before_any_work(cli, options, reason):
    Image.fromarray(apron()[0]).save("a.png")
    [line] = cli("detect", "a.png", "-o", "out.csv", *options, status=1).err.splitlines()
    assert reason in line
    assert [file.name for file in Path().iterdir()] == ["a.png"]


@pytest.mark.parametrize("plot", ["data/images/plot.png", "data/images/plot.webp", "data/images/plot.jpg"])
def test_planforms_own_pictures_and_datasets_are_not_inputs(cli, plot):
    make_dota(Path("data"), 2)
    before = cli("detect", "data").out, cli("data", "check", "data", "--json").out
    cli("detect", "data/images/p0.png", "--plot", plot)
    cli("detect", "data", "--plot", "data/plots")
    cli("evaluate", "data", "-o", "data/figures")
    cli("data", "check", "data", "--sheet", "data/sheet.jpg")
    cli("data", "convert", "data", "--to", "coco", "-o", "data/coco")
    assert (cli("detect", "data").out, cli("data", "check", "data", "--json").out) == before
    assert '"images": 2' in cli("data", "check", "data/coco", "--json").out


@pytest.mark.parametrize("name", ["out.gpkg", "out.parquet", "out.geojson", "out.csv"])
def test_a_full_disk_gives_one_line_and_leaves_nothing(cli, name):
    write_raster("a.tif", apron()[0], **UTM)
    done = subprocess.run(
        [*COMMAND, "detect", "a.tif", "-o", name],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        capture_output=True,
        text=True,
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, line.startswith(f"error: {name}: cannot be written")) == (1, True)
    assert [file.name for file in Path().iterdir()] == ["a.tif"]


def test_outputs_have_ordinary_permissions_and_a_replaced_file_keeps_its_own(cli):
    def mode(name):
        return stat.S_IMODE(Path(name).stat().st_mode)

    make_dota(Path("data"), 2)
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    cli("detect", "data", "-o", "new.gpkg", "--report", "new.html")
    cli("detect", "data", "-o", "link.csv")
    cli("data", "convert", "data", "--to", "dota", "-o", "copy")
    assert {mode("new.gpkg"), mode("new.html")} == {mode("data/images/p0.png")}
    assert (mode("copy"), mode("private.csv")) == (mode("data"), 0o600)
    assert Path("link.csv").is_symlink()
    assert "p0.png" in Path("private.csv").read_text()


@pytest.mark.parametrize("suffix", [".gpkg", ".csv", ".parquet", ".geojson"])
def test_names_that_are_not_utf_8(cli, suffix):
    folder = Path(os.fsdecode(b"a\xe9roport"))
    folder.mkdir()
    write_raster("a.tif", apron()[0], **UTM, profile="BASELINE", tfw="YES")
    for file in Path().glob("a.t*"):
        file.rename(folder / file.name.replace("a", os.fsdecode(b"caf\xe9"), 1))
    cli("detect", folder, "-o", folder / f"out{suffix}", "--plot", "plots", "--report", "out.html")
    [found] = planform.load(folder / f"out{suffix}")
    assert (found.source, len(found)) == (r"a\xe9roport/caf\xe9.tif", 5)
    assert np.isfinite(found.lon).all()
    assert found.plot().size == (640, 480)
