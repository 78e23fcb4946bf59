"""Tables of counts, as QIIME, MetaPhlAn, mothur and others write them.

The taxa may stand in rows or in columns.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.ids import name_key, name_shape
from protolvq.dataset.objects import Dataset, as_text
from protolvq.dataset.reading import Notes
from protolvq.errors import LONGEST_LINEAGE, InvalidInputError, listing, quoted
from protolvq.io.columns import locate
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.layouts.layout import Context
from protolvq.io.layouts.reader import (
    has_samples_in_columns,
    open_table,
    with_findings,
    with_only_features,
    with_only_samples,
)
from protolvq.io.margins import without_units
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.source import Source
from protolvq.io.table import Grid, array_objects, note_titles
from protolvq.kinds.abundances.biom import read_biom
from protolvq.kinds.abundances.counts import KIND, check_size, taxon_names
from protolvq.kinds.abundances.lineages import ancestors
from protolvq.kinds.abundances.orientation import (
    NO_COUNTS,
    has_taxa_in_rows,
    heads_taxa,
    with_names_first,
)

_SAMPLES_IN_ROWS = "with samples in rows and taxa in columns"
_TAXA_IN_ROWS = "with taxa in rows and samples in columns"

_LINEAGE = re.compile(r"[a-z]__|;", re.I)
# Taxa that stand beside lineages under a plain name, or under none.
_UNPLACED = re.compile(
    r"$|un(assigned|classified|known|mapped)|others?$"
    r"|bacteria|archaea|eukaryota|virus|fungi",
    re.I,
)
# About so many cells decide whether a row or column holds counts.
_PROBED_CELLS = 50
# A longer table of taxa is no targeted assay.
_MOST_ROWS_OF_AN_ASSAY = 200

_Item = TypeVar("_Item")


def read_file(source: Source) -> Dataset:
    """Read the file of abundances, with one row per sample whatever its orientation."""
    objects = array_objects(KIND, source)
    if objects is None:
        objects = read_biom(source.files[KIND], source.limits)
    if objects is None:
        objects = _read_table(Context(KIND, source, Notes()))
    return objects


def _read_table(context: Context) -> Dataset:
    """Recognise a table's layout, and read it accordingly."""
    grid = _read_grid(context)
    is_turned = has_samples_in_columns(grid, context)
    if not is_turned and context.layout is None:
        is_turned = has_taxa_in_rows(grid, context.source)

    titles = _titles_of_totals(grid, context.source) if is_turned else set()
    if titles:
        # Only now is it known that a closing row of totals is about the samples.
        context = Context(KIND, context.source, Notes())
        grid = _read_grid(context, kept_titles=titles)

    if is_turned:
        objects = _from_columns(grid, context)
        sides = _TAXA_IN_ROWS
    else:
        objects = _from_rows(grid, context)
        sides = _SAMPLES_IN_ROWS
    return with_findings(objects, context, f"{context.layout_name} {sides}")


def _titles_of_totals(grid: Grid, source: Source) -> set[str]:
    """Give the titles that a row of new samples' totals may have, below the taxa."""
    named = source.roles.get("total")
    if named:
        # Closing rows are known by what stands before any bracket.
        titles = [named.partition("(")[0].strip(": ")]
    elif _asks_about_totals(source) and len(grid.rows) <= _MOST_ROWS_OF_AN_ASSAY:
        titles = ["total", "totals", "sum"]
    else:
        return set()
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    return {in_case(title) for title in titles for in_case in cases}


def _asks_about_totals(source: Source) -> bool:
    """Tell new samples whose totals must not be left out without a question."""
    return source.wanted is not None and not (
        source.training or source.is_for_old_model
    )


def _read_grid(context: Context, kept_titles: Collection[str] = ()) -> Grid:
    """Read the whole table, without what a tool writes around it.

    Closing rows that sum up the others are left out, but for `kept_titles`.
    """
    source = context.source
    # Either side may be the taxa.
    longest = max(source.limits.rows, source.limits.columns)
    limits = replace(source.limits, rows=longest, columns=longest)
    expected = ["clade_name", *filter(is_text, source.known_ids)]
    names = {*source.known_ids, *context.wanted, *kept_titles}
    grid, rest = open_table(context, limits, expected, names)
    note_titles(grid, context.notes)
    width = len(grid.header)

    def check_row_count(count: int) -> None:
        limits.check_shape(count, width)
        check_size(count, width)

    grid = grid.completed(rest, check_row_count)
    if context.layout is not None:
        return grid
    _refuse_other_kinds(grid, source)
    return with_names_first(grid)


def _refuse_other_kinds(grid: Grid, source: Source) -> None:
    """Refuse a matrix, and a table without a header."""
    if grid.header[1:] == grid.column(0) and not is_number(grid.header[1]):
        raise InvalidInputError(
            "its rows and columns have the same names, so it looks like a matrix. "
            "Send it as dissimilarities."
        )
    if holds_numbers(grid.header[1:]) and _begins_a_row(grid, source):
        raise InvalidInputError(
            "its first row holds counts, not names. Add a header that names the "
            "samples or the taxa, or send the file as vectors or series."
        )


