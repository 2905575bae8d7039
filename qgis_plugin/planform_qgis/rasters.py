"""From any raster layer to a file that Planform can read: its own, or one that QGIS renders."""

from __future__ import annotations

import itertools
import math
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsBilinearRasterResampler,
    QgsDistanceArea,
    QgsMapRendererCustomPainterJob,
    QgsMapSettings,
    QgsPointXY,
    QgsProcessingException,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor, QImage, QPainter

from .areas import Area

MOST_RENDERED_PIXELS = 200_000_000
TERMS = "Check that the imagery's provider allows you to download and analyse it."
_PIECE = 2048
_MARGIN_M = 60  # So that an aircraft on the area's edge is whole.
_DPI = 96


def file_of(layer: Any) -> str | None:
    """The layer's file, if that by itself is what the layer shows."""
    is_file = layer.providerType() == "gdal" and Path(layer.source()).is_file()
    placed_by_hand = layer.crs().isValid() and layer.crs() != layer.dataProvider().crs()
    return layer.source() if is_file and not placed_by_hand else None


def _unused(path: Path) -> Path:
    names = itertools.chain([path], (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2)))
    return next(name for name in names if not name.exists())


class Imagery:
    """Made in QGIS's main thread, and used in the algorithm's."""

    def __init__(self, layer: Any, context: Any) -> None:
        self.name = layer.name()
        self.crs = layer.crs()
        self._file = file_of(layer)
        self._transforms = context.transformContext()
        self._extent = layer.extent()
        self._is_a_service = layer.providerType() != "gdal"
        self._layer = None if self._file else layer.clone()
        if self._layer:
            self._layer.setScaleBasedVisibility(False)
            self._layer.renderer().setOpacity(1)
            self._layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())
            self._layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())

    def file(self, area: Area | None, metres_a_pixel: float, output: Path, feedback: Any) -> str:
        """What is rendered is kept beside the output, for the review page."""
        if self._file:
            return self._file
        if self._is_a_service and not area:
            raise QgsProcessingException(f"{self.name}: has no file, so choose an extent or polygons to render")
        extent = area.extent_in(self.crs) if area else self._extent
        across, down = self._metres_a_unit(extent)
        extent = extent.buffered(_MARGIN_M / down).intersect(self._extent)
        if extent.isEmpty():
            raise QgsProcessingException(f"{self.name}: does not reach the chosen area")
        step = metres_a_pixel / max(across, down)
        width, height = math.ceil(extent.width() / step), math.ceil(extent.height() / step)
        if width * height > MOST_RENDERED_PIXELS:
            asked, most = (pixels * across * down * step**2 / 1e6 for pixels in (width * height, MOST_RENDERED_PIXELS))
            limit = f"at {metres_a_pixel:g} m a pixel, at most {most:,.0f} km² is rendered"
            raise QgsProcessingException(f"{self.name}: the area is {asked:,.0f} km², and {limit}")

        feedback.pushInfo(f"{self.name}: rendering {width:,} x {height:,} px at {metres_a_pixel:g} m a pixel")
        if self._is_a_service:
            feedback.pushWarning(TERMS)
        path = _unused(output.with_name(f"{output.stem}-imagery.tif"))
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._render(path, (extent.xMinimum(), extent.yMaximum()), step, (width, height), feedback)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return str(path)

    def _metres_a_unit(self, extent: Any) -> tuple[float, float]:
        """Across and down. Web Mercator's units are metres only on the equator."""
        if not self.crs.isValid():
            raise QgsProcessingException(f"{self.name}: has neither a file nor a CRS")
        measure = QgsDistanceArea()
        measure.setSourceCrs(self.crs, self._transforms)
        measure.setEllipsoid("EPSG:7030")
        centre, short = extent.center(), extent.width() / 100
        ends = QgsPointXY(centre.x() + short, centre.y()), QgsPointXY(centre.x(), centre.y() + short)
        across, down = (measure.measureLine(centre, end) / short for end in ends)
        return across, down

    def _piece(self, extent: Any, width: int, height: int) -> bytes:
        """RGBA, and transparent where the layer gave nothing."""
        settings = QgsMapSettings()
        settings.setTransformContext(self._transforms)
        settings.setDestinationCrs(self.crs)
        settings.setLayers([self._layer])
        settings.setBackgroundColor(QColor(0, 0, 0, 0))
        settings.setOutputDpi(_DPI)
        settings.setOutputSize(QSize(width, height))
        settings.setExtent(extent)
        image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(0)
        painter = QPainter(image)
        job = QgsMapRendererCustomPainterJob(settings, painter)
        job.renderSynchronously()
        painter.end()
        image = image.convertToFormat(QImage.Format.Format_RGBA8888)
        return bytes(image.constBits().asstring(image.sizeInBytes()))

    def _render(
        self, path: Path, corner: tuple[float, float], step: float, size: tuple[int, int], feedback: Any
    ) -> None:
        options = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "PREDICTOR=2", "PHOTOMETRIC=RGB", "ALPHA=YES"]
        raster = gdal.GetDriverByName("GTiff").Create(str(path), *size, 4, gdal.GDT_Byte, options)
        if raster is None:
            raise QgsProcessingException(f"{path}: cannot be written")
        raster.SetProjection(self.crs.toWkt())
        raster.SetGeoTransform([corner[0], step, 0, corner[1], 0, -step])
        starts = list(itertools.product(range(0, size[1], _PIECE), range(0, size[0], _PIECE)))
        blank = 0
        try:
            for done, (row, column) in enumerate(starts):
                if feedback.isCanceled():
                    raise QgsProcessingException("Cancelled")
                feedback.setProgress(100 * done / len(starts))
                width, height = min(_PIECE, size[0] - column), min(_PIECE, size[1] - row)
                left, top = corner[0] + column * step, corner[1] - row * step
                pixels = self._piece(QgsRectangle(left, top - height * step, left + width * step, top), width, height)
                blank += pixels[3::4].count(0)
                spacing = {"buf_pixel_space": 4, "buf_line_space": 4 * width, "buf_band_space": 1}
                raster.WriteRaster(column, row, width, height, pixels, **spacing)
        finally:
            del raster  # That closes it.
        share = blank / (size[0] * size[1])
        if share == 1:
            raise QgsProcessingException(f"{self.name}: gave no imagery there; check the connection and the resolution")
        if share >= 0.01:
            feedback.pushWarning(f"{self.name}: gave no imagery for {share:.0%} of the area, which counts as not seen")
