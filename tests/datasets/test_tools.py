"""Labels and results as labelling tools and Ultralytics write them."""

import base64
import io
import json
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import pytest
import shapely
import yaml
from PIL import Image
from pycocotools import mask as coco_masks
from support import UTM, apron, dota_line, make_dota, nearest, write_raster

import planform
from planform import Knows
from planform.datasets import read_dataset
from planform.datasets.checking import check
from planform.datasets.splitting import scene_name
from planform.datasets.writing import WRITERS
from planform.geometry.boxes import to_corners
from planform.geometry.overlap import box_iou

pytestmark = pytest.mark.usefixtures("cli")
PIXELS, BOXES = apron()
SIZE = np.array([640, 480])
QUADS = to_corners(BOXES)


def put(path, content=PIXELS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def outline(quad):
    """A cross whose arms reach the box's sides."""
    half = [(0.55, 0), (0.55, 0.35), (1, 0.5), (1, 0.6), (0.55, 0.55), (0.55, 0.9), (0.7, 1)]
    across, along = np.array([*half, *((1 - x, y) for x, y in reversed(half))]).T[..., None]
    return quad[0] + across * (quad[1] - quad[0]) + along * (quad[3] - quad[0])


def mask_of(quad):
    return cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [((outline(quad) - 0.5) * 16).astype(np.int32)], 1, shift=4)


def runs_of(flat):
    return np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), len(flat)]).tolist()


def coco(annotations):
    listed = [{"id": index, "image_id": 1, "category_id": 1} | one for index, one in enumerate(annotations)]
    images = [{"id": 1, "file_name": "a.png", "width": 640, "height": 480}]
    return "a.json", {"images": images, "categories": [{"id": 1, "name": "plane"}], "annotations": listed}


def cvat(shapes):
    return (
        "annotations.xml",
        f'<annotations><image name="a.png" width="640" height="480">{"".join(shapes)}</image></annotations>',
    )


def labelme(shapes):
    return "a.json", {"imagePath": "old.png", "shapes": [{"label": "plane"} | shape for shape in shapes]}


def label_studio(values):
    results = [{"original_width": 640, "original_height": 480, "value": value} for value in values]
    skipped = {"was_cancelled": True, "result": []}
    return "p.json", [{"data": {"img": "/data/upload/3/0a1b2c3d-a.png"}, "annotations": [{"result": results}, skipped]}]


def cvat_polygon(quad):
    points = ";".join(f"{x},{y}" for x, y in outline(quad))
    return f'<polygon label="plane" points="{points}"/>'


def cvat_mask(quad):
    left, top, width, height = cv2.boundingRect(mask_of(quad))
    runs = ", ".join(map(str, runs_of(mask_of(quad)[top : top + height, left : left + width].ravel())))
    return f'<mask label="plane" rle="{runs}" left="{left}" top="{top}" width="{width}" height="{height}"/>'


def labelme_mask(quad):
    left, top, width, height = cv2.boundingRect(mask_of(quad))
    Image.fromarray(mask_of(quad)[top : top + height, left : left + width]).save(png := io.BytesIO(), "png")
    points = [[left, top], [left + width - 1, top + height - 1]]
    return {"shape_type": "mask", "points": points, "mask": base64.b64encode(png.getvalue()).decode()}


def coco_mask(quad, compressed):
    counts = coco_masks.encode(np.asfortranarray(mask_of(quad)))["counts"].decode()
    mask = {"size": [480, 640], "counts": counts if compressed else runs_of(mask_of(quad).T.ravel())}
    return {"segmentation": mask, "iscrowd": 1, "attributes": {"occluded": False}}


def diamond(quad, wings):
    nose, tail = quad[:2].mean(0), quad[2:].mean(0)
    return [*nose, *(quad[0] + wings * (quad[3] - quad[0])), *tail, *(quad[1] + wings * (quad[2] - quad[1])), *nose]


