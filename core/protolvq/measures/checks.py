"""Checks, which find new objects implausible. Such an object is answered, but flagged as an outlier."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self, cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.measures.space import Space
from protolvq.stored import Array, Positive, Stored

_FAR = 1e90


class Measured(NamedTuple):
    """New objects, as a check sees them.

    Attributes
    ----------
    values : ndarray
        The objects in the form that `space` measures, or their covariates.
    names : list of str or None
        The names of their features.
    respond : callable
        Gives the responsibilities that the prototypes would give to other values.
    """

    values: np.ndarray
    names: list[str] | None
    space: Space
    respond: Callable[[np.ndarray], Floats]


class Flags(NamedTuple):
    """By row, why an object is implausible; and what to say of the whole batch."""

    reasons: dict[int, str]
    warnings: Sequence[str] = ()


class Check(Stored, ABC):
    """Is fitted on the training objects of a model or a fold. A row's reason never depends on the other rows."""

    @abstractmethod
    def flags(self, objects: Measured) -> Flags:
        """Give each implausible object a reason, which holds none of its values."""


class Trait(NamedTuple):
    """What to say of an object below the range and above it; None where that side is harmless.

    `slack` is the least distance beyond the training objects that counts, for a trait that hardly varied among them.
    """

    below: str | None
    above: str | None
    slack: float


def plausible_range(table: Floats, traits: Sequence[Trait]) -> tuple[Floats, Floats]:
    """Give the limits for objects x traits. The fewer the objects, the less of the true range they show."""
    low, high = (
        np.quantile(table, 0.005, axis=0, method="lower"),
        np.quantile(table, 0.995, axis=0, method="higher"),
    )
    margin = np.maximum(
        (high - low) * (0.5 + 10 / len(table)), [trait.slack for trait in traits]
    )
    return (low - margin).clip(-_FAR, _FAR), (high + margin).clip(-_FAR, _FAR)


@dataclass(frozen=True, eq=False)
class TraitCheck(Check):
    """A few plain traits of an object, such as its length, each within the range that training showed."""

    low: Annotated[Floats, Array("traits")]
    high: Annotated[Floats, Array("traits")]

    @abstractmethod
    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        """Give objects x traits, and the words for each."""

    def flags(self, objects: Measured) -> Flags:
        (table, traits), found = self.traits(objects), dict[int, str]()
        for row, column in np.argwhere(
            (table < self.low) | (table > self.high)
        ).tolist():
            if (
                words := traits[column].below
                if table[row, column] < self.low[column]
                else traits[column].above
            ):
                found.setdefault(row, words)
        return Flags(found)


@dataclass(frozen=True, eq=False)
class Novelty(TraitCheck, tag="novelty"):
    """How far the features of a learned measure lie from their mean: the logarithm of that plus `offset`."""

    offset: Positive
    reason: str

    @classmethod
    def fit(cls, novelties: Floats, offset: float, reason: str) -> Self:
        """Set the limit from the training objects' novelties."""
        table = np.log(novelties + offset)[:, None]
        return cls(
            *plausible_range(table, [Trait(None, reason, np.log(1.5))]), offset, reason
        )

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        novelties = cast(Any, objects.space).metric.novelties(objects.values)
        return np.log(novelties + self.offset)[:, None], [Trait(None, self.reason, 0)]
