"""The finished scenes of a batch, kept beside its output so that a killed batch can go on."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from planform.detection.detector import Detector
from planform.detection.search import Search
from planform.detections import Detections
from planform.errors import PlanformError
from planform.files import write_text, writing
from planform.imagery.sources import Acquisition, files_read, local_names, public_name
from planform.outputs.table import describe_scenes, scenes_from
from planform.version import VERSION

_LONGEST_NAME = 200
_STARTS_A_RECORD = re.compile(rb'\s*(\{"[0-9a-f]{64}"|$)')


def hidden_beside(output: Path, ending: str) -> Path:
    """The name for an output's journal."""
    return output.with_name(f".{output.name[:_LONGEST_NAME]}.{ending}")


def _file_states(source: str | Acquisition, masks: tuple[Path, ...]) -> list[Any]:
    """The change time moves even when a tool puts the modification time back."""
    statuses = [(str(file), file.stat()) for file in files_read([source, *masks])]
    return [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino) for name, status in statuses]


def _to_record(found: Detections) -> dict[str, Any]:
    arrays = {"corners": found.corners, "scores": found.scores, "labels": found.labels, "knows": found.knows}
    record = {name: values.tolist() for name, values in arrays.items()}
    record["columns"] = {name: (values.dtype.str, values.tolist()) for name, values in found.columns.items()}
    return record | describe_scenes([found.scene])


def _from_record(record: dict[str, Any], source: str | Acquisition) -> Detections:
    [scene] = scenes_from(record)
    return Detections(
        scene,
        np.array(record["corners"], float).reshape(-1, 4, 2),
        np.array(record["scores"], float),
        np.array(record["labels"], str),
        np.array(record["knows"], np.uint8),
        source,
        {name: np.array(values, dtype) for name, (dtype, values) in record["columns"].items()},
    )


class Journal:
    """A scene is recalled only if everything that decides its result is unchanged."""

    def __init__(self, path: Path, detector: Detector, search: Search) -> None:
        self._path = path
        self._times = search.times
        zones = search.zones and (search.zones.names, [shape.wkb_hex for shape in search.zones.shapes])
        area = search.area and search.area.shape.wkb_hex
        types = search.types and [column.tolist() for column in vars(search.types).values()]
        options = search.min_score, search.reading, area, types, search.acquired, search.masks, zones
        self._recipe = repr((VERSION, detector.model.digest, detector.device, options))
        self._masks = search.masks or ()
        self._keys: dict[str | Acquisition, str] = {}
        self._records: dict[str, Any] = {}
        if path.exists() and not path.name.startswith(".") and not _STARTS_A_RECORD.match(path.read_bytes()):
            raise PlanformError(f"{path}: is not a file of Planform's, and would be written to")
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(TypeError, ValueError):  # A kill can cut the last line short.
                self._records.update(json.loads(line))

    def recall(self, source: str | Acquisition) -> Detections | None:
        """Nothing shows that what is behind a URL is unchanged, so it is searched again unless a catalogue dates it."""
        time = self._times.get(public_name(source))
        if not local_names(source) and not time:
            return None
        with suppress(OSError, KeyError, TypeError, ValueError):  # The search will say what is wrong.
            named = (public_name(source), time) if isinstance(source, str) else asdict(source)
            key = hashlib.sha256(ascii((self._recipe, named, _file_states(source, self._masks))).encode()).hexdigest()
            self._keys[source] = key
            return _from_record(self._records[key], source)
        return None

    def record(self, source: str | Acquisition, found: Detections) -> None:
        """Keep the result of a scene that `recall` was asked for."""
        if source in self._keys:
            with writing(self._path):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a", encoding="utf-8") as file:
                    file.write("\n" + json.dumps({self._keys[source]: _to_record(found)}))

    def forget_the_rest(self) -> None:
        """Keep only the scenes that were asked for, in a journal that outlives its batch."""
        wanted = tuple(f'{{"{key}"' for key in self._keys.values())
        if self._path.exists() and self._records.keys() - set(self._keys.values()):
            lines = self._path.read_text(encoding="utf-8").splitlines()
            write_text(self._path, "\n".join(line for line in lines if line.startswith(wanted)))

    def discard(self) -> None:
        """The batch is finished."""
        self._path.unlink(missing_ok=True)
