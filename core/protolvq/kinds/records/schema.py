"""The fields of records: their names and categories, and how cells become numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.arrays import Floats, Ints
from protolvq.dataset.cells import Cell, category_key
from protolvq.dataset.decoding import CellReader, Decoded, Misfit
from protolvq.dataset.dictionary import NO_DICTIONARY, Column, Dictionary
from protolvq.dataset.ids import positions
from protolvq.dataset.objects import Dataset, as_text, numbered
from protolvq.dataset.options import MeasureOptions
from protolvq.dataset.rows import Wanted
from protolvq.dataset.values import name_of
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


def _categories(column: Column, cells: np.ndarray) -> list[Category]:
    """List the categories that occur: by meaning, or in their commonest spelling."""
    reader = CellReader(column)
    meanings = {value.meaning for value in column.values}
    spellings: dict[str, Category] = {}
    for cell, _ in Counter(cells).most_common():
        name = reader.read(cell)
        if isinstance(name, str):
            is_plain = name not in meanings and not isinstance(cell, str)
            spellings.setdefault(name, cell if is_plain else name)
    return sorted(spellings.values(), key=category_key)


@dataclass(frozen=True, eq=False)
class Schema(Encoding, tag="described fields"):
    """Turns the cells of records into rows of floats.

    Attributes
    ----------
    categories : list
        Each field's categories, whose places are their codes. None for numbers.
    used : list of int or None
        The places of the fields that a model needs, if it needs only some. All others
        are then gaps, and only their names are kept.
    dictionary : Dictionary
        How the cells of each field in use are read.
    """

    categories: Annotated[list[list[Category] | None], Each("features", distinct=False)]
    used: list[int] | None = None
    dictionary: Dictionary = NO_DICTIONARY

    kind = "records"

    @classmethod
    def of(cls, objects: Dataset) -> Self:
        """Learn the fields' categories from training records.

        A field that their dictionary leaves open, as an estimator's are, is read by
        what is certain about it.
        """
        # Imported here, since a process that only predicts needs no detectors.
        from protolvq.screening.column_types import typed

        names = objects.columns or numbered(objects.values.shape[1])
        columns = []
        categories = []
        for name, cells in zip(names, objects.values.T, strict=True):
            column = objects.dictionary.get(name) or Column(name=name)
            if column.gaps is None:
                column = typed(column, cells.tolist())
            columns.append(Column(**column.stated() | {"name": name}))
            is_number = column.type == "number"
            categories.append(None if is_number else _categories(column, cells))
        return cls(names, categories, dictionary=Dictionary(tuple(columns)))

    def column(self, field: int) -> Column | None:
        """Give a field's entry in the dictionary."""
        return self.dictionary.get(self.names[field])

    @cached_property
    def _readers(self) -> dict[int, CellReader]:
        entries = zip(self.fields, self.dictionary, strict=True)
        return {field: CellReader(column) for field, column in entries}

    @cached_property
    def _codes(self) -> dict[int, dict[Decoded, float]]:
        """For each field, the codes of its categories and of a gap."""
        codes: dict[int, dict[Decoded, float]] = {}
        for field, reader in self._readers.items():
            names = {value.name for value in reader.column.values}
            codes[field] = {None: np.nan}
            for code, category in enumerate(self.categories[field] or ()):
                text = as_text(category)
                name = text if text in names else reader.read(category)
                codes[field][name] = code
        return codes

    def _coded(self, field: int, cells: Sequence[Cell]) -> list[float | Misfit]:
        """Give each cell's number or its category's code, and NaN for a gap."""
        codes = self._codes[field]
        return [
            value if isinstance(value, float | Misfit) else codes.get(value, UNSEEN)
            for value in self._readers[field].read_all(cells)
        ]

    @cached_property
    def fields(self) -> list[int]:
        """The places of the fields in use."""
        return list(range(len(self.names))) if self.used is None else self.used

    @cached_property
    def _needed(self) -> list[str]:
        """The names of the fields in use."""
        return [self.names[field] for field in self.fields]

    def cells_in_use(self, objects: Dataset) -> np.ndarray:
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

    def rows(self, objects: Dataset) -> Floats:
        """Give records x fields of numbers, codes of categories, and NaN for gaps.

        A cell that does not fit its field is refused.
        """
        cells = self.cells_in_use(objects)
        coded_columns = []
        for field, column in zip(self.fields, cells.T.tolist(), strict=True):
            coded = self._coded(field, column)
            if Misfit in map(type, coded):
                raise self._refusal(objects, field, column, coded)
            coded_columns.append(coded)

        rows = np.full((len(cells), len(self.names)), np.nan)
        rows[:, self.fields] = np.array(coded_columns, np.float64).T
        return rows

    def _refusal(
        self,
        objects: Dataset,
        field: int,
        cells: Sequence[Cell],
        coded: Sequence[float | Misfit],
    ) -> InvalidInputError:
        misfits = {
            row: code for row, code in enumerate(coded) if isinstance(code, Misfit)
        }
        row = min(misfits)
        return InvalidInputError(
            f"{objects.kind}: row {name_of(objects.ids, row)}, field "
            f"{quoted(self.names[field])} is {quoted(cells[row])}, "
            f"{misfits[row].problem}"
        )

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

    def categories_of(self, column: int) -> list[Category] | None:
        return self.categories[column]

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
        codes = []
        if min(n_gaps, len(known)) >= _FEWEST_GAPS:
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

    def narrowed(self, columns: Ints) -> Self:
        is_used = np.isin(np.arange(len(self.names)), columns)
        categories = [
            known if used else None
            for known, used in zip(self.categories, is_used, strict=True)
        ]
        places = np.flatnonzero(is_used).tolist()
        entries = (self.column(place) for place in places)
        dictionary = Dictionary(tuple(filter(None, entries)))
        return replace(self, categories=categories, used=places, dictionary=dictionary)

    def fit_units(self, rows: Floats) -> Floats:
        """Learn Gower's units: the range of each field of numbers, and else 1."""
        ranges = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        is_numeric = np.array([known is None for known in self.categories])
        return np.where((ranges > _SMALLEST_RANGE) & is_numeric, ranges, 1.0)

    def verify(self) -> None:
        used = self.used or ()
        are_fields = all(0 <= field < len(self.names) for field in used)
        require(self.names and are_fields, "used")
        self._check_dictionary()

    def _check_dictionary(self) -> None:
        names = [column.name for column in self.dictionary]
        require(names == self._needed, "dictionary")
        are_numbers = [column.type == "number" for column in self.dictionary]
        have_none = [self.categories[field] is None for field in self.fields]
        require(are_numbers == have_none, "dictionary")