def fair1m(quad):
    points = "".join(f"<point>{x},{y}</point>" for x, y in [*quad, quad[0]])
    return f"<object><possibleresult><name>plane</name></possibleresult><points>{points}</points></object>"


EXPORTS = {
    "CVAT's turned boxes in COCO": lambda: coco(
        {"bbox": [x - span / 2, y - length / 2, span, length], "segmentation": [], "attributes": {"rotation": turn}}
        for x, y, length, span, turn in BOXES
    ),
    "CVAT's masks in COCO": lambda: coco(coco_mask(quad, compressed=False) for quad in QUADS),
    "compressed masks in COCO": lambda: coco(coco_mask(quad, compressed=True) for quad in QUADS),
    "diamonds in COCO, one with central wings": lambda: coco(
        {"segmentation": [diamond(quad, 0.65 if index else 0.5)]} for index, quad in enumerate(QUADS)
    ),
    "CVAT's ellipses": lambda: cvat(
        f'<ellipse label="plane" cx="{x}" cy="{y}" rx="{span / 2}" ry="{length / 2}" rotation="{turn}"/><tag/>'
        for x, y, length, span, turn in BOXES
    ),
    "CVAT's polygons": lambda: cvat(map(cvat_polygon, QUADS)),
    "CVAT's masks": lambda: cvat(map(cvat_mask, QUADS)),
    "labelme's polygons": lambda: labelme({"points": outline(quad).tolist()} for quad in QUADS),
    "labelme's masks": lambda: labelme(map(labelme_mask, QUADS)),
    "Label Studio's polygons": lambda: label_studio(
        {"points": (outline(quad) / SIZE * 100).tolist(), "polygonlabels": ["plane"]} for quad in QUADS
    ),
    "FAIR1M": lambda: ("a.xml", f"<annotation><objects>{''.join(map(fair1m, QUADS))}</objects></annotation>"),
}


def assert_the_apron(sample, least_iou=0.9):
    assert (sample.labels.tolist(), sample.difficult.any()) == (["plane"] * len(BOXES), False)
    assert (sample.knows >= Knows.RECTANGLE).all()
    assert box_iou(sample.boxes[nearest(sample.boxes, BOXES)], BOXES).min() > least_iou


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_give_the_boxes_that_were_drawn(export):
    name, content = EXPORTS[export]()
    put("data/a.png")
    put(f"data/{name}", content)
    assert_the_apron(read_dataset("data").samples[0])


@pytest.mark.parametrize(
    "export",
    [
        cvat(['<polyline label="plane" points="1,2;3,4"/>']),
        ("annotations.xml", '<annotations><track label="plane"/></annotations>'),
        labelme([{"shape_type": "point", "points": [[1, 2]]}]),
        label_studio([{"format": "rle", "rle": [1, 2], "brushlabels": ["plane"]}]),
        ("a.xml", "<HRSC_Image><HRSC_Objects><HRSC_Object/></HRSC_Objects></HRSC_Image>"),
        ("a.xml", "<annotation><objects><object><name>plane</name><circle/></object></objects></annotation>"),
    ],
)
def test_objects_that_are_not_understood_are_never_empty_ground(cli, export):
    put("data/a.png")
    put(f"data/{export[0]}", export[1])
    assert f"error: data/{export[0]}" in cli("data", "check", "data", status=1).err


def test_a_real_crowd_is_difficult():
    put("data/a.png")
    put(
        "data/a.json",
        coco([{"bbox": [1, 1, 9, 9]}, {"segmentation": coco_mask(QUADS[0], True)["segmentation"], "iscrowd": 1}])[1],
    )
    assert read_dataset("data").samples[0].difficult.tolist() == [False, True]


