"""Planform from files to boxes, beside YOLO26n-obb, in one run. See docs/figures.md.

Ultralytics is under the AGPL and is no dependency: it lives in an environment of its own, and is only timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from planform import Detector
from planform.deliveries.listing import expand
from planform.imagery.opening import open_scene
from planform.imagery.pictures import write_picture
from planform.imagery.scene import Window

ROUNDS = 5
PEER_PREDICT = """
import os, sys, time
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
from ultralytics import YOLO
model, device, side, files, seconds = YOLO("yolo26n-obb.yaml"), sys.argv[1], int(sys.argv[2]), sys.argv[3:], []
for batch in (1, 1, 1, 4, 4, 4):
    began = time.perf_counter()
    list(model.predict(os.path.dirname(files[0]), imgsz=side, device=device, half=True, batch=batch, stream=True))
    seconds.append(time.perf_counter() - began)
print(min(seconds))
"""


def seconds_of(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", help="a folder of scenes of one size")
    parser.add_argument("--peer-python", required=True, help="a Python that has ultralytics")
    parser.add_argument(
        "--peer-script", help="on a CPU: prints the bare network's ms a megapixel as JSON, under 'best'"
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    files, detector = expand([options.scenes]), Detector(device=options.device)
    scenes = [found.scene for found in detector.detect_all(files)]
    megapixels, ours, theirs = sum(scene.width * scene.height for scene in scenes) / 1e6, [], []
    for _ in range(ROUNDS):  # In turns, so that a busy moment falls on both.
        ours.append(seconds_of(lambda: list(detector.detect_all(files))) * 1000 / megapixels)
        if options.peer_script:
            theirs.append(json.loads(output_of(options.peer_python, options.peer_script))["best"])
    if not theirs:
        answer = output_of(options.peer_python, "-c", PEER_PREDICT, options.device, str(scenes[0].width), *files)
        theirs = [float(answer.split()[-1]) * 1000 / megapixels]
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    print(f"ms a megapixel: Planform {ours:.2f}, peer {theirs:.2f}; {theirs / ours:.1f} times as fast")
    if options.device != "cpu":
        return

    with tempfile.TemporaryDirectory() as folder, open_scene(files[0]) as scene:
        write_picture(picture := Path(folder) / "tile.jpg", scene.read(Window(0, 0, 1024, 1024)))
        commands = (
            [sys.executable, "-m", "planform", "detect", picture],
            [options.peer_python, "-c", "import ultralytics"],
        )
        ours, theirs = (
            statistics.median(seconds_of(lambda c=c: output_of(*c)) for _ in range(ROUNDS)) for c in commands
        )
    print(
        f"seconds: the whole command on 1024 px {ours:.2f}, importing the peer {theirs:.2f}; {ours / theirs:.2f} of it"
    )


if __name__ == "__main__":
    main()
