"""The layouts of tables of counts: what tools add to them, and which side is which."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import numbered
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError, listing
from protolvq.io.columns import LABEL_NAMES
from protolvq.io.headers import names_an_id_column
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.source import Source
from protolvq.io.table import Grid, note_titles, read_table
from protolvq.kinds.abundances.counts import KIND, check_size

# The headings of numbers that are no counts.
NO_COUNTS = re.compile(
    r"(ncbi|clade)?[ _]?tax(onomy)?[ _]?id|confidence|numotus|(grand )?(total|sum)s?"
)
_TAXON_HEADING = re.compile(
    r"(z?otus?|asvs?|feature|tax(on|a|onomy)?|clade|species|genus"
    r"|lineage|classification|gene family|pathway)([ _.-]?(id|name))?"
)
_SAMPLE_HEADING = re.compile(r"(sample|patient|subject|run)s?([ _.-]?(id|name))?")
_TAXON = re.compile(
    r"(^|[;|] ?)[a-z]__|;.*;"  # a lineage
    r"|^(z?otu|asv|taxon|denovo)[ _.-]?\d+"  # a numbered taxon
    r"|^[acgt]{50,}$|^[0-9a-f]{32}$",  # a sequence, or its MD5 hash
    re.I,
)
_METAPHLAN_HEADING = re.compile(r"metaphlan\d?_analysis", re.I)
# So many names on each side are looked at, to tell whether they are taxa.
_PROBED_NAMES = 100


def read_grid(source: Source, notes: Notes) -> Grid:
    """Read the whole table, without what MetaPhlAn and Bracken add to their counts."""
    # Either side may be the taxa.
    longest = max(source.limits.rows, source.limits.columns)
    limits = replace(source.limits, rows=longest, columns=longest)
    expected = ["clade_name", *filter(is_text, source.known_ids)]
    names = {*source.known_ids, *(source.wanted or ())}
    grid, rest = read_table(source.files[KIND], limits, notes, expected, names=names)

    header = grid.header
    if name_key(header[0]) == "clade_name" and "relative_abundance" in header:
        return _metaphlan_profile(grid, rest)
    note_titles(grid, notes)

    def check_row_count(count: int) -> None:
        limits.check_shape(count, len(header))
        check_size(count, len(header))

    rows = [row for row in grid.rows if not _is_metaphlan_heading(row)]
    whole = replace(grid, rows=rows).completed(rest, check_row_count)
    return _without_bracken_columns(whole, notes)


def _metaphlan_profile(grid: Grid, rest: Iterable[Row]) -> Grid:
    """Read MetaPhlAn's output for one sample, whose name stands above the header."""
    sample = "0"
    for row in grid.above:
        if name_key(row.name) == "sampleid":
            sample = row.cells[-1].strip()
            break
    grid = grid.completed(rest, lambda count: check_size(1, count), may_end_early=True)
    shares = grid.picked([0, grid.header.index("relative_abundance")])
    return replace(shares, header=["clade_name", sample])


def _is_metaphlan_heading(row: Row) -> bool:
    """Tell the row in which MetaPhlAn 2 repeats each merged file's own heading."""
    cells = row.cells[1:]
    return bool(cells) and all(map(_METAPHLAN_HEADING.fullmatch, cells))


def _without_bracken_columns(grid: Grid, notes: Notes) -> Grid:
    """Keep only the estimated reads, of the columns that Bracken gives each sample."""
    header = grid.header
    sample_at = {}
    if "new_est_reads" in header:
        # The report on a single sample does not name it.
        sample_at[header.index("new_est_reads")] = "0"
    else:
        for place, name in enumerate(header):
            sample = name.removesuffix("_num")
            if name.endswith("_num") and f"{sample}_frac" in header:
                sample_at[place] = sample
    if not sample_at or "name" not in header:
        return grid
    notes.left_out.append("Bracken's other columns, beside the estimated reads")
    reads = grid.picked([header.index("name"), *sample_at])
    return replace(reads, header=["taxon", *sample_at.values()])


def without_mothur_columns(grid: Grid) -> Grid:
    """Leave out the distance and the number of OTUs, around mothur's sample names."""
    distances = set(grid.column(0))
    if len(distances) > 1:
        raise InvalidInputError(
            "this mothur file holds the samples at several distances, "
            f"{listing(sorted(distances))}. Keep the rows of one."
        )
    return grid.picked([1, *range(3, len(grid.header))])


