"""Accuracy on imagery made coarse: python benchmarks/coarse.py DATA [MODEL], where DATA holds pleiades, isaid and
kinds.csv. With `val` after the model, the test set is left out.
"""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from planform import Detector
from planform.datasets import read_dataset
from planform.datasets.kinds import with_kinds
from planform.evaluation.matching import match
from planform.evaluation.metrics import Evaluation
from planform.imagery.opening import open_scene
from planform.imagery.pyramid import resize

BLUR = 0.35  # A sensor's, in its own pixels.
# Neither dataset records its scale. Pléiades is 0.5 m but for these, and iSAID's is judged by its light aircraft.
PLEIADES_GSD = {"11928d1c": 0.58, "29324dbf": 0.58, "0263270b": 0.473, "12210ad7": 0.457, "3463b88d": 0.457}
PLEIADES_GSD["34ae857d"] = 0.365
LIGHT_SPAN_M = 10.8


def scored(detector, scaled_samples, gsd, rule):
    samples, pictures = [], []
    for sample, own_gsd in scaled_samples:
        size = np.round(np.array([sample.width, sample.height]) * own_gsd / gsd).astype(int)
        with open_scene(sample.picture) as scene:
            pictures.append(resize(cv2.GaussianBlur(scene.read(scene.bounds), (0, 0), BLUR * gsd / own_gsd), *size))
        samples.append(replace(sample, corners=sample.corners * size / (sample.width, sample.height)))
    results = [replace(found, labels=np.full(len(found), "plane")) for found in detector.detect_all(pictures, gsd=gsd)]
    return Evaluation(samples, match(samples, results, rule))


def main(data, model="overhead", only=None):
    detector = Detector(model)
    [isaid] = with_kinds([read_dataset(Path(data, "isaid/val"))], Path(data, "kinds.csv"))
    scaled = [
        (sample, LIGHT_SPAN_M / np.median(sample.boxes[sample.kinds == "light-single", 3]))
        for sample in isaid.samples
        if (sample.kinds == "light-single").any()
    ]
    evaluation = scored(detector, scaled, 1, "centre")
    kinds = np.concatenate([sample.kinds for sample, _ in scaled])
    missed = evaluation.missed[np.char.startswith(kinds, "light") & ~evaluation.matches.difficult]
    alarms = evaluation.metrics["false_alarms"]
    print(f"isaid/val at 1 m: {(~missed).sum()} of {len(missed)} light aircraft found, {alarms} false alarms")

    if only != "val":
        samples = read_dataset(Path(data, "pleiades")).samples
        scaled = [(sample, PLEIADES_GSD.get(sample.picture.stem[:8], 0.5)) for sample in samples]
        print(f"pleiades at 3 m: {scored(detector, scaled, 3, 'centre').summary}")


if __name__ == "__main__":
    main(*sys.argv[1:])
