"""Each paper's model, at its smallest, learns a few drawn pictures well enough to find their aircraft."""

import pytest
from support import make_dota

import planform

RETINANET = {"backbone": "test_resnet", "width": 32, "steps": 300, "learning_rate": 4e-3}
EFFICIENTDET = {"backbone": "test_efficientnet", "width": 32, "steps": 300, "learning_rate": 4e-3}
SMALLEST = {
    "retinanet": RETINANET,
    "retinanet-rotated": RETINANET,
    "retinanet-harris": RETINANET,
    "efficientdet": EFFICIENTDET,
    "transeffidet": EFFICIENTDET,
}


@pytest.mark.parametrize("model", SMALLEST)
def test_it_learns_to_find_them(tmp_path, model):
    data = make_dota(tmp_path / "data" / "val", 4, side=128).parent
    make_dota(data / "train", 4, side=128)
    quick = {"batch": 8, "side": 128, "device": "cpu", "pretrained": False, "recolour": False, "copies": 0}
    run = planform.train(data, tmp_path / "run", model=model, **SMALLEST[model], **quick)
    assert planform.evaluate(data, run, split="val", match="centre")["best_f1"] >= 0.8
