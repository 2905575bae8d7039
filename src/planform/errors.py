"""The one exception for problems that the user can mend."""

import importlib.util


class PlanformError(Exception):
    """Bad input or a bad option. The message is one line and names the file."""


def require_extra(module: str, extra: str) -> None:
    """Say which extra to install if a module is missing."""
    if importlib.util.find_spec(module) is None:
        raise PlanformError(f"this needs {module}: install Planform with its '{extra}' extra, as '.[{extra}]'")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to follow a file name."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
