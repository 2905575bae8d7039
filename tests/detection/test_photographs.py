import json

import numpy as np
import pytest
import torch
from support import SHARED, apron, cpu_runtime, manifest_of, needs_shared

from planform import Detector
from planform.chances import logit
from planform.datasets import read_dataset
from planform.evaluation.matching import match
from planform.families.networks import networks_of
from planform.model_file import Architecture, Manifest, Model, Naming, load_model
from planform.runtimes.pytorch import TorchRuntime

# As release 0.1.0 wrote it.
FORMAT_1 = {
    "format": 1,
    "kind": "whole",
    "architecture": {
        "name": "efficientdet",
        "backbone": None,
        "width": None,
        "size": "d0",
        "fusion": None,
        "roles": "a",
    },
    "classes": ["bomber", "drone"],
    "knows": ["upright", "upright"],
    "working_gsd": None,
    "input_side": 128,
    "calibration": [1.0, 0.0],
}
ROLES = ("bomber", "drone")
ADVISED = manifest_of(Architecture("photo"), ROLES, input_side=128, namer=Naming(ROLES, "a", "b"), role_power=0.5)


class Scripted:
    """Networks that always see one aircraft, and say what they were told to."""

    def __init__(self, aircraft, **roles):
        self.aircraft, self.roles, self.asked = aircraft, roles, []

    def run(self, graph, batch):
        self.asked.append(graph)
        if graph == "detector":
            return [np.array([[[64, 64, 60, 90, 0.0]]]), logit(np.full((1, 1, 1), self.aircraft))]
        return [np.log([self.roles[graph]] * len(batch))]


def detect(manifest, runtime):
    return Detector(Model(manifest, {}, b""), runtime=runtime).detect(np.ones((200, 300, 3), np.uint8), min_score=0.05)


@pytest.mark.parametrize(
    ("aircraft", "roles", "asked", "label", "score"),
    [
        (0.9, [0.96, 0.04], False, "bomber", 0.9 * 0.96**0.5),
        (0.2, [0.64, 0.36], False, "bomber", 0.2 * 0.8),
        (0.9, [0.5, 0.5], True, "drone", 0.9 * 0.75**0.5),
    ],
)
def test_the_adviser_is_asked_only_about_likely_aircraft_of_unclear_role(aircraft, roles, asked, label, score):
    runtime = Scripted(aircraft, roles=roles, adviser=[0.1, 0.9])
    found = detect(ADVISED, runtime)
    assert ("adviser" in runtime.asked) == asked
    assert found.labels.tolist() == [label]
    assert found.scores == pytest.approx([score], abs=1e-3)


def test_a_format_1_model_keeps_its_manifest_and_its_scores():
    manifest = Manifest.from_json(json.dumps(FORMAT_1))
    assert (manifest.architecture.name, manifest.namer) == ("photo", Naming(ROLES, "a"))
    assert detect(manifest, Scripted(0.9, roles=[0.6, 0.4])).scores == pytest.approx([0.54], abs=1e-3)
    assert Manifest.from_json(ADVISED.to_json()) == ADVISED


def test_the_bundled_graphs_agree_with_pytorch():
    model = load_model("photo")
    runtimes = cpu_runtime(model), TorchRuntime(networks_of(model), torch.device("cpu"))
    for graph, side in (("detector", 384), ("roles", 224), ("adviser", 224)):
        pixels = np.stack([apron(side, side, 1, seed)[0] for seed in (1, 2)])
        ours, theirs = (runtime.run(graph, pixels)[-1] for runtime in runtimes)
        assert ours == pytest.approx(theirs, abs=0.01)


@needs_shared
def test_distant_aircraft_in_unstretched_photographs_are_found():
    samples = read_dataset(SHARED / "formats" / "csv").samples
    matches = match(samples, list(Detector("photo").detect_all([sample.picture for sample in samples])))
    hits, _ = matches.outcome(0.5, matches.best(same_class=False))
    assert hits.tolist() == [True, True]
