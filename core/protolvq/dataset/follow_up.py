"""Follow-up that may be cut short, and what it tells of the time until a horizon.

A patient who was censored before the horizon is lost: the outcome is not known. Every
other patient then stands for some of the lost too, by the inverse probability of not
having been lost (Robins and Rotnitzky, 1992). The weighted share of events is Kaplan
and Meier's risk or, beside competing events, Aalen and Johansen's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.labels import encode_as
from protolvq.stored import Array, Positive, Stored

NO_EVENT = "no event"
"""The class of a patient who has not had the event by the horizon."""
# What ended a patient's follow-up.
CENSORED, EVENT, COMPETING = range(3)
# Once some patients are lost, fewer at the horizon would each stand for too many.
FEWEST_AT_HORIZON = 5


def by_horizon(horizon: float, unit: str | None) -> str:
    """Name a horizon for a sentence: "within 1,826 days", or "by time 5"."""
    number = f"{horizon:,.10g}"
    if unit is None:
        return f"by time {number}"
    return f"within {number} {unit.removesuffix('s') if horizon == 1 else unit}"


class Endpoint(BaseModel):
    """The event whose risk a model gives, and the time by which it gives it.

    Attributes
    ----------
    unit : str or None
        Of the times, where their column tells it.
    event, censored, competing
        The labels that say what ended a patient's follow-up.
    """

    model_config = ConfigDict(frozen=True)

    horizon: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    unit: str | None
    event: str
    censored: list[str]
    competing: list[str]

    @property
    def classes(self) -> list[str]:
        """The model's classes."""
        return sorted([self.event, NO_EVENT])

    @property
    def labels(self) -> list[str]:
        """All that a label may say. The model's own word counts as censored."""
        return list(
            dict.fromkeys([self.event, *self.competing, *self.censored, NO_EVENT])
        )

    @property
    def when(self) -> str:
        """The horizon in words."""
        return by_horizon(self.horizon, self.unit)

    def follow_up(self, times: Floats, labels: Sequence[str]) -> "FollowUp":
        """Put patients' times together with the labels that ended them."""
        ends = np.full(len(self.labels), CENSORED)
        ends[0] = EVENT
        ends[1 : 1 + len(self.competing)] = COMPETING
        places = encode_as(labels, self.labels, "labels")
        return FollowUp(times, ends[places], self.horizon)

    def codes(self, follow_up: "FollowUp") -> Ints:
        """Give each patient's class by what was seen, so `no event` for the lost."""
        positive = self.classes.index(self.event)
        return np.where(follow_up.has_event, positive, 1 - positive)


class Losses(NamedTuple):
    """How patients were lost, at each of the distinct times.

    Attributes
    ----------
    ranks : ndarray
        Each patient's place among those times.
    later : ndarray
        How many patients were followed for longer.
    hazards : ndarray
        The share that was lost. An event counts as just before a loss at its time.
    """

    ranks: Ints
    later: Floats
    hazards: Floats


@dataclass(frozen=True, eq=False)
class FollowUp(Stored):
    """How long each patient was followed, and what ended that."""

    times: Annotated[Floats, Array("followed", 0)]
    ends: Annotated[Ints, Array("followed", CENSORED, COMPETING, np.int64)]
    horizon: Positive

    def __len__(self) -> int:
        return len(self.times)

    def subset(self, rows: Ints | Bools) -> Self:
        """Give some of the patients, with weights that are estimated afresh."""
        return replace(self, times=self.times[rows], ends=self.ends[rows])

    def ended_by(self, end: int) -> Bools:
        """Mark the patients who had the event, or a competing one, by the horizon."""
        return np.asarray((self.ends == end) & (self.times <= self.horizon))

    @cached_property
    def has_event(self) -> Bools:
        """Who is known to have had the event by the horizon."""
        return self.ended_by(EVENT)

    @cached_property
    def is_lost(self) -> Bools:
        """Who was censored before the horizon."""
        return np.asarray((self.ends == CENSORED) & (self.times < self.horizon))

    @property
    def n_at_horizon(self) -> int:
        """How many were followed to the horizon without any event."""
        has_ended = self.has_event | self.ended_by(COMPETING)
        return int((~has_ended & ~self.is_lost).sum())

    @property
    def reaches_horizon(self) -> bool:
        """Whether enough patients were followed to the horizon for a report."""
        return not self.is_lost.any() or self.n_at_horizon >= FEWEST_AT_HORIZON

    @property
    def has_estimate(self) -> bool:
        """Whether the risk by the horizon can be estimated at all."""
        return not self.is_lost.any() or self.n_at_horizon > 0

    @cached_property
    def losses(self) -> Losses:
        """The estimate of how patients are lost."""
        _, ranks = np.unique(self.times, return_inverse=True)
        later = len(self) - np.bincount(ranks).cumsum().astype(np.float64)
        n_lost = np.bincount(ranks, self.is_lost)
        return Losses(ranks, later, n_lost / np.maximum(later + n_lost, 1))

    @cached_property
    def weights(self) -> Floats:
        """How many patients each stands for. That is 0 for the lost."""
        ranks, _, hazards = self.losses
        kept_until = np.cumprod(np.append(1, 1 - hazards[:-1]))
        return np.where(self.is_lost, 0, 1 / kept_until[ranks])


def weights_of(
    follow_up: FollowUp | None, rows: Ints | Bools | None = None
) -> Floats | None:
    """Give the weights among these patients. None where every outcome is known."""
    if follow_up is None:
        return None
    if rows is not None:
        follow_up = follow_up.subset(rows)
    return follow_up.weights if follow_up.is_lost.any() else None
