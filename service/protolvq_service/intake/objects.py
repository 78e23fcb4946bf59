"""The objects of a request, with whatever names came with them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from protolvq.arrays import Floats
from protolvq.checks import name_of
from protolvq.errors import InvalidInputError
from protolvq.ids import check_names

Kind = Literal["dissimilarities", "vectors"]


@dataclass
class Objects:
    """`text` holds labels, groups and subgroups by role, in row order."""

    kind: Kind
    values: Floats
    ids: list[str] | None
    columns: list[str] | None
    text: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return self.ids or numbered(len(self.values))


def numbered(count: int) -> list[str]:
    return [str(position) for position in range(count)]


def as_text(value: object) -> str:
    """JSON's spelling: true, not True, and 1.0 is 1."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def checked_names(names: Sequence[object] | None, count: int, field: str, noun: str) -> list[str] | None:
    if names is None:
        return None
    if len(names) != count:
        raise InvalidInputError(f"{field}: there are {len(names)} for {count} {noun}. Give one for each.")
    texts = [str(name) for name in names]
    check_names(texts, field)
    return texts


def kind_of(dissimilarities: object, vectors: object, files: Collection[str]) -> Kind:
    has_matrix = dissimilarities is not None or "dissimilarities" in files
    if has_matrix == (vectors is not None or "vectors" in files):
        raise InvalidInputError("Send exactly one of dissimilarities and vectors.")
    return "dissimilarities" if has_matrix else "vectors"


def rectangular(rows: Sequence[Sequence[float | None]], kind: Kind, ids: list[str] | None) -> Floats:
    """null becomes NaN."""
    if not rows or not any(rows):
        raise InvalidInputError(f"{kind}: there are no values. Send one row for each object.")
    try:
        return np.array(rows, np.float64)
    except ValueError:
        lengths = np.array([len(row) for row in rows])
        usual = int(np.median(lengths[: len(lengths) - 1 | 1]))
        row = int((lengths != usual).argmax())
        raise InvalidInputError(
            f"{kind}: row {name_of(ids, row)} has {lengths[row]} values where others have {usual}, so the rows "
            "are ragged. Give every row every column."
        ) from None
