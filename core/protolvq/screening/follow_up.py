"""Reads times of follow-up, and settles which labels say what ended it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset import labels
from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.cells import GROUPED_BY_SPACES, GROUPING_SPACE, plain_number
from protolvq.dataset.decoding import CellReader
from protolvq.dataset.dictionary import Column
from protolvq.dataset.follow_up import FEWEST_AT_HORIZON, Endpoint, FollowUp, by_horizon
from protolvq.dataset.objects import Dataset, as_text
from protolvq.errors import (
    Choice,
    InvalidInputError,
    Question,
    choice,
    listing,
    question,
    quoted,
)
from protolvq.screening.gap_codes import codes_above
from protolvq.screening.headings import time_unit
from protolvq.screening.observed import as_missing

# Training needs so many events by the horizon, and so many patients who reach it.
FEWEST_FOR_TRAINING = 10
_LONGEST_TIME = 1e12
_MAY_GROUP_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
_GROUPED_TIME = re.compile(rf"{GROUPED_BY_SPACES}([.,]\d+)?")
# A label that can only say that nothing happened.
_NOTHING_HAPPENED = re.compile(
    r"censor(ed)?|alive|living|no[ _]?event|event[- _]?free|withdr(awn|ew)"
    r"|lost([ _]to[ _]follow[- _]?up)?|ltfu",
    re.I,
)
# In a column of such a name, a 1 may well mean that nothing happened.
_COUNTS_CENSORING = re.compile(r"cens|cnsr|zens|alive|living|surviv(ed|or)|free", re.I)
_USUAL_HORIZONS = {
    "days": (7, 30, 90, 180, 365, 730, 1096, 1826, 3652),
    "weeks": (4, 12, 26, 52, 104, 156, 260, 520),
    "months": (1, 3, 6, 12, 24, 36, 60, 120),
    "years": (1, 2, 3, 5, 10, 15, 20),
}
_MOST_HORIZONS_OFFERED = 3


def unit_of(column: Column | None) -> str | None:
    """Give the unit of a column of times: its entry's, or the one in its name."""
    if column is None:
        return None
    if column.unit:
        return time_unit(column.unit) or column.unit
    return time_unit(column.name)


def lacks_time(cells: Sequence[str], column: Column | None) -> Bools:
    """Mark the cells that hold a gap, or one of the column's codes for it."""
    entry = Column(name="times", missing=column.missing if column else ())
    reader = CellReader(entry.updated(type="number", usual_gaps=True))
    return np.array([value is None for value in reader.read_all(cells)], bool)


def with_times_or_unlabelled(objects: Dataset, column: Column | None) -> Dataset:
    """Take the label of each patient without a time, who is then left out too."""
    is_lacking = lacks_time(objects.text["time"], column)
    pairs = zip(objects.text["label"], is_lacking, strict=True)
    kept = ["" if lacks else label for label, lacks in pairs]
    return replace(objects, text={**objects.text, "label": kept})


def read_times(
    cells: Sequence[str], ids: Sequence[str], column: Column | None
) -> Floats:
    """Read how long each patient was followed, or refuse what is no such time."""
    is_lacking = lacks_time(cells, column)
    if is_lacking.any():
        lacking = [ids[row] for row in np.flatnonzero(is_lacking).tolist()]
        raise InvalidInputError(
            f"times: they are missing for {listing(lacking)}. Give how long each "
            "patient was followed, or leave those patients out."
        )
    texts = [cell.strip() for cell in cells]
    _check_no_thousands(texts)
    times = np.empty(len(texts))
    for row, text in enumerate(texts):
        time = _as_time(text)
        if time is None or not 0 <= time < _LONGEST_TIME:
            raise InvalidInputError(
                f"times: {quoted(text)}, for {quoted(ids[row])}, is "
                f"{'negative' if time and time < 0 else 'not a span of time'}. Give "
                "how long the patient was followed, as a number without its unit."
            )
        times[row] = time
    return times


def _as_time(text: str) -> float | None:
    if _GROUPED_TIME.fullmatch(text):
        text = re.sub(GROUPING_SPACE, "", text)
    return plain_number(text.replace(",", "."))


def _check_no_thousands(texts: Sequence[str]) -> None:
    """Refuse times such as 1,826 among 403 and 950, which may be two numbers."""
    marked = [text for text in texts if not text.isdecimal()]
    if not marked or not all(map(_MAY_GROUP_THOUSANDS.fullmatch, marked)):
        return
    longest_plain = max((float(text) for text in texts if text.isdecimal()), default=0)
    if "," in marked[0] or 100 <= longest_plain < 1000:
        raise InvalidInputError(
            f"times: in {quoted(marked[0])}, the mark may stand before decimals or "
            "between thousands. Write decimals with a point, and thousands without one."
        )


def code_question(times: Floats, column: Column) -> Question | None:
    """Ask about a time such as 9999, which stands far from all others."""
    if column.maximum is not None or column.missing:
        return None
    codes = codes_above(*np.unique(times, return_counts=True))
    if not codes:
        return None
    shown = listing(map(as_text, codes))
    unknown = {"name": column.name, "missing": as_missing(codes)}
    possible = {"name": column.name, "maximum": max(codes)}
    return question(
        column.name,
        f"{quoted(column.name)} has {shown}, far beyond its other times. Is that a "
        "time, or a code for unknown?",
        choice(
            f"{shown} means unknown: leave those patients out",
            dictionary=[unknown],
            unlabelled="skip",
        ),
        choice(f"{shown} is a time", dictionary=[possible]),
    )


