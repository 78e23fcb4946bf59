"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def softmax(logits: Floats) -> Floats:
    """Row-wise softmax; scipy's costs several times more on the single rows that /predict sees."""
    weights: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def sample(size: int, most: int, rng: np.random.Generator) -> Ints:
    """Sorted positions of at most `most` out of `size` items."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))
