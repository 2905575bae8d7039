"""The same ground, saved in many ways, must give the same aircraft."""

import json
from functools import cache

import numpy as np
import pyproj
import pytest
import rasterio
from PIL import Image
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from support import SHARED, UTM, apron, assert_same_aircraft, nearest, needs_shared, serving, write_raster

import planform
from planform import PlanformError
from planform.datasets import read_dataset
from planform.geometry.boxes import turn_between
from planform.imagery.ground import east_and_north


def local(lon, lat, width, height, gsd):
    """A grid with true metres and true north at its middle."""
    return {
        "crs": f"+proj=tmerc +lon_0={lon} +lat_0={lat} +datum=WGS84",
        "transform": Affine(gsd, 0, -width * gsd / 2, 0, -gsd, height * gsd / 2),
    }


def warped(pixels, place, crs, change=Affine.identity(), **options):  # noqa: B008
    height, width = pixels.shape[:2]
    bounds = rasterio.transform.array_bounds(height, width, place["transform"])
    transform, columns, rows = warp.calculate_default_transform(place["crs"], crs, width, height, *bounds, **options)
    if not change.is_identity:
        middle, columns, rows = Affine.translation(columns / 2, rows / 2), int(columns * 1.5), int(rows * 1.5)
        transform = transform * middle * change * Affine.translation(-columns / 2, -rows / 2)
    out, source = np.zeros((3, rows, columns), np.uint8), pixels.transpose(2, 0, 1)
    grids = {"src_transform": place["transform"], "src_crs": place["crs"], "dst_transform": transform, "dst_crs": crs}
    warp.reproject(source, out, **grids, resampling=warp.Resampling.cubic)
    return out.transpose(1, 2, 0), {"crs": crs, "transform": transform}


def deep(pixels):
    """As a sensor gives it: linear light in 11 bits, over haze that is strongest in blue."""
    return ((pixels / 255) ** 1.6 * 1700 + [90, 140, 220]).astype(np.uint16)


def with_collar(pixels, place, fill=0):
    padded = np.pad(pixels, [(700, 300), (500, 900), (0, 0)], constant_values=fill)
    return padded, place | {"transform": place["transform"] * Affine.translation(-500, -700)}


def by_gcps(pixels, place):
    height, width = pixels.shape[:2]
    to_lonlat = pyproj.Transformer.from_crs(place["crs"], 4326, always_xy=True).transform
    grid = [(row, column) for row in (0, height / 2, height) for column in (0, width / 2, width)]
    gcps = [GroundControlPoint(row, column, *to_lonlat(*place["transform"] * (column, row))) for row, column in grid]
    return pixels, {"gcps": gcps, "crs": "EPSG:4326"}


def by_rpcs(pixels, place):
    pixels, grid = warped(pixels, place, "EPSG:4326")
    (rows, columns), step, unit = pixels.shape[:2], grid["transform"], np.eye(20).tolist()
    lon, lat = step * (columns / 2, rows / 2)
    offsets = {
        "height_off": 100,
        "long_off": lon,
        "lat_off": lat,
        "samp_off": columns / 2 - 0.5,
        "line_off": rows / 2 - 0.5,
    }
    scales = {
        "height_scale": 500,
        "long_scale": step.a * 1000,
        "lat_scale": -step.e * 1000,
        "samp_scale": 1000,
        "line_scale": 1000,
    }
    terms = {
        "samp_num_coeff": unit[1],
        "line_num_coeff": [-v for v in unit[2]],
        "samp_den_coeff": unit[0],
        "line_den_coeff": unit[0],
    }
    return pixels, {"rpcs": RPC(**offsets, **scales, **terms)}


def bgrn(pixels):
    return deep(pixels)[..., [2, 1, 0, 1]]


def among_cloud_and_sea(pixels, place):
    scene, place = with_collar(deep(pixels), place)
    noise = np.random.default_rng(0).normal(0, 1, scene.shape)
    cloud = 3500 + 500 * np.sin(np.arange(scene.shape[1]) / 90)[:, None] + 6 * noise
    return np.where(
        scene > 0, scene, np.where(np.arange(len(scene))[:, None, None] < 800, cloud, 60 + 2 * noise)
    ).astype(np.uint16), place


