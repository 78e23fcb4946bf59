"""Reads sequences and profiles from JSON, and checks that a measure can take them."""

from collections.abc import Sequence

import numpy as np

from protolvq.dataset.ids import name_key, near_match_hint
from protolvq.dataset.objects import Dataset, as_text, checked_names
from protolvq.dataset.rows import Rows, Wanted
from protolvq.dataset.values import name_of
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted
from protolvq.kinds.sequences.alleles import (
    Profile,
    checked_profiles,
    checked_sequences,
)
from protolvq.kinds.sequences.measures import MOST_EDITED_LETTERS, Hamming
from protolvq.kinds.sequences.spelling import spelled_loci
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
    others = {}
    keyed = [row for row in rows if isinstance(row, dict)]
    if keyed:
        keys = list(dict.fromkeys(key for row in keyed for key in row))
        sequence_key = _sequence_key(keys, wanted)
        if sequence_key is not None:
            rows = [
                row.get(sequence_key) if isinstance(row, dict) else row for row in rows
            ]
        else:
            columns = _wanted_loci(keys, wanted)
            for key in set(keys).difference(columns):
                others[key] = [as_text(_as_dict(row).get(key)) for row in rows]
            rows = [_as_list(row, columns) for row in rows]

    profiles = [row for row in rows if isinstance(row, list)]
    if len(profiles) == len(rows):
        loci = checked_names(columns, len(profiles[0]), "columns", "loci")
        values = checked_profiles(profiles, ids, loci)
        return Dataset(_KIND, values, ids, loci, others=others)
    return _from_strings(rows, ids)


def _sequence_key(keys: list[str], wanted: Wanted | None) -> str | None:
    """Give the key of a data frame's column of sequences. None where keys are loci."""
    if "sequence" in keys:
        return "sequence"
    if len(keys) == 1 and wanted is None:
        return keys[0]
    return None


def _wanted_loci(keys: list[str], wanted: Wanted | None) -> list[str]:
    """Give the keys that are a model's loci, in its order; or all, if none is."""
    if wanted is None:
        return keys
    present = set(keys)
    return [name for name in wanted.names if name in present] or keys


def _as_dict(row: object) -> dict[object, object]:
    return row if isinstance(row, dict) else {}


def _as_list(row: object, loci: Sequence[object]) -> object:
    """Turn a profile that is keyed by locus into a list. Any other row is kept."""
    if isinstance(row, dict):
        return [row.get(locus) for locus in loci]
    return row


def _from_strings(rows: Rows, ids: list[str] | None) -> Dataset:
    for position, row in enumerate(rows):
        if not isinstance(row, str | None):
            raise InvalidInputError(
                f"sequence {name_of(ids, position)} is not a string. Send all objects "
                "as strings, or all as lists of alleles."
            )
    texts = (str(row or "") for row in rows)
    return Dataset(_KIND, checked_sequences(texts, ids), ids, None)


def check_editable(objects: Dataset) -> None:
    """Refuse sequences whose edit distance would take too long."""
    for row, text in enumerate(objects.values):
        if len(text) > MOST_EDITED_LETTERS:
            raise LimitExceededError(
                f"sequence {name_of(objects.ids, row)} has {len(text)} letters, and "
                f"the limit for edit is {MOST_EDITED_LETTERS}. Train with the metric "
                "kmer."
            )


def check_aligned(objects: Dataset, measure: Hamming, like: np.ndarray) -> None:
    """Refuse objects with more or fewer loci than most of `like`, or with none."""

    def n_loci(value: str | Profile) -> int:
        return len(spelled_loci(value, measure.spelling))

    lengths = [n_loci(value) for value in like]
    usual = np.bincount(lengths).argmax()
    for row, value in enumerate(objects.values):
        if isinstance(value, str):
            noun = "sequence"
            remedy = "Align them, or train with the metric edit."
        else:
            noun = "profile"
            remedy = "Name them in columns."
        if n_loci(value) != usual:
            raise InvalidInputError(
                f"{noun} {name_of(objects.ids, row)} has {n_loci(value)} loci where "
                f"hamming expects {usual}. {remedy}"
            )
        codes = measure.encode(objects.values[row : row + 1])
        if not codes.any():
            raise InvalidInputError(
                f"{noun} {name_of(objects.ids, row)} is empty: every locus is missing. "
                "Leave it out."
            )


def check_spelling(objects: Dataset, loci: list[str]) -> None:
    """Refuse a locus whose name differs in case or spacing, and would seem absent."""
    present = {*(objects.columns or ()), *objects.others}
    unknown = {name_key(name): name for name in present.difference(loci)}
    for locus in loci:
        if locus not in present and name_key(locus) in unknown:
            similar = unknown[name_key(locus)]
            raise InvalidInputError(
                f"sequences: the locus {quoted(locus)} is absent, but there is "
                f"{quoted(similar)}. Rename it."
            )


def at_loci(objects: Dataset, loci: list[str], whose: str) -> tuple[np.ndarray, int]:
    """Give named profiles at these loci, and the number of loci that they lack.

    `whose` is what a refusal calls these loci.
    """
    place_of = {name: place for place, name in enumerate(objects.columns or ())}
    places = [place_of.get(name) for name in loci]
    n_lacking = places.count(None)
    if n_lacking == len(loci):
        hint = near_match_hint(loci, list(place_of))
        raise InvalidInputError(
            f"sequences: none of {whose} is there. They are {listing(loci)}.{hint}"
        )

    def reordered(profile: Profile) -> Profile:
        return tuple("" if place is None else profile[place] for place in places)

    return object_array(map(reordered, objects.values)), n_lacking
