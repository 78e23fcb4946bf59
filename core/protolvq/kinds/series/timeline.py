"""Puts the rows of a long table in the order of their times."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.numbers import is_missing, is_number, is_well_formed
from protolvq.io.source import Source
from protolvq.kinds.series.spacing import is_even, mean_step
from protolvq.kinds.series.stamps import Order, are_disguised_dates, iso_seconds
from protolvq.kinds.series.times import (
    Axis,
    TimeColumn,
    numbers_in_words,
    spread_ties,
    stamp_times,
    stated_unit,
)
from protolvq.kinds.series.timing import Times, TimeUnit


class Timeline(NamedTuple):
    """The order of a long table's rows.

    Attributes
    ----------
    rows : list of ndarray
        For each series, the row of each of its channels x points.
    times : list
        For each series, the times of its points in `unit`. Empty without times.
    """

    rows: list[Ints]
    times: Sequence[Times] = ()
    unit: TimeUnit = "places"
    date_order: Order = None
    warnings: Sequence[str] = ()


def read_timeline(
    column: TimeColumn,
    rows: dict[str, Ints],
    as_numbers: Callable[[], Floats],
    source: Source,
) -> Timeline:
    """Read a column of times, and order each series' rows by it.

    `rows` holds each series' channels x rows, by its id. `as_numbers` reads the column
    as the file's other numbers are read.
    """
    if source.is_for_old_model and source.date_order is None:
        return _for_untimed_model(column, rows, as_numbers)

    cells = column.cells
    _check_given(np.array([not is_missing(cell) for cell in cells]), column)
    numbers = as_numbers() if _are_numbers(cells) else numbers_in_words(cells)
    if numbers is None:
        axis = stamp_times(column, source)
    else:
        _check_given(np.isfinite(numbers), column)
        seconds = stated_unit(column.name or "")
        axis = Axis(numbers * (seconds or 1), "seconds" if seconds else "numbers")

    times = axis.times
    ordered = _ordered(rows, times, may_tie=numbers is None)
    series_times = [_shared_times(name, times[own]) for name, own in ordered.items()]
    return Timeline(list(ordered.values()), series_times, axis.unit, axis.date_order)


def _are_numbers(cells: Sequence[str]) -> bool:
    """Tell whether most cells are numbers, and not dates that look like some."""
    if are_disguised_dates(cells):
        return False
    return 2 * sum(map(is_well_formed, cells)) > len(cells)


def _check_given(is_given: np.ndarray, column: TimeColumn) -> None:
    if not is_given.all():
        where = column.where(int(is_given.argmin()))
        raise InvalidInputError(f"{where} has no time. Give each point one.")


def _ordered(rows: dict[str, Ints], times: Floats, *, may_tie: bool) -> dict[str, Ints]:
    """Sort each channel's rows by time, and refuse a series that has a time twice.

    Time stamps may be coarser than the sampling, which is harmless in ordered rows.
    `may_tie` allows that.
    """
    ordered = {}
    for name, own in rows.items():
        places = np.take_along_axis(own, times[own].argsort(stable=True), axis=1)
        has_tie = (np.diff(times[places]) == 0).any()
        if has_tie and not (may_tie and np.array_equal(places, own)):
            raise InvalidInputError(
                f"series {quoted(name)} has a time twice. "
                "Give each recording an id of its own."
            )
        ordered[name] = places
    return ordered


def _shared_times(name: str, by_channel: Floats) -> Times:
    """Give the times of a series, whose channels may lag by less than half a step."""
    times = spread_ties(by_channel[0])
    lag = np.ptp(by_channel, axis=0).max()
    if times is not None and lag >= mean_step(times) / 2:
        raise InvalidInputError(
            f"the channels of series {quoted(name)} have different times. Give each a "
            "row for every time, with no value where none was measured."
        )
    return times


def _for_untimed_model(
    column: TimeColumn, rows: dict[str, Ints], as_numbers: Callable[[], Floats]
) -> Timeline:
    """Order rows as those were on which an earlier release trained the model.

    That went by numbers and ISO time stamps only, and else kept the file's order.
    """
    cells = column.cells
    if 2 * sum(map(is_number, cells)) > len(cells):
        times = as_numbers()
        _check_given(np.isfinite(times), column)
        ordered = list(_ordered(rows, times, may_tie=False).values())
        all_times = (times[own[0]] for own in ordered if own.shape[1] > 1)
        n_uneven = sum(not is_even(own) for own in all_times)
        warning = (
            f"{n_uneven} of the series have uneven times. Their points count as evenly "
            "spaced."
        )
        return Timeline(ordered, warnings=[warning] if n_uneven else [])

    try:
        times = iso_seconds(cells)
    except (ValueError, TypeError):
        warning = (
            "This model takes rows with such times in the file's order. To order them "
            "by their times, give date_order."
        )
        return Timeline(list(rows.values()), warnings=[warning])
    return Timeline(list(_ordered(rows, times, may_tie=True).values()))
