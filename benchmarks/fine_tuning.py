"""Fine-tuning `overhead`: python benchmarks/fine_tuning.py DATA SCRATCH [types] [inverted] [hrplanes]"""

import csv
import shutil
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import planform
from planform.datasets import read_dataset
from planform.datasets.writing import write_datasets

EXAMPLES = 10
PICTURES = 50
MINUTES = 5
SPECKLE = 0.35


def typed(data):
    """isaid/train's aircraft of its five commonest types."""
    with (data / "kinds.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["dataset"] == "isaid/train" and row["type"]]
    commonest = [name for name, _ in Counter(row["type"] for row in rows).most_common(5)]
    for sample in read_dataset(data / "isaid/train").samples:
        labels = np.full(len(sample.labels), "", object)
        for row in (row for row in rows if row["picture"] == sample.picture.stem and row["type"] in commonest):
            labels[np.linalg.norm(sample.boxes[:, :2] - (float(row["x"]), float(row["y"])), axis=1).argmin()] = row[
                "type"
            ]
        if (labels != "").any():
            yield replace(sample, labels=labels.astype(str), splits=frozenset()).keep(labels != "")


def few_examples(data, scratch):
    rng = np.random.default_rng(0)
    taken, training, others = Counter(), [], []
    for sample in rng.permutation(np.array(list(typed(data)), object)):
        chosen = []
        for index in rng.permutation(len(sample.labels)):
            if taken[name := sample.labels[index]] < EXAMPLES and (sample.labels[chosen] == name).sum() < EXAMPLES / 3:
                chosen.append(index)
                taken[name] += 1
        training.append(sample.keep(chosen)) if chosen else others.append(sample)
    write_datasets({"few": training, "others": others}, scratch, "dota")

    began = time.perf_counter()
    run = planform.train(scratch / "few", scratch / "run", start="overhead")
    seconds = time.perf_counter() - began
    confusion = planform.evaluate(scratch / "others", run)["confusion"]
    right, total = sum(confusion[name][name] for name in taken), sum(sum(confusion[name].values()) for name in taken)
    print(f"{dict(taken)}: {seconds:.0f} s; {right} of {total} others found and named rightly; {confusion}")


def before_and_after(samples, scratch):
    samples = [replace(sample, splits=frozenset()) for sample in np.random.default_rng(0).permutation(samples)]
    write_datasets({"few": samples[:PICTURES], "others": samples[PICTURES:]}, scratch, "dota")
    run = planform.train(scratch / "few", scratch / "run", start="overhead", minutes=MINUTES)
    for model in ("overhead", run):
        figures = planform.evaluate(scratch / "others", model)
        print(f"{model}: F1 {figures['f1']}, {figures['missed']} missed, {figures['false_alarms']} false alarms")


def inverted(data, scratch):
    """isaid/val, as a negative with speckle."""
    rng = np.random.default_rng(0)
    folder = scratch.with_name("spoilt")
    folder.mkdir(parents=True)
    samples = []
    for sample in read_dataset(data / "isaid/val").samples:
        pixels = np.asarray(Image.open(sample.picture).convert("RGB"))
        spoilt = (255 - pixels) * rng.normal(1, SPECKLE, (*pixels.shape[:2], 1))
        picture = folder / f"{sample.picture.stem}.jpg"
        Image.fromarray(spoilt.clip(0, 255).astype(np.uint8)).save(picture, quality=90)
        samples.append(replace(sample, picture=picture).keep(sample.labels == "plane"))
    before_and_after(samples, scratch)
    shutil.rmtree(folder)


def hrplanes(data, scratch):
    before_and_after(read_dataset(data / "hrplanes").samples, scratch)


if __name__ == "__main__":
    trials = {"types": few_examples, "inverted": inverted, "hrplanes": hrplanes}
    for name in sys.argv[3:] or trials:
        trials[name](Path(sys.argv[1]), Path(sys.argv[2], name))
