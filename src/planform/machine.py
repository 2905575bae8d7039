"""What Planform needs to know about the machine, and what it keeps on it."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def _cgroup_folders() -> Iterator[Path]:
    """The control groups that hold this process, and their parents, any of which may set a limit."""
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            inside = Path(group.lstrip("/"))
            yield from (_CGROUPS / controllers / level for level in (inside, *inside.parents))


def _quota_in(folder: Path) -> float:
    """In cores. "max" in version 2, and -1 in version 1, mean that there is none."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
            if quota > 0:
                return quota / period
    return math.inf


def usable_cores() -> int:
    """The cores that this process may run on, or a container's quota if that is less."""
    cores: float = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError):  # Only Linux has control groups.
        cores = min([cores, *map(_quota_in, _cgroup_folders())])
    return math.ceil(cores)


def silence_telemetry() -> None:
    """Call before importing OpenVINO, NNCF, ONNX Runtime, timm or Ray, which would otherwise report usage."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Importing it now fails.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
