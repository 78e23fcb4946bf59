"""Tables of counts, with taxa in rows or in columns, as QIIME, MetaPhlAn, mothur and others write them."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.dataset.objects import Dataset, numbered
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.columns import LABEL_NAMES, locate, name_key
from protolvq.io.exports import is_mothur_header
from protolvq.io.headers import holds_numbers, names_an_id_column
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid, array_objects, note_titles, read_table
from protolvq.kinds.abundances.biom import read_biom
from protolvq.kinds.abundances.counts import KIND, check_size, taxon_names
from protolvq.kinds.abundances.lineages import ancestors

_TAXON_HEADING = re.compile(
    r"(z?otus?|asvs?|feature|tax(on|a|onomy)?|clade|species|genus"
    r"|lineage|classification|gene family|pathway)([ _.-]?(id|name))?"
)
_SAMPLE_HEADING = re.compile(r"(sample|patient|subject|run)s?([ _.-]?(id|name))?")
_TAXON = re.compile(
    r"(^|[;|] ?)[a-z]__|;.*;|^(z?otu|asv|taxon|denovo)[ _.-]?\d+|^[acgt]{50,}$|^[0-9a-f]{32}$",
    re.I,
)
# These hold numbers, but no counts.
_NO_COUNTS = re.compile(
    r"(ncbi|clade)?[ _]?tax(onomy)?[ _]?id|confidence|numotus|(grand )?(total|sum)s?"
)
_LINEAGE = re.compile(r"[a-z]__|;", re.I)
_UNPLACED = re.compile(
    r"$|un(assigned|classified|known|mapped)|others?$|bacteria|archaea|eukaryota|virus|fungi",
    re.I,
)
_DEFAULT_NAME = re.compile(r"metaphlan\d?_analysis", re.I)


def _grid(source: Source, notes: Notes) -> Grid:
    # Either side may be the taxa.
    longest = max(source.limits.rows, source.limits.columns)
    limits, names = (
        replace(source.limits, rows=longest, columns=longest),
        {*source.known_ids, *(source.wanted or ())},
    )
    grid, rest = read_table(
        source.files[KIND],
        limits,
        notes,
        ["clade_name", *filter(is_text, source.known_ids)],
        names=names,
    )
    if name_key(grid.header[0]) == "clade_name" and "relative_abundance" in grid.header:
        # MetaPhlAn's output for one sample, whose name stands in a line above the header.
        sample = next(
            (
                row.cells[-1].strip()
                for row in grid.above
                if name_key(row.name) == "sampleid"
            ),
            "0",
        )
        grid = grid.completed(
            rest, lambda count: check_size(1, count), may_end_early=True
        )
        return replace(
            grid.picked([0, grid.header.index("relative_abundance")]),
            header=["clade_name", sample],
        )

    note_titles(grid, notes)

    def check(count: int) -> None:
        limits.check_shape(count, len(grid.header))
        check_size(count, len(grid.header))

    # MetaPhlAn 2 repeats each file's own heading below the merged one.
    rows = [
        row
        for row in grid.rows
        if not all(map(_DEFAULT_NAME.fullmatch, row.cells[1:] or [""]))
    ]
    return _without_brackens_own(replace(grid, rows=rows).completed(rest, check), notes)


def _without_brackens_own(grid: Grid, notes: Notes) -> Grid:
    """Bracken gives several columns of numbers for each sample, of which one holds its estimated reads."""
    header = grid.header
    reads = {
        i: name.removesuffix("_num")
        for i, name in enumerate(header)
        if name.endswith("_num") and f"{name[:-4]}_frac" in header
    }
    reads = {header.index("new_est_reads"): "0"} if "new_est_reads" in header else reads
    if not reads or "name" not in header:
        return grid
    notes.left_out.append("Bracken's other columns, beside the estimated reads")
    return replace(
        grid.picked([header.index("name"), *reads]), header=["taxon", *reads.values()]
    )


def _mostly_taxa(names: Sequence[str]) -> bool:
    return 2 * sum(bool(_TAXON.search(name)) for name in names[:100]) > len(names[:100])


def _has_taxa_in_rows(grid: Grid, source: Source) -> bool:
    """Tell the orientation by the samples' ids, by the model's taxa, or else by how the names look."""
    across, down, corner = grid.header[1:], grid.column(0), name_key(grid.header[0])
    roles = {
        name_key(name)
        for name in (*LABEL_NAMES, source.id_column, *source.roles.values())
        if name
    }

    def lead(names: Collection[str]) -> float:
        """How much more of `names` stands across than down. Small numbers can be on both sides."""
        shares = [
            len(set(side).intersection(names)) / max(len({*side, *names}), 1)
            for side in (across, down)
        ]
        return shares[0] - shares[1]

    signs = (
        lead(source.known_ids),
        -lead(source.wanted or ()),
        bool(_TAXON_HEADING.fullmatch(corner))
        or _mostly_taxa(down) - _mostly_taxa(across),
        (not roles.isdisjoint(map(name_key, down)))
        - (not roles.isdisjoint(map(name_key, grid.header))),
        -bool(_SAMPLE_HEADING.fullmatch(corner)),
        any(_TAXON_HEADING.fullmatch(name_key(name)) for name in across),
    )
    if sign := next(filter(None, signs), None):
        return sign > 0
    raise InvalidInputError(
        f"it is unclear whether the samples are the rows, {listing(down, 3)}, or the columns, {listing(across, 3)}. "
        "Send labels with the same ids, or head the first column 'sample' or 'taxon'. A table without names for "
        "both is not one of abundances."
    )


def _turned(grid: Grid) -> Grid:
    columns = zip(grid.header, *(row.cells for row in grid.rows), strict=True)
    header = [cell.strip() for cell in next(columns)]
    return replace(
        grid, header=header, rows=[Row(0, list(cells), len(cells)) for cells in columns]
    )


def _holds_no_counts(name: str, cells: Sequence[str]) -> bool:
    """A slip in one cell must be refused rather than cost a sample or a taxon, so most cells decide."""
    probe = cells[:: max(1, len(cells) // 50)]
    is_wordy = sum(map(is_text, probe)) > sum(map(is_number, probe)) and len(probe) > 1
    return (
        is_wordy
        or bool(_NO_COUNTS.fullmatch(name_key(name)))
        or not (name or "".join(cells).strip())
    )


def _with_names_first(grid: Grid) -> Grid:
    """Bring the column of names to the front, where counts or a data frame's row numbers stand before it."""
    first, keys = grid.column(0), [name_key(name) for name in grid.header]
    headed = [
        i
        for i, key in enumerate(keys)
        if _TAXON_HEADING.fullmatch(key) or _SAMPLE_HEADING.fullmatch(key)
    ]
    if _NO_COUNTS.fullmatch(keys[0]) and (
        named := headed or [i for i, key in enumerate(keys) if key == "name"]
    ):
        named = (
            [i for i in named if i]
            or [i for i, key in enumerate(keys) if key == "name"]
            or [0]
        )
        moved = grid.picked([named[0], *(i for i in range(len(keys)) if i != named[0])])
        return replace(moved, header=["taxon", *moved.header[1:]])
    if (
        not headed
        or headed[0] == 0
        or not all(map(is_number, first))
        or (keys[0] and names_an_id_column(keys[0]))
    ):
        return grid
    if not keys[0] and first not in (
        numbered(len(first)),
        numbered(len(first) + 1)[1:],
    ):
        return grid
    return grid.picked(
        [headed[0], *(i for i in range(not keys[0], len(keys)) if i != headed[0])]
    )