FORMS = {
    "utm": lambda p, g: warped(p, g, "EPSG:32632"),  # A zone to the west, so grid north is 5 degrees off.
    "degrees": lambda p, g: warped(p, g, "EPSG:4326"),
    "web mercator": lambda p, g: warped(p, g, "EPSG:3857"),
    "feet": lambda p, g: warped(p, g, "+proj=utm +zone=33 +datum=WGS84 +units=us-ft"),
    "rotated": lambda p, g: warped(p, g, "EPSG:32633", Affine.rotation(33)),
    "sheared": lambda p, g: warped(p, g, "EPSG:32633", Affine.shear(15, 0)),
    "south up": lambda p, g: (p[::-1], g | {"transform": g["transform"] * Affine(1, 0, 0, 0, -1, len(p))}),
    "finer": lambda p, g: warped(p, g, g["crs"], resolution=g["transform"].a / 2.3),
    "11 bit": lambda p, g: (deep(p), g),
    "bgrn by tags": lambda p, g: (bgrn(p), g | {"colours": ["blue", "green", "red", "undefined"]}),
    "bgrn by descriptions": lambda p, g: (bgrn(p), g | {"descriptions": ["Blue", "Green", "Red", "NIR"]}),
    "reflectance": lambda p, g: with_collar(deep(p).astype(np.float32) / 10_000, g | {"nodata": np.nan}, np.nan),
    "collar": lambda p, g: with_collar(deep(p), g | {"nodata": 65535}, 65535),
    "cloud and sea": among_cloud_and_sea,
    "panchromatic": lambda p, g: (deep(p)[..., 1], g),
    "gcps": by_gcps,
    "rpcs": by_rpcs,
}


@cache
def drawn():
    pixels, boxes = apron(900, 700, 8, seed=5, size_range=(70, 200))
    return pixels, boxes, local(15, 60, 900, 700, 0.3)


def metres_from_middle(found):
    return east_and_north(np.array([15.0, 60.0]), np.column_stack([found.lon, found.lat]))


@pytest.mark.parametrize("form", FORMS)
def test_drawn_aircraft_have_their_known_metres_and_headings(tmp_path, detector, form):
    pixels, boxes, place = drawn()
    pixels, profile = FORMS[form](pixels, place)
    found = detector.detect(write_raster(tmp_path / "a.tif", pixels, **profile))
    on_ground = np.column_stack(
        [metres_from_middle(found) * [1, -1], found.length_m, found.wingspan_m, found.heading_deg]
    )
    assert_same_aircraft(on_ground, (boxes - [450, 350, 0, 0, 0]) * [0.3, 0.3, 0.3, 0.3, 1])


@pytest.fixture(scope="module")
def real_scene(tmp_path_factory, detector):
    """The scene with most aircraft, the only one of which 2% is a whole aircraft."""
    pixels = np.asarray(Image.open(max(read_dataset(SHARED / "pleiades").samples, key=lambda s: len(s.labels)).picture))
    place = local(15, 60, 2560, 2560, 0.5)
    return pixels, place, detector.detect(write_raster(tmp_path_factory.mktemp("real") / "a.tif", pixels, **place))


@needs_shared
@pytest.mark.parametrize(
    "form", ["utm", "degrees", "web mercator", "rotated", "11 bit", "bgrn by tags", "reflectance", "collar"]
)
def test_a_real_scene_gives_the_same_aircraft_in_every_form(tmp_path, detector, real_scene, form):
    pixels, place, plain = real_scene
    pixels, profile = FORMS[form](pixels, place)
    found = detector.detect(write_raster(tmp_path / "a.tif", pixels, **profile))
    assert len(found) == pytest.approx(len(plain), rel=0.02)
    found = found[nearest(metres_from_middle(found), metres_from_middle(plain))]
    assert np.median(found.extent_m, 0) == pytest.approx(np.median(plain.extent_m, 0), rel=0.03)
    assert np.median(np.abs(turn_between(found.heading_deg, plain.heading_deg))) < 2


