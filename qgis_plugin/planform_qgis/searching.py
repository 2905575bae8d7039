"""Detect, compare and timeline, as Processing algorithms."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
)

from .algorithm import Algorithm
from .command import run_planform
from .rasters import Imagery, file_of


class _OnRasters(Algorithm):
    RASTERS: tuple[str, ...] = ()

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
        layers = [self.parameterAsRasterLayer(parameters, name, context) for name in self.RASTERS]
        if None in layers:
            raise QgsProcessingException(self.invalidRasterError(parameters, self.RASTERS[layers.index(None)]))
        self.imagery = [Imagery(layer, context) for layer in layers]
        return True

    def run_on_rasters(self, parameters: Any, context: Any, feedback: Any, **given: object) -> dict[str, str]:
        """Run the command of this algorithm's name."""
        area = self.area(parameters, context)
        output, layer = self.output_layer(parameters, context)
        report = self.parameterAsFileOutput(parameters, "REPORT", context)
        resolution = self.parameterAsDouble(parameters, "RESOLUTION", context)
        options = self.options(parameters, context, aoi=area, output=output, report=report, **given)
        files = [Path(one.file(area, resolution, output, feedback)).absolute() for one in self.imagery]
        run_planform([self.NAME, *options, *files], feedback)
        return {"OUTPUT": layer} | ({"REPORT": report} if report else {})


class Detect(_OnRasters):
    """Finds each aircraft, and gives its box, nose, length, wingspan, role and likely type.

    A file is read as it is. A web layer (XYZ, WMS or WMTS) is rendered, so it needs an extent or polygons, of at most
    18 km² at 0.3 m a pixel. Check that its provider allows you to download and analyse it.

    Afterwards, Raster > Planform > Review opens a page on which to check and correct the results.
    """

    NAME = "detect"
    TITLE = "Detect aircraft"
    RASTERS = ("INPUT",)

    def initAlgorithm(self, config: Any = None) -> None:
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", "Imagery"))
        self.add_area()
        self.add_resolution()
        self.add_zones()
        self.add_model()
        self.add_layer("Aircraft")
        self.add_page("Review page", by_default=False)

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> dict[str, str]:
        return self.run_on_rasters(parameters, context, feedback, zones=self.zones(parameters, context))


class Compare(_OnRasters):
    """Says which aircraft stayed, left and arrived between two dates of one place.

    A web layer is rendered, so it needs an extent or polygons. Check that its provider allows that.
    """

    NAME = "compare"
    TITLE = "Compare two dates"
    RASTERS = ("BEFORE", "AFTER")

    def initAlgorithm(self, config: Any = None) -> None:
        self.addParameter(QgsProcessingParameterRasterLayer("BEFORE", "The earlier imagery"))
        self.addParameter(QgsProcessingParameterRasterLayer("AFTER", "The later imagery"))
        self.add_area()
        self.add_resolution()
        self.add_model()
        self.add_layer("Changes")
        self.add_page("Page with both dates", by_default=True)

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> dict[str, str]:
        return self.run_on_rasters(parameters, context, feedback)


class Timeline(Algorithm):
    """Counts aircraft by zone and date, and makes a page with a chart, a map and each parking place.

    Give raster layers, a folder of deliveries, or both. Each needs its date, from its vendor's metadata or its name, so
    a web layer cannot be used.
    """

    NAME = "timeline"
    TITLE = "Timeline"

    def initAlgorithm(self, config: Any = None) -> None:
        rasters = QgsProcessing.SourceType.TypeRaster
        self.addParameter(
            QgsProcessingParameterMultipleLayers("INPUTS", "Imagery of each date", rasters, optional=True)
        )
        folder = QgsProcessingParameterFile.Behavior.Folder
        self.addParameter(QgsProcessingParameterFile("FOLDER", "Or a folder of it", folder, optional=True))
        self.add_zones()
        self.add_area()
        self.add_model()
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", "Counts", "CSV files (*.csv)"))
        self.add_page("Timeline page", by_default=True)

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
        layers = self.parameterAsLayerList(parameters, "INPUTS", context)
        if undated := next((layer for layer in layers if not file_of(layer)), None):
            raise QgsProcessingException(f"{undated.name()}: is not a file as it stands, so it has no date")
        names = [*map(file_of, layers), self.parameterAsFile(parameters, "FOLDER", context)]
        self.inputs = [Path(name).absolute() for name in names if name]
        return True

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> dict[str, str]:
        output, report = (self.parameterAsFileOutput(parameters, name, context) for name in ("OUTPUT", "REPORT"))
        ground = {"zones": self.zones(parameters, context), "aoi": self.area(parameters, context)}
        options = self.options(parameters, context, output=output, report=report, **ground)
        run_planform([self.NAME, *options, *self.inputs], feedback)
        if context.project():
            context.addLayerToLoadOnCompletion(output, context.LayerDetails("Counts", context.project(), "OUTPUT"))
        return {"OUTPUT": output} | ({"REPORT": report} if report else {})
