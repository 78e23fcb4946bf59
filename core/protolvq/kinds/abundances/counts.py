"""Tables of counts or shares, with one column per taxon."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import LONGEST_NAME
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Rows, numeric_objects
from protolvq.dataset.values import LARGEST_FEATURE, Names, name_of
from protolvq.errors import (
    LONGEST_LINEAGE,
    InvalidInputError,
    LimitExceededError,
    listing,
    quoted,
)
from protolvq.io.layouts.summaries import summaries_among, summary_notes
from protolvq.kinds.abundances.lineages import counted_once

KIND = "abundances"
NAMELESS = "(no name)"
MOST_CELLS = 200_000_000
# MetaPhlAn's estimate of what it could not place. Whether it is there depends on the
# version and a flag.
_NO_TAXA = ("UNKNOWN", "UNCLASSIFIED")
# Whole numbers are cut to this size, so that one too large for a float still reaches
# `check_counts`.
_LARGEST_WHOLE = 1e300


def check_size(n_samples: int, n_taxa: int) -> None:
    """Refuse a table that would be too large with its zeros filled in."""
    if n_samples * n_taxa > MOST_CELLS:
        raise LimitExceededError(
            f"{n_samples} samples of {n_taxa} taxa are beyond the limit of "
            f"{MOST_CELLS} cells. Leave out the rarest taxa, or add them up by genus."
        )


def taxon_names(names: Sequence[object], count: int, field: str) -> list[str]:
    """Name `count` columns, from the `field` of a request.

    A name may be empty, since pipelines write reads that fit no taxon under such a one.
    """
    if len(names) != count:
        raise InvalidInputError(
            f"{field}: there are {len(names)} for {count} values per row. "
            "Give one for each."
        )
    texts = [str(name).strip() or NAMELESS for name in names]
    longest = max(texts, key=len, default="")
    if len(longest) > LONGEST_NAME:
        raise LimitExceededError(
            f"{field}: the name {quoted(longest)} is beyond {LONGEST_NAME} characters."
        )
    return texts


def added_up(values: Floats, targets: Ints, width: int) -> Floats:
    """Add each column into the one that `targets` names. A target of -1 drops it."""
    kept = np.flatnonzero(targets >= 0)
    ones = np.ones(len(kept))
    into = csr_array((ones, (kept, targets[kept])), shape=(len(targets), width))
    return np.ascontiguousarray(values @ into)


def as_shares(counts: Floats) -> Floats:
    """Divide each sample's counts by their sum."""
    counts = np.ascontiguousarray(counts, np.float64)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def check_counts(
    values: Floats, ids: Names, taxa: Names, *, allows_empty: bool = False
) -> None:
    """Refuse missing, negative and infinite cells, and empty samples."""
    # A NaN fails these comparisons too.
    if not (values.min() >= 0 and values.max() <= LARGEST_FEATURE):
        raise InvalidInputError(_first_bad_cell(values, ids, taxa))

    is_empty = ~values.any(axis=1)
    if is_empty.any() and not allows_empty:
        sample = name_of(ids, int(is_empty.argmax()))
        n_others = is_empty.sum() - 1
        others = f", and so are {n_others} more" if n_others else ""
        raise InvalidInputError(
            f"{KIND}: sample {sample} is empty{others}: every count is 0. Leave it out."
        )


def _first_bad_cell(values: Floats, ids: Names, taxa: Names) -> str:
    """Say what is wrong with the first cell that is no count."""
    is_count = (values >= 0) & (values <= LARGEST_FEATURE)
    row, column = np.argwhere(~is_count)[0].tolist()
    cell = f"{KIND}: sample {name_of(ids, row)}, taxon {name_of(taxa, column)}"
    value = values[row, column]
    if np.isnan(value):
        return f"{cell} is missing. Write 0 where a taxon was not found."
    if value < 0:
        return (
            f"{cell} is negative ({value:g}). Send counts or shares, before any "
            "logarithm; values that are already transformed go in as vectors."
        )
    return f"{cell} is infinite or beyond {LARGEST_FEATURE:g}. Send a finite count."


