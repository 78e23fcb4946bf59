"""Finds a table's header, and the columns that have a role."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.formats.headers import holds_numbers, names_an_id_column
from protolvq.formats.numbers import is_text
from protolvq.formats.row import Row

LABEL_NAMES = ("label", "labels", "class")

Columns = Mapping[str, str | None]
"""From a role, such as "label" or "group", to the name of its column; None looks for the role's own name."""


def name_key(name: str) -> str:
    return " ".join(name.casefold().lstrip("# ").split())


def _find(header: Sequence[str], names: Collection[str]) -> int | None:
    """An exact match wins; otherwise case and spacing do not matter."""
    keys = {name_key(name) for name in names}
    found = [i for i, name in enumerate(header) if name in names] or [
        i for i, name in enumerate(header) if name_key(name) in keys
    ]
    if len(found) > 1:
        raise InvalidInputError(
            f"several columns could be meant: {listing(header[i] for i in found)}. Name or keep one."
        )
    return found[0] if found else None


def locate(header: Sequence[str], columns: Columns, *, required: bool) -> dict[str, int]:
    places = {}
    for role, name in columns.items():
        place = _find(header, [name] if name is not None else LABEL_NAMES if role == "label" else [role])
        if place is not None:
            places[role] = place
        elif name is not None and required:
            raise InvalidInputError(
                f"{role}_column: there is no column {quoted(name)}. The columns are {listing(header, 40)}."
            )
    return places


def split_header(head: list[Row], expected: Collection[str]) -> tuple[list[str], list[Row]]:
    """The first row that names an expected column, or else the first of full width, and the rows after it."""
    width = Counter(len(row.cells) for row in head[len(head) // 2 :]).most_common(1)[0][0]
    wide = [i for i, row in enumerate(head) if row.filled >= min(width, max(2, width - 1))]
    keys = {name_key(name) for name in expected}
    # Titles are skipped, but never a row of numbers: that would lose an object.
    plausible = [i for i in wide[:3] if not any(holds_numbers(head[j].cells[1:]) for j in wide if j < i)]
    naming = (
        i
        for i in plausible
        if any(name_key(cell) in keys for cell in head[i].cells) or (head[i].name and names_an_id_column(head[i].name))
    )
    position = next(naming, next((i for i in wide if not head[i].is_comment), 0))
    header = [cell.strip().removeprefix("# ") for cell in head[position].cells]
    body = [row for row in head[position + 1 :] if not row.is_comment]
    # R's write.table leaves out the name of its column of ids.
    if (
        body
        and width == len(header) + 1
        and all(len(row.cells) <= width for row in body)
        and len({row.name for row in body}) == len(body)
        and head[position].width < width
    ):
        header.insert(0, "")
    return header, [head[position], *body]


def id_place(header: list[str], body: list[Row], taken: Collection[int], known_ids: Collection[str]) -> int | None:
    free = [i for i in range(len(header)) if i not in taken]
    cells = {i: [row.cells[i].strip() for row in body if i < len(row.cells)] for i in free[:3] + free[3:][-20:]}
    if known_ids:
        # Small counts in a feature can pass for numeric ids, but unlike ids they repeat.
        overlap = {i: len(set(values).intersection(known_ids)) for i, values in cells.items()}
        best = max(
            overlap,
            key=lambda i: (overlap[i], names_an_id_column(header[i]) and bool(header[i])),
            default=None,
        )
        if best is not None and 2 * overlap[best] > min(len(body), len(known_ids)):
            return best
    named = [i for i in free if names_an_id_column(header[i]) and (header[i] or i == 0)]
    if named:
        return max(named, key=lambda i: (name_key(header[i]) == "id", bool(header[i])))
    has_text = free[:1] == [0] and cells[0] and 2 * sum(map(is_text, cells[0])) > len(cells[0])
    return 0 if has_text else None


def names_columns(row: list[str], roles: Collection[str], features: Collection[str] | None) -> bool:
    """Whether a first row is a header. Features can be called by numbers, such as m/z values."""
    counts_columns = row == [str(position) for position in range(len(row))]
    has_features = features is not None and not all(map(str.isdecimal, features)) and set(features) <= set(row)
    has_role = names_an_id_column(row[0]) or not set(map(name_key, roles)).isdisjoint(map(name_key, row))
    return counts_columns or has_features or has_role or any(map(is_text, row[1:] or row))
