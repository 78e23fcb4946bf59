"""Finds the fields of training records that are no measurements, and those that give the label away."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from protolvq.dataset.cells import Cell, as_number, category_key, holds_numbers, is_gap
from protolvq.dataset.ids import names_patients
from protolvq.dataset.leaks import column_warnings, repeat_warnings
from protolvq.dataset.objects import Dataset, as_text, numbered
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.headers import names_an_id_column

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
    """Whether texts are long, or so varied that a new object would often bring a new one."""
    filled, once = counts.total(), sum(count == 1 for count in counts.values())
    words = sum((text.count(" ") + 1) * count for text, count in counts.items()) / filled
    is_varied = once > 0.3 * filled and (len(counts) >= 8 or words >= 3)
    return is_varied or (words >= 4 and len(counts) > 20) or words >= 10


def _objection(name: str, column: Sequence[Cell]) -> str | None:
    """Say what a field is, where it is no measurement."""
    filled = [cell for cell in column if not is_gap(cell)]
    spellings, counts = Counter(filled), Counter[str]()
    for cell, count in spellings.items():
        counts[category_key(cell)] += count
    if not counts:
        return "empty"
    if sum(count for cell, count in spellings.items() if _DATE.fullmatch(as_text(cell).strip())) >= 0.8 * len(filled):
        return "dates"
    if len(counts) == 1 and len(filled) == len(column):
        return "constant"
    is_numeric = holds_numbers(spellings)
    numbers = np.array([as_number(cell) for cell in filled] if is_numeric else [], np.float64)
    is_whole = bool((numbers == np.round(numbers)).all())
    if (names_an_id_column(name) or names_patients(name)) and is_whole and len(counts) > max(10, len(column) / 10):
        return "ids" if len(counts) == len(filled) else "ids that repeat; if they are patients, name it in group_column"
    if len(numbers) == len(column) >= _FEWEST_OBJECTS and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        return "row numbers"
    return "free text or ids" if not is_numeric and _is_free_text(counts) else None


def leave_out(objects: Dataset, reasons: dict[str, str]) -> None:
    """Drop fields in place, and name each with its reason in a warning and in the reading."""
    if not reasons:
        return
    names = objects.columns or []
    notes = [f"{quoted(name)} ({reason})" for name, reason in reasons.items()]
    shown = ", ".join(notes[:40]) + (f" and {len(notes) - 40} more" if len(notes) > 40 else "")
    kept = [j for j, name in enumerate(names) if name not in reasons]
    if not kept:
        raise InvalidInputError(
            f"{objects.kind}: no field can be used: {shown}. Send fields of numbers or categories; turn dates into "
            "ages or durations."
        )
    objects.values, objects.columns = objects.values[:, kept], [names[j] for j in kept]
    objects.reading.left_out += [f"the field {note}" for note in notes]
    objects.reading.value_columns = objects.columns
    objects.warnings.append(f"These fields of {objects.kind} were left out: {shown}.")


def keep_measurements(objects: Dataset) -> None:
    """Leave out dates, free text, ids and constant fields, in place. No label is looked at."""
    found = {name: _objection(name, cells) for name, cells in zip(objects.columns or (), objects.values.T, strict=True)}
    # Fields without names are matched by position, so harmless ones keep their place.
    harmless = (None, "empty", "constant") if objects.columns == numbered(len(found)) else (None,)
    leave_out(objects, {name: str(reason) for name, reason in found.items() if reason not in harmless})


def _gives_away(keys: list[str], labels: np.ndarray) -> bool:
    """Whether a few values mark out some class, with hardly an exception."""
    values, codes = np.unique(keys, return_inverse=True)
    if not 1 < len(values) <= min(len(keys) / 5, max(12, 2 * labels.max() + 2)):
        return False
    table = np.zeros((len(values), labels.max() + 1))
    np.add.at(table, (codes, labels), 1)
    exceptions = np.minimum(table, table.sum(axis=1, keepdims=True) - table).sum(axis=0)
    smaller_side = np.minimum(table.sum(axis=0), len(keys) - table.sum(axis=0))
    return bool(((smaller_side >= 5) & (exceptions <= 0.02 * smaller_side)).any())


def label_copies(objects: Dataset, labels: Sequence[str]) -> list[str]:
    """Name the fields that restate the label, or that are filled in for one class only, as a tumour's stage is."""
    codes, copies = np.unique(labels, return_inverse=True)[1], []
    for name, column in zip(objects.columns or (), objects.values.T, strict=True):
        keys = {cell: "" if is_gap(cell) else category_key(cell)[:100] for cell in set(column)}
        values = [keys[cell] for cell in column]
        if _gives_away(values, codes) or _gives_away([value and "filled" for value in values], codes):
            copies.append(name)
    return copies


def field_warnings(objects: Dataset, text: Mapping[str, list[str]]) -> list[str]:
    """Warn of fields that give the label away, look like ids or dates, or hold a code for a missing value."""
    labels, grouped = text["label"], "group" in text
    copies = label_copies(objects, labels)
    columns = dict(zip(objects.columns or (), objects.values.T.tolist(), strict=True))
    others = {name: cells for name, cells in columns.items() if name not in copies}
    numeric = [name for name, cells in others.items() if holds_numbers(cells)]
    numbers = np.array([[as_number(cell) for cell in others[name]] for name in numeric], np.float64).T
    warnings = column_warnings(numbers, numeric, labels, grouped=grouped)
    if not grouped:
        warnings += repeat_warnings({name: cells for name, cells in others.items() if names_patients(name)}, labels)
    if copies:
        warnings.append(
            f"The field {listing(copies)} gives away the label, like a copy of it. Unless it is known before the "
            "diagnosis, leave it out: the figures would not hold for new patients."
        )
    return list(dict.fromkeys(warnings))
