"""Opens a table of features in any tool's layout, for the kinds that take one."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from protolvq.dataset.ids import LONGEST_NAME, name_key
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError
from protolvq.io.columns import header_cells
from protolvq.io.delimited import SPACES
from protolvq.io.headers import peek
from protolvq.io.layouts.families import names_samples
from protolvq.io.layouts.genes import speller
from protolvq.io.layouts.headings import at_star, names_features, plain_words
from protolvq.io.layouts.layout import (
    Context,
    Layout,
    new_row,
    place_of,
    without_columns,
)
from protolvq.io.layouts.samples import sample_columns
from protolvq.io.layouts.summaries import (
    summary_names,
    without_flagged_rows,
    without_summary_rows,
)
from protolvq.io.layouts.table import LAYOUTS
from protolvq.io.margins import without_summaries
from protolvq.io.numbers import is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits
from protolvq.io.table import Grid, find_header, full_rows

# So many leading columns are searched for ids, to tell a table's orientation.
_ID_COLUMNS = 3

Table = tuple[Grid, Iterator[Row]]
"""A table with its first rows, and the remaining ones."""


def find_layout(head: list[Row], context: Context) -> tuple[Layout, int] | None:
    """Give the layout of a file's first rows, and the place where it begins."""
    for layout in LAYOUTS:
        start = layout.find(head, context)
        if start is None:
            continue
        # Someone may well classify a tool's rows, by the numbers that describe them.
        has_features_on_top = _names_wanted(head[start].cells[1:], context)
        if not (layout.has_samples_in_columns and has_features_on_top):
            return layout, start
    return None


def _names_wanted(cells: Iterable[str], context: Context) -> bool:
    """Tell cells among which is the name of a wanted feature, other than a number."""
    keys = set(map(name_key, context.wanted))
    return any(name_key(cell) in keys and is_text(cell) for cell in cells)


def open_table(
    context: Context,
    limits: FileLimits,
    expected: Collection[str],
    names: Collection[str],
) -> Table:
    """Find a table's header, below whatever its tool writes around it.

    This sets `context.layout`. The parameters are those of `read_table`.
    """
    path = context.source.files[context.kind]
    sheet = read_sheet(path, limits, notes=context.notes)
    head, rest = peek(sheet.rows)
    found = find_layout(head, context)
    if found is None:
        rows = without_summaries(chain(head, rest), context.notes, keep=names)
        return find_header(rows, sheet.separator, expected)

    layout, start = found
    context.layout = layout
    if layout.needs_tabs and sheet.separator == SPACES:
        sheet = read_sheet(path, limits, spaces_separate=False)
        head, rest = peek(sheet.rows)
    if layout.is_logarithmic and context.kind == "abundances":
        raise InvalidInputError(
            f"this is {layout.name}, whose values are logarithms and no abundances. "
            "Send it as vectors (--kind vectors)."
        )
    rows = chain(head[start:], rest)
    if layout.unwrap:
        rows = layout.unwrap(head[start:], rest, context)
    (first, *body), rest = peek(without_summaries(rows, context.notes, keep=names))
    body = [row for row in body if not row.is_comment]
    header = header_cells(first)
    if _lacks_corner(first, body):
        header.insert(0, "")
    return Grid(header, body, sheet.separator, first, head[:start]), rest


def _lacks_corner(header: Row, body: list[Row]) -> bool:
    """Tell a header of R's write.table, which has no name for its row names."""
    is_one_short = all(row.width == header.width + 1 for row in body)
    return is_one_short and any(len(row.cells) > header.width for row in body)


def has_samples_in_columns(grid: Grid, context: Context) -> bool:
    """Tell whether a table certainly has a column for each sample.

    Where this is false, a kind may know further signs.
    """
    source = context.source
    if context.layout:
        return context.layout.has_samples_in_columns
    if source.sample_pattern:
        return True
    across = grid.header[1:]
    spell = speller(context.wanted)
    if not any(across) or _names_wanted(map(spell, across), context):
        return False

    pattern = source.remembered_sample_pattern
    if pattern and any(at_star(pattern, heading) for heading in across):
        return True
    if source.known_ids:
        return _has_ids_on_top(grid, source.known_ids)
    if context.wanted and names_features(grid.header[0]):
        return True
    return _names_wanted(map(spell, grid.column(0)), context)


