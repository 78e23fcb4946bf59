"""The fields of records: their names and categories, and the checks on new records."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset import stored
from protolvq.dataset.arrays import Bools, Floats
from protolvq.dataset.cells import SPREADSHEET_ERROR, Cell, as_number, category_key, holds_numbers, is_gap
from protolvq.dataset.ids import positions
from protolvq.dataset.objects import Dataset, numbered
from protolvq.dataset.stored import Document
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.kinds.records.fields import UNSEEN, Fields
from protolvq.measures.description import Admitted

Category = str | bool | float
_NO_NUMBER = (
    "but the field holds finite numbers, written without a unit. Correct it or leave it empty. In training, "
    "missing_values declares a code for a gap, and categorical a field of categories."
)
_AN_ERROR = "which is a spreadsheet's error. Correct it or leave it empty."


def _categories(column: np.ndarray) -> list[Category]:
    """List a field's categories, each in its commonest spelling."""
    spelled: dict[str, Category] = {}
    for cell, _ in Counter(column).most_common():
        if not is_gap(cell):
            spelled.setdefault(category_key(cell), cell.strip() if isinstance(cell, str) else cell)
    return [spelled[key] for key in sorted(spelled)]


@dataclass(frozen=True, eq=False)
class Schema:
    """Turns cells into rows of floats. `categories` has None for a numeric field."""

    names: list[str]
    categories: list[list[Category] | None]

    @classmethod
    def of(cls, objects: Dataset, categorical: Collection[str] = ()) -> Self:
        """Tell the fields' types from training records. `categorical` names those whose numbers are codes."""
        names = objects.columns or numbered(objects.values.shape[1])
        if unknown := [name for name in categorical if name not in names]:
            raise InvalidInputError(
                f"categorical: {listing(unknown)} is not among the fields in use, which are {listing(names, 40)}. "
                "Ids, dates, free text and constant fields are left out."
            )
        return cls(
            names,
            [
                None if name not in categorical and holds_numbers(column) else _categories(column)
                for name, column in zip(names, objects.values.T, strict=True)
            ],
        )

    @property
    def is_category(self) -> Bools:
        """Which fields hold categories."""
        return np.array([each is not None for each in self.categories])

    @property
    def categorical(self) -> tuple[str, ...]:
        """The names of the fields that hold categories."""
        return tuple(name for name, each in zip(self.names, self.categories, strict=True) if each is not None)

    @cached_property
    def _codes(self) -> list[dict[str, int]]:
        return [{category_key(each): code for code, each in enumerate(known or ())} for known in self.categories]

    def _code(self, field: int, cell: Cell) -> float | None:
        if self.categories[field] is None:
            number = as_number(cell)
            return None if number is None or abs(number) > LARGEST_FEATURE else number
        if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell):
            return None
        return np.nan if is_gap(cell) else self._codes[field].get(category_key(cell), UNSEEN)

    def _in_order(self, objects: Dataset) -> np.ndarray:
        if objects.columns is not None:
            order = positions(self.names, objects.columns, "the model's fields", f"the columns of {objects.kind}")
            return objects.values[:, order]
        if objects.values.shape[1] != len(self.names):
            raise InvalidInputError(
                f"{objects.kind}: the rows have {objects.values.shape[1]} values, but the model's fields are "
                f"{listing(self.names, 40)}. Send one value for each, in order, or name the columns."
            )
        return objects.values

    def rows(self, objects: Dataset) -> Floats:
        """Give numbers, codes of categories, and NaN for gaps. Error cells and text among numbers are refused."""
        cells = self._in_order(objects)
        rows = np.empty(cells.shape)
        for field, column in enumerate(cells.T.tolist()):
            codes = {cell: self._code(field, cell) for cell in set(column)}
            coded = [codes[cell] for cell in column]
            if None in codes.values():
                row = coded.index(None)
                problem = _NO_NUMBER if self.categories[field] is None else _AN_ERROR
                raise InvalidInputError(
                    f"{objects.kind}: row {name_of(objects.ids, row)}, field {quoted(self.names[field])} is "
                    f"{quoted(column[row])}, {problem}"
                )
            rows[:, field] = coded
        return rows

    def record(self, row: Floats) -> dict[str, JsonValue]:
        """Give a row as a request would."""
        return {
            name: None if np.isnan(value) else value if known is None else known[int(value)]
            for name, known, value in zip(self.names, self.categories, row.tolist(), strict=True)
        }

    def admit(self, objects: Dataset, fields: Fields, relevances: Floats | None) -> Admitted:
        """Code new records, and flag those that are unlike any in training. No message holds a value."""
        rows = self.rows(objects)
        gaps, doubts, warnings = np.isnan(rows), dict[int, str](), []
        lost = gaps.mean(axis=1) if relevances is None else (gaps * relevances).sum(axis=1)
        for row in np.flatnonzero((lost > 0.5) & (gaps.sum(axis=1) > fields.most_gaps)).tolist():
            doubts[row] = f"It lacks {self._named(gaps[row])}, which is most of what the model goes by."
        problems = {
            "a value far outside the training range; check its unit": (rows < fields.plausible[0])
            | (rows > fields.plausible[1]),
            "a category unseen in training; check its spelling": (rows == UNSEEN) & self.is_category,
        }
        for problem, cells in problems.items():
            affected = np.flatnonzero(cells.any(axis=1)).tolist()
            doubts |= {row: f"The field {self._named(cells[row])} has {problem}." for row in affected}
            if affected:
                where = f"In {len(affected)} of {len(rows)} rows of {objects.kind}"
                warnings.append(f"{where}, the field {self._named(cells.any(axis=0))} has {problem}.")
        return Admitted(rows, doubts, warnings)

    def _named(self, fields: Bools) -> str:
        return listing(self.names[j] for j in np.flatnonzero(fields))

    def write(self) -> Document:
        """Give the stored form."""
        return {"names": self.names, "categories": self.categories}

    @classmethod
    def read(cls, source: Document) -> Self:
        """Check and open the stored form."""
        names = stored.names(source, "names")
        categories = stored.typed(source, "categories", list[list[Category] | None])
        stored.require(names and len(categories) == len(names), "categories")
        return cls(names, categories)
