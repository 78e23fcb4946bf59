"""The files of GEO, featureCounts, STAR and HTSeq."""

from collections.abc import Iterator
from itertools import chain, dropwhile

from protolvq.errors import InvalidInputError
from protolvq.io.headers import holds_numbers, is_error_or_censored, names_an_id_column
from protolvq.io.layouts.genes import speller
from protolvq.io.layouts.headings import names_an_annotation, names_features
from protolvq.io.layouts.layout import Context, new_row
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

STRANDS = {
    "unstranded": "the library is unstranded",
    "forward": "the first read lies on the RNA's strand",
    "reverse": "the second read lies on the RNA's strand, as with dUTP kits",
}
"""STAR's three columns of counts, in their order."""

# The headings of a first column that lists taxa or pathways.
_TAXON_HEADINGS = (
    "taxon",
    "taxa",
    "otu",
    "asv",
    "clade_name",
    "species",
    "genus",
    "pathway",
)


def find_geo(head: list[Row], context: Context) -> int | None:
    """Recognise a series matrix, by the descriptions above its table."""
    is_geo = head[0].name.startswith(("!Series_", "!Sample_", "!series_matrix"))
    return 0 if is_geo else None


def geo_table(head: list[Row], rest: Iterator[Row], context: Context) -> Iterator[Row]:
    """Leave out the descriptions."""
    n_descriptions = 0
    for row in chain(head, rest):
        if row.name.startswith("!"):
            n_descriptions += 1
        else:
            yield row
    context.notes.leave_rows(n_descriptions, "describing the series")


def find_featurecounts_summary(head: list[Row], context: Context) -> int | None:
    """Recognise the file that says how many reads were assigned, and why not."""
    names = [row.name for row in head]
    is_summary = "Assigned" in names and "Unassigned_NoFeatures" in names
    return 0 if is_summary else None


def refuse_featurecounts_summary(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Refuse it, since it holds no gene."""
    raise InvalidInputError(
        "this is featureCounts' summary, which says only how many reads were assigned. "
        "Send the table of counts, which has the same name without .summary."
    )


def find_star(head: list[Row], context: Context) -> int | None:
    """Recognise ReadsPerGene.out.tab, also below a header that someone has added."""
    position = next(
        (at for at, row in enumerate(head[:-1]) if row.name == "N_unmapped"), None
    )
    if position is None or len(head[position].cells) != 1 + len(STRANDS):
        return None
    above = [row for row in head[:position] if len(row.cells) >= len(STRANDS)]
    if all(row.is_comment for row in above):
        return position

    # A merged table of three samples is as wide. But the reads that are unmapped or
    # map to several places are the same for every strand, and differ between samples.
    unmapped = {cell.strip() for cell in head[position].cells[1:]}
    multimapping = {cell.strip() for cell in head[position + 1].cells[1:]}
    are_same = len(unmapped) == len(multimapping) == 1
    return position if are_same and unmapped | multimapping != {"0"} else None


def star_table(head: list[Row], rest: Iterator[Row], context: Context) -> Iterator[Row]:
    """Head the columns by their strands."""
    return chain([new_row(head[0].line, ["gene", *STRANDS])], head, rest)


def find_one_sample(head: list[Row], context: Context) -> int | None:
    """Recognise a list of features with one value each, and no header.

    Text may stand between the two, such as a gene's symbol.
    """
    rows = [row for row in head if not row.is_comment]
    rows = list(dropwhile(lambda row: _is_title(row, context), rows))
    if len(rows) < 2:
        return None
    first, *below = rows
    if not _begins_a_list(first, context) or not all(map(_has_one_value, below)):
        return None
    if not holds_numbers([row.cells[-1] for row in below]):
        return None

    spell = speller(context.wanted)
    features = context.wanted.intersection(spell(row.name) for row in below)
    if context.kind == "abundances":
        is_sample = bool(features) or is_text(first.name)
    else:
        # These kinds also take a table of objects with one feature.
        is_sample = any(map(is_text, features))
    return head.index(first) if is_sample else None


def _is_title(row: Row, context: Context) -> bool:
    return len(row.cells) == 1 and row.name not in context.wanted


def _has_one_value(row: Row) -> bool:
    return not any(map(is_number, row.cells[1:-1]))


def _begins_a_list(row: Row, context: Context) -> bool:
    """Tell a feature and its value from a header, even if that value is spoilt."""
    if not _has_one_value(row):
        return False
    value = row.cells[-1]
    if row.name in context.wanted:
        # A table with a row for each object may begin with that feature's heading.
        heads_columns = any(cell.strip() in context.wanted for cell in row.cells[1:])
        return is_number(value) or (len(row.cells) <= 2 and not heads_columns)
    is_value = not is_text(value) or is_error_or_censored(value)
    return is_value and not _may_be_a_header(row, context)


def _may_be_a_header(row: Row, context: Context) -> bool:
    """Tell a row whose number could be a sample's id, or whose name could be."""
    name = row.name
    known_ids = context.source.known_ids
    if name in known_ids or row.cells[-1].strip() in known_ids:
        return True
    if name.startswith("#") or name.casefold() in _TAXON_HEADINGS:
        return True
    return names_an_id_column(name) or names_features(name) or names_an_annotation(name)


def one_sample_table(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Add a header."""
    descriptions = ["description"] * (max(len(row.cells) for row in head) - 2)
    header = new_row(head[0].line, ["feature", *descriptions, "count"])
    return chain([header], head, rest)
