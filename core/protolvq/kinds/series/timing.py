"""Series with their times, and what a model remembers of times."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset
from protolvq.dataset.options import UnevenTimes
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, Question, choice, question
from protolvq.kinds.series.spacing import (
    fine_step,
    has_step,
    is_even,
    mean_step,
    resampled,
    shared_step,
)
from protolvq.kinds.series.stamps import Order
from protolvq.kinds.series.traces import checked_series, known_span
from protolvq.measures.description import Admitted
from protolvq.stored import Positive, Stored

TimeUnit = Literal["seconds", "numbers", "places"]
"""Numbers have no stated unit. Places may only count the points, as t1, t2, t3 do."""
Times = Floats | None
"""The time of each point of a series. None where only their order is known."""

_TRAIN_AGAIN = "or train again with uneven_times set to interpolate or ignore."


@dataclass(frozen=True, eq=False)
class TimedSeries(Dataset):
    """Series that came with times, which training or a model has yet to apply."""

    times: Sequence[Times] = ()
    unit: TimeUnit = "numbers"

    @classmethod
    def of(
        cls,
        objects: Dataset,
        traces: Iterable[Floats],
        times: Iterable[Times],
        unit: TimeUnit,
        date_order: Order,
    ) -> Self:
        """Add the times of `traces`: the objects, still with the gaps at their ends."""
        if date_order:
            layout = f"{objects.reading.layout}, with {date_order} dates"
            objects = objects.with_notes(layout=layout)
        trimmed = [
            None if own is None else own[known_span(series)]
            for series, own in zip(traces, times, strict=True)
        ]
        parts = {field.name: getattr(objects, field.name) for field in fields(Dataset)}
        return cls(**parts, times=trimmed, unit=unit)

    def subset(self, rows: Sequence[int]) -> Self:
        return replace(super().subset(rows), times=[self.times[row] for row in rows])


@dataclass(frozen=True, eq=False)
class Timing(Stored):
    """How training treated times, and thus how those of new series are treated.

    Attributes
    ----------
    uneven_times : {"interpolate", "ignore"} or None
        What the sender chose. Without a choice, the training series were even.
    step : float or None
        The time between the model's points, in `unit`, where training had times.
    raw_length : int or None
        The number of points that every training series had, if interpolation changed
        it.
    """

    uneven_times: UnevenTimes | None = None
    step: Positive | None = None
    unit: TimeUnit = "numbers"
    raw_length: int | None = None

    @classmethod
    def fit(cls, objects: Dataset, uneven_times: UnevenTimes | None) -> Self | None:
        """Find the step of training series. None if the sender has yet to choose."""
        all_times = _known_times(objects)
        if not all_times or uneven_times == "ignore":
            return cls(uneven_times)
        assert isinstance(objects, TimedSeries)
        step = shared_step(all_times)
        if step is not None:
            return cls(uneven_times, step, objects.unit)
        if uneven_times is None:
            return None

        step = fine_step(all_times)
        lengths = {len(times) for times in all_times}
        keeps_length = any(has_step(times, step) for times in all_times)
        raw_length = None if len(lengths) > 1 or keeps_length else lengths.pop()
        return cls(uneven_times, step, objects.unit, raw_length)

    @property
    def step_in_words(self) -> str:
        """The step, with its unit where that is known."""
        suffix = " seconds" if self.unit == "seconds" else ""
        return f"{self.step or 0:.7g}{suffix}"

    def admit(self, objects: Dataset) -> Admitted:
        """Give series at the model's step, and refuse those that cannot be."""
        if not isinstance(objects, TimedSeries):
            return self._without_times(objects.values)
        traces = []
        for row, series in enumerate(objects.values):
            times = objects.times[row]
            if times is not None:
                name = name_of(objects.ids, row)
                series = self._at_step(series, times, objects.unit, name)
            traces.append(series)
        return Admitted(checked_series(traces, objects.ids), {}, [])

    def _without_times(self, values: np.ndarray) -> Admitted:
        """Take series as lying at the model's step, and flag those that seem not to."""
        reason = (
            "It has no times, and as many points as the training series had before "
            "they were interpolated; send it with its times."
        )
        reasons = {
            row: reason
            for row, series in enumerate(values)
            if series.shape[1] == self.raw_length
        }
        return Admitted(values, reasons, [])

    def _at_step(
        self, series: Floats, times: Floats, unit: TimeUnit, name: str
    ) -> Floats:
        # Headings with a minus sign, as in `day -7`, are not yet in the order of time.
        order = np.argsort(times)
        # A code for a missing value may have left new gaps at the ends.
        order = order[known_span(series[:, order])]
        series = series[:, order]
        times = times[order]
        if self.uneven_times is None:
            self._check_fits(times, unit, name)
        if self.uneven_times != "interpolate":
            return series
        if self.step is not None and (unit == "seconds") != (self.unit == "seconds"):
            had = "had" if self.unit == "seconds" else "did not have"
            raise InvalidInputError(
                f"the times of series {name} cannot be compared with those of "
                f"training, which {had} dates, clock times or a stated unit. Write "
                "them as in training."
            )
        return resampled(series, times, self.step or fine_step([times]), name)

    def _check_fits(self, times: Floats, unit: TimeUnit, name: str) -> None:
        """Refuse times that are uneven, or at another step than those of training."""
        if not is_even(times):
            raise InvalidInputError(
                f"series {name} has uneven times, and the training series had even "
                "ones. Give it a point for every step, with no value where none was "
                f"measured, {_TRAIN_AGAIN}"
            )
        if self.step is None or unit != self.unit or unit == "places":
            return
        if not has_step(times, self.step):
            raise InvalidInputError(
                f"the points of series {name} are {mean_step(times):.7g} apart, and "
                f"those of training {self.step_in_words}. Send it at that step, "
                f"{_TRAIN_AGAIN}"
            )


def _known_times(objects: Dataset) -> list[Floats]:
    if not isinstance(objects, TimedSeries):
        return []
    return [np.sort(times) for times in objects.times if times is not None]


def spacing_question(objects: Dataset) -> Question:
    """Ask what to do about training series that are uneven, or differ in their step."""
    all_times = _known_times(objects)
    n_uneven = sum(not is_even(times) for times in all_times)
    if not n_uneven:
        return uneven_question("Some series were measured more often than others.")
    return uneven_question(
        f"In {n_uneven} of the {len(objects.values)} series, the time between one "
        "measurement and the next varies."
    )


def uneven_question(finding: str) -> Question:
    """Ask whether times count, after a sentence that says what was found."""
    return question(
        None,
        f"{finding} Does the time between measurements matter?",
        choice(
            "Yes: estimate the values at equal intervals, along straight lines",
            uneven_times="interpolate",
        ),
        choice("No: only their order matters", uneven_times="ignore"),
    )
