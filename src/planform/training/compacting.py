"""Weights rounded so that they compress well. They are float again when the model is loaded."""

from dataclasses import replace

import numpy as np
import safetensors.numpy

from planform.detection.model_file import ROW_STEPS, Model

# The smaller a matrix, the less of the file it is, and the more each weight matters.
_LEAST_SIZE, _LARGE = 5000, 100_000
_FINE, _COARSE = 1 / 12, 1 / 5  # Steps, as shares of a row's spread. They take about 5.6 and 4.4 bits a weight.


def compacted(model: Model) -> Model:
    weights = model.weights()
    for name, value in list(weights.items()):
        if value.size >= _LEAST_SIZE and len(value) > 1:
            matrix, within_row = value.astype(np.float32), tuple(range(1, value.ndim))
            spread = np.sqrt((matrix**2).mean(within_row, keepdims=True))
            least = np.abs(matrix).max(within_row, keepdims=True).clip(min=1e-9) / 127
            steps = np.maximum(spread * (_COARSE if value.size >= _LARGE else _FINE), least)
            weights[name], weights[name + ROW_STEPS] = np.round(matrix / steps).astype(np.int8), steps
    return replace(model, manifest=replace(model.manifest, format=2), packed_weights=safetensors.numpy.save(weights))
