"""The one reader of tables: it finds the header and the columns with a role. Each kind then asks for its values."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError
from protolvq.io.columns import LABEL_NAMES, id_place, locate, split_header
from protolvq.io.contents import full_rows
from protolvq.io.headers import peek
from protolvq.io.margins import without_summaries
from protolvq.io.row import Row
from protolvq.io.sheet import read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits, Source


@dataclass(frozen=True)
class Grid:
    """A table's rows below its header, which came from the row `first`. `above` are the rows before that."""

    header: list[str]
    rows: list[Row]
    separator: str | None
    first: Row
    above: Sequence[Row] = ()

    def column(self, place: int) -> list[str]:
        """Give one column's cells, without the space around them."""
        return [row.cells[place].strip() if place < len(row.cells) else "" for row in self.rows]

    def picked(self, places: Sequence[int]) -> Self:
        """Give the table of some columns."""
        rows = [Row(row.line, [row.cells[i] for i in places], len(places)) for row in self.rows]
        return replace(self, header=[self.header[i] for i in places], rows=rows)

    def completed(self, rest: Iterable[Row], check: Callable[[int], None], *, may_end_early: bool = False) -> Self:
        """Add the remaining rows, all as wide as the header. `check` sees their growing number, to refuse early."""
        kept: list[Row] = []
        for row in full_rows(chain(self.rows, rest), len(self.header), NO_LIMITS, may_end_early=may_end_early):
            kept.append(row)
            check(len(kept))
        if not kept:
            raise InvalidInputError("there are no rows below the header. Send a table with its values.")
        return replace(self, rows=kept)

    def roles(self, source: Source, known_ids: Collection[str], values: Collection[int] = ()) -> dict[str, int]:
        """Find the columns that have a role, and that of the ids, which is none of the `values`."""
        places = locate(self.header, source.roles, required=False)
        # Where another file has the named column, this one may call its ids otherwise.
        places |= locate(self.header, {"id": source.id_column} if source.id_column else {}, required=not known_ids)
        if "id" not in places:
            place = id_place(
                self.header, self.rows, {*places.values(), *values}, known_ids, source.remembered_id_column
            )
            places |= {} if place is None else {"id": place}
        return places

    def reading(self, layout: str, places: Mapping[str, int], values: Iterable[str] = ()) -> Reading:
        """Say which columns were used for what."""
        used = {f"{role}_column": self.header[places[role]] for role in ("id", "label", "group") if role in places}
        return Reading(layout=layout, value_columns=list(values)).model_copy(update=used)

    def dataset(
        self, kind: str, values: np.ndarray, columns: list[str] | None, places: Mapping[str, int], reading: Reading
    ) -> Dataset:
        """Give objects, one for each row, with the ids and the text of the columns that have a role."""
        text = {role: self.column(place) for role, place in places.items()}
        return Dataset(kind, values, text.pop("id", None), columns, text, reading=reading)


def expected_names(source: Source) -> list[str]:
    """Give the names by which the header of a request's table can be told."""
    named = [source.id_column, source.remembered_id_column, *source.roles.values(), *(source.wanted or ())]
    return [*LABEL_NAMES, *filter(None, named)]


def read_table(
    path: Path,
    limits: FileLimits,
    notes: Notes,
    expected: Collection[str],
    *,
    names: Collection[str] | None = (),
    unwrap: Callable[[Iterator[Row]], Iterator[Row]] = iter,
) -> tuple[Grid, Iterator[Row]]:
    """Give a table with its first rows, and the remaining ones.

    Closing rows of totals are left out, unless they bear one of `names`, or that is None. `unwrap` takes off what a
    particular tool writes around its table.
    """
    rows, separator = read_sheet(path, limits, notes=notes)
    rows = unwrap(rows)
    head, rest = peek(rows if names is None else without_summaries(rows, notes, names))
    if head[0].name.startswith(">") and all(len(row.cells) == 1 for row in head if not row.name.startswith(">")):
        raise InvalidInputError("this is FASTA, not a table. Send a table, or send it as sequences.")
    header, (first, *body) = split_header(head, expected)
    return Grid(header, body, separator, first, head[: head.index(first)]), rest


def note_titles(grid: Grid, notes: Notes) -> None:
    """Note the rows above a header, which are left out."""
    notes.leave_rows(sum(not row.is_comment for row in grid.above), "above the table")
