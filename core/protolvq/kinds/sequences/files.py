"""Files of sequences: FASTA, a table with a column of them, or a table of profiles."""

import re
from collections.abc import Collection
from dataclasses import replace

from protolvq.dataset.ids import check_names, name_key
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted
from protolvq.io.columns import LABEL_NAMES
from protolvq.io.headers import names_an_id_column
from protolvq.io.numbers import is_missing, is_number, is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_text
from protolvq.io.source import Source
from protolvq.io.table import Grid, expected_names, note_titles, read_table
from protolvq.kinds.sequences.alleles import (
    as_allele,
    checked_profiles,
    checked_sequences,
)

_KIND = "sequences"
# FASTA begins with a title, perhaps after blank lines and comments.
_FASTA = re.compile(r"(?:\s|[;#].*+)*+>")
_FASTA_COMMENT = re.compile(r"(?m)^[;#].*")
_FASTA_ENTRY_START = re.compile(r"(?m)^[ \t]*>")

_SEQUENCE_NAMES = ("sequence", "sequences", "seq", "dna", "protein", "peptide", "cdr3")
_ID_NAMES = ("file", "isolate", "strain", "genome", "accession")
# Typing tools put these columns beside the loci. A sequence type sums up the profile,
# and would count twice.
_NOT_A_LOCUS = re.compile(
    r"(cg|r|wg)?st|clonal[ _]complex|cc|scheme|species|lineage|hc\d+.*"
)
# This many rows decide what a column holds.
_SAMPLED_ROWS = 50
# A longer cell is taken for a sequence, even if it is all digits.
_LONGEST_NUMBER = 20
# Only in a table this narrow may a row lack its last cells.
_WIDEST_RAGGED = 3


def read_file(source: Source) -> Dataset:
    """Read the file of the field `sequences`."""
    # A title may hold what no table can, so FASTA is tried first.
    content = _fasta_text(source)
    if content is not None:
        return _from_fasta(content, source)

    notes = Notes()
    expected = [*expected_names(source), *_SEQUENCE_NAMES, *_ID_NAMES]
    grid, rest = read_table(
        source.files[_KIND], source.limits, notes, expected, names=source.known_ids
    )
    _refuse_fastq(grid)
    grid = _with_true_header(grid, expected)
    note_titles(grid, notes)
    width = len(grid.header)
    grid = grid.completed(
        rest,
        lambda count: source.limits.check_shape(count, width),
        may_end_early=width <= _WIDEST_RAGGED,
    )
    return _from_table(grid, source).with_notes(*notes)


def _fasta_text(source: Source) -> str | None:
    """Give the text of a FASTA file. None for any other file, such as a workbook."""
    try:
        text = read_text(source.files[_KIND], source.limits)
    except LimitExceededError:
        raise
    except InvalidInputError:
        return None
    return text if _FASTA.match(text) else None


def _from_fasta(content: str, source: Source) -> Dataset:
    content = _FASTA_COMMENT.sub("", content)
    entries = _FASTA_ENTRY_START.split(content, maxsplit=source.limits.rows + 1)[1:]
    source.limits.check_shape(len(entries), 1)

    titles = []
    sequences = []
    for entry in entries:
        title, _, lines = entry.partition("\n")
        titles.append(title.strip())
        sequences.append("".join(lines.split()))

    if all(title in source.known_ids for title in titles):
        ids = titles
    else:
        ids = [_first_word(title) for title in titles]
    text = _tagged_roles(titles, source)
    values = checked_sequences(sequences, ids)
    return Dataset(_KIND, values, ids, None, text, reading=Reading(layout="FASTA"))


def _first_word(title: str) -> str:
    words = title.split()
    return words[0] if words else ""


def _tagged_roles(titles: list[str], source: Source) -> dict[str, list[str]]:
    """Read labels and the like from tags in FASTA titles, such as `label=case`."""
    text = {}
    for role, name in source.roles.items():
        keys = re.escape(name) if name else "|".join(LABEL_NAMES)
        tag = re.compile(rf"\b(?:{keys})=([^\s\];|]+)", re.I)
        matches = [tag.search(title) for title in titles]
        if any(matches):
            text[role] = [match[1] if match else "" for match in matches]
    return text


def _refuse_fastq(grid: Grid) -> None:
    """Refuse FASTQ, whose first line begins with @, and whose third with +."""
    starts = [row.name for row in (*grid.above, grid.first, *grid.rows)]
    if len(starts) > 2 and starts[0].startswith("@") and starts[2].startswith("+"):
        raise InvalidInputError(
            "it looks like FASTQ, which holds reads. "
            "Send one assembled sequence per object."
        )


def _with_true_header(grid: Grid, expected: Collection[str]) -> Grid:
    """Keep a header that has names, and give a bare list of sequences one."""
    header = grid.header
    expected_keys = set(map(name_key, expected))
    has_expected_name = not expected_keys.isdisjoint(map(name_key, header))
    if names_an_id_column(header[0]) or has_expected_name:
        return grid

    if len(header) > 2:
        n_numbers = sum(map(is_number, header))
        if n_numbers < len(header) / 2:
            return grid
        raise InvalidInputError(
            "it holds rows of numbers without a header. Allele profiles need a first "
            "row that names the loci; send other numbers as series or vectors."
        )
    if len(header) == 2:
        raise InvalidInputError(
            "its two columns have no known names. "
            "Head them id and sequence, or sequence and label."
        )
    rows = [*grid.above, grid.first, *grid.rows]
    return replace(grid, header=["sequence"], rows=rows, above=())


