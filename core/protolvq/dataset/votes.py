"""Uncertain labels and weights, as what each object counts for each class."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.cells import Cell, as_number, is_gap
from protolvq.dataset.labels import encode_as
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError, listing, quoted

VOTES, COLUMN = "vote", "label:"
"""The roles of a request's own votes, which travel as JSON text, and of each of several columns of labels."""
_RATER = re.compile(
    r"(?i)rater|reader|observer|patholog|radiolog|expert|judge|reviewer|annotator|doctor|^(dr|r)[ _.]?\d"
)


def _amount(cell: object, name: str, field: str) -> float:
    value = as_number(
        cell.replace(",", ".") if isinstance(cell, str) else cast(Cell, cell)
    )
    if value is None or not 0 <= value < 1e30:
        raise InvalidInputError(
            f"{field}: {quoted(cell)}, for {quoted(name)}, is not a number of 0 or more."
        )
    return value


def _are_raters(columns: Mapping[str, list[str]], positive_class: str | None) -> bool:
    """Columns of numbers may be raters who write 0 and 1, or classes."""
    cells = {cell for column in columns.values() for cell in column if not is_gap(cell)}
    if not all(re.fullmatch(r"[\d.,]+(e-?\d+)?", cell, re.I) for cell in cells):
        return True
    if positive_class in columns or not all(map(str.isdecimal, cells)):
        return False
    if positive_class in cells or all(map(_RATER.search, columns)):
        return True
    return (
        cells <= {"0", "1"}
        and len({row.count("1") for row in zip(*columns.values(), strict=True)}) > 1
    )


def with_votes(objects: Dataset, positive_class: str | None = None) -> Dataset:
    """Read the roles that hold votes, and make each object's leading class its label."""
    text, ids = dict(objects.text), objects.names
    columns = {
        role.removeprefix(COLUMN): text.pop(role)
        for role in list(text)
        if role.startswith(COLUMN)
    }
    rows = list(zip(*columns.values(), strict=True))
    if columns and _are_raters(columns, positive_class):
        votes = [
            {
                name: float(count)
                for name, count in Counter(row).items()
                if not is_gap(name)
            }
            for row in rows
        ]
        source = f"one column for each rater: {listing(columns)}"
    elif columns:
        votes = [
            {
                name: _amount("0" if is_gap(cell) else cell, owner, "labels")
                for name, cell in zip(columns, row, strict=True)
            }
            for owner, row in zip(ids, rows, strict=True)
        ]
        source = f"one column for each class: {listing(columns)}"
    elif VOTES in text:
        votes = [
            {
                name: _amount(cell, owner, "labels")
                for name, cell in json.loads(entry).items()
            }
            for owner, entry in zip(ids, text.pop(VOTES), strict=True)
        ]
        source = "the request's own"
    else:
        return objects
    if empty := [
        name for name, each in zip(ids, votes, strict=True) if not sum(each.values())
    ]:
        raise InvalidInputError(
            f"labels: there is no vote for {listing(empty)}. Fill them in, or leave those objects out."
        )
    # A tie goes to the class that has fewer objects so far, so that none is left without.
    sizes, text["label"] = Counter[str](), []
    for each in votes:
        text["label"].append(
            label := max(sorted(each), key=lambda name: (each[name], -sizes[name]))
        )
        sizes[label] += 1
    return replace(objects, text=text, votes=votes).noting(votes=source)


def masses(objects: Dataset, classes: Sequence[str]) -> Floats | None:
    """Give objects x classes votes times weights, or None where labels are certain and no weights were given."""
    if "weight" not in objects.text and all(
        np.count_nonzero([*each.values()]) == 1 for each in objects.votes or ()
    ):
        return None
    votes = objects.votes or [{label: 1.0} for label in objects.text["label"]]
    names = sorted({name for each in votes for name in each if each[name]})
    code_of = dict(zip(names, encode_as(names, classes, "labels"), strict=True))
    table = np.zeros((len(votes), len(classes)))
    for row, each in zip(table, votes, strict=True):
        for name in (name for name in each if each[name]):
            row[code_of[name]] += each[name] / sum(each.values())
    if "weight" in objects.text:
        weights = np.array(
            [
                _amount(*pair, "weights")
                for pair in zip(objects.text["weight"], objects.names, strict=True)
            ]
        )
        if (lightest := weights.min()) <= 1e-9 * weights.max():
            name = objects.names[int(weights.argmin())]
            raise InvalidInputError(
                f"weights: {quoted(name)} has the weight {lightest:g}. Leave out the objects that do not count."
            )
        table *= weights[:, None] / weights.mean()
    return table
