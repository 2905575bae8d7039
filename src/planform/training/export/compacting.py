"""Weights rounded so that they compress well. They are float again when the model is loaded."""

from dataclasses import replace

import numpy as np
import safetensors.numpy

from planform.model_file import ROW_STEPS, Model

_LEAST_SIZE = 10_000  # Smaller matrices are little of a file, and each of their weights matters more.
# Steps, as shares of a row's spread: 5.6 bits a weight for convolutions, and 4.4 for a Transformer, which bears it.
_CONVOLUTION_STEP = 1 / 12
_LINEAR_STEP = 1 / 5
_MOST_STEPS = 127


def compacted(model: Model) -> Model:
    """The model with each large matrix as whole numbers of steps."""
    weights = model.weights()
    for name, value in list(weights.items()):
        if value.size < _LEAST_SIZE or len(value) == 1:
            continue
        matrix = value.astype(np.float32)
        within_row = tuple(range(1, matrix.ndim))
        spread = np.sqrt((matrix**2).mean(within_row, keepdims=True))
        finest = np.abs(matrix).max(within_row, keepdims=True).clip(min=1e-9) / _MOST_STEPS
        steps = np.maximum(spread * (_LINEAR_STEP if matrix.ndim == 2 else _CONVOLUTION_STEP), finest)
        weights[name] = np.round(matrix / steps).astype(np.int8)
        weights[name + ROW_STEPS] = steps
    return replace(model, packed_weights=safetensors.numpy.save(weights))
