"""The dates and times of SPSS and Stata, which are numbers with a format, as ISO text.

SPSS counts seconds. Stata counts the format's own unit, from milliseconds to half
years.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial

_SPSS_EPOCH = datetime(1582, 10, 14)
_STATA_EPOCH = datetime(1960, 1, 1)
# Stata's last week of a year has eight or nine days.
_STATA_WEEKS = 52


def _spss_moment(seconds: float) -> str:
    moment = _SPSS_EPOCH + timedelta(seconds=seconds)
    return moment.isoformat(" ", "seconds")


def _spss_day(seconds: float) -> str:
    moment = _SPSS_EPOCH + timedelta(seconds=seconds)
    return moment.date().isoformat()


def _spss_duration(seconds: float) -> str:
    """Spell a time of day or a duration, whose hours may exceed 24."""
    sign = "-" if seconds < 0 else ""
    all_minutes, second = divmod(round(abs(seconds)), 60)
    hours, minute = divmod(all_minutes, 60)
    return f"{sign}{hours:02}:{minute:02}:{second:02}"


def _stata_moment(milliseconds: float) -> str:
    moment = _STATA_EPOCH + timedelta(milliseconds=milliseconds)
    return moment.isoformat(" ", "seconds")


def _stata_day(days: float) -> str:
    moment = _STATA_EPOCH + timedelta(days=days)
    return moment.date().isoformat()


def _stata_week(weeks: float) -> str:
    years, week = divmod(int(weeks), _STATA_WEEKS)
    first_day = date(_STATA_EPOCH.year + years, 1, 1) + timedelta(weeks=week)
    return first_day.isoformat()


def _stata_period(periods: float, months_each: int) -> str:
    years, month = divmod(int(periods) * months_each, 12)
    return date(_STATA_EPOCH.year + years, month + 1, 1).isoformat()


# By the pattern of a format. A period, such as a month, is written as its first day.
_WRITERS: dict[str, Callable[[float], str]] = {
    r"(DATETIME|YMDHMS)[\d.]*": _spss_moment,
    r"([AEJS]?DATE|MOYR|QYR|WKYR)[\d.]*": _spss_day,
    r"[DM]?TIME[\d.]*": _spss_duration,
    r"%-?t[cC].*": _stata_moment,
    r"%-?t?d.*": _stata_day,
    r"%-?tw.*": _stata_week,
    r"%-?tm.*": partial(_stata_period, months_each=1),
    r"%-?tq.*": partial(_stata_period, months_each=3),
    r"%-?th.*": partial(_stata_period, months_each=6),
}


def date_writer(display: str) -> Callable[[float], str] | None:
    """Give the function that spells the values of a format, if it is one of time."""
    for pattern, writer in _WRITERS.items():
        if re.fullmatch(pattern, display):
            return writer
    return None