@pytest.mark.parametrize(
    ("name", "driver"), [("a.jp2", "JP2OpenJPEG"), ("a.ntf", "NITF"), ("a.tif", "COG"), ("a.png", "PNG")]
)
def test_other_containers(tmp_path, detector, name, driver):
    pixels, boxes = apron()
    options = {"JP2OpenJPEG": {"quality": 90}, "NITF": {"icords": "N"}}.get(driver, {})
    found = detector.detect(write_raster(tmp_path / name, pixels, driver=driver, **UTM, **options))
    assert_same_aircraft(found.boxes, boxes)
    assert found.lon == pytest.approx(15, abs=0.01)


def test_a_world_file_with_a_prj(tmp_path, detector):
    Image.fromarray(apron()[0]).save(tmp_path / "a.jpg", quality=95)
    (tmp_path / "a.jgw").write_text("0.3\r\n0\r\n0\r\n-0.3\r\n500000\r\n5000000\r\n")
    assert np.isnan(detector.detect(tmp_path / "a.jpg").lon).all()  # With no CRS the numbers are not guessed at.
    (tmp_path / "a.prj").write_text(pyproj.CRS(32633).to_wkt("WKT1_ESRI"))
    assert detector.detect(tmp_path / "a.jpg").lon == pytest.approx(15, abs=0.01)


def test_bands_can_be_chosen(tmp_path, detector):
    pixels, boxes = apron()
    path = write_raster(tmp_path / "a.tif", np.dstack([np.full_like(pixels, 9), pixels]), **UTM)
    assert len(detector.detect(path)) == 0
    assert_same_aircraft(detector.detect(path, bands=(4, 5, 6)).boxes, boxes)
    with pytest.raises(PlanformError, match="has no band 7"):
        detector.detect(path, bands=[7])


def test_masked_ground_is_not_searched(tmp_path, detector):
    pixels, boxes = apron(size_range=(50, 60))
    x, y = boxes[0, :2].astype(int)
    alpha = np.full(pixels.shape[:2], 255, np.uint8)
    alpha[max(y - 36, 0) : y + 36, max(x - 36, 0) : x + 36] = 0
    found = detector.detect(
        write_raster(tmp_path / "a.tif", np.dstack([pixels, alpha]), ["red", "green", "blue", "alpha"], **UTM)
    )
    assert_same_aircraft(found.boxes, boxes[1:])


def test_scale_time_and_size(tmp_path, detector, cli):
    pixels, _ = apron()
    dated = detector.detect(
        write_raster(tmp_path / "a.tif", pixels, tags={"ACQUISITION_TIME": "2021-03-04T10:20:30Z"}, **UTM)
    )
    assert dated.scene.acquired == "2021-03-04T10:20:30Z"
    scaled = detector.detect(pixels, gsd=0.4)
    assert scaled.length_m == pytest.approx(scaled.length_px * 0.4)
    assert np.isnan(scaled.lon).all()
    Image.fromarray(pixels).save("a.png")
    coarse = cli("detect", "a.png", "--gsd", 10)
    assert "shows no aircraft under about 80 m" in coarse.err
    assert "its scale looks wrong: 5 of 5" in coarse.err  # They would be 600 m long.


def test_a_corrupt_block_fails_the_scene_by_window(tmp_path, detector):
    path = write_raster(tmp_path / "a.tif", apron(1400, 1400)[0], tiled=True, compress="deflate", **UTM)
    with rasterio.open(path) as dataset:
        offset = int(dataset.get_tag_item("BLOCK_OFFSET_4_2", "TIFF", 1))
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 500)
    with pytest.raises(PlanformError, match=r"a\.tif: cannot read the window x 1024-1400, y 512-1024"):
        detector.detect(path)


def vrt(source, size=(640, 480), tag="SourceFilename"):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource><{tag} relativeToVRT="1">{source}</{tag}>'
        f"<SourceBand>{band}</SourceBand></SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    return f'<VRTDataset rasterXSize="{size[0]}" rasterYSize="{size[1]}">{bands}</VRTDataset>'


def test_a_vrt_of_local_files_reads_and_a_vast_one_is_refused(tmp_path, detector):
    pixels, boxes = apron()
    write_raster(tmp_path / "a.tif", pixels, **UTM)
    (tmp_path / "a.vrt").write_text(vrt("a.tif"))
    assert_same_aircraft(detector.detect(tmp_path / "a.vrt").boxes, boxes)
    (tmp_path / "a.vrt").write_text(vrt("a.tif", (2_000_000, 480)))
    with pytest.raises(PlanformError, match="the limit is"):
        detector.detect(tmp_path / "a.vrt")


