"""Inputs for the benchmarks, tiled from one real scene or drawn. Each is made once, in the current folder."""

import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from PIL import Image

from planform.drawing.apron import draw_apron, scatter_aircraft
from planform.geometry.boxes import to_corners

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
TILED = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "jpeg", "photometric": "ycbcr"}


def write_tiled(name, pixels, side, **profile):
    rows = np.tile(pixels, (1, side // pixels.shape[1] + 1, 1))[:, :side].transpose(2, 0, 1).copy()
    shape = {"width": side, "height": side, "count": len(rows), "dtype": rows.dtype}
    with rasterio.open(name, "w", **shape, **PLACE, **profile, bigtiff="if_safer") as file:
        for top in range(0, side, len(pixels)):
            file.write(rows[:, : side - top], window=((top, min(top + len(pixels), side)), (0, side)))


def delivery(name, pixels, count, side):
    """The scene that `write_tiled` makes, in count by count files."""
    Path(name).mkdir()
    shape = {"width": side, "height": side, "count": 3, "dtype": "uint8", "crs": PLACE["crs"]}
    for row, column in np.ndindex(count, count):
        ys, xs = (np.arange(side) + at * side for at in (row, column))
        transform = PLACE["transform"] * rasterio.Affine.translation(xs[0], ys[0])
        with rasterio.open(f"{name}/P_R{row}C{column}.TIF", "w", **shape, transform=transform, **TILED) as file:
            file.write(pixels.take(ys, 0, mode="wrap").take(xs, 1, mode="wrap").transpose(2, 0, 1))


def dates(name, pixels, count):
    """Copies of one scene, named as Planet names a week's each."""
    Path(name).mkdir()
    write_tiled("scratch.tif", pixels, len(pixels), **TILED)
    for week in range(count):
        shutil.copyfile("scratch.tif", f"{name}/{date(2020, 1, 1) + timedelta(weeks=week):%Y%m%d}_103000_visual.tif")
    Path("scratch.tif").unlink()


def converted(name, pixels, side, **options):
    write_tiled("scratch.tif", pixels, side, **TILED)
    rasterio.shutil.copy("scratch.tif", name, **options)
    Path("scratch.tif").unlink()


def small_pictures(name, pixels, count, side):
    """A DOTA folder of crops, each with ten made-up labels, and ten made-up detections for each in NAME.txt."""
    rng, found = np.random.default_rng(0), []
    for folder in ("images", "labelTxt"):
        Path(name, folder).mkdir(parents=True)
    for index in range(count):
        x, y = rng.integers(len(pixels) - side, size=2)
        Image.fromarray(pixels[y : y + side, x : x + side]).save(f"{name}/images/{index}.jpg", quality=85)
        corners = to_corners(rng.uniform([0, 0, 20, 20, 0], [side, side, 60, 60, 360], (10, 5))).reshape(10, 8)
        lines = (" ".join(map(str, row)) + " plane 0\n" for row in corners.round(1))
        Path(f"{name}/labelTxt/{index}.txt").write_text("".join(lines))
        found += [f"{index} {rng.random():.4f} {' '.join(map(str, row))}\n" for row in (corners + 2).round(1)]
    Path(f"{name}.txt").write_text("".join(found))


def make_inputs(scene):
    pixels = np.asarray(Image.open(scene))
    deep = np.dstack([pixels, pixels[..., 1]]).astype(np.uint16) * 8
    crowd = draw_apron(1000, 1000, scatter_aircraft(1000, 1000, 50, 0, (50, 90)))
    makers = {
        "scene.jpg": lambda name: shutil.copyfile(scene, name),
        "chip.jpg": lambda name: Image.fromarray(pixels[:256, :256]).save(name),
        "small": lambda name: small_pictures(name, pixels, 2000, 416),
        "many": lambda name: small_pictures(name, pixels, 10_000, 256),
        "4k.tif": lambda name: write_tiled(name, pixels, 4000, **TILED),
        "40k.tif": lambda name: write_tiled(name, pixels, 40_000, **TILED),
        "order": lambda name: delivery(name, pixels, 10, 4000),
        "chips": lambda name: delivery(name, pixels, 140, 64),
        "dates": lambda name: dates(name, pixels, 200),
        "cog.tif": lambda name: converted(name, pixels, 20_000, driver="COG", compress="jpeg"),
        "striped.tif": lambda name: write_tiled(name, deep, 20_000),
        "scene.jp2": lambda name: converted(name, pixels, 8000, driver="JP2OpenJPEG", quality=10),
        "huge.png": lambda name: converted(name, pixels, 20_000, driver="PNG", zlevel=1),
        "crowd.tif": lambda name: write_tiled(name, crowd, 10_000, **TILED),
    }
    for name, make in makers.items():
        if not Path(name).exists():
            make(name)
