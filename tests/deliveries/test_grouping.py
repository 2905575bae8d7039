"""One delivery gives one right count."""

import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from deliveries.orders import BOXES, HEIGHT, PIXELS, WIDTH, airfield, counts, deep, geotiff, tiles
from PIL import Image
from rasterio import Affine
from rasterio.warp import reproject
from support import SHARED, assert_same_aircraft, needs_shared

import planform
from planform.deliveries import evidence
from planform.errors import PlanformError

pytestmark = pytest.mark.usefixtures("cli")
NOON = {"ACQUISITIONDATETIME": "2024-05-01T12:00:00"}
SMALL = cv2.resize(PIXELS, (WIDTH // 4, HEIGHT // 4), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("overlap", [0, 4, 120])
@pytest.mark.parametrize("pattern", ["order/P_R{row}C{column}.TIF", "order/piece-{column}-{row}.tif"])
@pytest.mark.parametrize("pixels", [PIXELS, deep(PIXELS)], ids=["8 bits", "11 bits"])
def test_tiles_give_what_the_whole_does(detector, pattern, overlap, pixels):
    tiles(pattern, pixels, overlap)
    found, whole = detector.detect("order"), detector.detect(geotiff("whole.tif", pixels))
    assert len(found) == len(BOXES)
    assert found.corners == pytest.approx(whole.corners, abs=0.01)
    assert found.lon == pytest.approx(whole.lon, abs=1e-8)


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet", ".csv", ".kmz", ".shp"])
def test_each_row_names_its_own_file_and_loads_again(cli, suffix):
    tiles("order/P_R{row}C{column}.TIF", overlap=40)
    assert "grouped 6 files into 1 acquisition" in cli("detect", "order", "-o", f"found{suffix}").err
    results = planform.load(f"found{suffix}")
    assert sum(counts(results)) == len(BOXES)
    assert suffix == ".csv" or len(results) == 1
    for found in results:
        for index, source in enumerate(found["source"]):
            with rasterio.open(source) as file:
                x, y = (np.mean([found[f"{axis}{corner}"][index] for corner in "1234"]) for axis in "xy")
                assert 0 <= x < file.width
                assert 0 <= y < file.height
                in_airfield = (np.array(file.transform * (x, y)) - (500_000, 4_800_000)) * (2, -2)
            assert np.linalg.norm(BOXES[:, :2] - in_airfield, axis=1).min() < 4


def test_a_mosaic_is_plotted_reported_compared_and_evaluated(cli):
    tiles("before/P_R{row}C{column}.TIF")
    tiles("after/P_R{row}C{column}.TIF", airfield(BOXES[1:]))
    cli("detect", "before", "-o", "found.gpkg", "--plot", "plot.jpg")
    assert Image.open("plot.jpg").size == (WIDTH, HEIGHT)
    assert "warning" not in cli("report", "found.gpkg").err
    assert "4 stayed, 1 left, 0 arrived, 0 not seen" in cli("compare", "found.gpkg", "after").out

    cli("detect", "before", "-o", "found.txt")
    Path("before/labelTxt").mkdir()
    for file in Path("before").glob("*.TIF"):
        rows = [row.split() for row in Path("found.txt").read_text().splitlines() if row.startswith(file.stem)]
        Path("before/labelTxt", f"{file.stem}.txt").write_text(
            "".join(f"{' '.join(row[2:])} plane 0\n" for row in rows)
        )
    assert planform.evaluate("before", results="found.txt")["f1"] == 1


def test_each_file_turns_grouping_off(cli):
    tiles("order/P_R{row}C{column}.TIF", overlap=200)
    cli("detect", "order", "--each-file", "-o", "found.gpkg")
    results = planform.load("found.gpkg")
    assert len(results) == 6
    assert not any(found.scene.tiles for found in results)


@pytest.mark.parametrize("said_by", ["tags", "names", "pixels"])
def test_a_bundle_is_searched_in_its_sharpest_product(cli, said_by):
    names = {"tags": ("a", "b"), "names": ("P001_PAN/x-P2AS", "P001_MUL/x-M2AS"), "pixels": ("a", "b")}[said_by]
    tags = NOON if said_by == "tags" else None
    sharp = geotiff(f"order/{names[0]}.TIF", deep(PIXELS.mean(2)), tags=tags)
    geotiff(f"order/{names[1]}.TIF", deep(SMALL[..., [2, 1, 0, 1]]), 2, tags=tags)
    geotiff("order/udm2.tif", np.ones(SMALL.shape[:2], "uint8"), 2)
    geotiff("order/outlines.tif", (PIXELS[..., 0] > 200).astype("uint8") * 255)
    Image.fromarray(PIXELS).save("order/x-BROWSE.JPG")
    said = cli("detect", "order", "-o", "found.gpkg").err
    assert "2 masks" in said
    assert "1 preview (x-BROWSE.JPG)" in said
    assert "1 coarser or repeated product" in said
    [found] = planform.load("found.gpkg")
    assert (found.source, len(found)) == (sharp, len(BOXES))
    assert "is also an input" in cli("detect", "order", "--plot", "order/x-BROWSE.JPG", status=1).err


def test_a_coarser_product_is_searched_where_it_reaches_further(detector):
    geotiff("order/sharp.tif", PIXELS[:, :600], tags=NOON)
    geotiff("order/coarse.tif", cv2.resize(PIXELS, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 1, tags=NOON)
    assert counts(detector.detect_all("order")) == [1, 4]


def test_a_preview_or_a_mask_by_itself_is_a_picture(detector):
    Path("in").mkdir()
    Image.fromarray(PIXELS).save("in/preview.jpg")
    geotiff("other/mask.tif", PIXELS)
    assert counts(detector.detect_all(planform.acquisitions(["in", "other"]))) == [len(BOXES)] * 2


@pytest.mark.parametrize("overlap", [0, 120])
@pytest.mark.parametrize("seed", [1, 2], ids=["the same ground", "other light"])
@pytest.mark.parametrize(
    "patterns",
    [
        ("in/jan/P_R{row}C{column}.TIF", "in/feb/P_R{row}C{column}.TIF"),
        ("in/jan_{row}_{column}.tif", "in/feb_{row}_{column}.tif"),
        ("in/{row}_{column}_a.tif", "in/{row}_{column}_b.tif"),
        ("in/2024-01-01_{row}_{column}.tif", "in/2024-02-01_{row}_{column}.tif"),
    ],
)
def test_two_dates_in_tiles_stay_two(patterns, seed, overlap):
    moved = BOXES + np.array([0, 0, 0, 0, 90])
    own = [tiles(patterns[0], overlap=overlap), tiles(patterns[1], airfield(moved, seed), overlap)]
    sources = planform.acquisitions("in")
    assert {frozenset(source.files) for source in sources} == set(map(frozenset, own))


def test_one_aircraft_fewer_is_another_date_and_is_said(cli):
    geotiff("in/a.tif", PIXELS)
    geotiff("in/b.tif", airfield(BOXES[1:]))
    assert "in/a.tif and in/b.tif overlap" in cli("detect", "in", "-o", "found.gpkg").err
    assert counts(planform.load("found.gpkg")) == [5, 4]


def test_the_same_pixels_in_another_format_or_crs_count_once(detector):
    geotiff("in/a.tif", PIXELS)
    geotiff("in/b.tif", PIXELS, compress="jpeg")
    with rasterio.open("in/a.tif") as file:
        warped, transform = reproject(rasterio.band(file, [1, 2, 3]), dst_crs="EPSG:32630", resampling=1)
    geotiff("in/c.tif", warped.transpose(1, 2, 0).astype("uint8"), crs="EPSG:32630", transform=transform)
    assert sum(counts(detector.detect_all("in"))) == len(BOXES)


def test_two_times_of_the_same_pixels_stay_two(detector):
    for hour in (10, 11):
        geotiff(f"in/{hour}.tif", PIXELS, tags={"ACQUISITIONDATETIME": f"2024-05-01T{hour}:00:00"})
    assert counts(detector.detect_all("in")) == [len(BOXES)] * 2
    with pytest.raises(PlanformError, match="holds 2 acquisitions"):
        detector.detect("in")


def test_a_missing_tile_is_not_seen_and_a_damaged_one_is_named(cli):
    files = tiles("order/P_R{row}C{column}.TIF")
    Path(files[5]).unlink()
    cli("detect", "order", "-o", "found.gpkg")
    geotiff("later.tif", airfield(np.array([(660, 400, 76, 70, 0)], float)))
    assert planform.compare("found.gpkg", "later.tif").summary["arrived"] == 0

    Path(files[0]).write_bytes(Path(files[0]).read_bytes()[:100_000])
    assert f"error: {files[0]}: cannot read" in cli("detect", "order", status=1).err


def test_tiles_on_the_antimeridian(detector):
    step = 0.5 / 111_320
    for column, left in enumerate((0, 256)):
        transform = Affine(step, 0, (180 - 256 * step, -180)[column], 0, -step, 0)
        geotiff(
            f"in/P_R1C{column}.TIF", PIXELS[:, left : left + (256, 512)[column]], crs="EPSG:4326", transform=transform
        )
    assert_same_aircraft(detector.detect("in").boxes, BOXES)


def test_grouping_compares_each_file_with_a_bounded_number(monkeypatch):
    for index in range(60):
        geotiff(f"in/{index:02}.tif", np.random.default_rng(index).integers(1, 255, (64, 64, 3), "uint8"))
    compared = []
    monkeypatch.setattr(evidence, "by_overlap", lambda *pair: compared.append(pair) or False)
    assert len(planform.acquisitions("in")) == 60
    assert len(compared) < 60 * 16


def test_a_zip_is_read_as_its_folder_and_again_for_a_report(cli):
    tiles("order/deep/P_R{row}C{column}.TIF")
    shutil.make_archive("in/order", "zip", "order")
    with zipfile.ZipFile("in/shapes.zip", "w") as other:
        other.writestr("a.shp", "")
    cli("detect", "in", "-o", "found.gpkg")
    [found] = planform.load("found.gpkg")
    assert len(found) == len(BOXES)
    assert all(source.startswith("in/order.zip/deep/P_R") for source in found["source"])
    assert "warning" not in cli("report", "found.gpkg").err

    Path("cut.zip").write_bytes(Path("in/order.zip").read_bytes()[:5000])
    assert cli("detect", "cut.zip", status=1).err.startswith("error: cut.zip: cannot be unpacked")
    assert "holds no pictures" in cli("detect", "in/shapes.zip", status=1).err


def test_every_page_of_a_tiff_but_its_thumbnail(cli):
    pages = [Image.fromarray(pixels) for pixels in (PIXELS, SMALL, airfield(BOXES[2:], 2))]
    pages[0].save("a.tif", save_all=True, append_images=pages[1:])
    cli("detect", "a.tif", "-o", "found.csv", "--report", "found.html")
    assert {found.source: len(found) for found in planform.load("found.csv")} == {"a.tif#1": 5, "a.tif#3": 3}
    assert "has no page 4" in cli("detect", "a.tif#4", status=1).err


def test_a_folder_holds_every_format_and_no_vector_layer(cli):
    drivers = {"a.tif": "GTiff", "b.bil": "EHdr", "c.gpkg": "GPKG", "d.dat": "ENVI", "e.img": "HFA", "f.ntf": "NITF"}
    for index, (name, driver) in enumerate(drivers.items()):
        geotiff(
            f"in/{name}", PIXELS, at=(5000 * index, 0), driver=driver, **({"ICORDS": "N"} if driver == "NITF" else {})
        )
    step = 40_075_016.68557849 / 256 / 2**18
    geotiff("in/g.mbtiles", PIXELS, driver="MBTiles", crs="EPSG:3857", transform=Affine(step, 0, 0, 0, -step, 0))
    for _ in range(2):
        cli("detect", "in", "-o", "in/found.gpkg")
        assert counts(planform.load("in/found.gpkg")) == [len(BOXES)] * 7
    assert len(planform.acquisitions("in/*")) == 7


@needs_shared
def test_real_tiles_are_grouped_by_provider():
    mosaics = [
        source.files for source in planform.acquisitions(SHARED / "allplanes/images") if not isinstance(source, str)
    ]
    assert mosaics
    assert all(len({Path(file).stem.rpartition("_")[0] for file in files}) == 1 for files in mosaics)
