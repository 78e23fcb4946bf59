"""Finds columns that are no measurements: ids, dates, free text and follow-up times.

Each detector gives a reason where name and values leave no doubt, and else a question.
"""

import re
from collections import Counter

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.follow_up import by_horizon
from protolvq.dataset.ids import holds_peoples_names, suggests_ids
from protolvq.errors import Question, choice, question, quoted
from protolvq.screening import headings
from protolvq.screening.follow_up import unit_of, usual_horizons
from protolvq.screening.leaks import feature_or_not, rank_area
from protolvq.screening.observed import Finding, Observed
from protolvq.screening.repeats import (
    are_equally_large,
    are_id_like,
    are_many_and_small,
)
from protolvq.screening.sites import MOST_BATCHES, is_site_like

FEWEST_OBJECTS = 10
"""Among fewer, any pattern in a column's numbers may be chance."""

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z|utc|[-+]\d\d:?\d\d)?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"(19|20)\d\d-\d\d",
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d",
    r"\d\d?[-/.]\d\d?[-/.](\d\d){1,2}",
    rf"(\d\d?\.?[- /]?)?{_MONTH}[- /]?(\d\d){{1,2}}",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_DATE = re.compile(rf"({'|'.join(_DAYS)})([ t]{_TIME})?|{_TIME}", re.I)
_SHARE_OF_DATES = 0.8
# A titre such as 1:40 is no time of day.
_TITRE = re.compile(r"[<>]?1:\d+")
# A spreadsheet's days, and Unix time in seconds and milliseconds, from 2000 to 2035.
_SERIAL_DATES = ((36526, 49400), (9.4e8, 2.1e9), (9.4e11, 2.1e12))
# Days from 1900 or from 1960, as spreadsheets, SAS and Stata count them.
_LEAST_SERIAL_DAY = 1000

# These name a patient, but also a prothrombin time or a pelvic infection.
_AMBIGUOUS_NAMES = ("pt", "pat", "pid", "family", "donor", "host")
_LEAST_LONG_NUMBER = 10_000
# A table that is sorted by a measurement seldom has so many different whole values.
_RISING_ROWS = 30

_MOST_OVER_USUAL = 4

_FEWEST_TIMES = 5
# From this AUROC on, a span of time says enough of the outcome to be its follow-up.
_TELLING_AUROC = 0.7


def is_empty_or_constant(observed: Observed) -> Finding:
    """Find a column from which nothing can be learned."""
    if not len(observed.known):
        return "empty"
    is_filled = len(observed.known) == len(observed.values)
    return "constant" if is_filled and len(observed.levels) == 1 else None


def as_text_column(observed: Observed) -> Finding:
    """Find dates, people's names, ids and free text, among columns of categories."""
    counts = observed.categories
    n_dates = sum(count for text, count in counts.items() if _DATE.fullmatch(text))
    titres = [text for text in counts if _TITRE.fullmatch(text)]
    are_titres = 2 * len(titres) > len(counts)
    if n_dates >= _SHARE_OF_DATES * counts.total() and not are_titres:
        return "dates"
    if holds_peoples_names(observed.name, list(counts.elements())):
        return "people's names"
    if suggests_ids(observed.name) and _has_many_values(observed):
        return "ids"
    return "free text or ids" if _is_free_text(counts) else None


def _has_many_values(observed: Observed) -> bool:
    return len(observed.levels) > MOST_BATCHES and not is_site_like(observed)


def _is_free_text(counts: Counter[str]) -> bool:
    """Whether texts are long, or so varied that new objects would often bring more."""
    filled = counts.total()
    once = sum(count == 1 for count in counts.values())
    n_words = sum((text.count(" ") + 1) * count for text, count in counts.items())
    words = n_words / filled
    is_varied = once > 0.3 * filled and (len(counts) >= 8 or words >= 3)
    return is_varied or (words >= 4 and len(counts) > 20) or words >= 10


def as_date(observed: Observed, *, is_wide: bool) -> Finding:
    """Find dates that are written as numbers.

    A date often only tells when each class was collected.
    """
    # The middle values decide, so that one slip or code does not hide the others.
    low, high = np.quantile(observed.known, [0.05, 0.95], method="nearest")
    name = observed.name
    if observed.is_whole and headings.names_year(name) and 1900 <= low <= high <= 2100:
        return "calendar years"
    if observed.is_whole and _are_compact_dates(observed.known):
        return "dates"

    is_named = headings.names_date(name)
    if is_named and low >= _LEAST_SERIAL_DAY:
        return "dates"
    is_serial = any(start <= low <= high <= end for start, end in _SERIAL_DATES)
    is_said = is_named and name.casefold() != "dt"
    if is_said or (is_serial and observed.is_whole and not is_wide):
        return feature_or_not(observed, "may hold dates", "a date")
    return None


def within_compact_dates(numbers: Floats) -> Bools:
    """Mark the numbers that lie between the first and last date such as 20240131."""
    return (numbers >= 19000101) & (numbers <= 21001231)


def _are_compact_dates(numbers: Floats) -> bool:
    """Tell dates such as 20240131."""
    month = numbers // 100 % 100
    is_date = within_compact_dates(numbers)
    is_date &= (month >= 1) & (month <= 12) & (numbers % 100 <= 31)
    return bool(is_date.mean() >= _SHARE_OF_DATES)


