"""Weights rounded so that they compress well. They are float again when the model is loaded."""

from dataclasses import replace

import numpy as np
import safetensors.numpy

from planform.detection.model_file import ROW_STEPS, Model

_LEAST_SIZE = 10_000  # Smaller matrices are little of a file, and each of their weights matters more.
# Steps, as shares of a row's spread: 5.6 bits a weight for convolutions, and 4.4 for a Transformer, which bears it.
_FINE, _COARSE = 1 / 12, 1 / 5


def compacted(model: Model) -> Model:
    weights = model.weights()
    for name, value in list(weights.items()):
        if value.size >= _LEAST_SIZE and len(value) > 1:
            matrix, within_row = value.astype(np.float32), tuple(range(1, value.ndim))
            spread = np.sqrt((matrix**2).mean(within_row, keepdims=True))
            least = np.abs(matrix).max(within_row, keepdims=True).clip(min=1e-9) / 127
            steps = np.maximum(spread * (_COARSE if value.ndim == 2 else _FINE), least)
            weights[name], weights[name + ROW_STEPS] = np.round(matrix / steps).astype(np.int8), steps
    return replace(model, manifest=replace(model.manifest, format=2), packed_weights=safetensors.numpy.save(weights))
