"""The objects of a request, with whatever names came with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Ints
from protolvq.dataset.ids import check_names
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError


@dataclass
class Dataset:
    """Objects of one kind, as they were read.

    Attributes
    ----------
    kind : str
        The request field that held them.
    values : ndarray
        One entry per object along the first axis: a row of floats, or Python objects such as strings or arrays.
    ids, columns : list of str or None
        The names of the objects, and of the entries within each, where the input had any.
    text : dict
        Labels, groups and the like, by role and in row order.
    warnings : list of str
        For the sender. They may be stored, so they hold no ids.
    reading : Reading
        How the input was understood.
    covariates : Dataset or None
        Further columns about the same objects, in the same order.
    picked : list of str or None
        The columns that the request named as its features.
    preparation : dict or None
        How `values` were made from raw training objects, where the kind does that before any fold.
    unusable : dict
        By row, why a training object is to be left out.
    """

    kind: str
    values: np.ndarray
    ids: list[str] | None
    columns: list[str] | None
    text: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    reading: Reading = field(default_factory=Reading)
    covariates: "Dataset | None" = None
    picked: list[str] | None = None
    preparation: dict[str, Any] | None = None
    unusable: dict[int, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The ids, or else the positions as text."""
        return self.ids or numbered(len(self.values))

    def subset(self, rows: Sequence[int]) -> "Dataset":
        """Give some of the objects."""
        ids, text = (
            self.ids and [self.ids[row] for row in rows],
            {role: [cells[row] for row in rows] for role, cells in self.text.items()},
        )
        covariates = self.covariates and self.covariates.subset(rows)
        return replace(self, values=self.values[list(rows)], ids=ids, text=text, covariates=covariates, unusable={})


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


def checked_names(names: Sequence[object] | None, count: int, field: str, noun: str) -> list[str] | None:
    """Turn the `field` of a request into one distinct name for each of `count` things."""
    if names is None:
        return None
    if len(names) != count:
        raise InvalidInputError(f"{field}: there are {len(names)} for {count} {noun}. Give one for each.")
    texts = [str(name) for name in names]
    check_names(texts, field)
    return texts
