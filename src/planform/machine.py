"""What Planform needs to know about the machine, and what it keeps on it."""

import os
import sys


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def silence_telemetry() -> None:
    """Call before importing OpenVINO, NNCF, ONNX Runtime, timm or Ray, which would otherwise report usage."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Importing it now fails.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
