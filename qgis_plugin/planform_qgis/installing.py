"""Setting Planform up in an environment of its own."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
    QgsSettings,
)

from .algorithm import Algorithm
from .command import SETTING, run_program

_GIT_URL = re.compile(r"(git\+)?(?P<url>(https?|ssh|file)://\S+)")
_PYTHONS = ("python3", "python", "python3.13", "python3.12", "python3.11", "py")
_USUAL_PLACES = ("/opt/homebrew/bin", "/usr/local/bin")  # A desktop's programs may not have these on their path.
_IS_NEW_ENOUGH = "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))"
_ENVIRONMENT = "planform-environment-"


def _pythons() -> Iterator[str]:
    for folder in [*os.get_exec_path(), *_USUAL_PLACES]:
        yield from filter(None, (shutil.which(name, path=folder) for name in _PYTHONS))


def _requirement(wheel: str, folder: str, url: str) -> str:
    """Never a bare name: Planform is not on PyPI, so that would install somebody else's code."""
    if url:
        if not (found := _GIT_URL.fullmatch(url.strip())):
            raise QgsProcessingException(f"{url}: not a git URL, which starts with https:// or ssh://")
        return f"git+{found['url']}"
    path = Path(wheel or folder).absolute()
    if not (path.is_file() and path.suffix == ".whl") and not (path / "pyproject.toml").is_file():
        raise QgsProcessingException(f"{path}: is neither a wheel nor a folder with Planform's pyproject.toml")
    return str(path)


def _run(arguments: Sequence[object], failure: str, feedback: Any) -> None:
    if run_program(arguments, feedback, feedback.pushConsoleInfo):
        raise QgsProcessingException(failure)


def _require_planform(command: str, feedback: Any) -> None:
    _run([command, "--json-progress", "--version"], f"{command}: is not Planform 0.3 or later", feedback)


def _install(requirement: str, feedback: Any) -> str:
    """In a new environment. An earlier one is removed only when that works."""
    suitable = (
        name for name in _pythons() if not run_program([name, "-c", _IS_NEW_ENOUGH], feedback, lambda line: None)
    )
    if not (python := next(suitable, None)):
        raise QgsProcessingException("Install Python 3.11 or newer first (on Debian and Ubuntu, python3-venv)")
    profile = Path(QgsApplication.qgisSettingsDirPath())
    earlier = list(profile.glob(f"{_ENVIRONMENT}*"))
    folder = Path(tempfile.mkdtemp(prefix=_ENVIRONMENT, dir=profile))
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    try:
        _run([python, "-m", "venv", folder], f"{python}: could not make an environment", feedback)
        feedback.setProgress(10)
        pip = [scripts / "python", "-m", "pip", "install", "--disable-pip-version-check", "--no-input"]
        _run([*pip, requirement], f"{requirement}: could not be installed; the log says why", feedback)
        command = shutil.which("planform", path=str(scripts)) or str(scripts / "planform")
        _require_planform(command, feedback)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    for old in earlier:
        shutil.rmtree(old, ignore_errors=True)
    return command


class SetUp(Algorithm):
    """Installs Planform once, in an environment of its own in your QGIS profile. Fill in one of the four.

    That needs Python 3.11 or newer and about 900 MB. The libraries that Planform uses are downloaded from PyPI.
    """

    NAME = "setup"
    TITLE = "Set up Planform"

    def initAlgorithm(self, config: Any = None) -> None:
        folder = QgsProcessingParameterFile.Behavior.Folder
        self.addParameter(QgsProcessingParameterFile("WHEEL", "Install from a wheel", extension="whl", optional=True))
        self.addParameter(
            QgsProcessingParameterFile("FOLDER", "Or from a folder with its source", folder, optional=True)
        )
        self.addParameter(QgsProcessingParameterString("URL", "Or from a git URL", optional=True))
        self.addParameter(
            QgsProcessingParameterFile(
                "COMMAND", "Or use this planform command", optional=True, fileFilter="All files (*)"
            )
        )
        self.addOutput(QgsProcessingOutputString("PLANFORM", "The planform command"))

    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> dict[str, str]:
        *sources, command = (
            self.parameterAsString(parameters, name, context) for name in ("WHEEL", "FOLDER", "URL", "COMMAND")
        )
        if sum(map(bool, [*sources, command])) != 1:
            raise QgsProcessingException("Fill in one of the four: a wheel, a folder, a git URL or a command")
        if command:
            command = str(Path(command).absolute())
            _require_planform(command, feedback)
        else:
            command = _install(_requirement(*sources), feedback)
        settings = QgsSettings()
        settings.setValue(SETTING, command)
        settings.sync()
        feedback.pushInfo("Planform is ready.")
        return {"PLANFORM": command}