def as_id(observed: Observed, *, has_ids: bool, is_wide: bool) -> Finding:
    """Find ids and row numbers. `has_ids` says that another column names the rows."""
    if not observed.is_whole:
        return None
    name = observed.name
    if suggests_ids(name) and _has_many_values(observed):
        is_ambiguous = name.casefold() in _AMBIGUOUS_NAMES
        if not is_ambiguous:
            return "ids"
        return feature_or_not(observed, "is named like an id", "an id")

    known = observed.known
    # One repeated value must not hide an id.
    if len(observed.levels) < len(known) - 1:
        return None
    steps = np.diff(observed.levels)
    if (steps == np.median(steps)).mean() >= 0.9 or np.ptp(known) < 1.2 * len(known):
        return "ids or row numbers"
    is_rising = len(known) >= _RISING_ROWS and (np.diff(known) <= 0).sum() <= 1
    is_serial = not is_wide and _are_serial_numbers(known, has_ids=has_ids)
    if is_rising or is_serial:
        sign = "has another whole number in every row"
        return feature_or_not(observed, sign, "an id")
    return None


def _are_serial_numbers(known: Floats, *, has_ids: bool) -> bool:
    """Tell long numbers that differ only in their last digits, or are spread evenly.

    Measurements, such as platelets, thin out towards both ends of their range.
    """
    low, first, third, high = np.quantile(known, [0, 0.25, 0.75, 1])
    if low < _LEAST_LONG_NUMBER or len(f"{low:.0f}") != len(f"{high:.0f}"):
        return False
    if high - low < 0.1 * low:
        return True
    # An even spread has half of its range between the quartiles.
    return not has_ids and third - first > 0.38 * (high - low)


def as_patients(observed: Observed) -> Question | None:
    """Ask about a column that repeats as a patient's id would, under whatever name."""
    has_gaps = len(observed.known) < len(observed.values)
    if has_gaps or len(observed.levels) <= MOST_BATCHES:
        return None
    if observed.is_number and not observed.is_whole:
        return None
    codes = np.searchsorted(observed.levels, observed.known)
    n_repeated = observed.counts[observed.counts > 1].sum()
    if not are_many_and_small(codes) or 2 * n_repeated < len(codes):
        return None
    holds_codes = headings.names_codes(observed.name)
    is_id_like = are_id_like(list(observed.categories)) and not holds_codes
    # A measurement has common values and rare ones, where patients come alike often.
    is_even = observed.counts.max() <= _MOST_OVER_USUAL * np.median(observed.counts)
    is_telling = is_id_like or _is_in_runs(observed)
    if not (are_equally_large(codes) or (is_even and is_telling)):
        return None
    text = (
        f"{quoted(observed.name)} has {len(observed.levels)} values in {len(codes)} "
        "rows, and repeats as a patient's id would. Does it name the patients?"
    )
    return question(
        observed.name,
        text,
        observed.says("Yes: keep each patient's rows together", role="group"),
        observed.says("No, but leave it out", role="ignore"),
        observed.says("No, it is a measurement: use it", role="feature"),
    )


def _is_in_runs(observed: Observed) -> bool:
    """Tell a column whose equal values stand together, as a patient's visits do."""
    steps = np.diff(observed.known)
    n_runs = np.count_nonzero(steps) + 1
    if n_runs > 1.05 * len(observed.levels):
        return False
    # So do those of a table that is sorted by age.
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    is_like_an_age = observed.is_number and 1 < observed.levels[0] < 100
    return not (is_sorted and is_like_an_age)


def as_follow_up(
    observed: Observed, labels: Ints, horizon: float | None
) -> Question | None:
    """Ask about a time that may be known only after the outcome.

    `horizon` is the request's.
    """
    name = observed.name
    if not observed.is_number or len(observed.levels) < _FEWEST_TIMES:
        return None
    if not headings.names_follow_up(name):
        is_duration = headings.names_duration(name) and observed.levels[0] >= 0
        if not (is_duration and _tells_a_class(observed.values, labels)):
            return None
    text = (
        f"{quoted(name)} may be a time of follow-up. That is known only after the "
        "outcome, and would flatter the model. When is it known?"
    )
    unit = unit_of(observed.column)
    horizon = horizon or usual_horizons(observed.known, unit)[0]
    risk = f"It is the follow-up: predict the risk {by_horizon(horizon, unit)}"
    return question(
        name,
        text,
        choice(risk, time_column=name, horizon=horizon),
        observed.says("Only afterwards: leave it out", role="ignore"),
        observed.says("At the time of the prediction: use it", role="feature"),
    )


def _tells_a_class(values: Floats, labels: Ints) -> bool:
    is_known = np.isfinite(values)
    for code in np.unique(labels):
        inside = values[is_known & (labels == code)]
        outside = values[is_known & (labels != code)]
        is_enough = min(len(inside), len(outside)) >= _FEWEST_TIMES
        if is_enough and abs(rank_area(inside, outside) - 0.5) >= _TELLING_AUROC - 0.5:
            return True
    return False
