"""Plausibility of raw objects: a few plain traits, such as length, each within the range that training showed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Floats
from protolvq.dataset.stored import Document

_FAR = 1e90


class Trait(NamedTuple):
    """What to say of an object below the range and above it; None where that side is harmless.

    `slack` is the least distance beyond the training objects that counts, for a trait that hardly varied among them.
    """

    below: str | None
    above: str | None
    slack: float


@dataclass(frozen=True, eq=False)
class Ranges:
    """The plausible range of each trait."""

    low: Floats
    high: Floats

    @classmethod
    def fit(cls, table: Floats, traits: Sequence[Trait]) -> Self:
        """From objects x traits. The fewer the objects, the less of the true range they show."""
        low, high = (
            np.quantile(table, 0.005, axis=0, method="lower"),
            np.quantile(table, 0.995, axis=0, method="higher"),
        )
        margin = np.maximum((high - low) * (0.5 + 10 / len(table)), [trait.slack for trait in traits])
        return cls((low - margin).clip(-_FAR, _FAR), (high + margin).clip(-_FAR, _FAR))

    def doubts(self, table: Floats, traits: Sequence[Trait]) -> dict[int, str]:
        """Give, by row, the words for the first trait that is out of range."""
        found: dict[int, str] = {}
        for row, column in np.argwhere((table < self.low) | (table > self.high)).tolist():
            if words := traits[column].below if table[row, column] < self.low[column] else traits[column].above:
                found.setdefault(row, words)
        return found

    def write(self) -> Document:
        """Give the stored form."""
        return {"low": self.low, "high": self.high}

    @classmethod
    def read(cls, source: Document, count: int) -> Self:
        """Check and open the stored ranges of `count` traits."""
        return cls(stored.floats(source, "low", (count,)), stored.floats(source, "high", (count,)))
