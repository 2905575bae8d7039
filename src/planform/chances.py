"""Between logits and probabilities."""

from typing import Any

import numpy as np

from planform.arrays import Floats

_CERTAINTY = 1e-9  # No probability is taken to be nearer than this to 0 or 1.


def sigmoid(logits: Any) -> Any:
    """Of a number or an array, without overflow."""
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: Any) -> Any:
    """The inverse of `sigmoid`."""
    probabilities = np.clip(probabilities, _CERTAINTY, 1 - _CERTAINTY)
    return np.log(probabilities / (1 - probabilities))


def softmax(logits: Floats) -> Floats:
    """Along each row of [N, C]."""
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, 1, keepdims=True)))