def _from_table(grid: Grid, source: Source) -> Dataset:
    """Read a table with a column of sequences, or with a column for each locus."""
    header = grid.header
    places = _role_columns(grid, source)
    ids = grid.column(places["id"]) if "id" in places else None
    # A nameless first column is a data frame's row number.
    without_role = [
        place
        for place, name in enumerate(header)
        if place not in places.values() and (name or place > 0)
    ]
    ignored = _ignored_columns(header, source)
    free = [place for place in without_role if place not in ignored]
    codes = MissingCodes(source.missing_values)

    sequence_place = _sequence_column(grid, free, source)
    if sequence_place is not None:
        layout = "a column of sequences"
        used = [sequence_place]
        loci = None
        cells = grid.column(sequence_place)
        texts = ("" if is_missing(cell) else cell for cell in cells)
        values = checked_sequences(texts, ids)
    else:
        layout = "a table of allele profiles"
        used = _locus_columns(grid, free, source)
        loci = [header[place] for place in used]
        check_names(loci, "loci")
        rows = ([row.cells[place] for place in used] for row in grid.rows)
        values = checked_profiles(map(codes.blanked, rows), ids, loci)

    value_columns = [header[place] for place in used]
    objects = grid.dataset(
        _KIND, values, loci, places, layout=layout, value_columns=value_columns
    )
    unused = sorted(set(without_role) - set(used))
    others = {header[place]: grid.column(place) for place in unused}
    left_out = [
        f"the column {quoted(header[place])}, which is not compared" for place in unused
    ]
    return replace(objects, others=others).with_notes(left_out=left_out)


def _ignored_columns(header: list[str], source: Source) -> set[int]:
    """Find the columns that the dictionary leaves out."""
    keys = source.unused_keys()
    return {place for place, name in enumerate(header) if name_key(name) in keys}


def _role_columns(grid: Grid, source: Source) -> dict[str, int]:
    """Find the columns of ids, labels and the like, leaving some for the values."""
    header = grid.header
    wanted = set(source.wanted or ())
    value_places = [
        place
        for place, name in enumerate(header)
        if name_key(name) in _SEQUENCE_NAMES or name in wanted
    ]
    ignored = _ignored_columns(header, source)
    places = grid.roles(source, [*value_places, *ignored])
    n_free = len(header) - len(ignored.union(places.values()))
    begins_with_ids = name_key(header[0]) in _ID_NAMES and 0 not in ignored
    if n_free <= 0:
        places.pop("id", None)
    elif "id" not in places and begins_with_ids and n_free > 1:
        places["id"] = 0
    return places


def _sequence_column(grid: Grid, free: list[int], source: Source) -> int | None:
    """Find the column of sequences among the `free` ones. None for allele profiles."""
    header = grid.header
    wanted = source.wanted or ()
    # In training these are the columns that the sender picked, and else a model's loci.
    picked = wanted if source.training else ()
    keys = [*map(name_key, picked), *_SEQUENCE_NAMES]
    named = [place for key in keys for place in free if name_key(header[place]) == key]

    has_several_loci = len(wanted) > 1 or (len(free) > 1 and not named)
    if source.options.metric == "hamming" and has_several_loci:
        return None
    if named and len(picked) <= 1:
        return named[0]
    if len(free) == 1 and not picked and _holds_sequences(grid.rows, free[0]):
        return free[0]
    raise InvalidInputError(
        f"no column of sequences was found among {listing(header, 8)}. Call that "
        "column sequence. For allele profiles set metric to hamming; send other tables "
        "as vectors, series or records."
    )


def _holds_sequences(rows: list[Row], place: int) -> bool:
    """Tell whether a column is mostly text, or begins with a very long cell."""
    cells = [row.cells[place] for row in rows[:_SAMPLED_ROWS]]
    is_mostly_text = 2 * sum(map(is_text, cells)) > len(cells)
    return is_mostly_text or len(cells[0].strip()) > _LONGEST_NUMBER


def _locus_columns(grid: Grid, free: list[int], source: Source) -> list[int]:
    """Find the loci among the `free` columns: those wanted, or all that can be."""
    header = grid.header
    if source.wanted:
        wanted = set(source.wanted)
        places = [place for place in free if header[place] in wanted]
    else:
        places = [
            place
            for place in free
            if not _NOT_A_LOCUS.fullmatch(name_key(header[place]))
        ]
        places = _without_notes(places, grid.rows)
    if not places:
        raise InvalidInputError(
            f"none of the loci {listing(source.wanted or ())} is among its columns."
        )
    return places


def _without_notes(places: list[int], rows: list[Row]) -> list[int]:
    """Leave out columns of words, if they are fewer than a quarter.

    Where alleles are numbers, such a column is a note about the isolate.
    """
    sample = rows[:_SAMPLED_ROWS]
    notes = {place for place in places if _holds_only_words(sample, place)}
    if 4 * len(notes) < len(places):
        return [place for place in places if place not in notes]
    return places


def _holds_only_words(rows: list[Row], place: int) -> bool:
    """Tell whether a column's cells are all words, apart from the missing ones."""
    alleles = [as_allele(row.cells[place]) for row in rows]
    called = [allele for allele in alleles if allele != ""]
    if not called:
        return False
    return all(allele is not None and not allele.isdecimal() for allele in called)
