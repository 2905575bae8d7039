"""Planform in QGIS. It holds no detection logic, and runs the `planform` command in an environment of its own."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS calls this. Under `qgis_process` there is no `iface`."""
    from .plugin import Plugin

    return Plugin(iface)
