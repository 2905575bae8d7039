"""Training's speed beside the bare networks', and the cost of assigning anchors: python benchmarks/training.py DATA"""

import csv
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch

import planform
from planform.drawing.apron import scatter_aircraft
from planform.families.networks import build_networks
from planform.finders.anchored import STRIDES
from planform.model_file import Architecture, Manifest
from planform.models.assignment import assign
from planform.models.retinanet import ROTATING_ANCHORS


def least_seconds(work, times):
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def untrained(kind, name):
    return build_networks(Manifest(kind, Architecture(name), ("plane",), (planform.Knows.NOSE,)))


def assignment():
    boxes, sizes = (
        torch.from_numpy(scatter_aircraft(800, 800, 200, 0, (24, 48))).float(),
        [(-(-800 // s),) * 2 for s in STRIDES],
    )
    large = torch.rand(200, 5) * torch.tensor([800, 800, 200, 200, 360]) + torch.tensor([0, 0, 30, 30, 0])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    anchors, pictures = ROTATING_ANCHORS.boxes(sizes, boxes.device), torch.zeros(200, dtype=torch.long)
    seconds = max(
        least_seconds(lambda b=b: assign(b, pictures, ROTATING_ANCHORS, sizes, anchors), 3) for b in (boxes, large)
    )
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3
    detector = untrained("windowed", "retinanet-rotated")["detector"].eval().requires_grad_(False)
    forward = least_seconds(lambda: detector.heads(torch.zeros(1, 800, 800, 3)), 3)
    print(f"assigning {len(anchors):,} anchors: {seconds:.2f} s and {megabytes:.0f} MB; forward pass {forward:.2f} s")


def cascade(data):
    with tempfile.TemporaryDirectory() as folder:
        run = planform.train(data, Path(folder) / "run", start="overhead", steps=400, device="cpu")
        rows = list(csv.DictReader((run / "losses.csv").read_text().splitlines()))
    networks = untrained("cascade", "overhead")
    for name, stage, shape in (("scout", "scout", (32, 256, 256, 3)), ("inspector", "inspector 1", (128, 98, 98, 3))):
        first, *_, last = (row for row in rows if row["stage"] == stage)
        whole = (float(last["seconds"]) - float(first["seconds"])) / (int(last["step"]) - int(first["step"]))
        network, pixels = networks[name], torch.rand(shape) * 255
        optimizer = torch.optim.AdamW(network.parameters(), fused=True)

        def step(network=network, pixels=pixels, optimizer=optimizer):
            with torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
                loss = network(pixels).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

        bare = least_seconds(lambda: [step() for _ in range(10)], 3) / 10
        print(f"{name}: {shape[0] / whole:.0f} samples a second, {bare / whole:.2f} of the bare network's")


if __name__ == "__main__":
    assignment()
    cascade(sys.argv[1])
