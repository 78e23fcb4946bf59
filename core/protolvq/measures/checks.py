"""Checks, which find new objects implausible.

Such an object is still answered, but flagged as an outlier.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self, cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.measures.space import Space
from protolvq.stored import Array, Positive, Stored

# Limits stay within what a stored array may hold.
_FAR = 1e90
# An object may be this many times as novel as the most novel in training, at least.
_NOVELTY_SLACK = 1.5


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
    """A test of new objects, fitted on the training objects of a model or a fold.

    A row's reason depends on the other rows only where they show a fault of the
    whole table, such as a column in another unit.
    """

    @abstractmethod
    def flags(self, objects: Measured) -> Flags:
        """Give each implausible object a reason, which holds none of its values."""


class Trait(NamedTuple):
    """A plain property of an object, such as its length.

    Attributes
    ----------
    below, above : str or None
        What to say of an object on that side of the range. None where it is harmless.
    slack : float
        The least distance beyond the training objects that counts, for a trait that
        hardly varied among them.
    """

    below: str | None
    above: str | None
    slack: float


def plausible_range(table: Floats, traits: Sequence[Trait]) -> tuple[Floats, Floats]:
    """Give each trait's lowest and highest plausible value, from objects x traits.

    That is the middle 99% of the objects, with a margin of half that range on each
    side. Few objects show less of the true range, so their margin is wider.
    """
    low = np.quantile(table, 0.005, axis=0, method="lower")
    high = np.quantile(table, 0.995, axis=0, method="higher")
    margin = (high - low) * (0.5 + 10 / len(table))
    margin = np.maximum(margin, [trait.slack for trait in traits])
    lowest = (low - margin).clip(-_FAR, _FAR)
    highest = (high + margin).clip(-_FAR, _FAR)
    return lowest, highest


@dataclass(frozen=True, eq=False)
class TraitCheck(Check):
    """Holds a few traits of an object within the range that training showed."""

    low: Annotated[Floats, Array("traits")]
    high: Annotated[Floats, Array("traits")]

    @abstractmethod
    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        """Give objects x traits, and the words for each."""

    def flags(self, objects: Measured) -> Flags:
        """Give each object the words for its first trait that is out of range."""
        table, traits = self.traits(objects)
        is_low = table < self.low
        is_high = table > self.high
        reasons: dict[int, str] = {}
        for row, column in np.argwhere(is_low | is_high).tolist():
            trait = traits[column]
            words = trait.below if is_low[row, column] else trait.above
            if words:
                reasons.setdefault(row, words)
        return Flags(reasons)


@dataclass(frozen=True, eq=False)
class Novelty(TraitCheck, tag="novelty"):
    """Flags objects whose features, in a learned measure, lie far from their mean.

    The trait is the logarithm of that distance plus `offset`.
    """

    offset: Positive
    reason: str

    @classmethod
    def fit(cls, novelties: Floats, offset: float, reason: str) -> Self:
        """Set the limit from the training objects' novelties."""
        table = np.log(novelties + offset)[:, None]
        trait = Trait(below=None, above=reason, slack=np.log(_NOVELTY_SLACK))
        low, high = plausible_range(table, [trait])
        return cls(low, high, offset, reason)

    def traits(self, objects: Measured) -> tuple[Floats, Sequence[Trait]]:
        """Give the one trait, from the measure's own features."""
        novelties = cast(Any, objects.space).metric.novelties(objects.values)
        table = np.log(novelties + self.offset)[:, None]
        return table, [Trait(below=None, above=self.reason, slack=0)]
