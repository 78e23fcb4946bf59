"""The space of objects that are no rows of a table, such as series and sequences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.measures.base import Measure, object_array
from protolvq.measures.space import Space


@dataclass(frozen=True, eq=False)
class RawSpace(Space):
    """The prototypes are training objects, with which `metric` compares new ones."""

    metric: Measure
    prototypes: list[Any]

    @property
    def is_learned(self) -> bool:
        return self.metric.name not in ("dtw", "edit")

    def cases(self) -> np.ndarray:
        return object_array(self.prototypes)

    @cached_property
    def _encoded(self) -> np.ndarray:
        return self.metric.encode(self.cases())

    def measure(self, values: np.ndarray) -> Floats:
        return self.metric.between(self.metric.encode(values), self._encoded)
