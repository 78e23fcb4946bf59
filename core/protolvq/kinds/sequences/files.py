"""Files of sequences: FASTA, a table with a column of them, or a table of allele profiles."""

import re
from collections.abc import Collection
from dataclasses import replace

from protolvq.dataset.ids import check_names
from protolvq.dataset.missing import MissingCodes
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted
from protolvq.io.columns import LABEL_NAMES, name_key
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
_SEQUENCE_NAMES = ("sequence", "sequences", "seq", "dna", "protein", "peptide", "cdr3")
# Typing tools put these beside the loci. A sequence type sums up the profile, and would count twice.
_NO_LOCI = re.compile(
    r"(cg|r|wg)?st|clonal[ _]complex|cc|scheme|species|lineage|hc\d+.*"
)
_FASTA = re.compile(r"(?:\s|[;#].*+)*+>")
_ID_NAMES = ("file", "isolate", "strain", "genome", "accession")


def _fasta_text(source: Source) -> str | None:
    """None for any other file, such as a workbook. A title may hold what no table can, so FASTA is tried first."""
    try:
        text = read_text(source.files[_KIND], source.limits)
    except LimitExceededError:
        raise
    except InvalidInputError:
        return None
    return text if _FASTA.match(text) else None


def _from_fasta(content: str, source: Source) -> Dataset:
    content = re.sub(r"(?m)^[;#].*", "", content)
    entries = re.split(r"(?m)^[ 	]*>", content, maxsplit=source.limits.rows + 1)[1:]
    source.limits.check_shape(len(entries), 1)
    records = [
        (title, "".join(letters.split()))
        for title, _, letters in (entry.partition("\n") for entry in entries)
    ]
    titles, known = [title.strip() for title, _ in records], source.known_ids
    ids = (
        titles
        if all(title in known for title in titles)
        else [(title.split() or [""])[0] for title in titles]
    )
    text = {}
    for role, name in source.roles.items():
        tag = re.compile(
            rf"\b(?:{re.escape(name) if name else '|'.join(LABEL_NAMES)})=([^\s\];|]+)",
            re.I,
        )
        if any(found := [tag.search(title) for title in titles]):
            text[role] = [match[1] if match else "" for match in found]
    values = checked_sequences((letters for _, letters in records), ids)
    return Dataset(_KIND, values, ids, None, text, reading=Reading(layout="FASTA"))


def _sequence_place(
    header: list[str], body: list[Row], free: list[int], source: Source
) -> int | None:
    """None for a table of allele profiles."""
    names = (
        [*map(name_key, source.wanted or ()), *_SEQUENCE_NAMES]
        if source.training
        else _SEQUENCE_NAMES
    )
    named = [i for name in names for i in free if name_key(header[i]) == name]
    is_picked = bool(source.training and source.wanted)
    if source.options.metric == "hamming" and (
        len(source.wanted or ()) > 1 or (len(free) > 1 and not named)
    ):
        return None
    wordy = [
        i
        for i in free
        if 2 * sum(is_text(row.cells[i]) for row in body[:50]) > len(body[:50])
    ]
    if named and (not is_picked or len(source.wanted or ()) == 1):
        return named[0]
    if (
        len(free) == 1
        and not is_picked
        and (wordy or len(body[0].cells[free[0]].strip()) > 20)
    ):
        return free[0]
    raise InvalidInputError(
        f"no column of sequences was found among {listing(header, 8)}. Call that column sequence. For allele "
        "profiles set metric to hamming; send other tables as vectors, series or records."
    )


