"""Finds fields of training records that are no measurements, or give the label away."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from protolvq.dataset.cells import Cell, as_number, category_key, holds_numbers, is_gap
from protolvq.dataset.ids import holds_peoples_names, names_patients
from protolvq.dataset.objects import Dataset, as_text, numbered
from protolvq.errors import quoted
from protolvq.io.headers import names_an_id_column
from protolvq.kinds.records.schema import Schema
from protolvq.screening.leaks import leaking_columns, leave_out, separation_warnings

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
_FEWEST_OBJECTS = 20


def _is_free_text(counts: Counter[str]) -> bool:
    """Whether texts are long, or so varied that new objects would often bring more."""
    filled = counts.total()
    once = sum(count == 1 for count in counts.values())
    n_words = sum((text.count(" ") + 1) * count for text, count in counts.items())
    words = n_words / filled
    is_varied = once > 0.3 * filled and (len(counts) >= 8 or words >= 3)
    return is_varied or (words >= 4 and len(counts) > 20) or words >= 10


def _objection(name: str, column: Sequence[Cell]) -> str | None:
    """Say what a field is, where it is no measurement."""
    filled = [cell for cell in column if not is_gap(cell)]
    spellings = Counter(filled)
    counts = Counter[str]()
    for cell, count in spellings.items():
        counts[category_key(cell)] += count
    if not counts:
        return "empty"
    n_dates = sum(
        count
        for cell, count in spellings.items()
        if _DATE.fullmatch(as_text(cell).strip())
    )
    if n_dates >= 0.8 * len(filled):
        return "dates"
    if len(counts) == 1 and len(filled) == len(column):
        return "constant"
    if holds_peoples_names(name, column):
        return "people's names"
    is_numeric = holds_numbers(spellings)
    numbers = np.array(
        [as_number(cell) for cell in filled] if is_numeric else [], np.float64
    )
    is_whole = bool((numbers == np.round(numbers)).all())
    if (
        (names_an_id_column(name) or names_patients(name))
        and is_whole
        and len(counts) > max(10, len(column) / 10)
    ):
        return "ids"
    if (
        len(numbers) == len(column) >= _FEWEST_OBJECTS
        and numbers[0] in (0, 1)
        and (np.diff(numbers) == 1).all()
    ):
        return "row numbers"
    return "free text or ids" if not is_numeric and _is_free_text(counts) else None


def _measurements(objects: Dataset) -> Dataset:
    """Leave out dates, free text, ids and constant fields. No label is looked at."""
    found = {
        name: _objection(name, cells)
        for name, cells in zip(objects.columns or (), objects.values.T, strict=True)
    }
    # Fields without names are matched by position, so harmless ones keep their place.
    is_nameless = objects.columns == numbered(len(found))
    harmless = (None, "empty", "constant") if is_nameless else (None,)
    # A field that was asked for by name stays if it holds numbers. Text of that sort
    # could not be compared.
    asked = {
        name
        for name, cells in zip(found, objects.values.T, strict=True)
        if name in (objects.picked or ()) and holds_numbers(cells)
    }
    reasons = {
        name: str(reason) for name, reason in found.items() if reason not in harmless
    }
    left_out = {
        name: reason
        for name, reason in reasons.items()
        if name not in asked or reason in ("empty", "constant")
    }
    return leave_out(objects, left_out)


def screened(objects: Dataset, labels: Sequence[str]) -> Dataset:
    """Leave out the fields that are no measurements, or that would flatter a model.

    Warnings say which values count as missing.
    """
    objects = _measurements(objects)
    schema = Schema.of(objects)
    rows = schema.rows(objects, strict=False)
    categories = [j for j, known in enumerate(schema.categories) if known is not None]
    reasons = {}
    if not objects.picked:
        reasons = leaking_columns(rows, schema.names, labels, categories)
    kept = [j for j, name in enumerate(schema.names) if name not in reasons]
    warnings = separation_warnings(
        rows[:, kept], [schema.names[j] for j in kept], labels
    )
    warnings += [
        f"In {quoted(schema.names[j])}, {code:g} lies far from all other values, and "
        "was read as a code for a missing value. If it is a real value, name the field "
        "in feature_names."
        for j, code in schema.gap_codes
        if j in kept
    ]
    return leave_out(objects.with_notes(warnings), reasons)
