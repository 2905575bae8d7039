"""A drawn airfield over twelve weeks."""

import csv
import json
import runpy
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyogrio
import pytest
import shapely
from lxml import etree
from pages import saved
from support import ROOT, needs_chromium, serving, write_raster

import planform
from planform.aircraft.kinds import ROLES, role_of
from planform.detection.detector import Detector
from planform.imagery.zones import read_zones

pytestmark = pytest.mark.usefixtures("cli")
SERIES = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "draw_series.py")))


@pytest.fixture(scope="module")
def weeks(tmp_path_factory):
    SERIES.draw_series(folder := tmp_path_factory.mktemp("series") / "weeks")
    return folder


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def is_hidden(zone, week):
    return zone == "Cargo" and week in (SERIES.CLOUDY, SERIES.PARTIAL)


def test_every_cell_of_the_counts_and_the_places_is_right(cli, weeks):
    cli("timeline", weeks, "--zones", weeks / "zones.geojson", "-o", "counts.csv")
    rows = iter(rows_of("counts.csv"))
    for week in range(SERIES.WEEKS):
        for zone, (_, kind, *_) in SERIES.ZONES.items():
            row = next(rows)
            coarse = week == SERIES.COARSE
            too_small = ["business-jet", "light", "fighter", "helicopter"] if coarse else []
            count = 0 if role_of(kind) in too_small else len(SERIES.occupied(zone, week))
            counts = {"count": count, **dict.fromkeys([*ROLES, "no_role"], 0), role_of(kind): count}
            offset = [float(row.pop(f"offset_{way}_m")) for way in ("east", "north")]
            assert offset == pytest.approx(SERIES.offset_of(week), abs=1.5)
            assert row == {
                "acquired": f"{SERIES.day_of(week)}T10:30:00Z",
                "zone": zone,
                "seen": "0.0" if is_hidden(zone, week) else "1.0",
                **{name: "" if is_hidden(zone, week) or name in too_small else str(n) for name, n in counts.items()},
                "smallest_m": "16.0" if coarse else "4.0",
                "could_not_show": "; ".join(too_small),
                "source": str(weeks / f"week{week + 1}.tif"),
            }
    assert next(rows, None) is None

    places = rows_of("counts-places.csv")
    for zone, (*_, stands) in SERIES.ZONES.items():
        wanted = []
        for stand in stands:
            states = ["occupied" if stand in SERIES.occupied(zone, week) else "empty" for week in range(SERIES.WEEKS)]
            unseen = [is_hidden(zone, week) or (zone, week) == ("Flying club", SERIES.COARSE) for week in range(12)]
            states = np.where(unseen, "not seen", states).tolist()
            wanted += [states] if "occupied" in states else []
        strips = np.reshape([row["state"] for row in places if row["zone"] == zone], (-1, SERIES.WEEKS))
        assert sorted(strips.tolist()) == sorted(wanted)


def test_results_give_what_their_scenes_do(cli, weeks):
    assert "sum of 12 dates" in cli("detect", weeks, "-o", "found.gpkg").err
    zones = weeks / "zones.geojson"
    of_results, of_scenes = (planform.timeline(given, zones=zones).counts for given in ("found.gpkg", weeks))
    assert [(row["count"], row["seen"]) for row in of_results] == [(row["count"], row["seen"]) for row in of_scenes]
    assert "acquired" in cli("timeline", "found.gpkg").out


def test_adding_a_date_searches_only_that_date(cli, monkeypatch):
    SERIES.draw_series(Path("weeks"), 3)
    cli("timeline", "weeks", "-o", "counts.csv")
    SERIES.draw_week(Path("weeks"), 3)
    searched, plan = [], Detector.plan
    monkeypatch.setattr(
        Detector, "plan", lambda self, source, search: searched.append(source) or plan(self, source, search)
    )
    cli("timeline", "weeks", "-o", "counts.csv")
    assert searched == ["weeks/week4.tif"]
    assert [(row["zone"], float(row["seen"]) > 0.99) for row in rows_of("counts.csv")] == [("all", True)] * 4


def test_an_undated_scene_is_told_how_to_get_a_date(cli):
    write_raster("a.tif", SERIES.picture_of(0), crs="EPSG:32633", transform=(0.5, 0, 5e5, 0, -0.5, 5e6))
    assert "a.tif: has no date; " in cli("timeline", "a.tif", "-o", "counts.csv", status=1).err
    assert not Path("counts.csv").exists()
    cli("detect", "a.tif", "--acquired", "2024-01-01", "-o", "a.gpkg")
    assert planform.timeline("a.gpkg").counts[0]["acquired"] == "2024-01-01"


