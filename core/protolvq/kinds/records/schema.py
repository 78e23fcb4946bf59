"""The fields of records: their names and categories, and the checks on new records."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.cells import (
    BOUND,
    SPREADSHEET_ERROR,
    Cell,
    as_number,
    category_key,
    holds_numbers,
    is_gap,
)
from protolvq.dataset.ids import positions
from protolvq.dataset.missing import undeclared_code
from protolvq.dataset.objects import Dataset, as_text, numbered
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.dataset.values import LARGEST_FEATURE, name_of
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.measures.description import Admitted
from protolvq.measures.encoding import Encoding
from protolvq.measures.markers import GAP, NUMBER
from protolvq.measures.space import ModelNames
from protolvq.stored import Each, require

Category = str | bool | float
UNSEEN = -3
"""The code of a category that training did not hold."""
_MOST_LEVELS = 50
_FEWEST_GAPS = 5
_NO_NUMBER = (
    "but the field holds finite numbers, written without a unit. Correct it or leave it empty. In training, "
    "missing_values declares a code for a gap, and categorical a field of categories."
)
_NO_LIMIT = "which does not say what the limit is. Write the limit itself, such as <4."
_AN_ERROR = "which is a spreadsheet's error. Correct it or leave it empty."


def _categories(column: np.ndarray) -> list[Category]:
    """List a field's categories, each in its commonest spelling."""
    spelled: dict[str, Category] = {}
    for cell, _ in Counter(column).most_common():
        if not is_gap(cell):
            spelled.setdefault(
                category_key(cell), cell.strip() if isinstance(cell, str) else cell
            )
    return [spelled[key] for key in sorted(spelled)]


