"""Random draws that several recipes share."""

import numpy as np

from planform.arrays import Flags, Floats, Ints


def log_uniform(rng: np.random.Generator, low: float, high: float, count: int) -> Floats:
    """Numbers whose logarithms are spread evenly."""
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def chance(rng: np.random.Generator, probability: float | Floats, count: int) -> Flags:
    """Flags, each of which is set with this probability."""
    return rng.random(count) < probability


class WeightedSampler:
    """Draws indices in proportion to weights, in time that does not grow with their number."""

    def __init__(self, weights: Floats) -> None:
        self._totals = np.cumsum(weights, dtype=float)

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        """Indices, with replacement."""
        return self._totals.searchsorted(rng.uniform(0, self._totals[-1], count), "right")