def count_objects(
    rows: Rows, ids: list[str] | None, columns: Sequence[object] | None
) -> Dataset:
    """Turn JSON rows into a table. In keyed rows an absent taxon is 0."""
    is_keyed = bool(rows) and isinstance(rows[0], dict)
    if is_keyed and columns is None:
        return _from_keyed_rows(cast(Sequence[Mapping[str, object]], rows), ids)
    # The names of arrays' columns are checked here, since those of taxa may repeat.
    keys = columns if is_keyed else None
    objects = numeric_objects(KIND, rows, ids, columns=keys, wanted=None)
    if columns is None:
        return objects
    names = taxon_names(columns, objects.values.shape[1], "columns")
    return replace(objects, columns=names)


def _from_keyed_rows(
    rows: Sequence[Mapping[str, object]], ids: list[str] | None
) -> Dataset:
    """Give a column to each taxon that any row names."""
    taxa = list(dict.fromkeys(name for row in rows for name in row))
    check_size(len(rows), len(taxa))
    # Where all rows are empty, one nameless column lets them be refused as such.
    taxa = taxa or [""]
    place_of = {name: place for place, name in enumerate(taxa)}

    values = np.zeros((len(rows), len(taxa)))
    listed = np.zeros(values.shape, bool)
    for position, row in enumerate(rows):
        for name, cell in row.items():
            # Compared exactly, so that a boolean does not pass for an int.
            if type(cell) not in (int, float, type(None)):
                raise InvalidInputError(
                    f"{KIND}: sample {name_of(ids, position)}, taxon "
                    f"{quoted(name, LONGEST_LINEAGE)} is "
                    f"{quoted(cell)}, which is not a number. Send counts or shares "
                    "only; other facts go in covariates."
                )
        cells = [
            _bounded(cell) if isinstance(cell, int) else cell for cell in row.values()
        ]
        places = [place_of[name] for name in row]
        values[position, places] = np.array(cells, np.float64)
        listed[position, places] = True
    names = taxon_names(taxa, len(taxa), KIND)
    return Dataset(KIND, values, ids, names, listed=listed)


def _bounded(whole: int) -> float:
    return max(min(whole, _LARGEST_WHOLE), -_LARGEST_WHOLE)


class TidyTable(NamedTuple):
    """Samples x taxa, the names of those taxa, and notes on what was changed."""

    values: Floats
    taxa: list[str]
    notes: list[str]


def tidied(
    objects: Dataset,
    names: list[str],
    *,
    keeps_summaries: bool = False,
    allows_empty: bool = False,
) -> TidyTable:
    """Check a table whose columns have these names, and make every read count once.

    With `keeps_summaries`, a tool's counters such as `__no_feature` count as taxa.
    """
    values: Floats = np.asarray(objects.values, np.float64)
    check_counts(values, objects.ids, names, allows_empty=allows_empty)
    summaries = {} if keeps_summaries else summaries_among(names)
    notes = summary_notes(summaries, "column")

    no_taxa = {*_NO_TAXA, *summaries}
    counted_names = [name for name in names if name not in no_taxa]
    taxa = list(dict.fromkeys(counted_names))
    unplaced = [name for name in names if name in _NO_TAXA]
    if unplaced:
        notes.append(f"{listing(unplaced)}, which is no taxon")
    n_repeats = len(counted_names) - len(taxa)
    if n_repeats:
        notes.append(f"{n_repeats} repeated names of taxa, whose counts were added up")
    if taxa != names:
        place_of = {name: place for place, name in enumerate(taxa)}
        targets = np.array([place_of.get(name, -1) for name in names])
        values = added_up(values, targets, width=max(len(taxa), 1))
        check_counts(values, objects.ids, taxa, allows_empty=allows_empty)

    once, is_nested = counted_once(values, taxa)
    if not is_nested.any():
        return TidyTable(once, taxa, notes)

    # A clade goes if its children held all of it. A taxon that was always 0 stays.
    kept = np.flatnonzero(once.any(axis=0) | ~values.any(axis=0))
    n_totals = len(taxa) - len(kept)
    if n_totals:
        notes.append(f"{n_totals} higher ranks, which only add up the taxa below them")
    return TidyTable(once[:, kept], [taxa[place] for place in kept], notes)