@dataclass(frozen=True, eq=False)
class Schema(Encoding, tag="schema"):
    """Turns cells into rows of floats. `categories` has None for a numeric field.

    Where a model needs only the `used` fields, all others are gaps, and only their names are kept.
    `gap_codes` holds a field's place and a value that stands for a missing one there, though nobody declared it.
    """

    categories: Annotated[list[list[Category] | None], Each("features", distinct=False)]
    used: list[int] | None = None
    gap_codes: tuple[tuple[int, float], ...] = ()

    kind = "records"

    @classmethod
    def of(cls, objects: Dataset, categorical: Collection[str] = ()) -> Self:
        """Tell the fields' types from training records. `categorical` names those whose numbers are codes."""
        names = objects.columns or numbered(objects.values.shape[1])
        if unknown := [name for name in categorical if name not in names]:
            raise InvalidInputError(
                f"categorical: {listing(unknown)} is not among the fields in use, which are {listing(names, 40)}. "
                "Ids, dates, free text and constant fields are left out."
            )
        pairs = zip(names, objects.values.T, strict=True)
        plain = cls(
            names,
            [
                None
                if name not in categorical and holds_numbers(column)
                else _categories(column)
                for name, column in pairs
            ],
        )
        found = (
            (j, undeclared_code(column))
            for j, column in enumerate(plain.rows(objects, strict=False).T)
            if plain.categories[j] is None and names[j] not in (objects.picked or ())
        )
        return replace(
            plain, gap_codes=tuple((j, code) for j, code in found if code is not None)
        )

    @cached_property
    def _codes(self) -> list[dict[str, int]]:
        return [
            {category_key(each): code for code, each in enumerate(known or ())}
            for known in self.categories
        ]

    def _code(self, field: int, cell: Cell) -> float | None:
        if self.categories[field] is None:
            number = as_number(cell)
            return None if number is None or abs(number) > LARGEST_FEATURE else number
        if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell):
            return None
        return (
            np.nan
            if is_gap(cell)
            else self._codes[field].get(category_key(cell), UNSEEN)
        )

    @cached_property
    def fields(self) -> list[int]:
        """The places of the fields in use."""
        return list(range(len(self.names))) if self.used is None else self.used

    @cached_property
    def _needed(self) -> list[str]:
        return [self.names[j] for j in self.fields]

    def _in_order(self, objects: Dataset) -> np.ndarray:
        if objects.columns == self._needed:
            return objects.values
        if objects.columns is not None:
            order = positions(
                self._needed,
                objects.columns,
                "the model's fields",
                f"the columns of {objects.kind}",
            )
            return objects.values[:, order]
        if objects.values.shape[1] != len(self.names):
            raise InvalidInputError(
                f"{objects.kind}: the rows have {objects.values.shape[1]} values, but the model's fields are "
                f"{listing(self.names, 40)}. Send one value for each, in order, or name the columns."
            )
        return objects.values[:, self.fields]

    def rows(self, objects: Dataset, *, strict: bool = True) -> Floats:
        """Give numbers, codes of categories, and NaN for gaps. Error cells and text among numbers are refused."""
        cells = self._in_order(objects)
        coded_columns = []
        for field, column in zip(self.fields, cells.T.tolist(), strict=True):
            codes = {cell: self._code(field, cell) for cell in set(column)}
            coded = [codes[cell] for cell in column]
            if strict and None in codes.values():
                row = coded.index(None)
                problem = _NO_NUMBER if self.categories[field] is None else _AN_ERROR
                problem = _NO_LIMIT if BOUND.match(str(column[row])) else problem
                raise InvalidInputError(
                    f"{objects.kind}: row {name_of(objects.ids, row)}, field {quoted(self.names[field])} is "
                    f"{quoted(column[row])}, {problem}"
                )
            coded_columns.append(coded)
        rows = np.full((len(cells), len(self.names)), np.nan)
        rows[:, self.fields] = np.array(coded_columns, np.float64).T
        for field, code in self.gap_codes:
            rows[rows[:, field] == code, field] = np.nan
        return rows

    def admit(self, objects: Dataset, names: ModelNames | None = None) -> Admitted:
        rows = self.rows(objects)
        if self.used is None and (empty := np.isnan(rows).all(axis=1)).any():
            raise InvalidInputError(
                f"records: row {name_of(objects.ids, int(empty.argmax()))} is empty: it has no value in any of the "
                f"{len(self.names)} fields in use. Fill it in, or leave it out."
            )
        return Admitted(rows, {}, [])

    def wanted(self, names: ModelNames) -> Wanted:
        return Wanted(self._needed, f"the features of {names.ref}")

    def options(self) -> MeasureOptions:
        return self._options

    @cached_property
    def _options(self) -> MeasureOptions:
        return MeasureOptions(
            categorical=tuple(
                self.names[j] for j in self.fields if self.categories[j] is not None
            )
        )

    def cell(self, row: Floats, column: int) -> JsonValue:
        if (known := self.categories[column]) is None or np.isnan(row[column]):
            return super().cell(row, column)
        return None if row[column] == UNSEEN else known[int(row[column])]

    def as_object(self, row: Floats) -> JsonValue:
        return {self.names[j]: self.cell(row, j) for j in self.fields}

    def levels(self, rows: Floats, column: int) -> np.ndarray:
        if self.categories[column] is None:
            return rows[:, column]
        return np.array([as_text(self.cell(row, column)) for row in rows], object)

    def shared(self, units: Floats | None) -> dict[str, JsonValue]:
        pairs = list(zip(self.names, self.categories, strict=True))
        found: dict[str, JsonValue] = {
            "categories": {name: [*known] for name, known in pairs if known}
        }
        if units is not None:
            found["ranges"] = {
                name: float(units[j])
                for j, (name, known) in enumerate(pairs)
                if known is None
            }
        return found

    def candidates(self, rows: Floats) -> tuple[Ints, Ints]:
        """Each number, each of the commoner categories, and each gap that is not rare."""
        found: list[tuple[int, int]] = []
        for column, cells in enumerate(rows.T):
            known = cells[~np.isnan(cells)]
            codes, counts = np.unique(known, return_counts=True)
            if min(
                len(rows) - len(known), len(known)
            ) >= _FEWEST_GAPS and column not in dict(self.gap_codes):
                found.append((column, GAP))
            if len(codes) > 1 and self.categories[column] is None:
                found.append((column, NUMBER))
            elif len(codes) > 1:
                commonest = codes[np.argsort(-counts, kind="stable")]
                found += [
                    (column, int(code))
                    for code in (
                        commonest[:_MOST_LEVELS] if len(codes) > 2 else commonest[1:]
                    )
                ]
        # A fold in which nothing varies still needs a marker to learn nothing from.
        columns, markers = np.array(found or [(0, GAP)]).T
        return columns, markers

    def narrowed(self, columns: Ints, rows: Floats) -> tuple[Self, Floats]:
        is_used = np.isin(np.arange(len(self.names)), columns)
        categories = [
            known if used else None
            for known, used in zip(self.categories, is_used, strict=True)
        ]
        return replace(
            self, categories=categories, used=np.flatnonzero(is_used).tolist()
        ), np.where(is_used, rows, np.nan)

    def fit_units(self, rows: Floats) -> Floats:
        """Gower's: the range of each field of numbers, and 1 for categories."""
        spans = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        return np.where(
            (spans > 1e-60) & np.array([known is None for known in self.categories]),
            spans,
            1.0,
        )

    def verify(self) -> None:
        require(
            self.names and all(0 <= j < len(self.names) for j in self.used or ()),
            "used",
        )
