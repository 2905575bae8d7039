import json
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from PIL import Image
from support import SHARED, UTM, apron, dota_line, make_dota, needs_shared, write_raster

from planform import Knows, PlanformError
from planform.datasets import read_dataset
from planform.geometry.boxes import envelopes, to_corners

VOC = """<annotation><size><width>{}</width><height>{}</height></size>
<object><name>{}</name>
<bndbox><xmin>10</xmin><ymin>20</ymin><xmax>50</xmax><ymax>40</ymax></bndbox></object></annotation>"""
COCO = {
    "images": [{"id": 7, "file_name": "é 機.png", "width": 100, "height": 80}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [10, 20, 40, 20]}],
    "categories": [{"id": 3, "name": "jet"}],
}
CLEAN = {
    "dota": {"labelTxt/é 機.txt": "imagesource:GoogleEarth\ngsd:null\n10 20 50 20 50 40 10 40 jet 0\n"},
    "yolo": {"labels/é 機.txt": "1 0.3 0.375 0.4 0.25\n", "data.yaml": "names: [car, jet]\n"},
    "voc": {"Annotations/é 機.xml": VOC.format(100, 80, "jet")},
    "coco": {"labels.json": json.dumps(COCO, indent=1)},
    "csv": {"é 機.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\né 機,100,80,jet,10,20,50,40\n"},
}
SAVED = {
    "clean": lambda name, text: (name, text),
    "bom": lambda name, text: (name, "\ufeff" + text),
    "crlf": lambda name, text: (name, text.replace("\n", "\r\n")),
    "blank lines": lambda name, text: (name, "\n" + text.replace("\n", "\n\n")),
    "trailing tabs": lambda name, text: (name, text if name.endswith("yaml") else text.replace("\n", "\t\n")),
    "upper-case extension": lambda name, text: (str(Path(name).with_suffix(Path(name).suffix.upper())), text),
    "decomposed accent": lambda name, text: (name.replace("é", "e\u0301"), text),
    "semicolons and a title": lambda name, text: (
        name,
        "Labels\n" + text.replace(",", ";").replace(";50;", ";50,0;") if name.endswith("csv") else text,
    ),
}


def folder_with(root, files, picture="é 機.png", size=(100, 80), **options):
    (root / "images").mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "grey").save(root / "images" / picture, **options)
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text(text, encoding="utf-8", newline="")
    return root


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", CLEAN)
def test_files_as_people_save_them(tmp_path, kind, saved):
    dataset = read_dataset(folder_with(tmp_path, dict(SAVED[saved](*file) for file in CLEAN[kind].items())))
    [sample] = dataset.samples
    assert (dataset.format, dataset.classes, sample.knows.tolist()) == (kind, {"jet": 1}, [Knows.UPRIGHT])
    assert envelopes(sample.corners)[0] == pytest.approx([10, 20, 50, 40])


