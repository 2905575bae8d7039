"""Indexes, times, bands and masks, as vendors deliver them."""

import json
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from deliveries.orders import BOXES, HEIGHT, PIXELS, WIDTH, airfield, deep, geotiff, tiles
from PIL import Image
from pyarrow import parquet
from support import assert_same_aircraft, serving

import planform
from planform.imagery.area import seen_shape
from planform.imagery.opening import open_scene
from planform.vendors.times import parse_time, time_in_name

pytestmark = pytest.mark.usefixtures("cli")
TIME = "2024-05-01T17:50:00Z"
PLACES = [(row, column, 256 * (column - 1), 256 * (row - 1)) for row in (1, 2) for column in (1, 2, 3)]


def imd(path, bands="P"):
    groups = "".join(f"BEGIN_GROUP = BAND_{band}\nEND_GROUP = BAND_{band}\n" for band in bands)
    image = "BEGIN_GROUP = IMAGE_1\n\tfirstLineTime = 2024-05-01T17:50:00.123456Z;\nEND_GROUP = IMAGE_1\n"
    sizes = f"numRows = {HEIGHT};\nnumColumns = {WIDTH};\nbitsPerPixel = 8;\n"
    Path(path).write_text(f"generationTime = 2026-01-01T00:00:00.000000Z;\n{sizes}{groups}{image}END;\n")


def til(path, name="P_R{row}C{column}.TIF"):
    listed = "".join(
        f'BEGIN_GROUP = TILE_{number}\n\tfilename = "{name.format(row=row, column=column)}";\n'
        f"\tULColOffset = {left};\n\tULRowOffset = {top};\n"
        f"\tLRColOffset = {left + 255};\n\tLRRowOffset = {top + 255};\n"
        f"END_GROUP = TILE_{number}\n"
        for number, (row, column, left, top) in enumerate(PLACES, 1)
    )
    Path(path).write_text(f"numTiles = 6;\n{listed}END;\n")
    imd(Path(path).with_suffix(".IMD"))


def dimap(path, name="P_R{row}C{column}.TIF"):
    listed = "".join(
        f'<Data_File tile_R="{row}" tile_C="{column}"><DATA_FILE_PATH href="{name.format(row=row, column=column)}"/>'
        "</Data_File>"
        for row, column, _, _ in PLACES
    )
    Path(path).write_text(f"""<?xml version="1.0"?><Dimap_Document>
        <Metadata_Identification><METADATA_FORMAT version="2.0">DIMAP</METADATA_FORMAT></Metadata_Identification>
        <Raster_Data><Data_Access><Data_Files>{listed}</Data_Files></Data_Access>
          <Raster_Dimensions><NROWS>{HEIGHT}</NROWS><NCOLS>{WIDTH}</NCOLS><NBANDS>3</NBANDS>
            <Tile_Set><Regular_Tiling><NTILES_SIZE nrows="256" ncols="256"/></Regular_Tiling></Tile_Set>
          </Raster_Dimensions>
          <Raster_Display><Band_Display_Order><RED_CHANNEL>B2</RED_CHANNEL></Band_Display_Order></Raster_Display>
        </Raster_Data>
        <Dataset_Sources><Source_Identification><Strip_Source>
          <IMAGING_DATE>2024-05-01</IMAGING_DATE><IMAGING_TIME>17:50:00.4Z</IMAGING_TIME>
        </Strip_Source></Source_Identification></Dataset_Sources></Dimap_Document>""")


INDEXES = pytest.mark.parametrize(("write", "index"), [(til, "order/P.TIL"), (dimap, "order/DIM_P.XML")])


@INDEXES
@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}], ids=["on the map", "in pixels"])
def test_an_index_and_its_tiles_count_once(detector, write, index, place):
    tiles("order/P_R{row}C{column}.TIF", **place)
    write(index)
    for source in ("order", index):
        found = detector.detect(source)
        assert_same_aircraft(found.boxes, BOXES)
        assert found.scene.acquired == TIME


@INDEXES
def test_an_index_never_leads_to_a_url(cli, tmp_path, write, index):
    with serving(tmp_path) as (address, sent):
        geotiff("order/a.tif", PIXELS)
        Path("order/service.tif").write_text(
            f"<GDAL_WMTS><GetCapabilitiesUrl>{address}/a</GetCapabilitiesUrl></GDAL_WMTS>"
        )
        for name in (f"/vsicurl/{address}/order/a.tif", f"{address}/order/a.tif", "service.tif"):
            write(index, name)
            assert "error: " in cli("detect", index, status=1).err
    assert not sent


def test_a_vrt_stands_for_its_tiles_unless_it_has_less_or_two_dates(detector):
    def build(*arguments):
        try:
            subprocess.run(["gdalbuildvrt", "-q", "-overwrite", *arguments], check=True)
        except FileNotFoundError:
            pytest.skip("GDAL's programs are not here")

    files = tiles("order/{row}{column}.tif")
    build("order/all.vrt", *files)
    assert (detector.detect("order").source, len(detector.detect("order"))) == ("order/all.vrt", len(BOXES))
    build("-te", "500000", "4799900", "500100", "4800000", "order/all.vrt", *files)
    assert len(detector.detect("order")) == len(BOXES)
    build("dates.vrt", *(geotiff(f"2024-0{month}-01.tif", PIXELS) for month in (1, 2)))
    assert len(planform.acquisitions(["dates.vrt", "2024*"])) == 2


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("20240501175000", TIME),  # NITF 2.1
        ("01175000ZMAY24", TIME),  # NITF 2.0
        ("01175000ZMAY98", "1998-05-01T17:50:00Z"),
        ("20240501------", "2024-05-01"),
        ("2024-05-01 19:50:00.25+02:00", TIME),
        ("2024:05:01 17:50:00", TIME),
        ("2024-13-01", None),
    ],
)
def test_times_come_to_utc(text, time):
    assert parse_time(text) == time


