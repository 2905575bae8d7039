import json

import numpy as np
import pytest

from planform import Detector, Knows
from planform.detection.finder import logit
from planform.detection.model_file import Architecture, Manifest, Model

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
ADVISED = Manifest(
    Architecture("efficientdet", roles="a", adviser="b"),
    ("bomber", "drone"),
    (Knows.UPRIGHT,) * 2,
    input_side=128,
    role_power=0.5,
    format=2,
)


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
    text = json.dumps(FORMAT_1, indent=2)
    manifest = Manifest.from_json(text)
    assert manifest.to_json() == text  # So 0.1.0 can read what is written as format 1.
    assert detect(manifest, Scripted(0.9, roles=[0.6, 0.4])).scores == pytest.approx([0.54], abs=1e-3)
    assert Manifest.from_json(ADVISED.to_json()) == ADVISED
