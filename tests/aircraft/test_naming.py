"""Roles, types and size classes: first from made-up looks, and then from the bundled model on drawn aircraft."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import UTM, apron, detections_of, dota_line, nearest, write_raster

import planform
from planform import PlanformError
from planform.aircraft.kinds import KINDS, role_of
from planform.aircraft.types import bundled_types, read_types
from planform.drawing.apron import draw_apron
from planform.drawing.helicopters import draw_helicopter
from planform.drawing.sprites import Light, stamp
from planform.imagery.pyramid import resize
from planform.imagery.scene import SceneInfo
from planform.model_file import load_model

GSD = 0.3
FLEET = {  # Kind, length and span in metres.
    "A321": ("twinjet", 44.5, 35.8),
    "A380": ("quadjet", 72.7, 79.8),
    "C-130": ("prop-transport", 29.8, 40.4),
    "ATR 72": ("turboprop", 27.2, 27.1),
    "B-52": ("bomber", 49.0, 56.4),
    "E-3": ("early-warning", 46.6, 44.4),
}


def described(detector, looks, extents, types=None, gsd=GSD):
    """What the namer makes of aircraft that look like these kinds, each with some doubt."""
    chances = np.array([[look.get(kind, 0.001) for kind in KINDS] for look in looks])
    boxes = [[0, 0, length / gsd, span / gsd, 0] for length, span in extents]
    found = detections_of(boxes, scene=SceneInfo("a.png", 9, 9, gsd))
    return detector.namer.describe(found, chances / chances.sum(1, keepdims=True), types)


def test_the_table_has_a_few_hundred_types_and_every_kind():
    table = bundled_types()
    assert 250 < len(set(table.names)) < 400
    assert [kind for kind, there in zip(KINDS, table.looks.any(0), strict=True) if not there] == ["helicopter"]


def test_look_and_size_together_give_the_type(detector):
    looks = [{"twinjet": 1}, {"jet-transport": 1}, {"twinjet": 1}]
    found = described(detector, looks, [(44.3, 36.4), (41.3, 40.5), (38.5, 35.8)])
    assert found.type[:2].tolist() == ["A321", "KC-135"]
    assert {found.type[2], found.type_alternatives[2].split("; ")[0]} == {"A320", "737-800"}
    assert found.type_score[2] < 0.65 < found.type_score[0]


def test_size_settles_a_doubtful_role(detector):
    look = {"bizjet": 0.6, "rearjet": 0.4}
    assert described(detector, [look, look], [(36.2, 24.9), (20.9, 19.6)]).role.tolist() == ["airliner", "business-jet"]


def test_the_size_class_follows_a_sure_type_and_otherwise_the_span(detector):
    looks = [{"turboprop": 1}, {"twinjet": 1}, {"fighter": 1}, {"fighter": 1}]
    found = described(detector, looks, [(22.5, 23.9), (38.2, 37.3), (9, 35.9), (9, 36.1)])
    assert (found.type.tolist()[::2], found.size_class.tolist()) == (["ATR 42", ""], ["C", "C", "C", "D"])


def test_a_model_with_no_namer_still_gives_a_narrow_body_a_c():
    found = detections_of([[0, 0, 39.5, 36.7, 0], [0, 0, 60, 90, 0]], scene=SceneInfo("a.png", 9, 9, 1.0))
    assert found.size_class.tolist() == ["C", ""]


def test_a_role_is_left_empty_rather_than_guessed(detector):
    look = {"twinjet": 0.7, "fighter": 0.3}
    chances = np.array([[look.get(kind, 0) for kind in KINDS]] * 2)
    found = detector.namer.describe(detections_of([[0, 0, 60, 60, 0], [0, 0, 12, 12, 0]]), chances, None)
    assert found.role.tolist() == ["airliner", ""]
    np.testing.assert_equal(found.role_score, [0.7, np.nan])


@pytest.fixture
def fleet(cli):
    boxes = np.array(
        [[160 + 300 * i, 160, *np.divide(size, GSD), 50 * i] for i, (_, *size) in enumerate(FLEET.values())]
    )
    kinds = [kind for kind, *_ in FLEET.values()]
    write_raster("fleet.tif", draw_apron(1850, 320, boxes, seed=3, kinds=kinds), **UTM)
    return boxes, kinds


def test_drawn_aircraft_get_their_roles_and_types(cli, fleet):
    boxes, kinds = fleet
    found = planform.detect("fleet.tif")
    found = found[nearest(found.boxes, boxes)]
    assert found.role.tolist() == list(map(role_of, kinds))
    assert found.type.tolist() == list(FLEET)
    assert "C-130" in cli("detect", "fleet.tif").out
    assert "A380" in found._repr_html_()


def test_with_no_scale_there_are_roles_and_no_types(detector):
    found = detector.detect(apron()[0])
    assert (set(found.role), set(found.type), set(found.size_class)) == ({"airliner"}, {""}, {""})


def test_a_wrong_scale_is_noticed_and_spoils_no_role(cli, fleet):
    boxes = apron(count=6, size_range=(60, 90))[1]
    Image.fromarray(draw_apron(640, 480, boxes, kinds=["twinjet"] * 6)).save("a.png")
    assert "its scale looks wrong" in cli("detect", "a.png", "--gsd", 0.1, "-o", "out.csv").err
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["role"], row["type"]) for row in rows] == [("airliner", "")] * 6
    assert "looks wrong" not in cli("detect", "fleet.tif").err


def test_the_users_own_types_replace_the_table(cli, fleet):
    Path("ours.csv").write_text("Our fleet\r\nType;Length_m;Wingspan_m;Role\r\nHercules;29,8;40,4;Transport\r\n")
    found = planform.detect("fleet.tif", types="ours.csv")
    assert sorted(found.type.tolist()) == [""] * 5 + ["Hercules"]
    assert found.role.tolist() == planform.detect("fleet.tif").role.tolist()


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("A,0,9,", "length_m must be"),
        ("A,9,wide,", "wingspan_m must be"),
        (",9,9,", "empty"),
        ("A,9,9,blimp", "no kind"),
    ],
)
def test_a_bad_type_is_named_by_its_line(tmp_path, row, reason):
    (tmp_path / "t.csv").write_text(f"type,length_m,wingspan_m,kind\nB,9,9,\n{row}\n")
    with pytest.raises(PlanformError, match=rf"t\.csv:3: .*{reason}"):
        read_types(tmp_path / "t.csv")


def test_helicopters_are_told_from_planes_and_share_their_dota_file(cli):
    rng, light = np.random.default_rng(5), Light(np.array([0.5, 0.4]), blur=0.5)
    pixels = draw_apron(3200, 200, np.array([[3100, 100, 120, 110, 30.0]]))
    for x in range(100, 3000, 150):
        sprite = draw_helicopter(210, light.seen_from(x), rng)
        stamp(pixels, sprite, np.array([x, 100, sprite.length / 3, sprite.span / 3, x]), light)
    found = planform.detect(write_raster("a.tif", pixels, **UTM))
    helicopters = found[found.labels == "helicopter"]
    assert len(helicopters) >= 11  # Of 20. Some are drawn very faint, or with their blades folded.
    assert found.labels[found.boxes[:, 0] > 3050].tolist() == ["plane"]
    assert (set(helicopters.role), set(helicopters.type)) == ({"helicopter"}, {""})
    cli("detect", "a.tif", "-o", "found.txt")
    assert len(Path("found.txt").read_text().splitlines()) == len(found)


@pytest.mark.parametrize("by_file", [True, False])
def test_evaluate_scores_roles_from_a_file_of_kinds_or_from_the_classes(cli, fleet, by_file):
    boxes, kinds = fleet
    kinds[0] = "Business jet"  # Wrong on purpose.
    Path("fleet.txt").write_text("".join(map(dota_line, boxes, ["plane"] * 6 if by_file else kinds)))
    Path("kinds.csv").write_text(
        "picture,x,y,kind\n" + "".join(f"fleet,{b[0]},{b[1]},{k}\n" for b, k in zip(boxes, kinds, strict=True))
    )
    options = ["--kinds", "kinds.csv"] * by_file
    metrics = json.loads(cli("evaluate", ".", "--json", *options).out)
    assert (metrics["f1"], metrics["role_accuracy"]) == (1, pytest.approx(5 / 6, abs=1e-3))
    assert metrics["role_confusion"]["business-jet"]["airliner"] == 1
    assert "role labelled" in cli("evaluate", ".", *options).out


def test_enlarged_coarse_imagery_is_searched(detector):
    pixels, boxes = apron(1500, 1200, 12, size_range=(120, 150))  # Airliners at 0.3 m,
    assert len(detector.detect(resize(resize(pixels, 150, 120), 375, 300))) == len(boxes)  # and at 3 m.


def test_a_namer_is_trained_from_kinds_and_leaves_the_finder_alone(cli, fleet):
    boxes, kinds = fleet
    Path("fleet.txt").write_text("".join(map(dota_line, boxes)))
    renamed = zip(boxes, ["fighter", *kinds[1:]], strict=True)
    Path("kinds.csv").write_text("picture,x,y,kind\n" + "".join(f"fleet.tif,{b[0]},{b[1]},{k}\n" for b, k in renamed))
    options = {"start": "overhead", "kinds": "kinds.csv", "namer_share": 1, "steps": 60, "batch": 6, "copies": 0}
    run = planform.train(".", Path("..") / f"{Path.cwd().name}-run", **options)
    before, after = load_model("overhead").weights(), load_model(run).weights()
    assert {name.split(".")[0] for name in before if not np.allclose(before[name], after[name], atol=1e-3)} == {"namer"}
    found = planform.detect(np.asarray(Image.open("fleet.tif")), model=run)
    assert found.role[nearest(found.boxes, boxes)][0] == "fighter"