def _begins_a_row(grid: Grid, source: Source) -> bool:
    """Tell whether the first cell names a sample or a taxon, and heads no column."""
    corner = grid.header[0]
    if names_an_id_column(corner) or heads_taxa(corner):
        return False
    if is_number(corner) or corner in source.known_ids:
        return True
    if not set(grid.header[1:]).isdisjoint(source.known_ids):
        return False
    # It may be one of the model's taxa, or merely look like the names below it.
    if corner in (source.wanted or ()) or len(set(grid.header)) < len(grid.header):
        return True
    below = grid.column(0)
    shapes = {name_shape(name) for name in below}
    are_symbols = corner.isupper() and 2 * sum(map(str.isupper, below)) > len(below)
    return are_symbols or name_shape(corner) in shapes


def _from_rows(grid: Grid, context: Context) -> Dataset:
    """Read a table whose rows are the samples."""
    source = context.source
    if grid.header[0] == "Group":
        # That is mothur's heading of the samples' names.
        source = replace(source, remembered_id_column="Group")
    grid = replace(grid, rows=without_units(grid.rows, context.notes, source.known_ids))
    grid, _ = with_only_features(grid, (), context)
    places = grid.roles(source)
    taxa, others = _split_columns(grid, source, places.values())
    if context.layout is None:
        others |= _facts_beside_lineages(grid.header, taxa, context.wanted)
    taxa = [place for place in taxa if place not in others]
    return _samples(grid, context, places, taxa, others)


def _from_columns(grid: Grid, context: Context) -> Dataset:
    """Read a table whose columns are the samples."""
    source = context.source
    if grid.header[0] in source.known_ids and all(map(is_number, grid.column(0))):
        raise InvalidInputError(
            f"its first column holds the counts of {quoted(grid.header[0])}, so the "
            "taxa have no names. Add a first column that names them."
        )
    grid, rest = with_only_samples(grid, (), context)
    turned = replace(grid, rows=[*grid.rows, *rest]).transposed()

    places = locate(turned.header, source.roles, required=False) | {"id": 0}
    taxa, others = _split_columns(turned, source, places.values())
    objects = _samples(turned, context, places, taxa, others)
    # In the file, the ids are the header and not a column.
    return objects.with_notes(id_column=None)


def _samples(
    grid: Grid,
    context: Context,
    places: dict[str, int],
    taxa: list[int],
    others: set[int],
) -> Dataset:
    """Read a grid with one row per sample.

    Its columns are those with a role at `places`, the `taxa`, and `others`.
    """
    notes = context.notes
    id_place = places.get("id")
    samples = _without_totals(grid, id_place)
    if not taxa or not samples.rows:
        raise InvalidInputError(
            "there are no counts in it. "
            "If it holds text and categories, send it as records."
        )
    context.source.limits.check_shape(len(samples.rows), len(taxa))

    headings = {place: grid.header[place] for place in sorted(others)}
    described = context.source.unused_keys()
    stated = [name for name in headings.values() if name_key(name) in described]
    notes.leave_columns(stated, "as the dictionary says")
    found = {place: name for place, name in headings.items() if name not in stated}
    if found:
        shown = listing(found.values(), 100)
        note = f"{shown} (text, totals or other facts, not counts)"
        notes.left_out.append(note)
        notes.warnings.append(f"Left out of the table of abundances: {note}.")
    if len(samples.rows) < len(grid.rows):
        notes.left_out.append("a row of totals")

    keeps_totals = _asks_about_totals(context.source)
    facts = {
        name: samples.column(place)
        for place, name in found.items()
        if name and (keeps_totals or not NO_COUNTS.fullmatch(name_key(name)))
    }
    values, totals = _read_counts(samples, taxa, id_place, places.get("total"))
    names = taxon_names([grid.header[place] for place in taxa], len(taxa), "the taxa")
    objects = samples.dataset(KIND, values, names, places)
    return replace(objects, text={**objects.text, **totals}, others=facts)


def _split_columns(
    grid: Grid, source: Source, taken: Collection[int]
) -> tuple[list[int], set[int]]:
    """Among the columns without a role, give those of taxa and those of other facts."""
    wanted = set(source.wanted or ())
    described = source.unused_keys()
    probed_rows = _evenly_spaced(grid.rows)
    taxa = []
    others = set()
    for place, name in enumerate(grid.header):
        if place in taken:
            continue
        cells = [row.cells[place] for row in probed_rows]
        is_described = name_key(name) in described
        if name not in wanted and (is_described or _holds_no_counts(name, cells)):
            others.add(place)
        # A nameless first column beside the ids is a data frame's row number.
        elif name or place > 0:
            taxa.append(place)
    return taxa, others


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
    grid: Grid, taxa: list[int], id_place: int | None, total_place: int | None
) -> tuple[Floats, dict[str, list[str]]]:
    """Give samples x taxa from the columns `taxa`, and any totals under their role.

    Totals are read with the counts, since a file has one decimal mark.
    """
    places = taxa if total_place is None else [*taxa, total_place]

    def describe(row: int, column: int) -> str:
        if id_place is None:
            sample = f"number {row + 1}"
        else:
            sample = quoted(grid.rows[row].cells[id_place])
        if places[column] == total_place:
            return f"the total of sample {sample}"
        taxon = quoted(grid.header[places[column]], LONGEST_LINEAGE)
        return f"sample {sample}, taxon {taxon}"

    remedy = " Write a count or a share, and 0 where a taxon was not found."
    numbers = Numbers(grid.separator, describe, remedy)
    for row in grid.rows:
        numbers.add([row.cells[place] for place in places])
    values = numbers.finish().reshape(len(grid.rows), -1)
    _refuse_points_of_thousands(values, describe)
    if total_place is None:
        return values, {}
    totals = [as_text(total) for total in values[:, -1].tolist()]
    return values[:, :-1], {"total": totals}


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
