"""The tables of MZmine and MetaboAnalyst."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, takewhile

from protolvq.dataset.ids import name_key
from protolvq.errors import asking, choice, listing, question, quoted
from protolvq.io.columns import LABEL_NAMES
from protolvq.io.headers import holds_numbers
from protolvq.io.layouts.layout import Context, place_of
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

# A row of such a name holds classes even if they are written as numbers.
_CLASS_ROW = re.compile(
    r"(sample[ _.]?)?(labels?|class(es)?|groups?|condition|phenotype|diagnosis|outcome)"
)
_UNIT_ROW = re.compile(r"units?|einheit|types?|descriptions?")
_UNIT = re.compile(r".*(%|/ ?[dmµμu]?l)\W*", re.I)
# So many rows of titles may stand above a header.
_MOST_TITLES = 5


def mzmine_table(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Put the features' names first, and write 0 where no peak was found.

    MZmine numbers its rows anew in each alignment. So a name holds the m/z and the
    retention time too, and another alignment's rows cannot pass for the model's.
    """
    header = head[0]
    id_place = place_of(header.cells, "row id", "id")
    mass_place = place_of(header.cells, "row m z", "mz")
    time_place = place_of(header.cells, "row retention time", "rt")
    yield Row(header.line, ["feature", *header.cells], header.width + 1)

    for row in chain(head[1:], rest):
        if row.is_comment:
            continue
        number = _rounded(row.cell(id_place), digits=0)
        mass = _rounded(row.cell(mass_place), digits=3)
        time = _rounded(row.cell(time_place), digits=2)
        name = f"m/z {mass} at {time} min"
        # A model may have been trained on the bare numbers, and totals have a title.
        is_titled = is_text(row.name) and not is_number(number or mass)
        if row.name in context.wanted or is_titled or not is_number(mass):
            name = row.name
        elif number:
            name = f"{name} (row {number})"
        # A row that is cut short stays so, and is refused.
        width = max(len(row.cells), min(row.width, len(header.cells)))
        cells = [row.cell(place) or "0" for place in range(width)]
        yield Row(row.line, [name, *cells], row.width + 1)


def _rounded(cell: str, digits: int) -> str:
    """Write a number so that it survives a spreadsheet's rounding and decimal mark."""
    try:
        return f"{float(cell.replace(',', '.')):.{digits}f}"
    except ValueError:
        return cell


def find_metaboanalyst(head: list[Row], context: Context) -> int | None:
    """Recognise samples in columns, by a row of classes right below their names."""
    source = context.source
    if any(row.name in source.known_ids for row in head):
        return None
    for position, header in enumerate(head[:_MOST_TITLES]):
        below = head[position + 1 :]
        if not _names_samples(header, context):
            continue
        facts = _fact_rows(below, context)
        features = below[len(facts) :]
        is_numeric = bool(features) and holds_numbers(features[0].cells[1:])
        return position if facts and is_numeric else None
    return None


def _names_samples(row: Row, context: Context) -> bool:
    """Tell a row of distinct names, of which none is that of a column with a role."""
    names = [name_key(cell) for cell in row.cells[1:]]
    if len(names) < 2 or not all(names) or len(set(names)) < len(names):
        return False
    return not row.is_comment and _role_keys(context).isdisjoint(names)


def _role_keys(context: Context) -> set[str]:
    named = filter(None, context.source.roles.values())
    return set(map(name_key, [*LABEL_NAMES, *named]))


def _fact_rows(rows: list[Row], context: Context) -> list[Row]:
    """Give the first rows, as far as they sort the samples into classes."""
    return list(takewhile(lambda row: _holds_classes(row, context), rows))


def _holds_classes(row: Row, context: Context) -> bool:
    key = name_key(row.name)
    cells = [cell.strip() for cell in row.cells[1:] if cell.strip()]
    n_classes = len(set(cells))
    if key in _role_keys(context) or _CLASS_ROW.fullmatch(key):
        # A header below a title has such a name too, but no repeats.
        return n_classes < len(cells) or not cells
    if not key or _UNIT_ROW.fullmatch(key) or any(map(_UNIT.fullmatch, cells)):
        return False
    # A sample whose measurements all failed has words too, but a number in its name.
    if re.search(r"\d", key) or any(map(is_number, cells)):
        return False
    return any(map(is_text, cells)) and 2 <= n_classes <= len(cells) / 2


def metaboanalyst_table(
    head: list[Row], rest: Iterator[Row], context: Context
) -> Iterator[Row]:
    """Settle which row holds the labels, and set aside the other rows of classes."""
    header = head[0]
    facts = _fact_rows(head[1:], context)
    spare = [row for row in facts if row.name not in context.wanted]
    # Known ids may be those of labels in the request, which leave nothing to ask.
    can_choose = len(spare) == 1 or not context.source.known_ids
    if spare and can_choose and _lacks_labels(head, context):
        roles = {**context.source.roles, "label": _label_row(spare).name}
        context.source = replace(context.source, roles=roles)

    role_keys = _role_keys(context)
    spare = [row for row in spare if name_key(row.name) not in role_keys]
    if context.kind == "records":
        # There they are fields like any other.
        spare = []
    for row in spare:
        context.facts[row.name] = {
            header.cell(place): row.cell(place) for place in range(1, len(header.cells))
        }
    context.notes.leave_rows(len(spare), "of facts about the samples")
    return chain((row for row in head if row not in spare), rest)


def _lacks_labels(head: list[Row], context: Context) -> bool:
    """Tell whether labels are needed, and neither named nor sent apart."""
    source = context.source
    if not source.training or source.roles.get("label"):
        return False
    if "labels" in source.files:
        return False
    return all(name_key(row.name) not in LABEL_NAMES for row in head)


def _label_row(rows: list[Row]) -> Row:
    """Give the only row of classes, or ask which of several holds the labels."""
    if len(rows) == 1:
        return rows[0]
    names = [row.name for row in rows]
    text = (
        f"The rows {listing(names)} each sort the samples into classes. "
        "Which should the model predict?"
    )
    choices = [choice(quoted(name), label_column=name) for name in names]
    raise asking(question(None, text, *choices))
