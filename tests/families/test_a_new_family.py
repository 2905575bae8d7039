import json
from pathlib import Path

import numpy as np
from families import toy
from PIL import Image
from support import dota_line

from planform import families


def test_a_family_needs_one_file_and_one_line(cli, monkeypatch):
    monkeypatch.setattr(families, "FAMILIES", [*families.FAMILIES, toy.FAMILY])  # The one line.

    Path("data").mkdir()
    for seed in range(6):
        pixels = np.full((128, 128, 3), 30, np.uint8)
        corners = np.column_stack(np.divmod(np.random.default_rng(seed).choice(64, 3, replace=False), 8)) * toy.CELL
        for x, y in corners:
            pixels[y : y + toy.CELL, x : x + toy.CELL] = 240
        Image.fromarray(pixels).save(f"data/{seed}.png")
        Path(f"data/{seed}.txt").write_text("".join(dota_line([x + 8, y + 8, 16, 16, 0], "square") for x, y in corners))

    cli("train", "data", "--model", "squares", "-o", "run")
    cli("export", "run", "-o", "toy.planform")
    cli("export", "run", "--format", "onnx")
    assert json.loads(cli("evaluate", "data", "--model", "toy.planform", "--json").out)["f1"] == 1
    assert "3 found" in cli("detect", "data/0.png", "--model", "toy.planform").out
    assert Path("run-onnx/cells.onnx").exists()
