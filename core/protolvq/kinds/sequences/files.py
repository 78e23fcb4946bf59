"""Files of sequences: FASTA, a table with a column of them, or a table of allele profiles."""

import io
import re
from itertools import chain, islice

from protolvq.dataset.ids import check_names
from protolvq.dataset.objects import Dataset
from protolvq.dataset.reading import Notes, Reading
from protolvq.errors import InvalidInputError, LimitExceededError, listing, quoted
from protolvq.io.columns import LABEL_NAMES, id_place, locate, name_key, split_header
from protolvq.io.headers import names_an_id_column, peek
from protolvq.io.margins import without_summaries
from protolvq.io.metadata import labelled_ids
from protolvq.io.numbers import is_missing, is_number, is_text
from protolvq.io.row import Row
from protolvq.io.sheet import read_sheet, read_text
from protolvq.io.source import Source
from protolvq.kinds.sequences.alleles import as_allele, checked_profiles, checked_sequences
from protolvq.kinds.series.tables import named_id_place

_KIND = "sequences"
_SEQUENCE_NAMES = ("sequence", "sequences", "seq", "dna", "protein", "peptide", "cdr3")
# Typing tools put these beside the loci. A sequence type sums up the profile, and would count twice.
_NO_LOCI = re.compile(r"(cg|r|wg)?st|clonal[ _]complex|cc|scheme|species|lineage|hc\d+.*")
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
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    lines = io.StringIO(content)
    parser = SimpleFastaParser(line.lstrip() for line in lines if line.strip() and line[0] not in ";#")  # type: ignore[no-untyped-call,unused-ignore]
    records = list(islice(parser, source.limits.rows + 1))
    source.limits.check_shape(len(records), 1)
    titles, known = [title.strip() for title, _ in records], labelled_ids(source)
    ids = titles if all(title in known for title in titles) else [(title.split() or [""])[0] for title in titles]
    text = {}
    for role, name in source.roles.items():
        tag = re.compile(rf"\b(?:{re.escape(name) if name else '|'.join(LABEL_NAMES)})=([^\s\];|]+)", re.I)
        if any(found := [tag.search(title) for title in titles]):
            text[role] = [match[1] if match else "" for match in found]
    values = checked_sequences((letters for _, letters in records), ids)
    return Dataset(_KIND, values, ids, None, text, reading=Reading(layout="FASTA"))


def _sequence_place(header: list[str], body: list[Row], free: list[int], source: Source) -> int | None:
    """None for a table of allele profiles."""
    names = [*map(name_key, source.wanted or ()), *_SEQUENCE_NAMES] if source.training else _SEQUENCE_NAMES
    named = [i for name in names for i in free if name_key(header[i]) == name]
    is_picked = bool(source.training and source.wanted)
    if source.options.metric == "hamming" and (len(source.wanted or ()) > 1 or (len(free) > 1 and not named)):
        return None
    wordy = [i for i in free if 2 * sum(is_text(row.cells[i]) for row in body[:50]) > len(body[:50])]
    if named and (not is_picked or len(source.wanted or ()) == 1):
        return named[0]
    if len(free) == 1 and not is_picked and (wordy or len(body[0].cells[free[0]].strip()) > 20):
        return free[0]
    raise InvalidInputError(
        f"no column of sequences was found among {listing(header, 8)}. Call that column sequence. For allele "
        "profiles set metric to hamming; send other tables as vectors, series or records."
    )


def _split(head: list[Row], source: Source) -> tuple[list[str], list[Row]]:
    named = filter(None, [source.id_column, source.remembered_id_column, *source.roles.values()])
    expected = [*LABEL_NAMES, *_SEQUENCE_NAMES, *_ID_NAMES, *named, *(source.wanted or ())]
    header, (_, *body) = split_header(head, expected)
    has_names = names_an_id_column(header[0]) or not set(map(name_key, expected)).isdisjoint(map(name_key, header))
    if has_names or (len(header) > 2 and sum(map(is_number, header)) < len(header) / 2):
        return header, body
    if len(header) > 2:
        raise InvalidInputError(
            "it holds rows of numbers without a header. Allele profiles need a first row that names the loci; "
            "send other numbers as series or vectors."
        )
    if len(header) == 2:
        raise InvalidInputError(
            "its two columns have no known names. Head them id and sequence, or sequence and label."
        )
    return ["sequence"], [row for row in head if not row.is_comment]


