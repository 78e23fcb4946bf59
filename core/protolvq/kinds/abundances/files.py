"""Tables of counts, as QIIME, MetaPhlAn, mothur and others write them.

The taxa may stand in rows or in columns.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import locate
from protolvq.io.exports import is_mothur_header
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.source import Source
from protolvq.io.table import Grid, array_objects
from protolvq.kinds.abundances.biom import read_biom
from protolvq.kinds.abundances.counts import KIND, taxon_names
from protolvq.kinds.abundances.layouts import (
    NO_COUNTS,
    has_taxa_in_rows,
    read_grid,
    transposed,
    with_names_first,
    without_mothur_columns,
)
from protolvq.kinds.abundances.lineages import ancestors

_SAMPLES_IN_ROWS = "a table with samples in rows and taxa in columns"
_TAXA_IN_ROWS = "a table with taxa in rows and samples in columns"
_MOTHUR = "a mothur .shared file"

_LINEAGE = re.compile(r"[a-z]__|;", re.I)
# Taxa that stand beside lineages under a plain name, or under none.
_UNPLACED = re.compile(
    r"$|un(assigned|classified|known|mapped)|others?$"
    r"|bacteria|archaea|eukaryota|virus|fungi",
    re.I,
)
# About so many cells decide whether a row or column holds counts.
_PROBED_CELLS = 50

_Item = TypeVar("_Item")


def read_file(source: Source) -> Dataset:
    """Read the file of abundances, with one row per sample whatever its orientation."""
    objects = array_objects(KIND, source)
    if objects is None:
        objects = read_biom(source.files[KIND], source.limits)
    if objects is None:
        notes = Notes()
        objects = _from_grid(read_grid(source, notes), source, notes)
    return objects


def _from_grid(grid: Grid, source: Source, notes: Notes) -> Dataset:
    """Recognise a table's layout, and read it accordingly."""
    if is_mothur_header(grid.header):
        return _from_rows(without_mothur_columns(grid), source, _MOTHUR, notes)
    _refuse_other_kinds(grid, source)
    grid = with_names_first(grid)
    if has_taxa_in_rows(grid, source):
        return _from_columns(grid, source, notes)
    return _from_rows(grid, source, _SAMPLES_IN_ROWS, notes)


def _refuse_other_kinds(grid: Grid, source: Source) -> None:
    """Refuse a matrix, and a table without a header."""
    if grid.header[1:] == grid.column(0) and not is_number(grid.header[1]):
        raise InvalidInputError(
            "its rows and columns have the same names, so it looks like a matrix. "
            "Send it as dissimilarities."
        )
    corner = grid.header[0]
    if (
        holds_numbers(grid.header)
        and (is_number(corner) or corner in source.known_ids)
        and not names_an_id_column(corner)
    ):
        raise InvalidInputError(
            "its first row holds counts, not names. Add a header that names the "
            "samples or the taxa, or send the file as vectors or series."
        )


def _from_rows(grid: Grid, source: Source, layout: str, notes: Notes) -> Dataset:
    """Read a table whose rows are the samples."""
    if grid.header[0] == "Group":
        # That is mothur's heading of the samples' names.
        source = replace(source, remembered_id_column="Group")
    return _samples(grid, source, grid.roles(source), layout, notes)


def _from_columns(grid: Grid, source: Source, notes: Notes) -> Dataset:
    """Read a table whose columns are the samples."""
    if grid.header[0] in source.known_ids and all(map(is_number, grid.column(0))):
        raise InvalidInputError(
            f"its first column holds the counts of {quoted(grid.header[0])}, so the "
            "taxa have no names. Add a first column that names them."
        )
    turned = transposed(grid)
    others = [row for row in turned.rows if _holds_no_counts(row.name, row.cells[1:])]
    notes.leave_columns([row.name for row in others], "no counts")
    turned = replace(turned, rows=[row for row in turned.rows if row not in others])

    places = locate(turned.header, source.roles, required=False) | {"id": 0}
    objects = _samples(turned, source, places, _TAXA_IN_ROWS, notes)
    # In the file, the ids are the header and not a column.
    return objects.with_notes(id_column=None)


def _samples(
    grid: Grid, source: Source, places: dict[str, int], layout: str, notes: Notes
) -> Dataset:
    """Read a grid with one row per sample. `places` are the columns with a role."""
    taxa, others = _split_columns(grid, source, places.values(), layout)
    id_place = places.get("id")
    samples = _without_totals(grid, id_place)
    if not taxa or not samples.rows:
        raise InvalidInputError(
            "there are no counts in it. "
            "If it holds text and categories, send it as records."
        )
    source.limits.check_shape(len(samples.rows), len(taxa))

    if others:
        headings = listing([grid.header[place] for place in sorted(others)], 100)
        note = f"{headings} (text, totals or other facts, not counts)"
        notes.left_out.append(note)
        notes.warnings.append(f"Left out of the table of abundances: {note}.")
    if len(samples.rows) < len(grid.rows):
        notes.left_out.append("a row of totals")

    values, names = _read_counts(samples, taxa, id_place)
    objects = samples.dataset(KIND, values, names, places, layout=layout)
    return objects.with_notes(*notes)


