"""Settles the labels of a request: what their codes mean, and which are unknown."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset import labels
from protolvq.dataset.cells import plain_number
from protolvq.dataset.decoding import class_names, value_key
from protolvq.dataset.dictionary import Column, Value, values_as_text
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import counted
from protolvq.errors import (
    Choice,
    InvalidInputError,
    Question,
    choice,
    listing,
    question,
)
from protolvq.screening.gap_codes import codes_above, codes_below
from protolvq.screening.observed import as_missing

OWN_LABELS = "labels"
"""What a dictionary calls the labels that stand in the request itself."""


def with_meanings(objects: Dataset, columns: Mapping[str, Column]) -> Dataset:
    """Spell labels, groups and sites as their entries say. `columns` is by role."""
    text = dict(objects.text)
    for role, column in columns.items():
        if role in text and (column.values or column.missing):
            text[role] = class_names(text[role], column)
    return replace(objects, text=text)


def without_labels(
    objects: Dataset, names: Collection[str], *, square: bool
) -> Dataset:
    """Leave out, and count, the objects that have one of these labels.

    With `square`, the columns are the objects too.
    """
    is_dropped = [label in names for label in objects.text["label"]]
    kept = [row for row, dropped in enumerate(is_dropped) if not dropped]
    if len(kept) == len(is_dropped):
        return objects
    if not kept:
        raise InvalidInputError(
            "labels: no object has one. Check the column of labels."
        )
    if square and objects.columns:
        dropped_ids = set(np.array(objects.names, object)[is_dropped])
        objects = objects.without_columns(dropped_ids)
    elif square and objects.values.shape[1] == len(is_dropped):
        objects = replace(objects, values=objects.values[:, kept])

    # Objects without ids keep the numbers of their rows.
    if objects.ids is None:
        objects = replace(objects, positions=objects.names)
    labelled = objects.subset(kept)
    note = f"{counted(len(is_dropped) - len(kept), 'object')} without a label"
    return labelled.with_notes([f"Left out {note}."], left_out=[note])


def unlabelled_question(
    objects: Dataset,
    missing: Collection[str],
    columns: Sequence[Column] = (),
    *,
    is_listed: bool = True,
) -> Question:
    """Ask what to do with objects whose labels are `missing`.

    In training, `columns` are the labels' entries. A word can then be made a class,
    unless the sender has listed them all.
    """
    cells = objects.text["label"]
    by_object = zip(objects.names, cells, strict=True)
    lacking = [name for name, label in by_object if label in missing]
    text = f"The labels are missing (empty, NA or the like) for {listing(lacking)}."
    choices = [labels.skipping()]
    words = sorted(name for name in missing if labels.may_be_a_class(name))
    if words:
        text += f" {listing(words)} counts as missing."
    if words and not is_listed:
        classes = set(cells) - set(missing) | set(words)
        choices.append(_as_classes(words, classes, columns))
    return question(columns[0].name if columns else None, text, *choices)


def _as_classes(
    words: Sequence[str], classes: Collection[str], columns: Sequence[Column]
) -> Choice:
    value_of = {value.name: value for value in columns[0].values}
    values = values_as_text(value_of.get(name, Value(name)) for name in sorted(classes))
    entries = [{"name": column.name, "values": values} for column in columns]
    return choice(f"{listing(words)} is a class", dictionary=entries)


def two_spellings_question(cells: Sequence[str], column: Column) -> Question | None:
    """Ask about labels that are yes and no in some rows, and 1 and 0 in others."""
    keys = {value_key(cell) for cell in set(cells)}
    has_both = keys & {"0", "1"} and keys & {"no", "yes"}
    if column.values or not has_both or not keys <= {"0", "1", "no", "yes"}:
        return None
    text = f"The labels are {listing(sorted(set(cells)))}. Are those two classes?"
    entry = {"name": column.name, "values": "0=no|1=yes"}
    return question(
        column.name, text, choice("1 is yes, and 0 is no", dictionary=[entry])
    )


def doubtful_classes(cells: Sequence[str], listed: Collection[str]) -> list[str]:
    """Find labels that may only say that the class is not known, as 99 beside 0 and 1.

    Where the sender has `listed` the classes, those are all other labels.
    """
    counts = Counter(cells)
    if listed:
        return sorted(counts.keys() - set(listed))
    return sorted({*labels.perhaps_missing(counts), *_numeric_codes(counts)})


def _numeric_codes(counts: Counter[str]) -> list[str]:
    name_of = {plain_number(name): name for name in counts}
    numbers = sorted(number for number in name_of if number is not None)
    if len(counts) <= 2 or not numbers:
        return []
    if len(numbers) < len(counts):
        # A code may also stand among classes that are words.
        is_among_words = len(counts) - len(numbers) >= 2
        codes = [number for number in numbers if labels.is_usual_code(number)]
        return [name_of[code] for code in codes] if is_among_words else []
    levels = np.array(numbers)
    sizes = np.array([counts[name_of[number]] for number in numbers])
    above = codes_above(levels, sizes)
    n_left = len(levels) - len(above)
    # A negative class is a code, unless it continues the others as -1 does 0 and 1.
    below = [level for level in levels[:1].tolist() if level < min(0, levels[1]) - 1]
    if n_left - len(below) < 2:
        below = []
    codes = [*(codes_below(levels[:n_left], sizes[:n_left]) or below), *above]
    return [name_of[code] for code in codes]


def doubtful_question(
    cells: Sequence[str],
    doubtful: Sequence[str],
    columns: Sequence[Column],
    *,
    is_listed: bool,
) -> Question:
    """Ask whether some labels are classes. `is_listed` says the sender gave all."""
    column = columns[0]
    n_doubtful = sum(cell in doubtful for cell in cells)
    others = sorted(set(cells) - set(doubtful))
    text = (
        f"The labels are {listing(others)}, and {listing(doubtful)} for "
        f"{counted(n_doubtful, 'object')}. Is that a class, or does it mean unknown?"
    )
    code_of = {value.name: value.code for value in column.values}
    codes = as_missing(code_of.get(name, name) for name in doubtful)
    entries = [{"name": entry.name, "missing": codes} for entry in columns]
    unknown = f"{listing(doubtful)} means unknown: leave those objects out"
    choices = [choice(unknown, dictionary=entries, unlabelled="skip")]
    if is_listed:
        text += " If it is a class, add it to the dictionary's values."
    else:
        choices.append(_as_classes(doubtful, set(cells), columns))
    return question(column.name, text, *choices)
