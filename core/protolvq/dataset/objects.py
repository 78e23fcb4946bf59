"""The objects of a request, with whatever names came with them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.dictionary import NO_DICTIONARY, Dictionary
from protolvq.dataset.ids import check_names
from protolvq.dataset.reading import NOTHING_READ, Reading
from protolvq.errors import InvalidInputError

Votes = dict[str, float]
"""One object's votes, by the name of the class."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Objects of one kind.

    It never changes: each step from a request to a cohort gives a new one.

    Attributes
    ----------
    kind : str
        The request field that held them.
    values : ndarray
        One entry per object along the first axis: a row of floats, or Python objects
        such as strings or arrays.
    ids, columns : list of str or None
        The names of the objects, and of the entries within each, where the input had
        any.
    text : dict
        Labels, groups and the like, by role and in row order. The role "sample" is
        there where replicates were labelled together.
    warnings : list of str
        For the sender. They may be stored, so they hold no ids.
    reading : Reading
        How the input was understood.
    others : dict
        The columns that have neither a role nor values to compare, by name and in row
        order.
    votes : list or None
        Each object's votes, where labels are uncertain.
    covariates : Dataset or None
        Further columns about the same objects, in the same order.
    picked : list of str or None
        The columns that the request named as its features.
    preparation : dict or None
        How `values` were made from raw training objects, where the kind does that
        before any fold.
    unusable : dict
        By row, why a training object is to be left out, or a new one flagged.
    alternative : ndarray or None
        `values` under another reading of an ambiguous file. Only a trained model can
        tell which is meant.
    positions : list of str or None
        Where objects without ids stood in the request, once some are left out.
    text_columns : sequence of str
        Those of `others` that stood among the features of a table of numbers.
    dictionary : Dictionary
        What the columns of training objects mean, once that is settled.
    totals : ndarray or None
        Each new sample's total, of which its abundances may be only a part.
    listed : ndarray or None
        Objects x columns: the cells that new keyed rows named, where the others were
        filled with 0.
    ids_are_paths : bool
        Whether an id may begin with that of its sample, as s1/0_A1/1 and s1#2 do.
    ids_are_places : bool
        Whether ids may be places on a plate, which the next plate has again.
    """

    kind: str
    values: np.ndarray
    ids: list[str] | None
    columns: list[str] | None
    text: Mapping[str, list[str]] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    reading: Reading = NOTHING_READ
    others: Mapping[str, list[str]] = field(default_factory=dict)
    votes: list[Votes] | None = None
    covariates: "Dataset | None" = None
    picked: list[str] | None = None
    preparation: dict[str, Any] | None = None
    unusable: Mapping[int, str] = field(default_factory=dict)
    alternative: np.ndarray | None = None
    positions: list[str] | None = None
    text_columns: Sequence[str] = ()
    dictionary: Dictionary = NO_DICTIONARY
    totals: Floats | None = None
    listed: Bools | None = None
    ids_are_paths: bool = False
    ids_are_places: bool = False

    @property
    def names(self) -> list[str]:
        """The ids, or else the positions as text."""
        return self.ids or self.positions or numbered(len(self.values))

    def with_notes(
        self, warnings: Iterable[str] = (), left_out: Iterable[str] = (), **read: object
    ) -> Self:
        """Give these objects with more said about how they were read.

        `warnings` and `left_out` are appended. Any other keyword replaces that field of
        `reading`.
        """
        all_left_out = [*self.reading.left_out, *left_out]
        reading = self.reading.model_copy(update=read | {"left_out": all_left_out})
        return replace(self, warnings=[*self.warnings, *warnings], reading=reading)

    def without_columns(self, names: Collection[str]) -> Self:
        """Give a table without some of its columns."""
        columns = self.columns or []
        dropped = set(names)
        if dropped.isdisjoint(columns):
            return self
        kept = [place for place, name in enumerate(columns) if name not in dropped]
        kept_names = [columns[place] for place in kept]
        values = self.values[:, kept]
        listed = None if self.listed is None else self.listed[:, kept]
        return replace(self, values=values, columns=kept_names, listed=listed)

    def subset(self, rows: Sequence[int]) -> Self:
        """Give some of the objects."""

        def pick(cells: Sequence[Any]) -> list[Any]:
            return [cells[row] for row in rows]

        alternative = self.alternative
        unusable = {
            place: self.unusable[row]
            for place, row in enumerate(rows)
            if row in self.unusable
        }
        return replace(
            self,
            values=self.values[list(rows)],
            ids=pick(self.ids) if self.ids else self.ids,
            positions=pick(self.positions) if self.positions else None,
            text={role: pick(cells) for role, cells in self.text.items()},
            others={name: pick(cells) for name, cells in self.others.items()},
            votes=pick(self.votes) if self.votes else self.votes,
            covariates=self.covariates.subset(rows) if self.covariates else None,
            unusable=unusable,
            alternative=None if alternative is None else alternative[list(rows)],
            totals=None if self.totals is None else self.totals[list(rows)],
            listed=None if self.listed is None else self.listed[list(rows)],
        )


class Labelling(NamedTuple):
    """Each object's class and group, as codes."""

    labels: Ints
    classes: tuple[str, ...]
    groups: Ints | None = None


def numbered(count: int) -> list[str]:
    """Name things by their positions."""
    return [str(position) for position in range(count)]


def as_text(value: object) -> str:
    """Spell a value as JSON does: true rather than True, and 1 rather than 1.0."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def checked_names(
    names: Sequence[object] | None, count: int, field: str, noun: str
) -> list[str] | None:
    """Turn the `field` of a request into one distinct name for each of `count` things.

    `noun` is what a refusal calls those things, such as "rows".
    """
    if names is None:
        return None
    if len(names) != count:
        raise InvalidInputError(
            f"{field}: there are {len(names)} for {count} {noun}. Give one for each."
        )
    texts = [str(name) for name in names]
    check_names(texts, field)
    return texts
