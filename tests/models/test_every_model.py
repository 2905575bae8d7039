"""One suite for all the anchored models: a training step, and the same boxes from every runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support import apron, cpu_runtime, manifest_of

from planform.families import family_called
from planform.families.networks import build_networks, networks_of, pack_weights
from planform.geometry.overlap import box_iou
from planform.model_file import Architecture, Model
from planform.models.anchored import BoxBatch, anchored_loss
from planform.training.defaults import resolve
from planform.training.export.graphs import to_onnx

TINY = [
    *(Architecture(name, "resnet18", 16) for name in ("retinanet", "retinanet-rotated", "retinanet-harris")),
    Architecture("efficientdet", size="d0"),
    Architecture("efficientdet", size="d2"),
    *(Architecture("transeffidet", "test_efficientnet", 16, "d0", fusion) for fusion in range(1, 9)),
]


def batch_of(side):
    scenes = [apron(side, side, 1, seed, (40, 60)) for seed in (1, 2)]
    pixels, boxes = (np.stack(part) for part in zip(*scenes, strict=True))
    return BoxBatch(torch.from_numpy(pixels), torch.from_numpy(boxes[:, 0]).float(), torch.arange(2), torch.arange(2))


def take_step(detector, batch, optimizer):
    loss = sum(anchored_loss(detector.train(), batch).values())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


@pytest.mark.parametrize("architecture", TINY, ids=lambda a: f"{a.name}-{a.fusion or a.size or ''}")
def test_it_learns_and_exports(architecture):
    torch.manual_seed(0)
    windowed = architecture.name.startswith("retinanet")
    manifest = manifest_of(architecture, input_side=None if windowed else 256)
    networks, batch = build_networks(manifest), batch_of(256)
    optimizer = torch.optim.AdamW(networks.parameters(), 1e-4)
    losses = [take_step(networks["detector"], batch, optimizer) for _ in range(4)]
    assert losses[-1] < losses[0]
    assert all(parameter.grad is not None for parameter in networks.parameters())

    graph = family_called(architecture.name).graphs(manifest)["detector"]
    model = Model(manifest, {"detector": to_onnx(networks["detector"], graph, False)}, pack_weights(networks))
    detector, pixels = networks_of(model)["detector"], apron(384 if windowed else 256, 256, 2)[0][None]
    with torch.no_grad():
        boxes, logits = (output.numpy() for output in detector(torch.from_numpy(pixels)))
    plain = to_onnx(detector, graph, with_weights=True)
    assert {node.domain for node in onnx.load_from_string(plain).graph.node} == {""}
    for their_boxes, their_logits in (
        onnxruntime.InferenceSession(plain).run(None, {"pixels": pixels}),
        cpu_runtime(model).run("detector", pixels),
    ):
        assert np.abs(their_logits - logits).max() < 2e-3
        assert box_iou(their_boxes[0, ::7].astype(float), boxes[0, ::7].astype(float)).min() > 0.998


def test_resnet_101_takes_a_step_at_the_papers_settings():
    settings = resolve({"data": (), "model": "retinanet-harris", "backbone": "resnet101", "preset": "paper"})
    assert (settings.optimizer, settings.learning_rate, settings.weight_decay) == ("sgd", 0.0005, 0.0001)
    assert (settings.batch, settings.steps, settings.side) == (2, 50_000, 800)
    detector = build_networks(manifest_of(settings.architecture))["detector"]
    before = detector.pyramid.backbone.conv1.weight.clone()
    optimizer = torch.optim.SGD(detector.parameters(), settings.learning_rate, 0.9, weight_decay=settings.weight_decay)
    assert np.isfinite(take_step(detector, batch_of(settings.side), optimizer))
    assert not torch.equal(before, detector.pyramid.backbone.conv1.weight)