@pytest.mark.parametrize("given", ["z.kml", "z.kmz:Aprons", "z.gpkg:aprons", "z.shp"])
def test_zones_in_any_format_name_each_aircraft(cli, weeks, given):
    zones = read_zones(weeks / "zones.geojson")
    placemarks = "".join(
        f"<Placemark><name>{name}</name><Polygon><outerBoundaryIs><LinearRing><coordinates>"
        + " ".join(f"{lon},{lat},0" for lon, lat in shape.exterior.coords)
        + "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>"
        for name, shape in zip(*zones, strict=True)
    )
    Path("z.kml").write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><name>Aprons</name>{placemarks}</Folder></kml>'
    )
    with zipfile.ZipFile("z.kmz", "w") as archive:
        archive.write("z.kml", "doc.kml")
    for file, layer in (("z.shp", "z"), ("z.gpkg", "aprons"), ("z.gpkg", "other")):
        names = np.array(zones.names, object)
        options = {"geometry_type": "Polygon", "crs": "EPSG:4326", "layer": layer}
        pyogrio.raw.write(file, shapely.to_wkb(zones.shapes), [names], ["Apron"], **options)

    cli("detect", weeks / "week1.tif", "--zones", given, "--aoi", given, "-o", "found.csv")
    found = [row["zone"] for row in rows_of("found.csv")]
    assert sorted(found) == sorted(zone for zone in SERIES.ZONES for _ in SERIES.occupied(zone, 0))
    assert "name one as FILE:LAYER, from aprons, other" in cli("detect", "a.tif", "--zones", "z.gpkg", status=1).err


@pytest.mark.parametrize("start", ["catalog.json", "items.json", "0.json"])
def test_stac_gives_the_scenes_and_their_times(cli, weeks, tmp_path, start):
    items = []
    for week, (west, south) in enumerate([(14.9, 45.1), (14.9, 45.1), (0, 0)]):
        shutil.copy(weeks / f"week{week + 1}.tif", f"{week}.tif")
        assets = {
            "thumbnail": {"href": "missing.png", "type": "image/png", "roles": ["thumbnail"]},
            "coarse": {"href": "missing.tif", "type": "image/tiff", "gsd": 2},
            "visual": {"href": f"./{week}.tif", "type": "image/tiff; application=geotiff", "gsd": 0.5},
        }
        geometry = shapely.geometry.mapping(shapely.box(west, south, west + 0.2, south + 0.1))
        properties = {"datetime": f"2020-01-0{week + 1}T08:00:00Z"}
        items.append({"type": "Feature", "stac_version": "1.0.0", "id": str(week), "links": [], "assets": assets})
        items[-1] |= {"geometry": geometry, "bbox": [west, south, west + 0.2, south + 0.1], "properties": properties}
        Path(f"{week}.json").write_text(json.dumps(items[-1]))
    Path("items.json").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    links = [{"rel": "item", "href": f"{week}.json"} for week in range(3)] + [{"rel": "child", "href": "catalog.json"}]
    Path("catalog.json").write_text(json.dumps({"type": "Catalog", "links": links}))

    asked = []
    with serving(tmp_path, lambda request: asked.append(request.path)) as (address, _):
        cli("timeline", "--stac", f"{address}/{start}", "--zones", weeks / "zones.geojson", "-o", "counts.csv")
        Path("0.json").write_text(json.dumps(items[0] | {"assets": {"visual": {"href": f"file://{tmp_path}/0.tif"}}}))
        assert "not on a server" in cli("detect", "--stac", f"{address}/0.json", status=1).err
    assert "/2.tif" not in asked
    terminal = [(row["acquired"][:10], int(row["count"])) for row in rows_of("counts.csv") if row["zone"] == "Terminal"]
    wanted = [(f"2020-01-0{week + 1}", len(SERIES.occupied("Terminal", week))) for week in range(2)]
    assert terminal == wanted[: 1 if start == "0.json" else 2]


@needs_chromium
def test_the_page_steps_through_the_dates_and_keeps_text_as_text(weeks, open_page):
    zones = json.loads((weeks / "zones.geojson").read_text())
    zones["features"][0]["properties"]["name"] = name = '=<img src=x onerror="alert(1)">$data'
    Path("zones.geojson").write_text(json.dumps(zones))
    series = planform.timeline(weeks, zones="zones.geojson")
    page = open_page(series.report("timeline.html"))
    assert rows_of(series.save("counts.csv"))[0]["zone"] == f"'{name}"

    assert page.inner_text("#when") == "2024-05-20 10:30:00 UTC"
    for _ in range(2):
        page.click("#earlier")
    assert "Cargo: not seen" in page.inner_text("#facts")
    assert f"{name}: {len(SERIES.occupied('Terminal', SERIES.PARTIAL))}" in page.inner_text("#facts")
    assert "cannot be told apart" in page.inner_text("body")
    with page.expect_download() as download:
        page.click("text=Save the chart")
    assert name in "".join(etree.parse(download.value.path()).getroot().itertext())


@needs_chromium
def test_a_false_aircraft_is_rejected_on_the_page_and_leaves_the_tables(cli, weeks, open_page):
    series = planform.timeline(weeks, zones=weeks / "zones.geojson")
    page = open_page(series.report("timeline.html"))
    page.click("#aircraft g")
    page.click("#reject")
    assert "1 sighting rejected" in page.inner_text("#rejected")
    assert page.locator("[id^=strip] rect").count() == 1

    mailed = open_page(saved(page, "mailed.html"), "colleague")
    cli("timeline", saved(mailed), "--zones", weeks / "zones.geojson", "-o", "counts.csv")
    counts = [int(row["count"] or 0) for row in rows_of("counts.csv")]
    assert sum(counts) == sum(row["count"] or 0 for row in series.counts) - 1
    assert [int(text.split()[-1]) for text in mailed.locator("#facts li").all_inner_texts()[:3]] == counts[-3:]
    assert list(map(int, mailed.locator("[id^=bar-11] text").all_text_contents())) == counts[-3:]
    assert cli("review", "review.json", "-o", "corrected.gpkg").out.split()[-1] == str(len(series.scenes[-1]) - 1)
