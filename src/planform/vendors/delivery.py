"""What any vendor says of a raster."""

from contextlib import suppress
from pathlib import Path

from planform.vendors import airbus, maxar, planet
from planform.vendors.facts import Facts


def facts_about(raster: Path) -> Facts:
    """From the files beside it."""
    with suppress(OSError):  # A folder may let its files be read and not be listed.
        for ask in (maxar.facts_about, airbus.facts_about, planet.facts_about):
            if facts := ask(raster):
                return facts
    return Facts()
