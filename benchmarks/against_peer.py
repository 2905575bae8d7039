"""Planform from files to named aircraft, beside YOLO26n-obb's bare network, in one run. See docs/figures.md.

Ultralytics is under the AGPL and is no dependency: it lives in an environment of its own, and is only timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import rasterio
from inputs import PLACE, TILED
from PIL import Image

from planform import Detector
from planform.drawing.apron import draw_apron, scatter_aircraft

ROUNDS = 7
SCENE_SIDE = 20_000
AIRPORT_SHARE = 1 / 20


def pictures_in(folder):
    return (np.asarray(Image.open(file).convert("RGB")) for file in sorted(Path(folder, "images").iterdir()))


def drawn(count, side, aircraft):
    return (draw_apron(side, side, scatter_aircraft(side, side, aircraft, seed, (40, 90))) for seed in range(count))


def as_jpegs(folder, pictures):
    folder.mkdir(parents=True)
    for index, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(folder / f"{index}.jpg", quality=90)


def cut_to_mixed_sizes(pictures):
    rng = np.random.default_rng(0)
    for pixels in pictures:
        height, width = (rng.uniform(0.7, 1, 2) * pixels.shape[:2]).astype(int)
        yield pixels[:height, :width]


def write_scene(folder, airport, country):
    """A tiled GeoTIFF: `country` repeated all over, and `airport` repeated in a square of it."""
    folder.mkdir()
    side = round(SCENE_SIDE * AIRPORT_SHARE**0.5)
    pixels = np.zeros((3, SCENE_SIDE, SCENE_SIDE), np.uint8)
    for square, pictures in ((pixels, country), (pixels[:, side : 2 * side, side : 2 * side], airport)):
        step = min(min(picture.shape[:2]) for picture in pictures)
        for index, (row, column) in enumerate(np.ndindex(*[-(-square.shape[1] // step)] * 2)):
            part = square[:, row * step : (row + 1) * step, column * step : (column + 1) * step]
            part[:] = pictures[index % len(pictures)][: part.shape[1], : part.shape[2]].transpose(2, 0, 1)
    shape = {"width": SCENE_SIDE, "height": SCENE_SIDE, "count": 3, "dtype": "uint8"}
    with rasterio.open(folder / "scene.tif", "w", **shape, **PLACE, **TILED) as file:
        file.write(pixels)


def make_cases(scratch, data):
    """Each case's folder, by its name."""
    scenes = data / "pleiades/images" if data else scratch / "scenes"
    if not (scratch / "whole").exists():
        if not data:
            as_jpegs(scenes, drawn(8, 2560, 35))
        as_jpegs(scratch / "small", pictures_in(data / "rsod") if data else drawn(60, 1000, 12))
        as_jpegs(scratch / "mixed", cut_to_mixed_sizes(pictures_in(data / "ucas-aod") if data else drawn(60, 1000, 7)))
        airport = [np.asarray(Image.open(file)) for file in sorted(scenes.iterdir())[:4]]
        write_scene(scratch / "whole", airport, list(pictures_in(data / "no-aircraft") if data else drawn(4, 1000, 0)))
    return {
        "2560 px airport scenes": scenes,
        "crowded pictures of about 1 megapixel": scratch / "small",
        "pictures of mixed sizes, under 1 megapixel": scratch / "mixed",
        "a 20,000 px scene, a twentieth airport": scratch / "whole",
    }


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def compare(detector, folder, peer):
    """Ratios for detect_all and for detect, and the peer's ms a megapixel."""
    files = sorted(folder.iterdir())
    megapixels = sum(found.scene.width * found.scene.height for found in detector.detect_all(files)) / 1e6
    ways = [lambda: list(detector.detect_all(files)), lambda: [detector.detect(file) for file in files]]
    rounds = []
    for _ in range(ROUNDS):  # In turns, so that a busy moment falls on both.
        ours = [timeit.timeit(way, "gc.enable()", number=1) * 1000 / megapixels for way in ways[: len(files)]]
        rounds.append([ours[0], ours[-1], json.loads(output_of(*peer))["best"]])
    together, one_by_one, theirs = np.median(rounds, 0)
    return theirs / together, theirs / one_by_one, theirs


def compare_start_up(picture, peer_python):
    commands = ([sys.executable, "-m", "planform", "detect", picture], [peer_python, "-c", "import ultralytics"])
    ours, theirs = (timeit.repeat(lambda c=c: output_of(*c), number=1, repeat=ROUNDS) for c in commands)
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    print(f"\nSeconds: the whole command on one picture {ours:.2f}, importing the peer {theirs:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="a Python that has ultralytics, onnx, openvino and nncf")
    parser.add_argument("--data", type=Path, help="holds pleiades, rsod, ucas-aod and no-aircraft; default: drawn")
    parser.add_argument("--peer-script", type=Path, default=Path(__file__).with_name("peer.py"))
    parser.add_argument("--scratch", type=Path, help="a folder to keep the inputs in for another run")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    peer = [options.peer_python, options.peer_script]
    with tempfile.TemporaryDirectory() as temporary:
        cases = make_cases(options.scratch or Path(temporary), options.data)
        if options.device != "cpu":
            cases = dict([next(iter(cases.items()))])
            peer += [options.device, *cases.values(), "2560"]
        print("| Input | `detect_all` | `detect`, one at a time | Peer, ms a megapixel |\n| --- | --- | --- | --- |")
        for name, folder in cases.items():
            ratios = compare(Detector(device=options.device), folder, peer)
            print("| {} | {:.1f}x | {:.1f}x | {:.1f} |".format(name, *ratios), flush=True)
        if options.device == "cpu":
            compare_start_up(min(list(cases.values())[1].iterdir()), options.peer_python)


if __name__ == "__main__":
    main()
