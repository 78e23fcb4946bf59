"""Reads a training column of vectors, as `column_types.py` reads one of cells."""

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.dictionary import Column
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, Question, question, quoted
from protolvq.screening import column_types
from protolvq.screening.observed import Observed
from protolvq.screening.type_questions import looks_coded


def read_numbers(stated: Column, numbers: Floats) -> Observed:
    """Read a column of vectors, in which the usual signs for a gap are NaN already."""
    values: Floats = MissingCodes(stated.missing).as_nan(numbers).astype(np.float64)
    column = column_types.with_usual_gaps(stated)
    has_gap_signs = column.usual_gaps and bool(np.isnan(numbers).any())
    column = column_types.without_clashes(column, ())
    column = column_types.with_unknown_as_gap(column)
    if column_types.stated_type(column) == "category":
        column = _bounded_by_codes(column, values)
    column = column.updated(type="number")
    values = MissingCodes(column.missing).as_nan(values)
    levels = np.unique(values[np.isfinite(values)])
    if not column.values and len(levels) <= 2:
        keys = [as_text(level) for level in levels.tolist()]
        column = column_types.with_two_codes(column, keys)
    is_complete = column_types.lists_all_codes(stated)
    return Observed(
        column, values, has_gap_signs=has_gap_signs, lists_all_codes=is_complete
    )


def _bounded_by_codes(column: Column, values: Floats) -> Column:
    """Bound a column of categories among vectors by its codes."""
    codes = MissingCodes([value.code for value in column.values]).numbers
    codes -= MissingCodes(column.missing).numbers
    known = values[np.isfinite(values)]
    levels = sorted(codes) or np.unique(known).tolist()
    if not levels or column.minimum is not None or column.maximum is not None:
        return column
    return column.updated(minimum=levels[0], maximum=levels[-1])


def codes_question(stated: Column, own: Column, observed: Observed) -> Question | None:
    """Ask about codes among vectors. Only two categories can pass for numbers.

    `own` is the part of what is `stated` that comes from the sender.
    """
    if len(observed.levels) <= 2:
        return None
    is_category = stated.type == "category"
    is_open = column_types.stated_type(stated) is None
    if not is_category and not (is_open and looks_coded(observed)):
        return None
    text = (
        f"{quoted(observed.name)} {'holds' if is_category else 'may hold'} codes, and "
        "vectors hold only amounts. To use it as a category, send the table as records."
    )
    choices = []
    if stated.role is None:
        choices.append(observed.says("They are codes: leave it out", role="ignore"))
    if own.type is None:
        amounts = "They are amounts, or grades in order"
        choices.append(observed.says(amounts, type="number", usual_gaps=True))
    if not choices:
        raise InvalidInputError(f"dictionary: {text}")
    return question(observed.name, text, *choices)
