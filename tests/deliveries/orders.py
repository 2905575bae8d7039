"""A drawn airfield, delivered in the ways that vendors do."""

from pathlib import Path

import numpy as np
from rasterio import Affine
from support import write_raster

from planform.drawing.apron import draw_apron

GSD = 0.5
WIDTH, HEIGHT = 768, 512
# Three of them lie on the joins of tiles that are 256 px a side.
BOXES = np.array(
    [
        (256, 120, 76, 70, 20),
        (512, 256, 80, 72, 200),
        (110, 256, 70, 66, 95),
        (660, 100, 72, 70, 300),
        (380, 410, 78, 74, 150),
    ],
    float,
)


def airfield(boxes=BOXES, seed=1):
    """The same seed gives the same ground, to the last pixel."""
    pixels = draw_apron(WIDTH, HEIGHT, boxes, seed, ["twinjet"] * len(boxes)).astype(np.float32)
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    stains = 14 * np.sin(columns / 23 + seed) * np.cos(rows / 17 + 2 * seed) + 10 * np.sin((columns + rows) / 41)
    return (pixels + stains[..., None]).clip(1, 255).astype(np.uint8)


PIXELS = airfield()


def deep(pixels):
    return ((pixels / 255) ** 2.2 * 1800 + 150).astype("uint16")


def geotiff(path, pixels, gsd=GSD, at=(0, 0), **options):
    """`at` is the first pixel's place in the airfield."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    transform = Affine(gsd, 0, 500_000 + at[0] * GSD, 0, -gsd, 4_800_000 - at[1] * GSD)
    return write_raster(path, pixels, **{"crs": "EPSG:32631", "transform": transform} | options)


def tiles(pattern, pixels=PIXELS, overlap=0, **options):
    """Six files, named by a pattern with {row} and {column}."""
    return [
        geotiff(
            pattern.format(row=top // 256 + 1, column=left // 256 + 1),
            pixels[top : top + 256 + overlap, left : left + 256 + overlap],
            at=(left, top),
            **options,
        )
        for top in (0, 256)
        for left in (0, 256, 512)
    ]


def counts(results):
    return [len(found) for found in results]
