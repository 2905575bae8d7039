"""Writing samples as a labelled folder."""

import json
import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from lxml import etree

from planform.datasets import dota, tool_writers
from planform.datasets.folder import name_key
from planform.datasets.sample import Sample
from planform.datasets.voc import CORNER_TAGS
from planform.errors import PlanformError
from planform.files import atomic, require_unused
from planform.geometry.boxes import Knows, envelopes
from planform.imagery.sources import sidecars
from planform.marks import mark_as_made_from

log = logging.getLogger(__name__)

Named = dict[str, Sample]  # By a stem that no other picture has.


def _split_of(sample: Sample, otherwise: str = "") -> str:
    return next((name for name in ("test", "train", "val") if name in sample.splits), otherwise)


def _by_split(samples: Named) -> dict[str, Named]:
    splits: dict[str, Named] = defaultdict(dict)
    for stem, sample in samples.items():
        splits[_split_of(sample)][stem] = sample
    return splits


def _warn_of_difficult(samples: Named, tool: str) -> None:
    if difficult := sum(int(sample.difficult.sum()) for sample in samples.values()):
        log.warning(f"{tool} has no flag for difficult objects, so {difficult} were written as ordinary ones")


def _place(sample: Sample, stem: str, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    for file in (str(sample.picture), *sidecars(sample.picture, [".prj"])):
        shutil.copyfile(file, folder / (stem + Path(file).name.removeprefix(sample.picture.stem)))
    return stem + sample.picture.suffix


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")


def _dota_labels(sample: Sample, words: Mapping[str, str]) -> str:
    """DOTA's first edge is a nose, so a header line says where it is not."""
    lines, stated = [], Knows.NOSE
    for index in sorted(range(len(sample.labels)), key=lambda index: -int(sample.knows[index])):
        if sample.knows[index] != stated:
            stated = Knows(sample.knows[index])
            lines.append(f"knows:{stated.name.lower()}\n")
        corners = " ".join(f"{value:.2f}" for value in sample.corners[index].ravel())
        lines.append(f"{corners} {words[sample.labels[index]]} {int(sample.difficult[index])}\n")
    return "".join(lines)


def _write_dota(samples: Named, classes: list[str], root: Path) -> None:
    words = dota.as_words(classes)
    for stem, sample in samples.items():
        _place(sample, stem, root / _split_of(sample) / "images")
        _write(root / _split_of(sample) / "labelTxt" / f"{stem}.txt", _dota_labels(sample, words))
    if list(words.values()) != classes:
        for split in _by_split(samples):
            _write(root / split / dota.CLASS_NAMES, "".join(f"{' '.join(name.splitlines())}\n" for name in classes))


def _write_yolo(samples: Named, classes: list[str], root: Path) -> None:
    for stem, sample in samples.items():
        split, rows = _split_of(sample, "train"), (sample.corners / (sample.width, sample.height)).reshape(-1, 8)
        _place(sample, stem, root / "images" / split)
        lines = (
            f"{classes.index(name)} {' '.join(f'{v:.8f}' for v in row)}\n"
            for name, row in zip(sample.labels, rows, strict=True)
        )
        _write(root / "labels" / split / f"{stem}.txt", "".join(lines))
    splits = {split: f"images/{split}" for split in sorted({_split_of(sample, "train") for sample in samples.values()})}
    if "train" not in splits or "val" not in splits:  # Ultralytics wants both.
        stand_in = splits.get("train") or splits.get("val") or splits.get("test", "images")
        splits = {"train": stand_in, "val": stand_in} | splits
        log.warning(f"data.yaml has {stand_in} for both train and val; planform data split makes a real split")
    _write(
        root / "data.yaml",
        yaml.safe_dump(splits | {"names": dict(enumerate(classes))}, allow_unicode=True, sort_keys=False),
    )
    _warn_of_difficult(samples, "YOLO")


def _write_coco(samples: Named, classes: list[str], root: Path) -> None:
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    documents: dict[str, Any] = defaultdict(lambda: {"images": [], "annotations": [], "categories": categories})
    for number, (stem, sample) in enumerate(samples.items(), 1):
        document, name = documents[_split_of(sample)], _place(sample, stem, root / _split_of(sample) / "images")
        document["images"].append({"id": number, "file_name": name, "width": sample.width, "height": sample.height})
        for index, (left, top, right, bottom) in enumerate(envelopes(sample.corners).tolist()):
            document["annotations"].append(
                {
                    "id": len(document["annotations"]) + 1,
                    "image_id": number,
                    "category_id": classes.index(sample.labels[index]) + 1,
                    "bbox": [round(value, 2) for value in (left, top, right - left, bottom - top)],
                    "segmentation": [sample.corners[index].ravel().round(2).tolist()],
                    "area": round(float(sample.boxes[index, 2:4].prod()), 2),
                    "iscrowd": 0,
                    "difficult": int(sample.difficult[index]),
                    "knows": Knows(sample.knows[index]).name.lower(),
                }
            )
    for split, document in documents.items():
        _write(root / split / "annotations.json", json.dumps(document))


def _element(tag: str, **children: object) -> Any:
    element = etree.Element(tag)
    for name, value in children.items():
        etree.SubElement(element, name).text = str(value)
    return element


def _write_voc(samples: Named, classes: list[str], root: Path) -> None:
    """An oriented label gets MAR20's corners as well as VOC's upright box."""
    members = defaultdict(list)
    for stem, sample in samples.items():
        annotation = _element("annotation", filename=_place(sample, stem, root / "JPEGImages"))
        annotation.append(_element("size", width=sample.width, height=sample.height, depth=3))
        for index, bounds in enumerate(envelopes(sample.corners).tolist()):
            label = _element("object", name=sample.labels[index], difficult=int(sample.difficult[index]))
            numbers = (f"{value:.2f}".removesuffix(".00") for value in bounds)
            label.append(_element("bndbox", **dict(zip(("xmin", "ymin", "xmax", "ymax"), numbers, strict=True))))
            if sample.knows[index]:
                label.append(
                    _element("robndbox", **dict(zip(CORNER_TAGS, sample.corners[index].ravel().round(2), strict=True)))
                )
            annotation.append(label)
        _write(root / "Annotations" / f"{stem}.xml", etree.tostring(annotation, encoding="unicode", pretty_print=True))
        for split in sample.splits - {"unlisted"}:
            members[split].append(f"{stem}\n")
    for split, stems in members.items():
        _write(root / "ImageSets" / "Main" / f"{split}.txt", "".join(stems))


def _write_cvat(samples: Named, classes: list[str], root: Path) -> None:
    for split, own in _by_split(samples).items():
        named = {_place(sample, stem, root / split / "images"): sample for stem, sample in own.items()}
        _write(root / split / "annotations.xml", tool_writers.cvat_xml(named, classes))


def _write_labelme(samples: Named, classes: list[str], root: Path, turned_boxes: bool) -> None:
    for stem, sample in samples.items():
        folder = root / _split_of(sample)
        document = tool_writers.labelme_document(_place(sample, stem, folder), sample, turned_boxes)
        _write(folder / f"{stem}.json", json.dumps(document, indent=2))


def _write_label_studio(samples: Named, classes: list[str], root: Path) -> None:
    tasks = []
    for stem, sample in samples.items():
        folder = Path(_split_of(sample), "images")
        tasks.append(tool_writers.label_studio_task((folder / _place(sample, stem, root / folder)).as_posix(), sample))
    _write(root / "tasks.json", json.dumps(tasks))
    _write(root / "interface.xml", tool_writers.label_studio_interface(classes))
    _warn_of_difficult(samples, "Label Studio")


WRITERS: dict[str, Callable[[Named, list[str], Path], None]] = {
    "dota": _write_dota,
    "yolo-obb": _write_yolo,
    "coco": _write_coco,
    "voc": _write_voc,
    "cvat": _write_cvat,
    "labelme": partial(_write_labelme, turned_boxes=False),
    "x-anylabeling": partial(_write_labelme, turned_boxes=True),
    "label-studio": _write_label_studio,
}


def require_format(format_name: str) -> None:
    """Refuse one that cannot be written."""
    if format_name not in WRITERS:
        raise PlanformError(f"the format must be one of {', '.join(WRITERS)}, not '{format_name}'")


def write_datasets(
    parts: Mapping[str, Sequence[Sample]], root: Path, format_name: str, origins: Iterable[Path] = ()
) -> None:
    """Each part goes into the subfolder of its name, with a copy of its pictures. All are written or none.

    `origins` are the folders that the pictures came from, if those are not where they now are.
    """
    require_format(format_name)
    require_unused(root)
    with atomic(root) as scratch:
        scratch.mkdir()
        mark_as_made_from(scratch, root, origins or {sample.picture.parent for own in parts.values() for sample in own})
        for subfolder, samples in parts.items():
            if mosaic := next((sample.picture for sample in samples if sample.picture.suffix.lower() == ".vrt"), None):
                raise PlanformError(f"{mosaic}: a VRT cannot be copied without its sources; save it as a GeoTIFF")
            uses = Counter(name_key(sample.picture.stem) for sample in samples)
            named = {
                sample.picture.stem + (f"-{number}" if uses[name_key(sample.picture.stem)] > 1 else ""): sample
                for number, sample in enumerate(samples, 1)
            }
            classes = sorted({name for sample in samples for name in sample.labels.tolist()})
            WRITERS[format_name](named, classes, scratch / subfolder)
