"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def normalised(weights: Floats) -> Floats:
    """Divides each row by its sum, in place. Summed from left to right, it rounds as a single prediction does."""
    weights /= weights.cumsum(axis=1)[:, -1:]
    return weights


def softmax(logits: Floats) -> Floats:
    return normalised(np.exp(logits - logits.max(axis=1, keepdims=True)))


def sample(size: int, most: int, rng: np.random.Generator) -> Ints:
    """Sorted positions of at most `most` out of `size` items."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))