def _split_columns(
    grid: Grid, source: Source, taken: Collection[int], layout: str
) -> tuple[list[int], set[int]]:
    """Among the columns without a role, give those of taxa and those of other facts."""
    wanted = set(source.wanted or ())
    probed_rows = _evenly_spaced(grid.rows)
    taxa = []
    others = set()
    for place, name in enumerate(grid.header):
        if place in taken:
            continue
        cells = [row.cells[place] for row in probed_rows]
        if name not in wanted and _holds_no_counts(name, cells):
            others.add(place)
        # A nameless first column beside the ids is a data frame's row number.
        elif name or place > 0:
            taxa.append(place)

    if layout == _SAMPLES_IN_ROWS:
        others |= _facts_beside_lineages(grid.header, taxa, wanted)
    return [place for place in taxa if place not in others], others


def _facts_beside_lineages(
    header: list[str], places: list[int], wanted: set[str]
) -> set[int]:
    """Where most columns are named by lineages, find those with a plain name.

    These are facts about the sample, as in QIIME's bar plots.
    """
    lineages = [header[place] for place in places if _LINEAGE.search(header[place])]
    if 2 * len(lineages) <= len(places):
        return set()
    clades = {*wanted, *lineages}
    for lineage in lineages:
        clades.update(ancestors(lineage))
    return {
        place
        for place in places
        if header[place] not in clades and not _UNPLACED.match(header[place])
    }


def _holds_no_counts(name: str, cells: Sequence[str]) -> bool:
    """Tell whether a row or column holds text, other numbers, or nothing at all.

    Most cells decide, since a slip in one must be refused rather than cost a sample or
    a taxon.
    """
    probed = _evenly_spaced(cells)
    n_texts = sum(map(is_text, probed))
    n_numbers = sum(map(is_number, probed))
    if n_texts > n_numbers and len(probed) > 1:
        return True
    if NO_COUNTS.fullmatch(name_key(name)):
        return True
    return not name and not "".join(cells).strip()


def _evenly_spaced(items: Sequence[_Item]) -> Sequence[_Item]:
    step = max(1, len(items) // _PROBED_CELLS)
    return items[::step]


def _without_totals(grid: Grid, id_place: int | None) -> Grid:
    """Leave out the rows whose id says that they hold totals, or other numbers."""
    if id_place is None:
        return grid
    rows = [
        row
        for row in grid.rows
        if not NO_COUNTS.fullmatch(name_key(row.cells[id_place]))
    ]
    return replace(grid, rows=rows)


def _read_counts(
    grid: Grid, taxa: list[int], id_place: int | None
) -> tuple[Floats, list[str]]:
    """Give samples x taxa from the columns `taxa`, and those columns' names."""
    headings = [grid.header[place] for place in taxa]

    def describe(row: int, column: int) -> str:
        if id_place is None:
            sample = f"number {row + 1}"
        else:
            sample = quoted(grid.rows[row].cells[id_place])
        return f"sample {sample}, taxon {quoted(headings[column])}"

    remedy = " Write a count or a share, and 0 where a taxon was not found."
    numbers = Numbers(grid.separator, describe, remedy)
    for row in grid.rows:
        numbers.add([row.cells[place] for place in taxa])
    names = taxon_names(headings, len(taxa), "the taxa")
    values = numbers.finish().reshape(len(grid.rows), -1)
    _refuse_points_of_thousands(values, describe)
    return values, names


def _refuse_points_of_thousands(
    values: Floats, describe: Callable[[int, int], str]
) -> None:
    """Refuse counts that are written as 1.459 for 1459.

    They would be read as whole numbers below 1000, and a few with three decimals.
    """
    are_small = values.max() < 1000
    if not are_small:
        return
    are_percentages = np.isclose(values.sum(axis=1), 100, rtol=0.01).all()
    if are_percentages:
        return

    is_fraction = values % 1 > 0
    fractions = values[is_fraction]
    are_few = 0 < 2 * len(fractions) < np.count_nonzero(values)
    if not are_few or fractions.min() < 1:
        return

    fits_three_decimals = fractions.round(3) == fractions
    needs_three_decimals = fractions.round(2) != fractions
    if fits_three_decimals.all() and needs_three_decimals.mean() > 0.5:
        row, column = np.argwhere(is_fraction)[0]
        raise InvalidInputError(
            f"{describe(row, column)} is {fractions[0]:.3f}, among whole counts that "
            "are all below 1000, so its point may mark thousands. Save the file "
            "without thousands separators."
        )
