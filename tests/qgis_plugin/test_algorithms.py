"""The plug-in's zip, run by `qgis_process` in a profile of its own."""

import csv
import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from PIL import Image
from support import ROOT, UTM, apron, assert_same_aircraft, serving, write_raster

import planform

# Debian 12 wraps it in a script that passes an option which it does not know.
QGIS_PROCESS = os.environ.get("QGIS_PROCESS") or shutil.which("qgis_process.bin") or shutil.which("qgis_process")
pytestmark = [pytest.mark.skipif(not QGIS_PROCESS, reason="QGIS is not installed"), pytest.mark.usefixtures("cli")]
PLANFORM = str(Path(sys.executable).with_name("planform"))
ZOOM, COLUMN, ROW = 19, 270_000, 188_000  # A tile at 45° north.
MERCATOR = 20_037_508.342789244
UNITS_A_PIXEL = 2 * MERCATOR / 2**ZOOM / 256


@pytest.fixture(scope="module")
def qgis(tmp_path_factory):
    """Runs an algorithm, and returns what was printed."""
    home = tmp_path_factory.mktemp("qgis")
    archive = runpy.run_path(str(ROOT / "qgis_plugin" / "build.py"))["build"](home)
    zipfile.ZipFile(archive).extractall(home / "profiles" / "default" / "python" / "plugins")
    variables = {"QGIS_CUSTOM_CONFIG_PATH": str(home), "HOME": str(home), "QT_QPA_PLATFORM": "offscreen"}
    variables |= {"PATH": f"{Path(QGIS_PROCESS).parent}:/usr/bin:/bin", "LANG": "C.UTF-8", "no_proxy": "127.0.0.1"}

    def process(*arguments):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 120}
        return subprocess.run([QGIS_PROCESS, *arguments], env=variables, **options)

    def run(algorithm, *parameters, fails=False):
        outcome = process("run", f"planform:{algorithm}", "--", *parameters)
        assert bool(outcome.returncode) == fails, outcome.stdout
        assert "Traceback" not in outcome.stdout
        return outcome.stdout

    process("plugins", "enable", "planform_qgis")
    assert "Set up Planform" in run(
        "detect", f"INPUT={ROOT / 'examples' / 'apron.tif'}", f"OUTPUT={home}/a.gpkg", fails=True
    )
    run("setup", f"COMMAND={PLANFORM}")
    return run


def test_a_file_is_searched_in_polygons_and_counted_in_zones(qgis):
    pixels, boxes = apron()
    write_raster("-é a.tif", pixels, **UTM)
    middle = np.sort(boxes[:, 0])[2:4].mean()
    west = shapely.box(*(UTM["transform"] * (0, 480)), *(UTM["transform"] * (middle, 0)))
    geopandas.GeoDataFrame({"stand": ["West"]}, geometry=[west], crs=UTM["crs"]).to_file("site.gpkg", layer="stands")
    shutil.copy("site.gpkg", "zones.gpkg")
    inputs = "INPUT=./-é a.tif", "POLYGONS=zones.gpkg", "ZONES=zones.gpkg", "ZONE_NAME=stand"
    assert "site.gpkg|layername=aircraft" in qgis("detect", *inputs, "OUTPUT=site.gpkg", "REPORT=page.html")
    [found] = planform.load("site.gpkg")
    assert_same_aircraft(found.boxes, boxes[boxes[:, 0] < middle])
    assert (found["zone"].tolist(), Path("page.html").exists()) == (["West"] * 3, True)


def test_a_layer_of_web_tiles_is_rendered_within_a_limit(qgis, tmp_path):
    pixels, boxes = apron(1024, 768, 6, size_range=(100, 170))
    for column, row in np.ndindex(4, 3):
        Path(f"{ZOOM}/{COLUMN + column}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[256 * row :, 256 * column :][:256, :256]).save(
            f"{ZOOM}/{COLUMN + column}/{ROW + row}.png"
        )
    left, top = COLUMN * 256 * UNITS_A_PIXEL - MERCATOR, MERCATOR - ROW * 256 * UNITS_A_PIXEL
    extent = f"EXTENT={left},{left + 1024 * UNITS_A_PIXEL},{top - 768 * UNITS_A_PIXEL},{top} [EPSG:3857]"
    with serving(tmp_path) as (address, sent):
        layer = f"INPUT=wms://type=xyz&zmin={ZOOM}&zmax={ZOOM}&url={address}/%7Bz%7D/%7Bx%7D/%7By%7D.png"
        assert "choose an extent" in qgis("detect", layer, "OUTPUT=out.gpkg", fails=True)
        assert "at most 18 km²" in qgis("detect", layer, "EXTENT=5,6,45,46 [EPSG:4326]", "OUTPUT=out.gpkg", fails=True)
        assert sent == []
        assert "provider allows" in qgis("detect", layer, extent, "OUTPUT=out.gpkg")

    [found] = planform.load("out.gpkg")
    assert (Path(found.source).name, found.scene.gsd) == ("out-imagery.tif", pytest.approx(0.3, rel=0.01))
    centres = (found.scene.georeference.to_map(found.boxes[:, :2]) - (left, top)) * (1, -1) / UNITS_A_PIXEL
    sides = found.extent_m / (UNITS_A_PIXEL * np.cos(np.radians(found.lat[0])))
    assert_same_aircraft(np.column_stack([centres, sides, found.heading_deg]), boxes)


def test_two_dates_are_compared(qgis):
    for name, count in (("before.tif", 5), ("after.tif", 4)):
        write_raster(name, apron(count=count)[0], **UTM)
    assert "4 stayed, 1 left" in qgis("compare", "BEFORE=before.tif", "AFTER=after.tif", "OUTPUT=changes.gpkg")
    assert sorted(geopandas.read_file("changes.gpkg", layer="aircraft")["change"]) == ["left", *["stayed"] * 4]


def test_a_timeline_is_counted(qgis):
    series = runpy.run_path(str(ROOT / "examples" / "draw_series.py"))
    series["draw_series"](Path("weeks"), 2)
    layers = [f"INPUTS={path}" for path in Path("weeks").rglob("*.tif")]
    qgis("timeline", *layers, "ZONES=weeks/zones.geojson", "OUTPUT=counts.csv", "REPORT=timeline.html")
    counts = [(row["zone"], int(row["count"])) for row in csv.DictReader(Path("counts.csv").read_text().splitlines())]
    assert counts == [(zone, len(series["occupied"](zone, week))) for week in range(2) for zone in series["ZONES"]]


def test_errors_are_planforms_own_line_and_nothing_is_installed_by_name(qgis):
    Path("bad.planform").write_text(json.dumps({}))
    said = qgis("detect", f"INPUT={ROOT / 'examples' / 'apron.tif'}", "MODEL=bad.planform", "OUTPUT=a.gpkg", fails=True)
    assert "bad.planform: not a usable Planform model" in said
    assert "not a git URL" in qgis("setup", "URL=planform", fails=True)