def _headed(grid: Grid, expected: Collection[str]) -> Grid:
    """Give a bare list of sequences its header."""
    header = grid.header
    has_names = names_an_id_column(header[0]) or not set(
        map(name_key, expected)
    ).isdisjoint(map(name_key, header))
    if has_names or (len(header) > 2 and sum(map(is_number, header)) < len(header) / 2):
        return grid
    if len(header) > 2:
        raise InvalidInputError(
            "it holds rows of numbers without a header. Allele profiles need a first row that names the loci; "
            "send other numbers as series or vectors."
        )
    if len(header) == 2:
        raise InvalidInputError(
            "its two columns have no known names. Head them id and sequence, or sequence and label."
        )
    return replace(
        grid, header=["sequence"], rows=[*grid.above, grid.first, *grid.rows], above=()
    )


def read_file(source: Source) -> Dataset:
    """Read the file of the field `sequences`."""
    if (content := _fasta_text(source)) is not None:
        return _from_fasta(content, source)
    notes, expected = Notes(), [*expected_names(source), *_SEQUENCE_NAMES, *_ID_NAMES]
    grid, rest = read_table(
        source.files[_KIND], source.limits, notes, expected, names=source.known_ids
    )
    names = [row.name for row in (*grid.above, grid.first, *grid.rows)]
    if names[0].startswith("@") and len(names) > 2 and names[2].startswith("+"):
        raise InvalidInputError(
            "it looks like FASTQ, which holds reads. Send one assembled sequence per object."
        )
    note_titles(grid := _headed(grid, expected), notes)
    width = len(grid.header)
    grid = grid.completed(
        rest,
        lambda count: source.limits.check_shape(count, width),
        may_end_early=width <= 3,
    )
    return _from_table(grid, source).noting(*notes)


def _without_notes(places: list[int], body: list[Row]) -> list[int]:
    """Where alleles are numbers, a column of words is a note about the isolate."""
    alleles = {
        i: [found for row in body[:50] if (found := as_allele(row.cells[i])) != ""]
        for i in places
    }
    wordy = {
        i
        for i, each in alleles.items()
        if each and all(found and not found.isdecimal() for found in each)
    }
    return (
        [i for i in places if i not in wordy]
        if 4 * len(wordy) < len(places)
        else places
    )


def _from_table(grid: Grid, source: Source) -> Dataset:
    header, body, wanted = grid.header, grid.rows, set(source.wanted or ())
    keys = [name_key(name) for name in header]
    places = grid.roles(
        source,
        [
            i
            for i, key in enumerate(keys)
            if key in _SEQUENCE_NAMES or header[i] in wanted
        ],
    )
    if len(header) <= len(places):
        places.pop("id", None)
    elif "id" not in places and keys[0] in _ID_NAMES and len(header) > len(places) + 1:
        places["id"] = 0
    free = [
        i
        for i, name in enumerate(header)
        if i not in places.values() and (name or i > 0)
    ]
    ids, codes = (
        grid.column(places["id"]) if "id" in places else None,
        MissingCodes(source.missing_values),
    )
    if (place := _sequence_place(header, body, free, source)) is not None:
        used, loci, layout = [place], None, "a column of sequences"
        values = checked_sequences(
            ("" if is_missing(cell) else cell for cell in grid.column(place)), ids
        )
    else:
        used = [
            i
            for i in free
            if (header[i] in wanted if wanted else not _NO_LOCI.fullmatch(keys[i]))
        ]
        used = used if wanted else _without_notes(used, body)
        loci, layout = [header[i] for i in used], "a table of allele profiles"
        if not used:
            raise InvalidInputError(
                f"none of the loci {listing(source.wanted or ())} is among its columns."
            )
        check_names(loci, "loci")
        values = checked_profiles(
            (codes.blanked([row.cells[i] for i in used]) for row in body), ids, loci
        )
    objects = grid.dataset(
        _KIND,
        values,
        loci,
        places,
        layout=layout,
        value_columns=[header[i] for i in used],
    )
    unused = sorted(set(free) - set(used))
    objects = replace(objects, others={header[i]: grid.column(i) for i in unused})
    return objects.noting(
        left_out=(
            f"the column {quoted(header[i])}, which is not compared" for i in unused
        )
    )
