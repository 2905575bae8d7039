"""The Processing provider, the menu, and the button that opens the review page."""

from __future__ import annotations

import html
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingProvider,
    QgsProviderRegistry,
    QgsTask,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices, QIcon
from qgis.PyQt.QtWidgets import QAction

from .algorithm import ICON
from .command import find_planform, run_planform
from .installing import SetUp
from .searching import Compare, Detect, Timeline

_NAME = "Planform"
_ALGORITHMS = (Detect, Compare, Timeline, SetUp)


class _Provider(QgsProcessingProvider):
    def id(self) -> str:
        return _NAME.lower()

    def name(self) -> str:
        return _NAME

    def icon(self) -> Any:
        return QIcon(ICON)

    def loadAlgorithms(self) -> None:
        for algorithm in _ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportsNonFileBasedOutput(self) -> bool:
        return False


class _ReviewTask(QgsTask):
    """Makes the page beside the results, and opens it."""

    def __init__(self, results: Path, complain: Any) -> None:
        super().__init__("Making the review page")
        self._results = results
        self._page = results.with_name(f"{results.stem}-review.html")
        self._complain = complain
        self._error = ""
        self._feedback = QgsProcessingFeedback()
        self._feedback.progressChanged.connect(self.setProgress, Qt.ConnectionType.DirectConnection)

    def cancel(self) -> None:
        self._feedback.cancel()
        super().cancel()

    def run(self) -> bool:
        try:
            run_planform(["report", f"--output={self._page}", self._results], self._feedback)
        except QgsProcessingException as error:
            self._error = str(error)
        return not self._error

    def finished(self, succeeded: bool) -> None:
        if succeeded:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._page)))
        elif self._error and not self.isCanceled():
            self._complain(self._error)


class Plugin:
    """QGIS calls the methods with names in its own style."""

    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Any = None
        self._actions: list[Any] = []
        self._tasks: list[Any] = []

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = _Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        for algorithm in _ALGORITHMS:
            self._add(f"{algorithm.TITLE}…", ICON, partial(self._open, algorithm.NAME), on_toolbar=algorithm is Detect)
        self._add("Review the chosen layer", str(Path(ICON).with_name("review.svg")), self._review, on_toolbar=True)

    def unload(self) -> None:
        for action in self._actions:
            self._iface.removePluginRasterMenu(_NAME, action)
            self._iface.removeToolBarIcon(action)
        QgsApplication.processingRegistry().removeProvider(self._provider)

    def _add(self, title: str, icon: str, act: Any, on_toolbar: bool) -> None:
        action = QAction(QIcon(icon), title, self._iface.mainWindow())
        action.triggered.connect(lambda: act())
        self._iface.addPluginToRasterMenu(_NAME, action)
        if on_toolbar:
            self._iface.addToolBarIcon(action)
        self._actions.append(action)

    def _open(self, name: str) -> None:
        """A new user is shown how to set it up first."""
        import processing

        try:
            find_planform()
        except QgsProcessingException:
            name = SetUp.NAME
        processing.execAlgorithmDialog(f"{_NAME.lower()}:{name}")

    def _complain(self, message: str) -> None:
        self._iface.messageBar().pushWarning(_NAME, html.escape(message))

    def _review(self) -> None:
        layer = self._iface.activeLayer()
        if not isinstance(layer, QgsVectorLayer) or "knows" not in layer.fields().names():
            self._complain("Choose a layer of aircraft that Planform made.")
        elif layer.isModified():
            self._complain("Save the layer's edits first.")
        else:
            path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path", "")
            self._tasks.append(_ReviewTask(Path(path), self._complain))
            QgsApplication.taskManager().addTask(self._tasks[-1])
