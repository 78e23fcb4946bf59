"""The fields of records: their names and categories, and how cells become numbers."""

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
# A panel chooses among so many of a field's commonest categories.
_MOST_LEVELS = 50
# A gap is a marker only if so many records have it, and so many do not.
_FEWEST_GAPS = 5
# A field of a smaller range counts as constant.
_SMALLEST_RANGE = 1e-60

_NO_NUMBER = (
    "but the field holds finite numbers, written without a unit. Correct it or leave "
    "it empty. In training, missing_values declares a code for a gap, and categorical "
    "a field of categories."
)
_NO_LIMIT = "which does not say what the limit is. Write the limit itself, such as <4."
_AN_ERROR = "which is a spreadsheet's error. Correct it or leave it empty."


def _categories(column: np.ndarray) -> list[Category]:
    """List a field's categories, each in its commonest spelling."""
    spellings: dict[str, Category] = {}
    for cell, _ in Counter(column).most_common():
        if not is_gap(cell):
            spelling = cell.strip() if isinstance(cell, str) else cell
            spellings.setdefault(category_key(cell), spelling)
    return [spellings[key] for key in sorted(spellings)]


@dataclass(frozen=True, eq=False)
class Schema(Encoding, tag="schema"):
    """Turns the cells of records into rows of floats.

    Attributes
    ----------
    categories : list
        Each field's categories, whose places are their codes. None for numbers.
    used : list of int or None
        The places of the fields that a model needs, if it needs only some. All others
        are then gaps, and only their names are kept.
    gap_codes : tuple
        Pairs of a field's place and a value that stands for a missing one there,
        though nobody declared it.
    """

    categories: Annotated[list[list[Category] | None], Each("features", distinct=False)]
    used: list[int] | None = None
    gap_codes: tuple[tuple[int, float], ...] = ()

    kind = "records"

    @classmethod
    def of(cls, objects: Dataset, categorical: Collection[str] = ()) -> Self:
        """Tell the fields' types from training records.

        `categorical` names the fields whose numbers are codes.
        """
        names = objects.columns or numbered(objects.values.shape[1])
        unknown = [name for name in categorical if name not in names]
        if unknown:
            raise InvalidInputError(
                f"categorical: {listing(unknown)} is not among the fields in use, "
                f"which are {listing(names, 40)}. Ids, dates, free text and constant "
                "fields are left out."
            )
        categories = []
        for name, column in zip(names, objects.values.T, strict=True):
            is_numeric = name not in categorical and holds_numbers(column)
            categories.append(None if is_numeric else _categories(column))
        schema = cls(names, categories)
        return replace(schema, gap_codes=schema._undeclared_codes(objects))

    def _undeclared_codes(self, objects: Dataset) -> tuple[tuple[int, float], ...]:
        """Find codes for a missing number, in the fields that were not picked."""
        picked = objects.picked or ()
        gap_codes = []
        for field, column in enumerate(self.rows(objects, strict=False).T):
            if self.categories[field] is not None or self.names[field] in picked:
                continue
            code = undeclared_code(column)
            if code is not None:
                gap_codes.append((field, code))
        return tuple(gap_codes)

    @cached_property
    def _codes(self) -> list[dict[str, int]]:
        """For each field, its categories' codes by their keys."""
        return [
            {category_key(category): code for code, category in enumerate(known or ())}
            for known in self.categories
        ]

    def _code(self, field: int, cell: Cell) -> float | None:
        """Give a cell's number or code, NaN for a gap, and None if it is unusable."""
        if self.categories[field] is None:
            number = as_number(cell)
            if number is None or abs(number) > LARGEST_FEATURE:
                return None
            return number
        if isinstance(cell, str) and SPREADSHEET_ERROR.fullmatch(cell):
            return None
        if is_gap(cell):
            return np.nan
        return self._codes[field].get(category_key(cell), UNSEEN)

    @cached_property
    def fields(self) -> list[int]:
        """The places of the fields in use."""
        return list(range(len(self.names))) if self.used is None else self.used

    @cached_property
    def _needed(self) -> list[str]:
        """The names of the fields in use."""
        return [self.names[field] for field in self.fields]

    def _in_order(self, objects: Dataset) -> np.ndarray:
        """Give the cells of the fields in use, matched by name or else by place."""
        if objects.columns == self._needed:
            return objects.values
        if objects.columns is not None:
            order = positions(
                self._needed,
                objects.columns,
                wanted_in="the model's fields",
                offered_in=f"the columns of {objects.kind}",
            )
            return objects.values[:, order]
        if objects.values.shape[1] != len(self.names):
            raise InvalidInputError(
                f"{objects.kind}: the rows have {objects.values.shape[1]} values, but "
                f"the model's fields are {listing(self.names, 40)}. Send one value for "
                "each, in order, or name the columns."
            )
        return objects.values[:, self.fields]

    def rows(self, objects: Dataset, *, strict: bool = True) -> Floats:
        """Give records x fields of numbers, codes of categories, and NaN for gaps.

        Error cells and text among numbers are refused if `strict`, and else are gaps.
        """
        cells = self._in_order(objects)
        coded_columns = []
        for field, column in zip(self.fields, cells.T.tolist(), strict=True):
            codes = {cell: self._code(field, cell) for cell in set(column)}
            coded = [codes[cell] for cell in column]
            if strict and None in codes.values():
                row = coded.index(None)
                raise InvalidInputError(
                    f"{objects.kind}: row {name_of(objects.ids, row)}, field "
                    f"{quoted(self.names[field])} is {quoted(column[row])}, "
                    f"{self._problem(field, column[row])}"
                )
            coded_columns.append(coded)

        rows = np.full((len(cells), len(self.names)), np.nan)
        rows[:, self.fields] = np.array(coded_columns, np.float64).T
        for field, code in self.gap_codes:
            rows[rows[:, field] == code, field] = np.nan
        return rows

    def _problem(self, field: int, cell: Cell) -> str:
        """Say why a cell is unusable."""
        if BOUND.match(str(cell)):
            return _NO_LIMIT
        return _NO_NUMBER if self.categories[field] is None else _AN_ERROR

    def admit(self, objects: Dataset, names: ModelNames | None = None) -> Admitted:
        """Give the records' rows. An empty one is refused, if all fields are in use."""
        rows = self.rows(objects)
        if self.used is None:
            is_empty = np.isnan(rows).all(axis=1)
            if is_empty.any():
                record = name_of(objects.ids, int(is_empty.argmax()))
                raise InvalidInputError(
                    f"records: row {record} is empty: it has no value in any of the "
                    f"{len(self.names)} fields in use. Fill it in, or leave it out."
                )
        return Admitted(rows, reasons={}, warnings=[])

    def wanted(self, names: ModelNames) -> Wanted:
        return Wanted(self._needed, f"the features of {names.ref}")

    def options(self) -> MeasureOptions:
        return self._options

    @cached_property
    def _options(self) -> MeasureOptions:
        categorical = tuple(
            self.names[field]
            for field in self.fields
            if self.categories[field] is not None
        )
        return MeasureOptions(categorical=categorical)

    def cell(self, row: Floats, column: int) -> JsonValue:
        known = self.categories[column]
        if known is None or np.isnan(row[column]):
            return super().cell(row, column)
        return None if row[column] == UNSEEN else known[int(row[column])]

    def as_object(self, row: Floats) -> JsonValue:
        return {self.names[field]: self.cell(row, field) for field in self.fields}

    def levels(self, rows: Floats, column: int) -> np.ndarray:
        if self.categories[column] is None:
            return rows[:, column]
        texts = [as_text(self.cell(row, column)) for row in rows]
        return np.array(texts, object)

    def shared(self, units: Floats | None) -> dict[str, JsonValue]:
        """List the categories, and under Gower's metric the ranges of the numbers."""
        pairs = list(zip(self.names, self.categories, strict=True))
        shared: dict[str, JsonValue] = {
            "categories": {name: [*known] for name, known in pairs if known}
        }
        if units is not None:
            shared["ranges"] = {
                name: float(units[field])
                for field, (name, known) in enumerate(pairs)
                if known is None
            }
        return shared

    def candidate_markers(self, rows: Floats) -> tuple[Ints, Ints]:
        """Offer each number, the commoner categories, and each gap that is not rare."""
        markers = []
        for column, cells in enumerate(rows.T):
            for code in self._marker_codes(column, cells):
                markers.append((column, code))
        if not markers:
            # A fold in which nothing varies still needs a marker to learn nothing from.
            markers.append((0, GAP))
        columns, codes = np.array(markers).T
        return columns, codes

    def _marker_codes(self, column: int, cells: Floats) -> list[int]:
        """Give the codes of one field's markers: GAP, NUMBER, or a category's."""
        known = cells[~np.isnan(cells)]
        n_gaps = len(cells) - len(known)
        has_gap_code = column in dict(self.gap_codes)
        codes = []
        if min(n_gaps, len(known)) >= _FEWEST_GAPS and not has_gap_code:
            codes.append(GAP)

        levels, counts = np.unique(known, return_counts=True)
        if len(levels) <= 1:
            return codes
        if self.categories[column] is None:
            return [*codes, NUMBER]
        commonest = levels[np.argsort(-counts, kind="stable")]
        # Of two categories, the rarer one says it all.
        offered = commonest[1:] if len(levels) == 2 else commonest[:_MOST_LEVELS]
        return codes + [int(level) for level in offered]

    def narrowed(self, columns: Ints, rows: Floats) -> tuple[Self, Floats]:
        is_used = np.isin(np.arange(len(self.names)), columns)
        categories = [
            known if used else None
            for known, used in zip(self.categories, is_used, strict=True)
        ]
        places = np.flatnonzero(is_used).tolist()
        schema = replace(self, categories=categories, used=places)
        return schema, np.where(is_used, rows, np.nan)

    def fit_units(self, rows: Floats) -> Floats:
        """Learn Gower's units: the range of each field of numbers, and else 1."""
        ranges = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        is_numeric = np.array([known is None for known in self.categories])
        return np.where((ranges > _SMALLEST_RANGE) & is_numeric, ranges, 1.0)

    def verify(self) -> None:
        used = self.used or ()
        are_fields = all(0 <= field < len(self.names) for field in used)
        require(self.names and are_fields, "used")