def with_names_first(grid: Grid) -> Grid:
    """Bring the column of names to the front, where numbers stand before it.

    Those may be the ids of a taxonomy, counts, or a data frame's row numbers.
    """
    keys = [name_key(name) for name in grid.header]
    headed = [
        place
        for place, key in enumerate(keys)
        if _TAXON_HEADING.fullmatch(key) or _SAMPLE_HEADING.fullmatch(key)
    ]
    called_name = [place for place, key in enumerate(keys) if key == "name"]

    if NO_COUNTS.fullmatch(keys[0]) and (headed or called_name):
        # A heading such as "taxid" also passes for that of the names. It is taken for
        # them only if there is no other.
        further = [place for place in headed if place > 0]
        candidates = [*further, *called_name, 0]
        moved = _moved_to_front(grid, candidates[0], range(len(keys)))
        return replace(moved, header=["taxon", *moved.header[1:]])

    first_column = grid.column(0)
    if not headed or headed[0] == 0 or not all(map(is_number, first_column)):
        return grid
    if keys[0] and not names_an_id_column(keys[0]):
        return _moved_to_front(grid, headed[0], range(len(keys)))
    if not keys[0] and _are_row_numbers(first_column):
        return _moved_to_front(grid, headed[0], range(1, len(keys)))
    return grid


def _moved_to_front(grid: Grid, front: int, kept: range) -> Grid:
    """Give the `kept` columns, with the column `front` first."""
    others = [place for place in kept if place != front]
    return grid.picked([front, *others])


def _are_row_numbers(cells: list[str]) -> bool:
    """Tell whether cells count up from 0 or from 1."""
    numbers = numbered(len(cells) + 1)
    return cells in (numbers[:-1], numbers[1:])


def has_taxa_in_rows(grid: Grid, source: Source) -> bool:
    """Tell the table's orientation, by the first sign that favours one side.

    The samples' ids count first, then the model's taxa, and then how the names look.
    """
    corner = name_key(grid.header[0])
    across = grid.header[1:]
    down = grid.column(0)

    ids_lead = _overlap(across, source.known_ids) - _overlap(down, source.known_ids)
    if ids_lead != 0:
        return ids_lead > 0
    taxa = source.wanted or ()
    taxa_lead = _overlap(down, taxa) - _overlap(across, taxa)
    if taxa_lead != 0:
        return taxa_lead > 0

    if _TAXON_HEADING.fullmatch(corner):
        return True
    has_taxa_down = _are_mostly_taxa(down)
    if has_taxa_down != _are_mostly_taxa(across):
        return has_taxa_down

    # Labels and the like stand among the taxa.
    role_names = (*LABEL_NAMES, source.id_column, *source.roles.values())
    roles = {name_key(name) for name in role_names if name}
    has_role_down = not roles.isdisjoint(map(name_key, down))
    has_role_across = not roles.isdisjoint(map(name_key, grid.header))
    if has_role_down != has_role_across:
        return has_role_down

    if _SAMPLE_HEADING.fullmatch(corner):
        return False
    if any(_TAXON_HEADING.fullmatch(name_key(name)) for name in across):
        return True
    raise InvalidInputError(
        f"it is unclear whether the samples are the rows, {listing(down, 3)}, or the "
        f"columns, {listing(across, 3)}. Send labels with the same ids, or head the "
        "first column 'sample' or 'taxon'. A table without names for both is not one "
        "of abundances."
    )


def _overlap(side: Collection[str], names: Collection[str]) -> float:
    """Give the Jaccard index of one side's names and some known ones.

    Any overlap alone would say too little, since small numbers can be on both sides.
    """
    shared = set(side).intersection(names)
    either = {*side, *names}
    return len(shared) / max(len(either), 1)


def _are_mostly_taxa(names: Sequence[str]) -> bool:
    probed = names[:_PROBED_NAMES]
    n_taxa = sum(1 for name in probed if _TAXON.search(name))
    return 2 * n_taxa > len(probed)


def transposed(grid: Grid) -> Grid:
    """Turn the columns into rows. These stand on no line of the file."""
    columns = zip(grid.header, *(row.cells for row in grid.rows), strict=True)
    header = [cell.strip() for cell in next(columns)]
    rows = [Row(line=0, cells=list(cells), width=len(cells)) for cells in columns]
    return replace(grid, header=header, rows=rows)