@pytest.mark.parametrize(
    ("columns", "classes"),
    [
        ({"id": [1, 2, 3, 4, 5]}, {"plane": 5}),
        ({"Type_ID": [13, 18, 13, 18, 73]}, {"13": 2, "18": 2, "73": 1}),
        ({"code": [1, 2, 1, 2, 1]}, None),
    ],
)
def test_a_shapefile_and_its_class_column(columns, classes):
    Path("data").mkdir()
    write_raster("data/a.tif", PIXELS, **UTM)
    shapes = shapely.to_wkb(shapely.polygons(QUADS * (0.3, -0.3) + (500_000, 5_000_000)))
    values = list(map(np.array, columns.values()))
    pyogrio.raw.write("data/a.shp", shapes, values, list(columns), geometry_type="Polygon", crs=UTM["crs"])
    dataset = read_dataset("data", strict=False)
    assert dataset.classes == (classes or {})
    assert bool(classes) != any("its classes may be in code" in problem for problem in dataset.problems)


@pytest.mark.parametrize("format_name", WRITERS)
def test_detections_become_labels_in_every_format(cli, format_name):
    put("in/a b.png")
    write_raster("in/b.tif", PIXELS.astype("uint16") * 8, **UTM)
    assert "model-labelled: 2 pictures" in cli("detect", "in", "--dataset", "out", "--to", format_name).err
    samples = read_dataset("out").samples
    assert sorted(sample.picture.name for sample in samples) == ["2-b__1__0___0.png", "a b.png"]
    for sample in samples:
        assert_the_apron(sample, 0.8)
    assert "already exists" in cli("detect", "in", "--dataset", "out", status=1).err


def test_yolo_with_no_split_has_the_two_keys_that_ultralytics_wants(cli):
    cli("data", "convert", make_dota(Path("data"), 2), "--to", "yolo-obb", "-o", "out")
    description = yaml.safe_load(Path("out/data.yaml").read_text())
    assert all(any(Path("out", description[key]).iterdir()) for key in ("train", "val"))
    assert read_dataset("out").splits == {"train": 2}


@pytest.mark.parametrize("form", ["json from 1", "json from 0", "txt"])
def test_ultralytics_results_have_the_yamls_order(form):
    classes = [0, 1, 1, 0, 1]
    lines = [
        f"{number} {' '.join(map(str, (quad / SIZE).ravel()))}" for number, quad in zip(classes, QUADS, strict=True)
    ]
    put("data/images/val/007.jpg")
    put("data/labels/val/007.txt", "\n".join(lines))
    put("data/data.yaml", "val: images/val\nnames: [widebody, narrowbody]")
    put("txt/007.txt", "".join(f"{line} 0.9\n" for line in lines))
    entries = [
        {"image_id": 7, "category_id": number + form.endswith("1"), "score": 0.9, "poly": quad.ravel().tolist()}
        for number, quad in zip(classes, QUADS, strict=True)
    ]
    put("predictions.json", entries)
    assert planform.evaluate("data", results="txt" if form == "txt" else "predictions.json")["f1"] == 1


@pytest.mark.parametrize("known_by", ["names", "the map"])
def test_overlapping_tiles_across_splits_are_flagged(known_by):
    for split, shift in (("train", 0), ("val", 100)):
        stem = f"P01__1__{shift}___0" if known_by == "names" else split
        put(f"data/{split}/labelTxt/{stem}.txt", dota_line(BOXES[0]))
        place = UTM | {"transform": UTM["transform"] * UTM["transform"].translation(shift, 0)}
        write_raster(
            f"data/{split}/{stem}.tif", PIXELS[:, shift : shift + 500], **({} if known_by == "names" else place)
        )
    assert len(check(read_dataset("data"))["repeated_across_splits"]) == 1


def test_a_date_in_a_name_is_not_a_tiles_edges():
    assert scene_name("IMG_2024_05_01_0001") != scene_name("IMG_2024_05_01_0002")
    assert scene_name("cam_2024_05_01_12_30_00") != scene_name("cam_2024_05_01_12_31_00")
    assert scene_name("a_2024_05_01_0_0_512_512") == scene_name("a_2024_05_01_512_0_1024_512")