def _has_ids_on_top(grid: Grid, known_ids: Collection[str]) -> bool:
    """Tell whether the header names samples, and no leading column does."""
    if grid.header[0] in known_ids:
        # Then no column is left to name the features.
        return False
    for place in range(_ID_COLUMNS):
        if any(is_text(cell) and cell in known_ids for cell in grid.column(place)):
            return False
    on_top = names_samples(dict(enumerate(grid.header[1:])), known_ids)
    # Numbered features can match numbered samples.
    if not any(map(is_text, on_top)):
        return False
    return 2 * len(on_top) >= min(len(known_ids), len(grid.header) - 1)


def with_only_samples(grid: Grid, rest: Iterable[Row], context: Context) -> Table:
    """Give a table of the features' names and a column for each sample, by its id.

    Rows that are no features are left out. The notes are whole once all are read.
    """
    layout = context.layout
    name_place = _name_place(grid, context)
    samples = sample_columns(grid, name_place, context)
    flags = {
        place: heading
        for place, heading in enumerate(grid.header)
        if layout and plain_words(heading) in layout.flags
    }

    width = len(grid.header)
    rows = full_rows(chain(grid.rows, rest), width, NO_LIMITS, may_end_early=False)
    if flags:
        rows = without_flagged_rows(rows, flags, name_place, context)
    rows = _picked(rows, name_place, list(samples), context)
    rows = without_summary_rows(rows, context)
    first_rows = list(islice(rows, len(grid.rows)))
    header = [grid.header[name_place], *samples.values()]
    return replace(grid, header=header, rows=first_rows), rows


def _name_place(grid: Grid, context: Context) -> int:
    """Find the column that names the features, as the model does if one will."""
    headings = context.layout.feature_columns if context.layout else ()
    found = [place_of(grid.header, heading) for heading in headings]
    places = [place for place in found if place is not None]

    def n_wanted(place: int) -> int:
        return len(context.wanted.intersection(grid.column(place)))

    return max(places, key=n_wanted, default=0)


def _picked(
    rows: Iterable[Row], name_place: int, samples: list[int], context: Context
) -> Iterator[Row]:
    spell = _gene_speller(context)
    for row in rows:
        name = row.cell(name_place)
        if context.layout and context.layout.flags and len(name) > LONGEST_NAME:
            # A group of proteins lists all its members, the best supported first.
            name = name[:LONGEST_NAME].rpartition(";")[0] or name
        picked = new_row(row.line, [spell(name), *(row.cells[at] for at in samples)])
        # Comments are gone by now.
        picked.is_object = True
        yield picked


def _gene_speller(context: Context) -> Callable[[str], str]:
    """Give the function that names genes as the model does.

    A model of abundances matches names by itself, however they are sent.
    """
    return speller(() if context.kind == "abundances" else context.wanted)


def with_only_features(grid: Grid, rest: Iterable[Row], context: Context) -> Table:
    """Leave out the tools' summaries, in a table with a row for each sample."""
    header = grid.header
    if not context.wanted.issubset(header):
        header = list(map(_gene_speller(context), header))
    summaries = summary_names(header, context, noun="column")
    dropped = {place for place, name in enumerate(header) if name in summaries}
    if not dropped:
        return replace(grid, header=header), iter(rest)
    header = [name for name in header if name not in summaries]
    rows = list(without_columns(grid.rows, dropped))
    return replace(grid, header=header, rows=rows), without_columns(rest, dropped)


def with_findings(objects: Dataset, context: Context, layout: str) -> Dataset:
    """Add to the objects all that was noted on the way, and this name of the layout."""
    facts = {}
    for heading, by_id in context.facts.items():
        cells = [by_id.get(name, "") for name in objects.ids or ()]
        if any(cells):
            facts[heading] = cells
    unusable = {
        row: "The file marks it as not passing the laboratory's quality control."
        for row, name in enumerate(objects.ids or ())
        if name in context.failed
    }
    objects = replace(objects, others={**facts, **objects.others}, unusable=unusable)
    return objects.with_notes(
        *context.notes, layout=layout, sample_pattern=context.sample_pattern
    )
