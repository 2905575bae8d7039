"""Rasters in s3, gs and az buckets: with the user's credentials if there are any, and otherwise as a public object."""

from planform.errors import PlanformError
from planform.imagery.gdal_files import MACHINE_ROLE
from planform.imagery.raster import scene_of
from planform.imagery.raster_file import RasterFile
from planform.imagery.scene import Reading, Scene

_UNSIGNED = {"AWS_NO_SIGN_REQUEST": "YES", "GS_NO_SIGN_REQUEST": "YES", "AZURE_NO_SIGN_REQUEST": "YES"}


def open_object(url: str, reading: Reading) -> Scene:
    """Open a raster in a bucket."""
    try:
        return scene_of(RasterFile(url, reading.bands), reading)
    except PlanformError as error:
        signed_error = error
    try:
        return scene_of(RasterFile(url, reading.bands, options=_UNSIGNED), reading)
    except PlanformError as error:
        if str(error) == str(signed_error):
            raise
        advice = f"a private bucket needs credentials, or {MACHINE_ROLE}=1 to use this machine's own role"
        raise PlanformError(f"{error}; {advice}") from None
