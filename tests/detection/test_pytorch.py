from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import apron, assert_same_aircraft

from planform import Detector
from planform.families.networks import networks_of
from planform.model_file import load_model
from planform.runtimes.pytorch import TorchRuntime, with_norms_folded


def test_calls_that_are_batched_together_get_their_own_answers():
    runtime = TorchRuntime(networks_of(load_model("overhead")), torch.device("cpu"))
    pictures = [apron(128 + 32 * (seed % 2), 128, 1, seed)[0][None] for seed in range(12)]
    with ThreadPoolExecutor(12) as pool:
        together = list(pool.map(lambda pixels: runtime.run("scout", pixels)[0], pictures))
    for pixels, answer in zip(pictures, together, strict=True):
        assert np.abs(answer - runtime.run("scout", pixels)[0]).max() < 1e-3


def test_folded_networks_find_what_int8_finds(detector):
    runtime = TorchRuntime(with_norms_folded(networks_of(detector.model)).float(), torch.device("cpu"))
    pixels, _ = apron()
    assert_same_aircraft(Detector(runtime=runtime).detect(pixels).boxes, detector.detect(pixels).boxes, 0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_finds_the_known_aircraft():
    pixels, boxes = apron(3000, 900, 30)
    assert_same_aircraft(Detector(device="cuda").detect(pixels).boxes, boxes)
