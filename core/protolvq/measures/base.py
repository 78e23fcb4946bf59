"""A measure between raw objects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.stored import Stored


def object_array(items: Iterable[object]) -> np.ndarray:
    """Give one entry per item, even where the items are arrays of one shape."""
    return np.fromiter(items, object)


class Measure(Stored, ABC):
    """A symmetric dissimilarity.

    Measures that compare equal give the same numbers, and so share their columns.

    Attributes
    ----------
    name : str
        The name under which a request asks for it.
    """

    name: ClassVar[str]

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Do the work that is needed once for each object, and not for each pair."""
        return values

    @abstractmethod
    def between(self, rows: np.ndarray, columns: np.ndarray) -> Floats:
        """Compare each of some encoded objects with each of some others."""

    def cost(self, encoded: np.ndarray) -> float:
        """Estimate a typical comparison's steps, each of about a nanosecond."""
        return float("inf")
