"""Refuses training values that a column's entry rules out."""

from collections.abc import Mapping

import numpy as np

from protolvq.dataset.decoding import Unlisted
from protolvq.dataset.dictionary import Column
from protolvq.dataset.objects import Dataset
from protolvq.dataset.values import name_of
from protolvq.errors import (
    InvalidInputError,
    Question,
    choice,
    listing,
    question,
    quoted,
)
from protolvq.screening.column_types import ReadColumn
from protolvq.screening.observed import Observed, as_missing, in_words
from protolvq.screening.type_questions import MOST_CODES


def refuse_unlisted(read: ReadColumn, table: Dataset) -> None:
    """Refuse more unlisted categories than could be codes for a gap."""
    unlisted = {value.text for value in read.decoded if isinstance(value, Unlisted)}
    if len(unlisted) > MOST_CODES:
        raise InvalidInputError(
            f"{table.kind}: {quoted(read.observed.name)} holds "
            f"{listing(sorted(unlisted))}, which its dictionary does not list. Add "
            "them to its values."
        )


def impossible_values(
    observed: Observed, table: Dataset, own: Column, with_gaps: Mapping[str, object]
) -> Question | None:
    """Refuse values outside a column's bounds. A few of them may be codes.

    `own` is the sender's own entry, and `with_gaps` what a table with gaps needs.
    """
    column = observed.column
    low = -np.inf if column.minimum is None else column.minimum
    high = np.inf if column.maximum is None else column.maximum
    # Single precision must not put a bound's own value beyond it.
    slack = 1e-7 * np.abs(observed.values) if table.values.dtype == np.float32 else 0
    is_outside = (observed.values + slack < low) | (observed.values - slack > high)
    if not is_outside.any():
        return None
    row = int(is_outside.argmax())
    text = (
        f"In row {name_of(table.ids, row)}, {quoted(observed.name)} is "
        f"{observed.values[row]:g}, but its dictionary allows only {column.bounds()}. "
        "Correct the value, or the dictionary."
    )
    outside = np.unique(observed.values[is_outside]).tolist()
    choices = []
    if len(outside) <= MOST_CODES:
        as_gaps = observed.entry(missing=as_missing(outside))
        unknown = f"Take {in_words(outside)} as unknown"
        choices.append(choice(unknown, dictionary=[as_gaps], **with_gaps))
    # REDCap lets a person enter a value beyond its limits.
    if own.minimum is None and own.maximum is None and not own.values:
        wider = {"minimum": outside[0]} if outside[0] < low else {}
        wider |= {"maximum": outside[-1]} if outside[-1] > high else {}
        choices.append(observed.says("Such values are possible", **wider))
    if not choices:
        raise InvalidInputError(f"{table.kind}: {text}")
    return question(observed.name, text, *choices)
