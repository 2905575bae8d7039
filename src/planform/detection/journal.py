"""The finished scenes of a batch, kept beside its output so that a killed batch can go on."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import planform
from planform.detection.detections import Detections
from planform.detection.detector import Detector
from planform.detection.work import Search
from planform.errors import PlanformError
from planform.imagery.sources import is_url, sidecars
from planform.outputs.fields import from_record, to_record

_COMPANIONS = (".prj", ".rpb", "_rpc.txt", ".imd", ".hdr")


def _file_states(source: str) -> list[Any]:
    files = [Path(source)]
    if source.lower().endswith(".vrt"):
        from planform.imagery.gdal_files import files_behind

        files = files_behind(Path(source))
    names = [
        name
        for file in files
        for name in (str(file), *sidecars(file, [*_COMPANIONS, file.suffix + ".ovr", file.suffix + ".msk"]))
    ]
    # The change time moves even when a tool puts the modification time back.
    return [
        (name, (status := Path(name).stat()).st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        for name in names
    ]


class Journal:
    def __init__(self, output: Path, detector: Detector, search: Search) -> None:
        self._path = output.with_name(f".{output.name}.progress")
        area = search.area and search.area.shape.wkb_hex
        self._recipe = repr(
            (planform.__version__, detector.model.digest, detector.device, search.min_score, search.reading, area)
        )
        self._keys: dict[str, str] = {}
        self._records: dict[str, Any] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # A kill can cut the last line short.
                self._records.update(json.loads(line))

    def recall(self, source: str) -> Detections | None:
        """Nothing shows that what is behind a URL is unchanged, so it is always searched again."""
        if is_url(source):
            return None
        try:
            key = self._keys[source] = hashlib.sha256(repr((self._recipe, _file_states(source))).encode()).hexdigest()
        except (OSError, ValueError, PlanformError):
            return None  # The search will say what is wrong.
        return from_record(self._records[key]) if key in self._records else None

    def record(self, source: str, detections: Detections) -> None:
        if source in self._keys:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps({self._keys[source]: to_record(detections)}))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