@pytest.mark.parametrize(
    "trick", ["vsicurl", "plain", "case", "nested", "disguised", "service", "overview", "overview tag", "area"]
)
def test_a_local_file_never_causes_a_fetch(tmp_path, detector, trick):
    fine = {"crs": UTM["crs"], "transform": UTM["transform"] * Affine.scale(0.2)}  # So that overviews are wanted.
    write_raster(tmp_path / "a.tif", apron()[0], **fine)
    with serving(tmp_path) as (address, sent):
        remote = vrt(f"/vsicurl/{address}/a.tif")
        service = f"<GDAL_WMTS><GetCapabilitiesUrl>{address}/a.tif</GetCapabilitiesUrl></GDAL_WMTS>"
        item = f'<MDI key="OVERVIEW_FILE">{address}/a.tif</MDI>'
        link = {"type": "link", "properties": {"href": f"{address}/a.tif", "type": "proj4"}}
        source, files = {
            "vsicurl": ("b.vrt", {"b.vrt": remote}),
            "plain": ("b.vrt", {"b.vrt": vrt(f"{address}/a.tif")}),
            "case": ("b.vrt", {"b.vrt": vrt(f"{address}/a.tif".replace("/", "&#47;"), tag="sourcefilename")}),
            "nested": ("b.vrt", {"b.vrt": vrt("c.tif"), "c.tif": remote}),
            "disguised": ("b.tif", {"b.tif": service}),
            "service": ("b.vrt", {"b.vrt": vrt("c.xml"), "c.xml": service}),
            "overview": ("a.tif", {"a.tif.ovr": service}),
            "overview tag": (
                "a.tif",
                {"a.tif.aux.xml": f'<PAMDataset><Metadata domain="OVERVIEWS">{item}</Metadata></PAMDataset>'},
            ),
            "area": ("a.tif", {"area.geojson": json.dumps({"type": "FeatureCollection", "features": [], "crs": link})}),
        }[trick]
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        with pytest.raises(PlanformError):
            detector.detect(tmp_path / source, aoi=tmp_path / "area.geojson" if trick == "area" else None)
    assert sent == []


@pytest.mark.parametrize("depth", [np.asarray, deep])
def test_a_small_area_of_a_served_cog_costs_few_bytes(tmp_path, cli, depth):
    pixels, boxes = apron(1024, 1024, 6)
    path = write_raster(
        tmp_path / "a.tif", np.tile(depth(pixels), (8, 8, 1)), driver="COG", compress="zstd", level=1, **UTM
    )
    x, y = UTM["transform"] * (boxes[0, :2] + 3072)
    to_lonlat = pyproj.Transformer.from_crs(UTM["crs"], 4326, always_xy=True)
    area = ",".join(map(str, to_lonlat.transform_bounds(x - 8, y - 8, x + 8, y + 8)))
    with serving(tmp_path) as (address, sent):
        cli("detect", f"{address}/a.tif?token=secret", "--aoi", area, "-o", "out.geojson", "--report", "out.html")
    assert sum(sent) < 0.05 * path.stat().st_size
    assert_same_aircraft(planform.load("out.geojson")[0].boxes, boxes[:1] + np.array([3072, 3072, 0, 0, 0]))
    assert "secret" not in (tmp_path / "out.geojson").read_text() + (tmp_path / "out.html").read_text()


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
def test_an_area_from_a_vector_file(tmp_path, detector, suffix):
    path = write_raster(tmp_path / "a.tif", apron()[0], **UTM)
    everything = detector.detect(path)
    everything[:2].to_geopandas()[["geometry"]].to_crs(3857).to_file(tmp_path / f"area{suffix}")
    assert_same_aircraft(detector.detect(path, aoi=tmp_path / f"area{suffix}").boxes, everything[:2].boxes)
    assert len(detector.detect(path, aoi=(-70, 10, -69, 11))) == 0
    x, y = UTM["transform"] * everything.boxes[0, :2]
    assert_same_aircraft(detector.detect(path, aoi=(x - 5, y - 5, x + 5, y + 5)).boxes, everything[:1].boxes)