@pytest.mark.parametrize(
    ("kind", "good", "bad", "place"),
    [
        ("dota", " 50 40 ", " 50 forty ", "機.txt:3: expected a number"),
        ("dota", " 50 40 ", " 50 nan ", "機.txt:3: expected a number"),
        ("dota", " 50 40 ", " ", "機.txt:3: expected eight"),
        ("yolo", "1 0.3", "5 0.3", "機.txt:1: class 5"),
        ("yolo", "0.3 0.375", "30 37", "機.txt:1: .* look like pixels"),
        ("voc", "<xmax>50</xmax>", "", "機.xml:2: <bndbox/xmax> is missing"),
        ("voc", "</bndbox>", "", "機.xml:3: not valid XML"),
        ("voc", "<width>100", "<width>300", "機.xml: the labels are for a picture of 300 x 80"),
        ("coco", '"bbox"', '"box"', "labels.json: annotation 1: 'bbox' is missing"),
        ("coco", '"id": 7,', '"id": 7', r"labels.json:\d+: not valid JSON"),
        ("csv", ",50,", ",5,", "機.csv:2: the box ends before"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, kind, good, bad, place):
    with pytest.raises(PlanformError, match=place):
        read_dataset(folder_with(tmp_path, {name: text.replace(good, bad) for name, text in CLEAN[kind].items()}))


def test_xml_entities_are_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    doctype = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    with pytest.raises(PlanformError, match="entities are not expanded"):
        read_dataset(folder_with(tmp_path, {"é 機.xml": doctype + VOC.format(100, 80, "&e;")}))


def test_a_corner_outside_the_picture_is_kept_as_it_is(tmp_path):
    files = {"labels/é 機.txt": "0 0.9 0.1 1.2 0.3 1.0 0.6 0.7 0.4\n", "data.yaml": "names: [jet]"}
    assert read_dataset(folder_with(tmp_path, files)).samples[0].corners[0, 1].tolist() == [120, 24]


@pytest.mark.parametrize(("stated", "expected"), [((80, 100), [10, 20, 50, 40]), ((100, 80), [40, 10, 60, 50])])
def test_labels_follow_an_exif_turn_whichever_way_the_tool_saw_it(tmp_path, stated, expected):
    exif = Image.Exif()
    exif[0x0112] = 6
    [sample] = read_dataset(folder_with(tmp_path, {"a.xml": VOC.format(*stated, "jet")}, "a.jpg", exif=exif)).samples
    assert (sample.width, sample.height, envelopes(sample.corners)[0].tolist()) == (80, 100, expected)


@pytest.mark.parametrize(("kind", "pictures", "fate"), [("dota", 1, "left out: 1"), ("yolo", 2, "taken as empty")])
def test_a_picture_with_no_label_file_is_counted(tmp_path, cli, kind, pictures, fate):
    folder_with(folder_with(tmp_path, CLEAN[kind]), {}, "other.png")
    findings = json.loads(cli("data", "check", tmp_path, "--json").out)
    assert (findings["images"], findings["unlabelled_images"]) == (pictures, 1)
    assert fate in cli("data", "convert", tmp_path, "--to", "coco", "-o", "out").err


@pytest.mark.parametrize(("widest", "knows"), [(360, Knows.NOSE), (90, Knows.RECTANGLE)])
def test_dota_corners_in_a_converters_order_give_no_nose(tmp_path, widest, knows):
    for index, heading in enumerate(np.linspace(1, widest - 1, 25)):
        folder_with(tmp_path, {f"labelTxt/{index}.txt": dota_line([50, 40, 30, 20, heading])}, f"{index}.png")
    assert {int(sample.knows[0]) for sample in read_dataset(tmp_path).samples} == {knows}


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg"])
def test_polygons_and_diamonds_on_a_geotiff(tmp_path, suffix):
    pixels, boxes = apron(count=2)
    write_raster(tmp_path / "scene.tif", pixels, **UTM)
    rectangle, (left, right, tail_right, tail_left) = to_corners(boxes)
    diamond = [
        (left + right) / 2,
        left * 0.4 + tail_left * 0.6,
        (tail_left + tail_right) / 2,
        right * 0.4 + tail_right * 0.6,
    ]
    shapes = [shapely.Polygon([UTM["transform"] * tuple(point) for point in ring]) for ring in (rectangle, diamond)]
    layer = geopandas.GeoDataFrame({"Role": ["small", "large"]}, geometry=shapes, crs=UTM["crs"])
    layer.to_crs(4326).to_file(tmp_path / f"labels{suffix}")
    [sample] = read_dataset(tmp_path).samples
    assert sample.boxes == pytest.approx(boxes, abs=0.05)
    assert (sample.labels.tolist(), sample.knows.tolist()) == (["small", "large"], [Knows.RECTANGLE, Knows.NOSE])


def test_check_finds_problems_and_repeats_across_splits(tmp_path, cli):
    make_dota(tmp_path / "train", 3)
    make_dota(tmp_path / "val", 2, seed=50)
    Image.open("train/images/p1.png").transpose(Image.Transpose.ROTATE_90).resize((200, 200)).save("val/images/p0.png")
    Path("train/images/p2.png").write_bytes(Path("train/images/p2.png").read_bytes()[:999])
    Path("val/labelTxt/p1.txt").write_text("1 2 3\n")
    findings = json.loads(cli("data", "check", ".", "--json", "--sheet", "sheet.jpg", status=1).out)
    assert [sorted(pair) for pair in findings["repeated_across_splits"]] == [
        ["train/images/p1.png", "val/images/p0.png"]
    ]
    assert [problem.split(": ")[0] for problem in findings["problems"]] == [
        "train/images/p2.png",
        "val/labelTxt/p1.txt:1",
    ]
    assert Image.open("sheet.jpg").width > 1000


def test_a_split_keeps_tiles_and_copies_together(tmp_path, cli):
    data = make_dota(tmp_path / "data", 12)
    relatives = {"p0__1__0___824": 3, "p0_jpg.rf.ab12": 4, "p0_flip": 5}
    for stem, index in relatives.items():
        for file in data.glob(f"*/p{index}.*"):
            file.rename(file.with_stem(stem))
    for file in data.glob("*/p0.*"):
        shutil.copy(file, file.with_stem("renamed"))
    for name in ("a", "b"):
        cli("data", "split", data, "-o", name, "--folds", 3, "--seed", 4)
    held = [{s.picture.stem for s in read_dataset(f"a/fold{k}").split("val").samples} for k in (1, 2, 3)]
    assert sum(map(len, held)) == len(set.union(*held)) == 13
    assert any(fold >= {"p0", "renamed", *relatives} for fold in held)
    assert held[0] == {sample.picture.stem for sample in read_dataset("b/fold1").split("val").samples}
    cli("data", "split", data, "-o", "c")
    assert read_dataset("c").splits == {"train": 10, "val": 3} or read_dataset("c").splits == {"train": 11, "val": 2}
    assert "already exists" in cli("data", "split", data, "-o", "c", status=1).err


def test_classes_are_kept_and_renamed(tmp_path, cli):
    data = make_dota(tmp_path / "data", 2, tanks=True)
    cli("data", "convert", data, "--to", "voc", "-o", "out", "--classes", "PLANE=jet")
    assert read_dataset("out").classes == {"jet": 4}
    assert (
        "no class 'boat'" in cli("data", "convert", data, "--to", "voc", "-o", "x", "--classes", "boat", status=1).err
    )


REAL = {
    "isaid/train": ("dota", 866, 5552 + 1471 + 424 + 32, Knows.NOSE),
    "isaid/val": ("dota", 220, 803 + 237 + 2 + 3, Knows.NOSE),
    "rsod": ("dota", 136, 1691, Knows.UPRIGHT),
    "hrplanes": ("coco", 658, 4563, Knows.UPRIGHT),
    "ucas-aod": ("dota", 49, 219, Knows.NOSE),
    "pleiades": ("dota", 20, 555 + 9, Knows.UPRIGHT),
    "no-aircraft": ("dota", 300, 0, None),
    "photos": ("voc", 1255, 1425, Knows.UPRIGHT),
    "formats/dota": ("dota", 2, 22 + 53 + 23, Knows.NOSE),
    "formats/ucas-aod": ("ucas-aod", 3, 41 + 19, Knows.RECTANGLE),
    "formats/mar20": ("mar20", 1, 3, Knows.RECTANGLE),
    "formats/yolo-obb": ("yolo-obb", 3, 3, Knows.RECTANGLE),
    "formats/rolabelimg": ("rolabelimg", 1, 1, Knows.RECTANGLE),
    "formats/csv": ("csv", 2, 3, Knows.UPRIGHT),
}


@needs_shared
@pytest.mark.parametrize("name", REAL)
def test_real_folders_read_with_their_known_counts(name):
    dataset, (kind, pictures, objects, knows) = read_dataset(SHARED / name), REAL[name]
    assert (dataset.format, len(dataset.samples), sum(dataset.classes.values())) == (kind, pictures, objects)
    assert all((sample.knows == knows).all() for sample in dataset.samples)


@pytest.mark.parametrize("to", ["dota", "yolo-obb", "coco", "voc"])
@pytest.mark.parametrize("name", [None, *(pytest.param(name, marks=needs_shared) for name in REAL)])
def test_conversions_round_trip(tmp_path, cli, name, to):
    source = SHARED / name if name else make_dota(tmp_path / "data", 2, tanks=True)
    cli("data", "convert", source, "--to", to, "-o", "out")

    def in_order(dataset):
        return sorted(dataset.samples, key=lambda sample: (sample.picture.stat().st_size, sample.picture.stem))

    for before, after in zip(in_order(read_dataset(source)), in_order(read_dataset("out")), strict=True):
        assert np.abs(after.corners - before.corners).max(initial=0) < 0.1
        assert [name.replace("-", " ") for name in after.labels] == [name.replace("-", " ") for name in before.labels]
        assert (
            after.knows == np.minimum(before.knows, Knows.NOSE if to in ("dota", "coco") else Knows.RECTANGLE)
        ).all()
        assert to == "yolo-obb" or (after.difficult == before.difficult).all()


def test_upright_dota_labels_are_upright_whatever_their_decimals(tmp_path):
    corners = to_corners(np.random.default_rng(0).uniform([40, 40, 9, 9, 0], [90, 90, 50, 50, 0], (200, 5))).round(1)
    Image.new("RGB", (128, 128)).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("".join(f"{' '.join(map(str, box.ravel()))} plane 0\n" for box in corners))
    assert set(read_dataset(tmp_path).samples[0].knows) == {Knows.UPRIGHT}
