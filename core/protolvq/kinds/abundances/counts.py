"""Tables of counts or shares, with one column per taxon."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.ids import LONGEST_NAME
from protolvq.dataset.objects import Dataset
from protolvq.dataset.rows import Rows, numeric_objects
from protolvq.dataset.values import LARGEST_FEATURE, Names, name_of
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted
from protolvq.kinds.abundances.lineages import counted_once

KIND = "abundances"
NAMELESS = "(no name)"
MOST_CELLS = 200_000_000


def check_size(n_samples: int, n_taxa: int) -> None:
    """Refuse a table that would be too large with its zeros filled in."""
    if n_samples * n_taxa > MOST_CELLS:
        raise LimitExceededError(
            f"{n_samples} samples of {n_taxa} taxa are beyond the limit of {MOST_CELLS} cells. Leave out the rarest "
            "taxa, or add them up by genus."
        )


def taxon_names(names: Sequence[object], count: int, field: str) -> list[str]:
    """Name `count` columns. Pipelines write reads that fit no taxon under an empty name."""
    if len(names) != count:
        raise InvalidInputError(
            f"{field}: there are {len(names)} for {count} values per row. Give one for each."
        )
    texts = [str(name).strip() or NAMELESS for name in names]
    if len(longest := max(texts, key=len, default="")) > LONGEST_NAME:
        raise LimitExceededError(
            f"{field}: the name {quoted(longest)} is beyond {LONGEST_NAME} characters."
        )
    return texts


def added_up(values: Floats, targets: Ints, width: int) -> Floats:
    """Add each column into the one that `targets` names. A target of -1 drops it."""
    kept = np.flatnonzero(targets >= 0)
    into = csr_array(
        (np.ones(len(kept)), (kept, targets[kept])), shape=(len(targets), width)
    )
    return np.ascontiguousarray(values @ into)


def check_counts(values: Floats, ids: Names, taxa: Names) -> None:
    """Refuse missing, negative and infinite cells, and empty samples."""
    if not (values.min() >= 0 and values.max() <= LARGEST_FEATURE):
        row, column = np.argwhere(~((values >= 0) & (values <= LARGEST_FEATURE)))[
            0
        ].tolist()
        cell, value = (
            f"{KIND}: sample {name_of(ids, row)}, taxon {name_of(taxa, column)}",
            values[row, column],
        )
        if np.isnan(value):
            raise InvalidInputError(
                f"{cell} is missing. Write 0 where a taxon was not found."
            )
        if value < 0:
            raise InvalidInputError(
                f"{cell} is negative ({value:g}). Send counts or shares, before any logarithm; values that are "
                "already transformed go in as vectors."
            )
        raise InvalidInputError(
            f"{cell} is infinite or beyond {LARGEST_FEATURE:g}. Send a finite count."
        )
    if (empty := ~values.any(axis=1)).any():
        others = f", and so are {empty.sum() - 1} more" if empty.sum() > 1 else ""
        raise InvalidInputError(
            f"{KIND}: sample {name_of(ids, int(empty.argmax()))} is empty{others}: every count is 0. Leave it out."
        )


def _keyed(rows: Sequence[Mapping[str, object]], ids: list[str] | None) -> Dataset:
    place = {
        name: position
        for position, name in enumerate(
            dict.fromkeys(name for row in rows for name in row)
        )
    }
    check_size(len(rows), len(place))
    values = np.zeros((len(rows), len(place) or 1))
    for position, row in enumerate(rows):
        for name, cell in row.items():
            if type(cell) not in (int, float, type(None)):
                raise InvalidInputError(
                    f"{KIND}: sample {name_of(ids, position)}, taxon {quoted(name)} is {quoted(cell)}, which is not a "
                    "number. Send counts or shares only; other facts go in covariates."
                )
        cells = cast(Sequence[float | None], row.values())
        # The bounds let a whole number that is too large for a float reach `check_counts`.
        bounded = [
            max(min(cell, 1e300), -1e300) if isinstance(cell, int) else cell
            for cell in cells
        ]
        values[position, [place[name] for name in row]] = np.array(bounded, np.float64)
    return Dataset(
        KIND, values, ids, taxon_names(list(place) or [""], values.shape[1], KIND)
    )


def count_objects(
    rows: Rows, ids: list[str] | None, columns: Sequence[object] | None
) -> Dataset:
    """Turn JSON rows into a table. In keyed rows an absent taxon is 0."""
    if rows and isinstance(rows[0], dict) and columns is None:
        return _keyed(cast(Sequence[Mapping[str, object]], rows), ids)
    objects = numeric_objects(
        KIND, rows, ids, columns if rows and isinstance(rows[0], dict) else None, None
    )
    return (
        objects
        if columns is None
        else replace(
            objects, columns=taxon_names(columns, objects.values.shape[1], "columns")
        )
    )


def as_shares(counts: Floats) -> Floats:
    counts = np.ascontiguousarray(counts, np.float64)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


# MetaPhlAn's estimate of what it could not place. Whether it is there depends on the version and a flag.
_NO_TAXA = ("UNKNOWN", "UNCLASSIFIED")


def tidied(objects: Dataset, names: list[str]) -> tuple[Floats, list[str], list[str]]:
    """Give a checked table in which every read counts once, its taxa, and notes on what was changed."""
    values: Floats = np.asarray(objects.values, np.float64)
    notes = []
    check_counts(values, objects.ids, names)
    taxa = [name for name in dict.fromkeys(names) if name not in _NO_TAXA]
    if unplaced := [name for name in names if name in _NO_TAXA]:
        notes.append(f"{listing(unplaced)}, which is no taxon")
    if repeats := len(names) - len(unplaced) - len(taxa):
        notes.append(f"{repeats} repeated names of taxa, whose counts were added up")
    if taxa != names:
        place = {name: position for position, name in enumerate(taxa)}
        values = added_up(
            values, np.array([place.get(name, -1) for name in names]), len(taxa) or 1
        )
        check_counts(values, objects.ids, taxa)
    once, is_nested = counted_once(values, taxa)
    if is_nested.any():
        kept = np.flatnonzero(once.any(axis=0) | ~values.any(axis=0))
        notes += [
            f"{len(taxa) - len(kept)} higher ranks, which only add up the taxa below them"
        ] * (len(kept) < len(taxa))
        once, taxa = once[:, kept], [taxa[j] for j in kept]
    return once, taxa, notes