@pytest.mark.parametrize(
    "name",
    [
        "24MAY01175000-P2AS-0123_01_P001.TIF",
        "20240501_175000_12_2439_3B.tif",
        "IMG_PHR1A_P_202405011750004_ORT_R1C1.JP2",
    ],
)
def test_vendors_names_have_the_time(name):
    assert time_in_name(name) == TIME


def test_the_time_is_the_vendors_and_never_the_tiff_date(detector):
    processed = {"TIFFTAG_DATETIME": "2026:12:30 09:00:00"}
    assert detector.detect(geotiff("plain.tif", PIXELS, tags=processed)).scene.acquired is None
    geotiff("planet/item_visual.tif", PIXELS, tags=processed)
    Path("planet/item_metadata.json").write_text(json.dumps({"properties": {"acquired": "2024-05-01T17:50:00.5Z"}}))
    tiles("maxar/P_R{row}C{column}.TIF", tags=processed)
    imd("maxar/order.IMD")
    geotiff("a.ntf", PIXELS, driver="NITF", ICORDS="N", IDATIM="20240501175000")
    assert {detector.detect(source).scene.acquired for source in ("planet", "maxar/P_R1C2.TIF", "a.ntf")} == {TIME}


def test_the_time_can_be_set_and_is_stored_as_a_time(cli, detector):
    geotiff("a.tif", PIXELS, tags={"ACQUIRED": "2020-01-01"})
    in_paris = datetime(2024, 5, 1, 19, 50, tzinfo=timezone(timedelta(hours=2)))
    assert detector.detect("a.tif", acquired=in_paris).scene.acquired == TIME
    for name in ("a.gpkg", "a.parquet"):
        cli("detect", "a.tif", "--acquired", "2024-05-01T17:50", "-o", name)
        assert planform.load(name)[0].scene.acquired == TIME
    meta, _, _, columns = pyogrio.raw.read("a.gpkg", layer="aircraft", columns=["acquired"], datetime_as_string=True)
    assert (meta["dtypes"][0], parse_time(columns[0][0])) == ("datetime64[ms]", TIME)
    assert parquet.read_table("a.parquet")["acquired"][0].as_py() == datetime(2024, 5, 1, 17, 50, tzinfo=UTC)
    assert "not 'yesterday'" in cli("detect", "a.tif", "--acquired", "yesterday", status=1).err


@pytest.mark.parametrize(
    ("name", "order", "describe"),
    [
        ("a.tif", "BGRN", None),
        ("a.tif", "RGBN", lambda: imd("a.IMD", "RGBN")),
        ("P_R1C1.TIF", "RGBN", lambda: dimap("DIM_P.XML")),
        ("20240501_175000_12_2439_3B_AnalyticMS_8b.tif", "NBNGNRNN", None),
        ("a.tif", "NBGNRNNN", None),
    ],
)
def test_bands_are_in_the_vendors_order(name, order, describe):
    pixels = PIXELS.copy()
    pixels[:60, :60] = 250, 120, 20
    geotiff(name, deep(np.dstack([pixels, 255 - pixels[..., 0]])[..., ["RGBN".index(band) for band in order]]))
    if describe:
        describe()
    with open_scene(name) as scene:
        red, green, blue = scene.read(scene.bounds)[30, 30]
    assert red > green > blue


def test_a_mask_makes_ground_not_seen(cli):
    geotiff("before.tif", PIXELS)
    after = geotiff("after/item_3B_Visual.tif", airfield(BOXES[[0, 2, 4]]))
    udm2 = np.zeros((HEIGHT // 4, WIDTH // 4, 8), "uint8")
    udm2[:, 450 // 4 :, 5] = 1
    udm2[..., 0] = 1 - udm2[..., 5]
    geotiff("after/item_3B_udm2.tif", udm2, 2)
    assert "3 stayed, 0 left, 0 arrived, 2 not seen" in cli("compare", "before.tif", "after").out
    assert planform.detect(after, mask="none").scene.seen is None

    Image.fromarray(udm2[..., 5] * 255).save("mask.png")
    cloud = shapely.to_wkb([shapely.box(500_224, 4_799_000, 501_000, 4_801_000)])
    pyogrio.raw.write("mask.shp", cloud, [], [], geometry_type="Polygon", crs="EPSG:32631")
    for mask in ("after/item_3B_udm2.tif", "mask.png", "mask.shp"):
        assert "left out 2 found under its mask" in cli("detect", "before.tif", "--mask", mask, "-o", "found.gpkg").err
        [found] = planform.load("found.gpkg")
        assert len(found) == 3
        assert seen_shape(found.scene).area == pytest.approx(448 * HEIGHT, rel=0.01)


@pytest.mark.parametrize("depth", [np.asarray, deep])
def test_thick_cloud_is_recognised_without_a_mask(depth):
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    cover = ((columns - 440) / 30).clip(0, 1)[..., None]
    cloud = (238 + 8 * np.sin(rows / 50) * np.cos(columns / 70))[..., None]
    geotiff("before.tif", depth(PIXELS))
    geotiff("after.tif", depth((PIXELS * (1 - cover) + cloud * cover).astype("uint8")))
    assert planform.detect("before.tif").scene.seen is None
    summary = planform.compare("before.tif", "after.tif").summary
    assert (summary["stayed"], summary["left"], summary["not_seen"]) == (3, 0, 2)
