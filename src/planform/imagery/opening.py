"""From a source to a scene."""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from planform.arrays import Pixels
from planform.errors import PlanformError
from planform.files import as_text
from planform.imagery import pictures
from planform.imagery.scene import Picture, Reading, Scene, SceneInfo, SceneView, Window, check_size
from planform.imagery.sources import Source, companion_names, is_url, public_name, sidecars

MAX_DECODED_PIXELS = 100_000_000  # A larger picture is read in strips.
_RASTER_BYTES = 32 * 2**20  # About what an open raster holds before it is searched.


def open_scene(source: Source, reading: Reading | None = None) -> Scene:
    """A file, a URL, or an array as `as_source` gives it."""
    reading = reading or Reading()
    if isinstance(source, np.ndarray):
        return _picture(source, public_name(source), reading)
    name = os.fspath(source)
    if is_url(name):
        return _open_url(name, reading)
    if not os.path.isfile(name):  # noqa: PTH113  This never raises.
        problem = "the folder holds no pictures" if os.path.isdir(name) else "no such file"  # noqa: PTH112
        raise PlanformError(f"{public_name(name)}: {problem}")
    real = os.path.realpath(name)
    if as_text(real) != real and not is_plain_picture(Path(name)):
        return _open_through_links(real, public_name(name), reading)
    return _open_file(Path(name), public_name(name), reading)


def _open_file(path: Path, name: str, reading: Reading) -> Scene:
    if header := _plain_header(path):
        return _picture(pictures.decode(path, header), name, reading)
    from planform.imagery.raster import open_raster

    scene = open_raster(str(path), reading)
    scene.info = replace(scene.info, source=name)
    return scene


def is_plain_picture(path: Path) -> bool:
    """Whether a file is decoded whole, without GDAL."""
    return _plain_header(path) is not None


def header_of(path: Path) -> pictures.Header:
    """The size of any picture or raster."""
    if header := _plain_header(path):
        return header
    with open_scene(path) as scene:
        return pictures.Header(scene.info.width, scene.info.height)


def bytes_when_open(source: Source) -> int:
    """About how much memory a source holds from being opened until it has been searched."""
    if isinstance(source, np.ndarray):
        return source.nbytes
    path = Path(public_name(source) if is_url(str(source)) else source)
    if path.suffix.lower() not in pictures.PICTURE_SUFFIXES:
        return _RASTER_BYTES
    with suppress(PlanformError):
        width, height = pictures.read_header(path).size
        return 3 * min(width * height, MAX_DECODED_PIXELS)
    return 3 * MAX_DECODED_PIXELS // 2  # It is behind a URL, or will fail.


def _plain_header(path: Path) -> pictures.Header | None:
    """The header of an ordinary picture; None for whatever needs GDAL."""
    if path.suffix.lower() not in pictures.PICTURE_SUFFIXES:
        return None
    header = pictures.read_header(path)
    check_size(str(path), *header.size)
    large = header.stored_width * header.stored_height > MAX_DECODED_PIXELS
    return None if header.deep or large or sidecars(path) else header


def _picture(pixels: Pixels, name: str, reading: Reading) -> Picture:
    if reading.bands:
        if max(reading.bands) > 3:
            raise PlanformError(f"{name}: has no band {max(reading.bands)}")
        pixels = np.ascontiguousarray(pixels[..., [band - 1 for band in (reading.bands * 3)[:3]]])
    info = SceneInfo(name, pixels.shape[1], pixels.shape[0], reading.gsd, bands=reading.bands)
    return Picture(pixels, info, reading.working_gsd)


class _StandIn(SceneView):
    """A scene that is read from a temporary folder, under the name of the source that it stands for."""

    def __init__(self, folder: tempfile.TemporaryDirectory[str], file: Path, name: str, reading: Reading) -> None:
        self._folder = folder
        self._file = file
        self._name = name
        try:
            super().__init__(_open_file(file, name, reading))
        except PlanformError as error:
            folder.cleanup()
            raise self._renamed(error) from None

    def _renamed(self, error: PlanformError) -> PlanformError:
        return PlanformError(str(error).replace(str(self._file), self._name))

    def read(self, window: Window) -> Pixels:
        try:
            return self.whole.read(window)
        except PlanformError as error:
            raise self._renamed(error) from None

    def close(self) -> None:
        super().close()
        self._folder.cleanup()


def _stand_in_names(name: str, folder: str) -> dict[str, Path]:
    """A file's name and its companions', each with a plain name in the folder. The file's own comes first."""
    plain = str(Path(folder, "scene" + as_text(os.path.splitext(name)[1]).replace("\\", "")))  # noqa: PTH122
    return dict(zip([name, *companion_names(name)], map(Path, [plain, *companion_names(plain)]), strict=True))


def _open_through_links(real: str, name: str, reading: Reading) -> Scene:
    """GDAL takes only names that are UTF-8."""
    folder = tempfile.TemporaryDirectory(prefix="planform-")
    links = _stand_in_names(real, folder.name)
    for original, link in links.items():
        if os.access(original, os.F_OK):
            link.symlink_to(original)
    return _StandIn(folder, links[real], name, reading)


def _open_url(url: str, reading: Reading) -> Scene:
    """By range requests where that gives just what the file would on disk, and otherwise from a download."""
    from planform.imagery import buckets, web

    if not url.lower().startswith("http"):
        return buckets.open_object(url, reading)
    remote = web.RemoteFile(url)
    folder = tempfile.TemporaryDirectory(prefix="planform-")
    files = _stand_in_names(remote.path, folder.name)
    if remote.can_be_read_in_parts:
        from planform.imagery.raster import open_raster

        remote.download({name: files[name] for name in remote.sidecars if not name.lower().endswith(".ovr")})
        scene = open_raster(url, reading, remote.gdal_options, files[remote.path] if remote.sidecars else None)
        if scene.info.georeference or not remote.can_be_downloaded:
            folder.cleanup()
            return scene
        scene.close()  # It is a plain picture, whose orientation GDAL does not tell.
    remote.download({name: files[name] for name in (remote.path, *remote.sidecars)})
    return _StandIn(folder, files[remote.path], public_name(url), reading)