def _without_mothurs_own(grid: Grid) -> Grid:
    if len(levels := set(grid.column(0))) > 1:
        raise InvalidInputError(
            f"this mothur file holds the samples at several distances, {listing(sorted(levels))}. Keep the rows of one."
        )
    return grid.picked([1, *range(3, len(grid.header))])


def _refuse_points_of_thousands(
    values: Floats, describe: Callable[[int, int], str]
) -> None:
    """Counts written as 1.459 would be read as fractions: whole numbers below 1000, and a few with three decimals."""
    if not values.max() < 1000 or np.isclose(values.sum(axis=1), 100, rtol=0.01).all():
        return
    fractions = values[is_fraction := values % 1 > 0]
    if not 0 < 2 * len(fractions) < np.count_nonzero(values) or fractions.min() < 1:
        return
    if (fractions.round(3) == fractions).all() and (
        fractions.round(2) != fractions
    ).mean() > 0.5:
        raise InvalidInputError(
            f"{describe(*np.argwhere(is_fraction)[0])} is {fractions[0]:.3f}, among whole counts that are all below "
            "1000, so its point may mark thousands. Save the file without thousands separators."
        )


def _objects(
    grid: Grid, source: Source, places: dict[str, int], layout: str, notes: Notes
) -> Dataset:
    """Read a grid with one row per sample."""
    header, at = grid.header, places.get("id")
    spare = [i for i in range(len(header)) if i not in places.values()]
    probed = grid.rows[:: max(1, len(grid.rows) // 50)]
    known = set(source.wanted or ())
    others = {
        i
        for i in spare
        if header[i] not in known
        and _holds_no_counts(header[i], [r.cells[i] for r in probed])
    }
    # A nameless first column beside the ids is a data frame's row number.
    taxa = [i for i in spare if i not in others and (header[i] or i > 0)]
    # Beside lineages, as in QIIME's bar plots, a column with a plain name is a fact about the sample.
    if "samples in rows" in layout and 2 * len(
        lineages := [header[i] for i in taxa if _LINEAGE.search(header[i])]
    ) > len(taxa):
        clades = {
            clade for name in lineages for clade in (name, *ancestors(name))
        } | known
        others |= {
            i
            for i in taxa
            if header[i] not in clades and not _UNPLACED.match(header[i])
        }
        taxa = [i for i in taxa if i not in others]
    rows = [
        row
        for row in grid.rows
        if at is None or not _NO_COUNTS.fullmatch(name_key(row.cells[at]))
    ]
    if not taxa or not rows:
        raise InvalidInputError(
            "there are no counts in it. If it holds text and categories, send it as records."
        )
    source.limits.check_shape(len(rows), len(taxa))
    if others:
        notes.left_out.append(
            f"{listing((header[i] for i in sorted(others)), 100)} (text, totals or other facts, not counts)"
        )
        notes.warnings.append(
            f"Left out of the table of abundances: {notes.left_out[-1]}."
        )
    if len(rows) < len(grid.rows):
        notes.left_out.append("a row of totals")

    def describe(row: int, column: int) -> str:
        sample = quoted(rows[row].cells[at]) if at is not None else f"number {row + 1}"
        return f"sample {sample}, taxon {quoted(header[taxa[column]])}"

    numbers = Numbers(
        grid.separator,
        describe,
        " Write a count or a share, and 0 where a taxon was not found.",
    )
    for row in rows:
        numbers.add([row.cells[i] for i in taxa])
    names = taxon_names([header[i] for i in taxa], len(taxa), "the taxa")
    values = numbers.finish().reshape(len(rows), -1)
    _refuse_points_of_thousands(values, describe)
    return (
        replace(grid, rows=rows)
        .dataset(KIND, values, names, places, layout=layout)
        .noting(*notes)
    )


def _from_columns(grid: Grid, source: Source, notes: Notes) -> Dataset:
    turned = _turned(grid)
    others = [row for row in turned.rows if _holds_no_counts(row.name, row.cells[1:])]
    notes.leave_columns([row.name for row in others], "no counts")
    turned = replace(turned, rows=[row for row in turned.rows if row not in others])
    places = locate(turned.header, source.roles, required=False) | {"id": 0}
    objects = _objects(
        turned,
        source,
        places,
        "a table with taxa in rows and samples in columns",
        notes,
    )
    return objects.noting(id_column=None)


def _from_rows(grid: Grid, source: Source, layout: str, notes: Notes) -> Dataset:
    places = grid.roles(
        replace(source, remembered_id_column="Group")
        if grid.header[0] == "Group"
        else source
    )
    return _objects(grid, source, places, layout, notes)


def _from_grid(grid: Grid, source: Source, notes: Notes) -> Dataset:
    if is_mothur_header(grid.header):
        return _from_rows(
            _without_mothurs_own(grid), source, "a mothur .shared file", notes
        )
    if grid.header[1:] == grid.column(0) and not is_number(grid.header[1]):
        raise InvalidInputError(
            "its rows and columns have the same names, so it looks like a matrix. Send it as dissimilarities."
        )
    corner = grid.header[0]
    if (
        holds_numbers(grid.header)
        and (is_number(corner) or corner in source.known_ids)
        and not names_an_id_column(corner)
    ):
        raise InvalidInputError(
            "its first row holds counts, not names. Add a header that names the samples or the taxa, or send the "
            "file as vectors or series."
        )
    grid = _with_names_first(grid)
    if not _has_taxa_in_rows(grid, source):
        return _from_rows(
            grid, source, "a table with samples in rows and taxa in columns", notes
        )
    if grid.header[0] in source.known_ids and all(map(is_number, grid.column(0))):
        raise InvalidInputError(
            f"its first column holds the counts of {quoted(grid.header[0])}, so the taxa have no names. Add a "
            "first column that names them."
        )
    return _from_columns(grid, source, notes)


def read_file(source: Source) -> Dataset:
    """Read the file of abundances, with one row per sample whatever its own orientation."""
    found, notes = (
        array_objects(KIND, source) or read_biom(source.files[KIND], source.limits),
        Notes(),
    )
    return found or _from_grid(_grid(source, notes), source, notes)
