"""From a source to a scene."""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from planform.arrays import Pixels
from planform.errors import PlanformError
from planform.imagery import pictures
from planform.imagery.archives import is_zip, place_of, unpacked
from planform.imagery.scene import Picture, Reading, Scene, SceneInfo, SceneView, Window, check_size
from planform.imagery.sources import Acquisition, Source, is_url, public_name, sidecars, stand_in_names

MAX_DECODED_PIXELS = 100_000_000  # A larger picture is read in strips.
_RASTER_BYTES = 32 * 2**20  # About what an open raster holds before it is searched.


def open_scene(source: Source, reading: Reading | None = None) -> Scene:
    """A file, a URL, an acquisition, or an array as `as_source` gives it."""
    reading = reading or Reading()
    if isinstance(source, np.ndarray):
        return _picture(source, public_name(source), reading)
    if isinstance(source, Acquisition):
        return _open_acquisition(source, reading)
    name = os.fspath(source)
    return _open_url(name, reading) if is_url(name) else _open_file(name, public_name(name), reading)


def _open_file(source: str, name: str, reading: Reading) -> Scene:
    path = place_of(source).path
    if not os.path.isfile(path):  # noqa: PTH113  This never raises.
        problem = "the folder holds no pictures" if os.path.isdir(path) else "no such file"  # noqa: PTH112
        raise PlanformError(f"{name}: {problem}")
    if is_zip(str(path)):
        unpacked(path)  # It says what is wrong, if anything is.
        raise PlanformError(f"{name}: the zip holds no pictures")
    try:
        if header := _plain_header(path):
            return _picture(pictures.decode(path, header), name, reading)
    except PlanformError as error:
        raise PlanformError(str(error).replace(str(path), name, 1)) from None
    from planform.imagery.raster import scene_of
    from planform.imagery.raster_file import RasterFile

    return scene_of(RasterFile(source, reading.bands, name), reading)


def _open_acquisition(acquisition: Acquisition, reading: Reading) -> Scene:
    from planform.imagery.mosaic import Mosaic
    from planform.imagery.raster import on_the_ground

    info = acquisition.scene
    if info.tiles:
        return on_the_ground(Mosaic(info, acquisition.files, reading.bands), reading)
    scene = open_scene(acquisition.files[0], reading)
    scene.info = replace(scene.info, source=info.source, acquired=info.acquired, seen=info.seen)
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
    if isinstance(source, Acquisition):
        return _RASTER_BYTES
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
            super().__init__(_open_file(str(file), name, reading))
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


def _open_url(url: str, reading: Reading) -> Scene:
    """By range requests where that gives just what the file would on disk, and otherwise from a download."""
    from planform.imagery import buckets, web

    if not url.lower().startswith("http"):
        return buckets.open_object(url, reading)
    remote = web.RemoteFile(url)
    folder = tempfile.TemporaryDirectory(prefix="planform-")
    files = stand_in_names(remote.path, folder.name)
    if remote.can_be_read_in_parts:
        from planform.imagery.raster import scene_of
        from planform.imagery.raster_file import RasterFile

        remote.download({name: files[name] for name in remote.sidecars if not name.lower().endswith(".ovr")})
        beside = files[remote.path] if remote.sidecars else None
        scene = scene_of(RasterFile(url, reading.bands, options=remote.gdal_options, beside=beside), reading)
        if scene.info.georeference or not remote.can_be_downloaded:
            folder.cleanup()
            return scene
        scene.close()  # It is a plain picture, whose orientation GDAL does not tell.
    remote.download({name: files[name] for name in (remote.path, *remote.sidecars)})
    return _StandIn(folder, files[remote.path], public_name(url), reading)
