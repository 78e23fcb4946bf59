"""Uncertain labels and weights, as what each object counts for each class.

Votes come in one of three forms: a column for each rater, which holds the class that
they chose; a column for each class, which holds its votes; or the request's own.
"""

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
from protolvq.dataset.objects import Dataset, Votes
from protolvq.errors import InvalidInputError, listing, quoted

VOTES = "vote"
"""The role of a request's own votes, which travel as JSON text."""
COLUMN = "label:"
"""With a column's name after it, the role of each of several columns of labels."""

_RATER_NAME = re.compile(
    r"(?i)rater|reader|observer|patholog|radiolog|expert|judge|reviewer|annotator"
    r"|doctor|^(dr|r)[ _.]?\d"
)
_UNSIGNED_NUMBER = re.compile(r"[\d.,]+(e-?\d+)?", re.I)
# A vote or a weight must be below this.
_AMOUNT_LIMIT = 1e30
# A weight of at most this share of the largest is refused, as 0 is.
_NEGLIGIBLE_WEIGHT = 1e-9

_Columns = Mapping[str, list[str]]


def with_votes(objects: Dataset, positive_class: str | None = None) -> Dataset:
    """Read the roles that hold votes, and label each object with its leading class."""
    ids = objects.names
    text = {}
    columns = {}
    for role, cells in objects.text.items():
        if role.startswith(COLUMN):
            columns[role.removeprefix(COLUMN)] = cells
        else:
            text[role] = cells

    if columns and _are_raters(columns, positive_class):
        votes = _votes_of_raters(columns)
        origin = f"one column for each rater: {listing(columns)}"
    elif columns:
        votes = _votes_by_class(columns, ids)
        origin = f"one column for each class: {listing(columns)}"
    elif VOTES in text:
        votes = _votes_from_json(text.pop(VOTES), ids)
        origin = "the request's own"
    else:
        return objects

    _check_all_have_votes(votes, ids)
    text["label"] = _leading_classes(votes)
    return replace(objects, text=text, votes=votes).with_notes(votes=origin)


def _are_raters(columns: _Columns, positive_class: str | None) -> bool:
    """Tell whether the columns are raters, rather than classes.

    Columns of numbers can be either, since raters may write their classes as 0 and 1.
    """
    cells = {cell for column in columns.values() for cell in column if not is_gap(cell)}
    if not all(map(_UNSIGNED_NUMBER.fullmatch, cells)):
        return True
    has_fractions = not all(map(str.isdecimal, cells))
    if positive_class in columns or has_fractions:
        return False
    if positive_class in cells or all(map(_RATER_NAME.search, columns)):
        return True
    if not cells <= {"0", "1"}:
        return False
    # Columns of classes would have equally many ones in every row.
    rows = zip(*columns.values(), strict=True)
    return len({row.count("1") for row in rows}) > 1


def _votes_of_raters(columns: _Columns) -> list[Votes]:
    votes = []
    for row in zip(*columns.values(), strict=True):
        counts = Counter(name for name in row if not is_gap(name))
        votes.append({name: float(count) for name, count in counts.items()})
    return votes


def _votes_by_class(columns: _Columns, ids: Sequence[str]) -> list[Votes]:
    votes = []
    rows = zip(*columns.values(), strict=True)
    for object_id, row in zip(ids, rows, strict=True):
        cells = ["0" if is_gap(cell) else cell for cell in row]
        amounts = [_amount(cell, object_id, "labels") for cell in cells]
        votes.append(dict(zip(columns, amounts, strict=True)))
    return votes


def _votes_from_json(entries: Sequence[str], ids: Sequence[str]) -> list[Votes]:
    votes = []
    for object_id, entry in zip(ids, entries, strict=True):
        cells = json.loads(entry).items()
        votes.append({name: _amount(cell, object_id, "labels") for name, cell in cells})
    return votes


def _amount(cell: object, object_id: str, field: str) -> float:
    """Read a vote or a weight, which may have a decimal comma."""
    with_point = cell.replace(",", ".") if isinstance(cell, str) else cell
    value = as_number(cast(Cell, with_point))
    if value is None or not 0 <= value < _AMOUNT_LIMIT:
        raise InvalidInputError(
            f"{field}: {quoted(cell)}, for {quoted(object_id)}, is not a number of 0 "
            "or more."
        )
    return value


def _check_all_have_votes(votes: Sequence[Votes], ids: Sequence[str]) -> None:
    by_object = zip(ids, votes, strict=True)
    lacking = [object_id for object_id, tally in by_object if not sum(tally.values())]
    if lacking:
        raise InvalidInputError(
            f"labels: there is no vote for {listing(lacking)}. Fill them in, or leave "
            "those objects out."
        )


def _leading_classes(votes: Sequence[Votes]) -> list[str]:
    """Give each object's class with the most votes.

    A tie goes to the class that has fewer objects so far, so that none is left without.
    """
    class_sizes = Counter[str]()
    labels = []
    for tally in votes:
        most_votes = max(tally.values())
        tied = [name for name in sorted(tally) if tally[name] == most_votes]
        label = min(tied, key=lambda name: class_sizes[name])
        labels.append(label)
        class_sizes[label] += 1
    return labels


def masses(objects: Dataset, classes: Sequence[str]) -> Floats | None:
    """Give objects x classes: each class's share of the votes, times the weight.

    Weights are scaled to a mean of 1. The result is None where labels are certain and
    no weights were given.
    """
    has_weights = "weight" in objects.text
    if not has_weights and all(map(_is_unanimous, objects.votes or ())):
        return None
    votes = objects.votes or [{label: 1.0} for label in objects.text["label"]]
    table = _vote_shares(votes, classes)
    if has_weights:
        weights = _weights(objects)
        table *= weights[:, None] / weights.mean()
    return table


def _is_unanimous(tally: Votes) -> bool:
    return sum(count != 0 for count in tally.values()) == 1


def _vote_shares(votes: Sequence[Votes], classes: Sequence[str]) -> Floats:
    """Give objects x classes, where each row adds up to 1."""
    voted = sorted({name for tally in votes for name in tally if tally[name]})
    code_of = dict(zip(voted, encode_as(voted, classes, "labels"), strict=True))
    shares = np.zeros((len(votes), len(classes)))
    for row, tally in zip(shares, votes, strict=True):
        total = sum(tally.values())
        for name, count in tally.items():
            if count:
                row[code_of[name]] += count / total
    return shares


def _weights(objects: Dataset) -> Floats:
    ids = objects.names
    by_object = zip(objects.text["weight"], ids, strict=True)
    weights = np.array([_amount(cell, name, "weights") for cell, name in by_object])
    lightest = weights.min()
    if lightest <= _NEGLIGIBLE_WEIGHT * weights.max():
        object_id = ids[int(weights.argmin())]
        raise InvalidInputError(
            f"weights: {quoted(object_id)} has the weight {lightest:g}. Leave out the "
            "objects that do not count."
        )
    return weights
