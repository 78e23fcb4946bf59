"""Which side of a table of counts lists the taxa, and which column names its rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from protolvq.dataset.ids import name_key
from protolvq.dataset.objects import numbered
from protolvq.errors import InvalidInputError, asking, choice, listing, question
from protolvq.io.columns import LABEL_NAMES, column_names, locate
from protolvq.io.headers import names_an_id_column
from protolvq.io.layouts.families import EVERY_COLUMN
from protolvq.io.layouts.genes import without_version
from protolvq.io.layouts.headings import (
    names_a_data_file,
    names_a_measure,
    names_features,
)
from protolvq.io.numbers import is_number, is_text
from protolvq.io.source import Source
from protolvq.io.table import Grid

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
    r"|^ens[a-z]*\d{9}"  # a gene of Ensembl
    r"|^[acgt]{50,}$|^[0-9a-f]{32}$",  # a sequence, or its MD5 hash
    re.I,
)
# So many names on each side are looked at, to tell whether they are taxa.
_PROBED_NAMES = 100


def heads_taxa(heading: str) -> bool:
    """Tell the heading of a column that names taxa, genes or other features."""
    return bool(_TAXON_HEADING.fullmatch(name_key(heading))) or names_features(heading)


def with_names_first(grid: Grid) -> Grid:
    """Bring the column of names to the front, where numbers stand before it.

    Those may be the ids of a taxonomy, counts, or a data frame's row numbers.
    """
    keys = [name_key(name) for name in grid.header]
    headed = [
        place
        for place, key in enumerate(keys)
        if _TAXON_HEADING.fullmatch(key)
        or _SAMPLE_HEADING.fullmatch(key)
        or (names_features(key) and is_text(grid.rows[0].cells[place]))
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
    taxa = _genes(source.wanted or ())
    taxa_lead = _overlap(_genes(down), taxa) - _overlap(_genes(across), taxa)
    if taxa_lead != 0:
        return taxa_lead > 0

    if heads_taxa(corner):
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
    if any(names_a_data_file(name) or names_a_measure(name) for name in across):
        return True
    id_column = {"id": source.id_column} if source.id_column else {}
    if locate(column_names(grid.header), id_column, required=False):
        return False
    raise _orientation_question(grid)


def _orientation_question(grid: Grid) -> InvalidInputError:
    text = (
        "It is unclear whether the samples are the rows, "
        f"{listing(grid.column(0), 3)}, or the columns, {listing(grid.header[1:], 3)}."
    )
    first_column = column_names(grid.header)[0]
    rows = choice("each row is a sample", id_column=first_column)
    columns = choice("each column is a sample", sample_pattern=EVERY_COLUMN)
    return asking(question(None, text, rows, columns))


def _genes(names: Collection[str]) -> list[str]:
    return [without_version(name) for name in names]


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
