"""Draw examples/apron.tif, and list its aircraft in apron.csv. Nothing in it is real imagery."""

import csv
from pathlib import Path

import numpy as np
import rasterio

from planform.drawing.apron import draw_apron

GSD = 0.3
# Metres from the top left corner, length and wingspan in metres, heading, and the kind that is drawn.
AIRCRAFT = [
    (42, 38, 37.6, 35.8, 0, "twinjet"),
    (90, 38, 39.5, 35.8, 0, "twinjet"),
    (138, 40, 44.5, 35.8, 0, "twinjet"),
    (196, 44, 54.9, 47.6, 0, "twinjet"),
    (262, 50, 63.7, 60.3, 0, "twinjet"),
    (58, 160, 73.9, 64.8, 135, "twinjet"),
    (150, 122, 31.7, 26.0, 270, "twinjet"),
    (148, 186, 20.9, 19.5, 200, "bizjet"),
    (186, 190, 26.2, 21.2, 200, "rearjet"),
    (250, 160, 72.7, 77.0, 310, "quadjet"),
]


def main() -> None:
    folder = Path(__file__).parent
    boxes = np.array([aircraft[:5] for aircraft in AIRCRAFT]) / [GSD, GSD, GSD, GSD, 1]
    pixels = draw_apron(1024, 768, boxes, seed=6, kinds=[aircraft[5] for aircraft in AIRCRAFT])
    # On the central meridian of its UTM zone, in the Atlantic, so that up is true north.
    place = {"crs": "EPSG:32626", "transform": rasterio.Affine(GSD, 0, 499_850, 0, -GSD, 5_000_000)}
    layout = {"width": 1024, "height": 768, "count": 3, "dtype": "uint8", "tiled": True}
    with rasterio.open(
        folder / "apron.tif", "w", **place, **layout, compress="jpeg", photometric="ycbcr", jpeg_quality=90
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="Drawn by Planform; not real imagery")
    with (folder / "apron.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [("east_m", "south_m", "length_m", "wingspan_m", "heading_deg"), *(row[:5] for row in AIRCRAFT)]
        )


if __name__ == "__main__":
    main()
