"""Uncertain labels and weights, as what each object counts for each class.

Votes come in one of three forms: a column for each rater, which holds the class that
they chose; a column for each class, which holds its votes; or the request's own.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, cast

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

Voting = Literal["raters", "classes"]
"""What several columns of labels stand for."""

# A vote or a weight must be below this.
_AMOUNT_LIMIT = 1e30
# A weight of at most this share of the largest is refused, as 0 is.
_NEGLIGIBLE_WEIGHT = 1e-9

_Columns = Mapping[str, list[str]]


def label_columns(objects: Dataset) -> dict[str, list[str]]:
    """Give the columns of labels by name, where there are several."""
    return {
        role.removeprefix(COLUMN): cells
        for role, cells in objects.text.items()
        if role.startswith(COLUMN)
    }


def with_votes(objects: Dataset, voting: Voting | None) -> Dataset:
    """Read the roles that hold votes, and label each object with its leading class.

    An object without any vote gets an empty label.
    """
    ids = objects.names
    columns = label_columns(objects)
    text = {
        role: cells
        for role, cells in objects.text.items()
        if not role.startswith(COLUMN)
    }
    if columns and voting == "raters":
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

    text["label"] = _leading_classes(votes)
    return replace(objects, text=text, votes=votes).with_notes(votes=origin)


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
        cells = json.loads(entry or "{}").items()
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


def _leading_classes(votes: Sequence[Votes]) -> list[str]:
    """Give each object's class with the most votes.

    A tie goes to the class that has fewer objects so far, so that none is left without.
    """
    class_sizes = Counter[str]()
    labels = []
    for tally in votes:
        most_votes = max(tally.values(), default=0)
        if not most_votes:
            labels.append("")
            continue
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
