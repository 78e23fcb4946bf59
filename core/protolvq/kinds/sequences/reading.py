"""Sequences and profiles from JSON, and new ones in the form of a model's own."""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.ids import near_match_hint
from protolvq.dataset.objects import Dataset, checked_names
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, LimitExceededError, listing
from protolvq.kinds.sequences.alleles import checked_profiles, checked_sequences
from protolvq.kinds.sequences.measures import MOST_EDITED_LETTERS, Hamming
from protolvq.kinds.sequences.spelling import spelled
from protolvq.measures.base import object_array

_KIND = "sequences"


def from_json(
    rows: Rows,
    ids: list[str] | None,
    columns: Sequence[object] | None,
    wanted: Wanted | None,
) -> Dataset:
    """Read strings, lists of alleles, or objects keyed by locus."""
    if not rows:
        raise InvalidInputError(
            "sequences: there are none. Send a string for each object."
        )
    if keyed := [row for row in rows if isinstance(row, dict)]:
        names = list(dict.fromkeys(name for row in keyed for name in row))
        if "sequence" in names or (len(names) == 1 and wanted is None):
            # A data frame with a column of sequences.
            rows = [
                row.get("sequence" if "sequence" in names else names[0])
                for row in keyed
            ]
        else:
            columns = (
                [name for name in wanted.names if name in set(names)] or names
                if wanted
                else names
            )
            rows = [
                [row.get(name) for name in columns] if isinstance(row, dict) else row
                for row in rows
            ]
    if len(profiles := [row for row in rows if isinstance(row, list)]) == len(rows):
        loci = checked_names(columns, len(profiles[0]), "columns", "loci")
        return Dataset(_KIND, checked_profiles(profiles, ids, loci), ids, loci)
    for position, row in enumerate(rows):
        if not isinstance(row, str | None):
            raise InvalidInputError(
                f"sequence {name_of(ids, position)} is not a string. Send all objects as strings, or all as lists "
                "of alleles."
            )
    return Dataset(
        _KIND, checked_sequences((str(row or "") for row in rows), ids), ids, None
    )


def check_editable(objects: Dataset) -> None:
    """Refuse sequences whose edit distance would take too long."""
    for row, text in enumerate(objects.values):
        if len(text) > MOST_EDITED_LETTERS:
            raise LimitExceededError(
                f"sequence {name_of(objects.ids, row)} has {len(text)} letters, and the limit for edit is "
                f"{MOST_EDITED_LETTERS}. Train with the metric kmer."
            )


def check_aligned(objects: Dataset, measure: Hamming, like: np.ndarray) -> None:
    """Refuse objects whose loci are not those of `like`, or are all missing."""
    lengths = [
        len(spelled(each, measure.spelling) if isinstance(each, str) else each)
        for each in (*objects.values, *like)
    ]
    usual = np.bincount(lengths[len(objects.values) :]).argmax()
    for row, value in enumerate(objects.values):
        noun = "sequence" if isinstance(value, str) else "profile"
        if lengths[row] != usual:
            remedy = (
                "Align them, or train with the metric edit."
                if isinstance(value, str)
                else "Name them in columns."
            )
            raise InvalidInputError(
                f"{noun} {name_of(objects.ids, row)} has {lengths[row]} loci where hamming expects {usual}. {remedy}"
            )
        if not measure.encode(objects.values[row : row + 1]).any():
            raise InvalidInputError(
                f"{noun} {name_of(objects.ids, row)} is empty: every locus is missing. Leave it out."
            )


def at_loci(objects: Dataset, loci: list[str], whose: str) -> tuple[np.ndarray, int]:
    """Give named profiles at these loci, and the number of loci that they lack."""
    places = {name: place for place, name in enumerate(objects.columns or ())}
    order = [places.get(name) for name in loci]
    if order.count(None) == len(loci):
        raise InvalidInputError(
            f"sequences: none of {whose} is there. They are {listing(loci)}.{near_match_hint(loci, list(places))}"
        )
    values = object_array(
        tuple("" if at is None else row[at] for at in order) for row in objects.values
    )
    return values, order.count(None)
