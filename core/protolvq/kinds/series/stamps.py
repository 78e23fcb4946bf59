"""Dates and clock times, as seconds.

All dates of a column must have one format. A parser that takes each as it comes would
read 01/02 month first and 13/02 day first.
"""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Literal, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import DateOrder

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Order = DateOrder | Literal["year-first"] | None
"""How a format orders a date's numbers. None where it can be read in no other way."""
Locate = Callable[[int], str]
"""Says where a cell stands, for a refusal: "line 3", say."""

_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
_YEAR = r"(?:19|20)\d\d"
STAMP_START = (
    rf"(?:(?<![a-z]){_WEEKDAY}\W+)?(?:"
    r"\d{1,4}[-/.]\d\d?[-/.]\d|\d+:\d\d|\d\d?/\d"
    rf"|{_YEAR}[-/]\d\d?\b|\d\d?-{_YEAR}|{_YEAR}[01]\d[0-3]\d(?!\d)"
    rf"|(?<![a-z])(?:{_MONTH})\W+\d|\d+(?:st|nd|rd|th)?\W*(?:{_MONTH})(?![a-z])"
    r"|\d\d?\.?[ -][^\W\d]{3,9}\.?[ -]\d{4})"
)
"""The pattern of how a date or a clock time begins, whether or not it is valid."""

# The formats are those of a date whose parts stand between single spaces.
_SHORT_MONTH_AND_YEAR = "%b %y"
_FORMATS: dict[str, Order] = {
    "%Y %m %d": None,
    "%Y %b %d": None,
    "%d %b %Y": None,
    "%b %d %Y": None,
    "%d %b %y": None,
    "%b %d %y": None,
    "%Y %m": None,
    "%Y %b": None,
    "%m %Y": None,
    "%b %Y": None,
    _SHORT_MONTH_AND_YEAR: None,
    "%d %m %Y": "day-first",
    "%d %m %y": "day-first",
    "%m %d %Y": "month-first",
    "%m %d %y": "month-first",
    "%y %m %d": "year-first",
}
# 20240131 and 01.2024.
_DATE_LIKE_A_NUMBER = re.compile(
    rf"{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])|(0[1-9]|1[0-2])\.{_YEAR}"
)
_DATE_PART = re.compile(r"\d+|[^\W\d_]+")
_PARTS_OF_A_DATE = 3
_MONTH_NAME = re.compile(_MONTH)
_COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")
# Weekdays, the endings of 1st and 2nd, and the words around a date.
_FILLER = re.compile(rf"{_WEEKDAY}|st|nd|rd|th|of|at|t")
_CLOCK = re.compile(
    r"(?:(?P<days>\d+) days?,? )?"
    r"(?<!\d)(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+)?\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*"
    r"(?P<zone>[a-z]{1,5}\b)?\s*(?P<offset>[-+]\d\d?(?::?\d\d)?)?"
)
# It fits no format, so a cell that is given it is refused.
_NO_DATE = "none"
_UNIVERSAL_ZONES = ("z", "utc", "gmt")


class Stamps(NamedTuple):
    """A column's times.

    Attributes
    ----------
    seconds : dict
        Each cell's time, under each order of day and month in which all are dates.
    period : int or None
        After how many seconds the times start again, where they have no date.
    """

    seconds: dict[Order, Floats]
    period: int | None = None


class _Stamp(NamedTuple):
    """One cell.

    Attributes
    ----------
    date : str
        Its parts between single spaces. Empty if it has none.
    seconds : float
        Since midnight, in UTC where the cell gives an offset.
    zone : str
        The name of its time zone: "utc" with an offset, and empty with neither.
    period : int
        The longest time that a clock of its form shows.
    """

    date: str
    seconds: float = 0
    zone: str = ""
    period: int = DAY


def read_stamps(cells: Sequence[str], order: DateOrder | None, where: Locate) -> Stamps:
    """Read dates, clock times or both. `order` is what the sender says of the dates.

    Raises
    ------
    InvalidInputError
        For the first cell that is no time, or is written unlike the others.
    """
    with suppress(ValueError, TypeError):
        return Stamps({None: iso_seconds(cells)})

    def refusal(row: int, problem: str) -> InvalidInputError:
        return InvalidInputError(
            f"{where(row)} has the time {quoted(cells[row])}, which {problem}. Write "
            "all times as numbers, or all as in 2024-01-31 08:30."
        )

    by_cell = {cell: _split(cell) for cell in set(cells)}
    stamps = [by_cell[cell] for cell in cells]
    for row, stamp in enumerate(stamps):
        if stamp.zone != stamps[0].zone:
            raise refusal(row, "is not in the first one's time zone, nor says how far")
    clocks = np.array([stamp.seconds for stamp in stamps])

    dates = [stamp.date for stamp in stamps]
    if not any(dates):
        period = max(stamp.period for stamp in stamps)
        return Stamps({None: clocks}, period if np.ptp(clocks) < period else None)

    distinct = list(dict.fromkeys(dates))
    attempts = {form: _leading_dates(distinct, form) for form in _formats(order)}
    seconds = {}
    for form, read in attempts.items():
        if len(read) == len(distinct) and _is_plausible(form, read.values()):
            days = np.array([read[text].toordinal() for text in dates])
            seconds[_FORMATS[form]] = (days - days[0]) * DAY + clocks
    if set(seconds) - {"year-first"}:
        return Stamps(seconds)

    n_read = max(map(len, attempts.values()))
    unread = distinct[n_read] if n_read < len(distinct) else distinct[0]
    problem = f"cannot be read {order.replace('-', ' ')}" if order else "cannot be read"
    raise refusal(dates.index(unread), f"{problem}, or not like the others")


