"""Time YOLO26n-obb at its best, and print milliseconds a megapixel as JSON. Run it with the peer's Python.

On a CPU that is the bare network on one 1024 px tile, in float and in int8 on OpenVINO: no reading, no overlap and no
merging. With a CUDA device, a folder and a side as arguments, it is the peer's own `predict` on those pictures.
The weights are random, which does not change the time.
"""

import json
import os
import statistics
import sys
import tempfile
import timeit
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

SIDE = 1024
DESIGN = "yolo26n-obb.yaml"
GRAPHS = Path(tempfile.gettempdir(), "planform-peer")


def make_graphs(tile):
    import nncf
    import openvino
    from ultralytics import YOLO
    from ultralytics.nn.tasks import OBBModel

    GRAPHS.mkdir(exist_ok=True)
    os.chdir(GRAPHS)
    model = YOLO(DESIGN)
    settings = model.model.args
    model.model = OBBModel(DESIGN, nc=1, verbose=False)  # One class, as for aircraft.
    model.model.args, model.model.task = settings, "obb"
    graph = openvino.Core().read_model(model.export(format="onnx", imgsz=SIDE, simplify=False))
    openvino.save_model(graph, "float.xml", compress_to_fp16=False)
    openvino.save_model(nncf.quantize(graph, nncf.Dataset([tile])), "int8.xml")


def on_the_cpu():
    import openvino

    tile = np.random.default_rng(0).random((1, 3, SIDE, SIDE), np.float32)
    if not (GRAPHS / "int8.xml").exists():
        make_graphs(tile)

    def time_of(precision):
        request = openvino.compile_model(GRAPHS / f"{precision}.xml", "CPU").create_infer_request()
        seconds = timeit.repeat(lambda: request.infer(tile, share_inputs=True), number=1, repeat=24)
        return statistics.median(seconds[4:]) * 1e9 / SIDE**2

    return {precision: time_of(precision) for precision in ("float", "int8")}


def on_a_gpu(device, folder, side):
    from ultralytics import YOLO

    model, megapixels = YOLO(DESIGN), len(list(Path(folder).iterdir())) * int(side) ** 2 / 1e6

    def time_of(batch):
        options = {"imgsz": int(side), "device": device, "half": True, "batch": batch, "stream": True}
        return min(timeit.repeat(lambda: list(model.predict(folder, **options)), number=1, repeat=3)) * 1e3 / megapixels

    return {f"batch of {batch}": time_of(batch) for batch in (1, 4)}


if __name__ == "__main__":
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    sys.modules["openvino_telemetry"] = None  # So that nothing is reported.
    with redirect_stdout(sys.stderr):
        times = on_a_gpu(*sys.argv[1:]) if sys.argv[1:] else on_the_cpu()
    print(json.dumps({**times, "best": min(times.values())}))
