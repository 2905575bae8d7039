"""How accuracy holds up: python benchmarks/robustness.py DATA [MODEL], where DATA is a labelled folder."""

import sys
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from planform import Detector
from planform.datasets import read_dataset
from planform.evaluation.matching import match
from planform.evaluation.metrics import Evaluation
from planform.geometry.boxes import clockwise, sizes
from planform.imagery.opening import open_scene
from planform.imagery.pictures import Header
from planform.imagery.pyramid import resize
from planform.training.augmentation.copies import compressed

SIZE_BANDS = (14, 18, 24, 32, 48, 64, 96, 128, 192, 256, 400, 600)
SMALLEST = 18


def rescaled(factor):
    def change(pixels, sample):
        size = np.maximum(np.round(np.array([sample.width, sample.height]) * factor), 1).astype(int)
        return resize(pixels, *size), replace(sample, corners=sample.corners * size / (sample.width, sample.height))

    return change


def within_range(factor):
    def change(pixels, sample):
        pixels, sample = rescaled(factor)(pixels, sample)
        return pixels, replace(sample, difficult=sample.difficult | (sizes(sample.boxes) < SMALLEST))

    return change


def posed(orientation):
    def change(pixels, sample):
        pose = Header(sample.width, sample.height, orientation)
        return pose.show_pixels(pixels), replace(sample, corners=clockwise(pose.show_points(sample.corners)))

    return change


def recoloured(change):
    return lambda pixels, sample: (change(pixels), sample)


CHANGES = {
    "as it is": recoloured(np.asarray),
    "half resolution": rescaled(0.5),
    f"half resolution, aircraft of {SMALLEST} px or more": within_range(0.5),
    "quarter resolution": rescaled(0.25),
    f"quarter resolution, aircraft of {SMALLEST} px or more": within_range(0.25),
    "JPEG quality 30": recoloured(lambda pixels: compressed(pixels, 30)),
    "haze: 60% pale grey": recoloured(lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.4, beta=0.6 * 210)),
    "darkness: a quarter of the brightness": recoloured(lambda pixels: pixels // 4),
    "grey": recoloured(lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)),
    **{f"turn or flip {orientation}": posed(orientation) for orientation in range(2, 9)},
}


def scored(detector, pictures, change):
    samples = []

    def changed():
        for picture in pictures:
            pixels, sample = change(*picture)
            samples.append(sample)
            yield pixels

    results = [replace(found, imagery=None) for found in detector.detect_all(changed())]
    return Evaluation(samples, match(samples, results))


def main(data, model="overhead"):
    detector, pictures = Detector(model), []
    for sample in read_dataset(data).samples:
        with open_scene(sample.picture) as scene:
            pictures.append((scene.read(scene.bounds), sample))
    print("| Change | F1 | Missed | False alarms |\n| --- | --- | --- | --- |")
    for name, change in CHANGES.items():
        print(
            "| {} | {f1:.3f} | {missed} | {false_alarms} |".format(name, **scored(detector, pictures, change).metrics)
        )

    busy, extents, missed = [picture for picture in pictures if len(picture[1].corners)], [], []
    for factor in (0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 4.5):
        evaluation = scored(detector, busy, rescaled(factor))
        wanted = ~evaluation.matches.difficult
        extents += sizes(evaluation.matches.truth.boxes)[wanted].tolist()
        missed += evaluation.missed[wanted].tolist()
    print("\n| Size, px | Aircraft | Recall |\n| --- | --- | --- |")
    for low, high in pairwise(SIZE_BANDS):
        band = np.array(missed)[(np.array(extents) >= low) & (np.array(extents) < high)]
        print(f"| {low}-{high} | {len(band)} | {1 - band.mean():.3f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
