"""Extents and polygon layers, as the files that `--aoi` and `--zones` take."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsWkbTypes,
)

_POINTS_AN_EDGE = 8  # A straight edge bends in another CRS.


class Area:
    """Named polygons."""

    def __init__(self, shapes: Sequence[Any], names: Sequence[str], crs: Any, context: Any) -> None:
        self._shapes = shapes
        self._names = names
        self._crs = crs
        self._transforms = context.transformContext()

    @classmethod
    def of_extent(cls, extent: Any, crs: Any, context: Any) -> Area:
        """A rectangle."""
        return cls([QgsGeometry.fromRect(extent).densifyByCount(_POINTS_AN_EDGE)], ["extent"], crs, context)

    @classmethod
    def of_source(cls, source: Any, context: Any, name_field: str = "") -> Area:
        """A layer's features, or those that are selected. They are named by a field, or else by the likeliest one."""
        features = [feature for feature in source.getFeatures() if feature.hasGeometry()]
        if not features:
            raise QgsProcessingException(f"{source.sourceName()}: has no polygons")
        name_field = name_field or next(
            (name for name in source.fields().names() if name.lower() in ("name", "zone")), ""
        )
        names = [str((name_field and feature[name_field]) or feature.id()) for feature in features]
        shapes = [feature.geometry() for feature in features]
        for shape in shapes:
            if QgsWkbTypes.isCurvedType(shape.wkbType()):
                shape.convertToStraightSegment()
        return cls(shapes, names, source.sourceCrs(), context)

    def _in(self, crs: Any) -> list[Any]:
        transform = QgsCoordinateTransform(self._crs, crs, self._transforms)
        shapes = [QgsGeometry(shape) for shape in self._shapes]
        for shape in shapes:
            shape.transform(transform)
        return shapes

    def extent_in(self, crs: Any) -> Any:
        """The rectangle round them all."""
        return QgsGeometry.collectGeometry(self._in(crs)).boundingBox()

    def file(self) -> str:
        """A temporary GeoJSON file, which QGIS removes when it closes."""
        if not self._crs.isValid():
            raise QgsProcessingException("The area or the zones have no CRS, so they cannot be placed on the imagery")
        features = [
            {"type": "Feature", "geometry": json.loads(shape.asJson()), "properties": {"name": name}}
            for shape, name in zip(self._in(QgsCoordinateReferenceSystem("EPSG:4326")), self._names)
        ]
        with tempfile.NamedTemporaryFile(
            "w", suffix=".geojson", dir=QgsProcessingUtils.tempFolder(), delete=False
        ) as file:
            json.dump({"type": "FeatureCollection", "features": features}, file)
        return file.name