def are_disguised_dates(cells: Sequence[str]) -> bool:
    """Tell whether all cells are dates that look like numbers, as 20240131 does."""
    return all(map(_DATE_LIKE_A_NUMBER.fullmatch, cells))


def is_dated(cell: str) -> bool:
    """Tell a cell that holds a day, a month and a year, perhaps with a clock time."""
    if not re.match(STAMP_START, cell, re.I):
        return False
    # A blood pressure such as 90/60 begins like a date too.
    return len(_split(cell).date.split()) >= _PARTS_OF_A_DATE


def is_clock(cell: str) -> bool:
    """Tell a time of day that has no date."""
    return not _split(cell).date


def iso_seconds(cells: Sequence[str]) -> Floats:
    """Give the seconds from the first of some ISO time stamps to each.

    Raises
    ------
    ValueError or TypeError
        If one is written otherwise, or only some have a time zone.
    """
    first = datetime.fromisoformat(cells[0])
    elapsed = (datetime.fromisoformat(cell) - first for cell in cells)
    return np.array([span.total_seconds() for span in elapsed])


def _formats(order: DateOrder | None) -> list[str]:
    """Give the formats that agree with what the sender says."""
    return [
        form
        for form, own_order in _FORMATS.items()
        if order is None or own_order in (None, order)
    ]


def _split(cell: str) -> _Stamp:
    """Take a cell's clock time out of it. What is left must be its date."""
    text = cell.casefold().strip("'[] ")
    clock = _CLOCK.search(text)
    if clock is None:
        return _Stamp(_date_parts(text) or _NO_DATE)

    rest = f"{text[: clock.start()]} {text[clock.end() :]}"
    if clock["offset"] and not rest.strip():
        # 08:00-09:00 is a span of time, and no offset from UTC.
        return _Stamp(_NO_DATE)
    zone = clock["zone"] or ""
    if _MONTH_NAME.fullmatch(zone):
        rest = f"{zone} {rest}"
        zone = ""
    if clock["offset"] or zone in _UNIVERSAL_ZONES:
        zone = "utc"

    seconds = _since_midnight(clock) - _offset(clock["offset"])
    period = HOUR if _lacks_hours(clock) else DAY
    return _Stamp(_date_parts(rest), seconds, zone, period)


def _date_parts(text: str) -> str:
    """Spell a date as the formats do: "Mon, 3rd January 2024" as "3 jan 2024"."""
    compact = _COMPACT_DATE.fullmatch(text.strip(" t"))
    if compact:
        return " ".join(compact.groups())
    parts = [
        part[:3] if _MONTH_NAME.fullmatch(part) else part
        for part in _DATE_PART.findall(text)
        if not _FILLER.fullmatch(part)
    ]
    return " ".join(parts)


def _lacks_hours(clock: re.Match[str]) -> bool:
    """Tell a clock of minutes and seconds by its fraction, as in 12:30.5."""
    return clock["seconds"] is None and clock["fraction"] is not None


def _since_midnight(clock: re.Match[str]) -> float:
    hours = int(clock["hours"])
    minutes = int(clock["minutes"])
    fraction = float((clock["fraction"] or "0").replace(",", "."))
    if _lacks_hours(clock):
        return hours * MINUTE + minutes + fraction
    if clock["half"]:
        hours = hours % 12 + (12 if clock["half"] == "p" else 0)
    days = int(clock["days"] or 0)
    seconds = int(clock["seconds"] or 0)
    return days * DAY + hours * HOUR + minutes * MINUTE + seconds + fraction


def _offset(text: str | None) -> int:
    """Give the seconds of an offset from UTC, such as +1, +0100 or -03:30."""
    if text is None:
        return 0
    digits = text[1:].replace(":", "")
    if len(digits) <= 2:
        digits += "00"
    seconds = int(digits[:-2]) * HOUR + int(digits[-2:]) * MINUTE
    return -seconds if text.startswith("-") else seconds


def _leading_dates(texts: list[str], form: str) -> dict[str, date]:
    """Read dates in one format, up to the first that does not fit it."""
    dates = {}
    with suppress(ValueError):
        for text in texts:
            dates[text] = datetime.strptime(text, form).date()
    return dates


def _is_plausible(form: str, dates: Collection[date]) -> bool:
    """Tell whether Jan-24 is a month, and not a day without its year.

    Months fill years that follow each other, and days would scatter over many.
    """
    if form != _SHORT_MONTH_AND_YEAR:
        return True
    years = [day.year for day in dates]
    months = {day.month for day in dates}
    return max(years) - min(years) + 1 < len(months)