def usual_horizons(times: Floats, unit: str | None) -> list[float]:
    """Suggest round horizons that half of the patients reach, the longest first."""
    median = float(np.median(times))
    usual = [each for each in _USUAL_HORIZONS.get(unit or "", ()) if each <= median]
    if usual:
        return [*usual[::-1][:_MOST_HORIZONS_OFFERED]]
    step = 10.0 ** np.floor(np.log10(median)) if median > 0 else 1
    return [float(f"{max(median // step, 1) * step:.1g}")]


def horizon_question(times: Floats, column: Column | None) -> Question:
    """Ask for the horizon, with some that the follow-up allows."""
    unit = unit_of(column)
    horizons = usual_horizons(times, unit)
    return question(
        None,
        "There are times of follow-up. By which time is the risk wanted? It may be any "
        "that enough patients reach.",
        *(
            choice(by_horizon(each, unit).capitalize(), horizon=each)
            for each in horizons
        ),
    )


def usual_event(names: Sequence[str], column: Column) -> str | None:
    """Give the label of the event, where two labels and their column leave no doubt."""
    name_of = {value.code: value.name for value in column.values}
    code_of = {name: code for code, name in name_of.items()}
    codes = [code_of.get(name, name) for name in names]
    place = labels.usual_positive(codes) if len(names) == 2 else None
    if place is None or _COUNTS_CENSORING.search(f"{column.name} {names[place]}"):
        return None
    return names[place]


def event_question(names: Sequence[str], column: Column) -> Question:
    """Ask which label is the event."""
    text = (
        f"What ended the follow-up is {listing(names)}. Which of those is the event, "
        "whose risk is wanted?"
    )
    # R's survival package writes 1 for censored and 2 for the event, and others do the
    # opposite.
    possible = [name for name in names if not _NOTHING_HAPPENED.fullmatch(name)]
    choices = [choice(name, positive_class=name) for name in possible or names]
    return question(column.name, text, *choices)


def censored_question(
    others: Sequence[str], censored: Sequence[str], column: Column
) -> Question | None:
    """Ask which of the `others` beside the event say that nothing happened.

    `censored` are those that the sender named. Any further one would compete.
    """
    plain = [name for name in others if _NOTHING_HAPPENED.fullmatch(name)]
    if len(others) < 2 or (censored and set(plain) <= set(censored)):
        return None
    text = (
        f"Beside the event, the follow-up ends with {listing(others)}. Which says that "
        "it only stopped? Any other competes: after it, the event cannot happen."
    )
    sure = [name for name in others if name in plain or name in censored]
    groups = [sure] if sure else [[name] for name in others]
    if list(others) not in groups:
        groups.append(list(others))
    return question(column.name, text, *(_as_censored(names) for names in groups))


def _as_censored(names: list[str]) -> Choice:
    return choice(listing(names), censored_class=names if len(names) > 1 else names[0])


def check_is_event(name: str) -> None:
    """Refuse a positive class that says that nothing happened."""
    if _NOTHING_HAPPENED.fullmatch(name):
        raise InvalidInputError(
            f"positive_class: with times it names the event, and {quoted(name)} says "
            "that none happened. Name the event, such as the death or the relapse."
        )


def check_horizon(follow_up: FollowUp, endpoint: Endpoint, *, training: bool) -> None:
    """Refuse a cohort that tells too little of the risk by the horizon."""
    field = "horizon" if training else "times"
    remedy = "Check that the times are in the unit of training."
    fewest_events = 1
    fewest_followed = FEWEST_AT_HORIZON if follow_up.is_lost.any() else 1
    if training:
        fewest_events = fewest_followed = FEWEST_FOR_TRAINING

    if follow_up.n_at_horizon < fewest_followed:
        if training:
            remedy = "Choose an earlier horizon, in the unit of the times."
        raise InvalidInputError(
            f"{field}: the risk {endpoint.when} lies beyond the follow-up. It needs at "
            f"least {fewest_followed} patients who reach that time without an event, "
            f"and there are {follow_up.n_at_horizon}. The longest time is "
            f"{follow_up.times.max():g}. {remedy}"
        )
    n_events = int(follow_up.has_event.sum())
    if n_events < fewest_events:
        if training:
            remedy = "Choose a later horizon, in the unit of the times."
        raise InvalidInputError(
            f"{field}: there are too few events {endpoint.when}: {n_events} of "
            f"{quoted(endpoint.event)}, and it needs at least {fewest_events}. {remedy}"
        )


def takes_times(objects: Dataset) -> bool:
    """Tell whether each object has one label and no weight, as times need."""
    return objects.votes is None and "weight" not in objects.text


def check_plain_labels(objects: Dataset) -> None:
    """Refuse votes and weights beside times."""
    if not takes_times(objects):
        raise InvalidInputError(
            "times: they go with one label for each patient, and with no votes or "
            "weights, since censoring already weights the patients. Leave those out."
        )
