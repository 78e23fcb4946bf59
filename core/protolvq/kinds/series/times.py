"""Reads the times of a table's points, and finds the order that they give."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.errors import InvalidInputError, asking, choice, question, quoted
from protolvq.io.source import Source
from protolvq.kinds.series.spacing import shared_step
from protolvq.kinds.series.stamps import (
    HOUR,
    MINUTE,
    Locate,
    Order,
    are_disguised_dates,
    read_stamps,
)
from protolvq.kinds.series.timing import Times, TimeUnit, uneven_question

_NUMBER_IN_WORDS = re.compile(
    r"(?P<before>\D*?)(?P<minus>-?)(?P<number>\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
    r"(?P<after>\D*)"
)
_SECONDS_PER_UNIT = {
    re.compile(r"ms|msecs?|milliseconds"): 0.001,
    re.compile(r"s|secs?|seconds"): 1,
    re.compile(r"mins?|minutes?"): MINUTE,
    re.compile(r"h|hrs?|hours?"): HOUR,
}


class TimeColumn(NamedTuple):
    """Cells that hold times.

    Attributes
    ----------
    name : str or None
        The column's heading. None where the cells are headings themselves.
    where : callable
        Says where a cell stands.
    runs : list of ndarray
        The places of the cells of each channel of each series, in the file's order.
    """

    name: str | None
    cells: Sequence[str]
    where: Locate
    runs: list[Ints]


class Axis(NamedTuple):
    """Times in a unit, and the order of day and month by which they were read."""

    times: Floats
    unit: TimeUnit
    date_order: Order = None


def stated_unit(heading: str) -> float | None:
    """Give the seconds in the unit that a heading such as `Time [ms]` ends in."""
    words = re.findall(r"[a-z]+", heading.casefold())
    for unit, seconds in _SECONDS_PER_UNIT.items():
        if words and unit.fullmatch(words[-1]):
            return seconds
    return None


def numbers_in_words(cells: Sequence[str]) -> Floats | None:
    """Read times such as `day 3`. None unless all have the same words around them."""
    numbers = []
    digits = []
    words = set()
    is_hyphenated = True
    for cell in cells:
        match = _NUMBER_IN_WORDS.fullmatch(cell.casefold())
        if match is None:
            return None
        numbers.append(float(match["minus"] + match["number"].replace(",", ".")))
        digits.append(match["number"])
        words.add((match["before"].strip(" +"), match["after"].strip()))
        is_hyphenated &= bool(match["minus"]) and match["before"][-1:].isalpha()
    times = np.array(numbers)
    if len(words) > 1 or are_disguised_dates(digits) or not np.isfinite(times).all():
        return None
    # In visit-1, visit-2 the hyphen is no minus sign, as it is in t-1, t0, t1.
    return -times if is_hyphenated else times


def stamp_times(column: TimeColumn, source: Source) -> Axis:
    """Read dates or clock times, and give each cell's time.

    Raises
    ------
    InvalidInputError
        With a question, where the order of day and month is open and would change the
        series.
    """
    uneven_times = source.options.uneven_times
    stamps = read_stamps(column.cells, source.date_order, column.where)
    readings = _without_unlikely(stamps.seconds)
    times, *others = readings.values()
    if stamps.period is not None:
        return Axis(_past_midnight(times, stamps.period, column), "seconds")
    if not others:
        return Axis(times, "seconds", date_order=next(iter(readings)))
    if all(np.array_equal(times, other) for other in others):
        return Axis(times, "seconds")

    are_even = [_are_even(reading, column.runs) for reading in readings.values()]
    spacing_agrees = uneven_times == "ignore" or (not uneven_times and all(are_even))
    if spacing_agrees and all(_in_one_order(times, other, column) for other in others):
        # The step is a day in one reading and a month in the other, so it is unknown.
        return Axis(times, "places")

    if "year-first" in readings:
        raise InvalidInputError(
            f"a date such as {quoted(column.cells[0])} may begin with its year or end "
            "in it. Write the years in full, or give date_order if it ends in it."
        )
    questions = [
        question(
            column.name,
            "The dates can be read with the day first or with the month first, and "
            "that changes the series. Which day is 01/02/2024?",
            choice("1 February: the day comes first", date_order="day-first"),
            choice("2 January: the month comes first", date_order="month-first"),
        )
    ]
    if source.training and not uneven_times and not any(are_even):
        finding = "The time between one measurement and the next varies."
        questions.append(uneven_question(finding))
    raise asking(*questions)


def _without_unlikely(readings: dict[Order, Floats]) -> dict[Order, Floats]:
    """Keep the rare reading with the year first only if it spans the least time."""
    closest = min(readings, key=lambda order: np.ptp(readings[order]))
    return {
        order: times
        for order, times in readings.items()
        if order != "year-first" or order == closest
    }


def _are_even(times: Floats, runs: list[Ints]) -> bool:
    spread = (spread_ties(np.sort(times[run])) for run in runs)
    known = [own for own in spread if own is not None]
    return not known or shared_step(known) is not None


def _in_one_order(times: Floats, other: Floats, column: TimeColumn) -> bool:
    return all(
        np.array_equal(times[run].argsort(stable=True), other[run].argsort(stable=True))
        for run in column.runs
    )


def _past_midnight(clocks: Floats, period: int, column: TimeColumn) -> Floats:
    """Let clock times run on past midnight, where the order of the rows shows it."""
    times = clocks.copy()
    for run in column.runs:
        own = clocks[run]
        unwrapped = np.unwrap(own, period=period)
        if _runs_one_way(own):
            continue
        if _runs_one_way(unwrapped):
            times[run] = unwrapped
            continue
        # Rows in no order lie within one day if their longest pause is over midnight.
        pause_at_midnight = period - np.ptp(own)
        if np.diff(np.sort(own)).max() > pause_at_midnight:
            raise InvalidInputError(
                f"the clock times from {column.where(run[0])} on are in no order, and "
                "may pass midnight. Give each its date."
            )
    return times


def _runs_one_way(times: Floats) -> bool:
    steps = np.diff(times)
    return bool((steps >= 0).all() or (steps <= 0).all())


def spread_ties(times: Floats) -> Times:
    """Spread points that share a coarse time stamp over the time up to the next stamp.

    `times` never fall. None if there are too few stamps to tell the rate.
    """
    stamps, starts = np.unique(times, return_index=True)
    if len(stamps) == len(times):
        return times if len(times) > 1 else None
    # The recording may have begun at any time within its first stamp.
    stamps = stamps[1:]
    starts = starts[1:]
    if len(stamps) < 2:
        return None
    points = np.arange(len(times))
    step = (stamps[-1] - stamps[0]) / (starts[-1] - starts[0])
    beyond = points - points.clip(starts[0], starts[-1])
    return np.asarray(np.interp(points, starts, stamps) + step * beyond)
