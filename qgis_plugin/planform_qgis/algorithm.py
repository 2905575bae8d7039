"""What Planform's Processing algorithms have in common: their parameters, and loading their results."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterVectorDestination,
)
from qgis.PyQt.QtGui import QIcon

from .areas import Area

ICON = str(Path(__file__).with_name("icon.svg"))
RESULTS_LAYER = "aircraft"
_POLYGONS = [QgsProcessing.SourceType.TypeVectorPolygon]
_DECIMAL = QgsProcessingParameterNumber.Type.Double


class _Styler(QgsProcessingLayerPostProcessorInterface):
    """Gives a layer the style that Planform stored with it."""

    alive: ClassVar[list[Any]] = []  # QGIS holds no reference of Python's to it.

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()


class _Results(QgsProcessingParameterVectorDestination):
    def clone(self) -> _Results:
        return _Results(self.name(), self.description(), self.dataType())

    def defaultFileExtension(self) -> str:
        return "gpkg"

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg", "shp", "geojson"]


class Algorithm(QgsProcessingAlgorithm):
    """A subclass has a `NAME`, a `TITLE`, and its help as its docstring."""

    NAME = ""
    TITLE = ""

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return self.TITLE

    def shortHelpString(self) -> str:
        return "\n".join(" ".join(paragraph.split()) for paragraph in (self.__doc__ or "").split("\n\n"))

    def icon(self) -> Any:
        return QIcon(ICON)

    def createInstance(self) -> Algorithm:
        return type(self)()

    def add_advanced(self, parameter: Any) -> None:
        """One that most users leave as it is."""
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.addParameter(parameter)

    def add_area(self) -> None:
        """EXTENT and POLYGONS."""
        self.addParameter(QgsProcessingParameterExtent("EXTENT", "Search only this extent", optional=True))
        self.addParameter(
            QgsProcessingParameterFeatureSource("POLYGONS", "Or only these polygons", _POLYGONS, optional=True)
        )

    def add_zones(self) -> None:
        """ZONES and ZONE_NAME."""
        self.addParameter(QgsProcessingParameterFeatureSource("ZONES", "Zones to count in", _POLYGONS, optional=True))
        self.addParameter(
            QgsProcessingParameterField("ZONE_NAME", "The field that names a zone", None, "ZONES", optional=True)
        )

    def add_resolution(self) -> None:
        """RESOLUTION."""
        title = "Metres a pixel at which to render a web layer"
        self.addParameter(QgsProcessingParameterNumber("RESOLUTION", title, _DECIMAL, 0.3, minValue=0.05, maxValue=5))

    def add_model(self) -> None:
        """MIN_SCORE and MODEL."""
        self.addParameter(
            QgsProcessingParameterNumber("MIN_SCORE", "Least score", _DECIMAL, 0.5, minValue=0, maxValue=1)
        )
        self.add_advanced(
            QgsProcessingParameterFile("MODEL", "A model of your own", extension="planform", optional=True)
        )

    def add_layer(self, title: str) -> None:
        """OUTPUT."""
        self.addParameter(_Results("OUTPUT", title, _POLYGONS[0]))

    def add_page(self, title: str, by_default: bool) -> None:
        """REPORT."""
        page = QgsProcessingParameterFileDestination("REPORT", title, "HTML files (*.html)", None, True, by_default)
        self.addParameter(page)

    def area(self, parameters: Any, context: Any) -> Area | None:
        """Where to search, if not everywhere."""
        polygons = self.parameterAsSource(parameters, "POLYGONS", context)
        extent = self.parameterAsExtent(parameters, "EXTENT", context)
        if polygons is not None and parameters.get("EXTENT"):
            raise QgsProcessingException("Choose an extent or polygons, not both")
        if polygons is not None:
            return Area.of_source(polygons, context)
        crs = self.parameterAsExtentCrs(parameters, "EXTENT", context)
        return Area.of_extent(extent, crs, context) if parameters.get("EXTENT") else None

    def zones(self, parameters: Any, context: Any) -> Area | None:
        """The zones, if there are any."""
        source = self.parameterAsSource(parameters, "ZONES", context)
        field = self.parameterAsString(parameters, "ZONE_NAME", context)
        return None if source is None else Area.of_source(source, context, field)

    def options(self, parameters: Any, context: Any, **given: object) -> list[str]:
        """For the command: the model, the least score, and those of the others that have a value."""
        given["model"] = self.parameterAsFile(parameters, "MODEL", context)
        own = [
            f"--{name}={value.file() if isinstance(value, Area) else value}" for name, value in given.items() if value
        ]
        return [*own, f"--min-score={self.parameterAsDouble(parameters, 'MIN_SCORE', context)}"]

    def output_layer(self, parameters: Any, context: Any) -> tuple[Path, str]:
        """The file to write, and how QGIS names the layer in it."""
        given = self.parameterAsOutputLayer(parameters, "OUTPUT", context)
        if given.startswith(("ogr:", "postgres:", "memory:")):
            raise QgsProcessingException("Save the aircraft to a file. A GeoPackage keeps its other layers.")
        among_others = given.lower().endswith(".gpkg") and Path(given).exists()
        source = f"{given}|layername={RESULTS_LAYER}" if among_others else given
        to_load = context.layersToLoadOnCompletion()
        if given in to_load:
            to_load[source] = to_load.pop(given)
            context.setLayersToLoadOnCompletion(to_load)
            _Styler.alive.append(_Styler())
            context.layerToLoadOnCompletionDetails(source).setPostProcessor(_Styler.alive[-1])
        return Path(given).absolute(), source