def sequence_objects(source: Source) -> Dataset:
    """Read the file of the field `sequences`."""
    if (content := _fasta_text(source)) is not None:
        return _from_fasta(content, source)
    notes = Notes()
    head, rest = peek(read_sheet(source.files[_KIND], source.limits, notes=notes).rows)
    if head[0].name.startswith("@") and len(head) > 2 and head[2].name.startswith("+"):
        raise InvalidInputError("it looks like FASTQ, which holds reads. Send one assembled sequence per object.")
    header, body = _split(head, source)
    body = [
        row
        for row in islice(without_summaries(chain(body, rest), notes, labelled_ids(source)), source.limits.rows + 1)
        if not row.is_comment
    ]
    source.limits.check_shape(len(body), len(header))
    if not body:
        raise InvalidInputError("there is a header, but no sequence. Give a row for each object.")
    for row in body:
        if len(row.cells) > len(header) or (row.width < len(header) and len(header) > 3):
            raise InvalidInputError(
                f"line {row.line}: row {quoted(row.name)} has {row.width} cells where {len(header)} are expected. "
                "Give every row every column."
            )
        row.cells.extend([""] * (len(header) - len(row.cells)))
    objects = _from_table(header, body, source)
    notes.add_to(objects)
    return objects


def _without_notes(places: list[int], body: list[Row]) -> list[int]:
    """Where alleles are numbers, a column of words is a note about the isolate."""
    alleles = {i: [found for row in body[:50] if (found := as_allele(row.cells[i])) != ""] for i in places}
    wordy = {i for i, each in alleles.items() if each and all(found and not found.isdecimal() for found in each)}
    return [i for i in places if i not in wordy] if 4 * len(wordy) < len(places) else places


def _from_table(header: list[str], body: list[Row], source: Source) -> Dataset:
    keys, places = [name_key(name) for name in header], locate(header, source.roles, required=False)
    places |= named_id_place(header, source)
    wanted = set(source.wanted or ())
    taken = [*places.values(), *(i for i, key in enumerate(keys) if key in _SEQUENCE_NAMES or header[i] in wanted)]
    if "id" not in places and len(header) > len(places) + 1:
        place = id_place(header, body, taken, labelled_ids(source), source.remembered_id_column)
        if (place := 0 if place is None and keys[0] in _ID_NAMES else place) is not None:
            places["id"] = place
    free = [i for i, name in enumerate(header) if i not in places.values() and (name or i > 0)]
    text = {role: [row.cells[i].strip() for row in body] for role, i in places.items()}
    ids, codes = text.pop("id", None), set(source.missing_values)
    if (place := _sequence_place(header, body, free, source)) is not None:
        used, loci, layout = [place], None, "a column of sequences"
        cells = (row.cells[place] for row in body)
        values = checked_sequences(("" if is_missing(cell) or cell in codes else cell for cell in cells), ids)
    else:
        used = [i for i in free if (header[i] in wanted if wanted else not _NO_LOCI.fullmatch(keys[i]))]
        used = used if wanted else _without_notes(used, body)
        loci, layout = [header[i] for i in used], "a table of allele profiles"
        if not used:
            raise InvalidInputError(f"none of the loci {listing(source.wanted or ())} is among its columns.")
        check_names(loci, "loci")
        rows = (["" if row.cells[i].strip() in codes else row.cells[i] for i in used] for row in body)
        values = checked_profiles(rows, ids, loci)
    names = {f"{role}_column": header[i] for role, i in places.items() if role in ("id", "label", "group")}
    left_out = [f"the column {quoted(header[i])}, which is not compared" for i in sorted(set(free) - set(used))]
    facts = {"layout": layout, "value_columns": [header[i] for i in used], "left_out": left_out}
    return Dataset(_KIND, values, ids, loci, text, reading=Reading.model_validate(names | facts))
