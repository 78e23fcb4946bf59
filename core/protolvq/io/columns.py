"""Finds a table's header, and the columns that have a role."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from protolvq.dataset.ids import counts_rows, holds_peoples_names, suggests_ids
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.headers import holds_numbers, is_spoilt, names_an_id_column
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row

LABEL_NAMES = ("label", "labels", "class")
_ROW_NUMBER_NAMES = ("", "index", "unnamed: 0")

Columns = Mapping[str, str | None]
"""From a role, such as "label" or "group", to the name of its column; None looks for the role's own name."""


def name_key(name: str) -> str:
    return " ".join(name.casefold().lstrip("# ").split())


def column_names(header: Sequence[str]) -> list[str]:
    """Call nameless columns by their numbers, from 1."""
    return [
        name or f"column {position}" for position, name in enumerate(header, start=1)
    ]


def is_numbered(name: str) -> bool:
    """Tell whether a column is called only by its number."""
    return name.removeprefix("column ").isdecimal()


def _find(header: Sequence[str], names: Collection[str]) -> int | None:
    """An exact match wins; otherwise case and spacing do not matter, and "3" finds "column 3"."""
    keys = {name_key(name) for name in names} | {
        f"column {name}" for name in names if name.isdecimal()
    }
    found = [i for i, name in enumerate(header) if name in names] or [
        i for i, name in enumerate(header) if name_key(name) in keys
    ]
    if len(found) > 1:
        raise InvalidInputError(
            f"several columns could be meant: {listing(header[i] for i in found)}. Name or keep one."
        )
    return found[0] if found else None


def locate(
    header: Sequence[str], columns: Columns, *, required: bool
) -> dict[str, int]:
    places = {}
    for role, name in columns.items():
        place = _find(
            header,
            [name] if name is not None else LABEL_NAMES if role == "label" else [role],
        )
        if place is not None:
            places[role] = place
        elif name is not None and required:
            raise InvalidInputError(
                f"{role.partition(':')[0]}_column: there is no column {quoted(name)}. "
                f"The columns are {listing(header, 40)}."
            )
    return places


def header_cells(row: Row) -> list[str]:
    """Give a header's names, without the # that NumPy puts before them."""
    return [row.name.removeprefix("# "), *(cell.strip() for cell in row.cells[1:])]


def split_header(
    head: list[Row], expected: Collection[str], *, is_ragged: bool
) -> tuple[list[str], list[Row]]:
    """The first row that names an expected column, or else the first of full width, and the rows after it."""
    widths = Counter(len(row.cells) for row in head[len(head) // 2 :])
    width = max(widths) if is_ragged else widths.most_common(1)[0][0]
    wide = [
        i
        for i, row in enumerate(head)
        if row.filled >= min(width, max(2, width - 1))
        or (not row.name and len(row.cells) == width == 2)
    ]
    keys = {name_key(name) for name in expected if not is_number(name)}
    # Titles are skipped, but never a row of numbers: that would lose an object.
    plausible = [
        i
        for i in wide[:3]
        if not any(holds_numbers(head[j].cells[1:]) for j in wide if j < i)
    ]

    def names_expected(i: int) -> bool:
        # A row of numbers below a header begins with a name that may be expected too: a feature's or an object's.
        is_feature = holds_numbers(head[i].cells[1:]) and any(
            j < i
            for j in wide
            if len(head[j].cells) >= width or is_text(head[j].cells[-1])
        )
        # A short comment, such as MetaPhlAn's "#SampleID P7", is a remark about the table.
        is_remark = head[i].name.startswith("#") and len(head[i].cells) < len(
            head[-1].cells
        )
        has_id_column = (
            bool(head[i].name) and names_an_id_column(head[i].name) and not is_remark
        )
        return has_id_column or any(
            name_key(cell) in keys for cell in head[i].cells[is_feature:]
        )

    first = next((i for i in wide if not head[i].is_comment), 0)
    # "# OTU ID" looks like a comment, but stands right above the numbers and is as wide.
    if (
        first - 1 in wide
        and holds_numbers(head[first].cells[1:])
        and len(head[first - 1].cells) == len(head[first].cells)
    ):
        first -= not head[first - 1].name.startswith("#q2:") and not holds_numbers(
            head[first - 1].cells[1:]
        )
    position = next(filter(names_expected, plausible), first)
    header = header_cells(head[position])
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


def _is_plainly_ids(name: str) -> bool:
    return names_an_id_column(name) and name_key(name) not in _ROW_NUMBER_NAMES


def _holding_known_ids(
    header: list[str], cells: Mapping[int, list[str]], known_ids: Collection[str]
) -> int | None:
    # Small counts in a feature can pass for numeric ids, but unlike ids they repeat.
    overlap = {
        i: len(set(values).intersection(known_ids)) for i, values in cells.items()
    }
    best = max(
        overlap,
        key=lambda i: (overlap[i], _is_plainly_ids(header[i]), bool(header[i])),
        default=None,
    )
    if best is None or 2 * overlap[best] <= min(len(cells[best]), len(known_ids)):
        return None
    rivals = [
        i
        for i, values in cells.items()
        if values != cells[best]
        and overlap[i]
        >= (overlap[best] if counts_rows(values) else 0.8 * overlap[best])
        and len(set(values)) == len(values) > 4
    ]
    named = [i for i in (best, *rivals) if _is_plainly_ids(header[i])]
    if len(named) == 1 and (
        not counts_rows(cells[named[0]])
        or all(counts_rows(cells[i]) for i in (best, *rivals))
    ):
        return named[0]
    if rivals:
        first, second = (
            quoted(column_names(header)[i]) for i in sorted([best, rivals[0]])
        )
        raise InvalidInputError(
            f"two columns hold the objects' ids, in different orders: {first} and {second}. One of them may only "
            "number the rows. Name the one to join by in id_column (--id-column)."
        )
    return best


def id_place(
    header: list[str],
    body: list[Row],
    taken: Collection[int],
    known_ids: Collection[str],
    usual: str | None = None,
) -> int | None:
    """Find the column of ids: the `usual` one, the one that holds `known_ids`, or else by its name or its text."""
    free = [i for i in range(len(header)) if i not in taken]
    as_before = [i for i in free if usual and name_key(header[i]) == name_key(usual)]
    by_name = [
        i
        for i in free
        if (names_an_id_column(header[i]) and (header[i] or i == 0))
        or suggests_ids(header[i])
    ]
    examined = dict.fromkeys([*free[:30], *free[-30:], *by_name[:30], *as_before])
    cells = {
        i: [row.cells[i].strip() if i < len(row.cells) else "" for row in body]
        for i in examined
    }
    better = [i for i in cells if _is_plainly_ids(header[i]) or suggests_ids(header[i])]
    better = [
        i
        for i in better
        if len(set(cells[i])) == len(cells[i])
        and not holds_peoples_names(header[i], cells[i])
    ]
    # Neither a data frame's row numbers nor people's names are ids where a better column exists.
    worse = [
        i
        for i in (cells if better else ())
        if (
            name_key(header[i]) in _ROW_NUMBER_NAMES
            and all(map(str.isdecimal, cells[i]))
        )
        or holds_peoples_names(header[i], cells[i])
    ]
    if worse and (
        not known_ids
        or any(not set(cells[i]).isdisjoint(known_ids) for i in better)
        or counts_rows(sorted(known_ids, key=lambda name: (len(name), name)))
    ):
        return id_place(header, body, {*taken, *worse}, known_ids, usual)
    if as_before and (
        not known_ids or not set(cells[as_before[0]]).isdisjoint(known_ids)
    ):
        return as_before[0]
    if (
        known_ids
        and (place := _holding_known_ids(header, cells, known_ids)) is not None
    ):
        return place
    distinct = {i for i, values in cells.items() if len(set(values)) == len(values)}
    textual = {
        i for i, values in cells.items() if 2 * sum(map(is_text, values)) > len(values)
    }

    def may_be_ids(i: int) -> bool:
        """A Shannon or a body mass `index` is a feature."""
        if not header[i] or _is_plainly_ids(header[i]):
            return True
        return i in distinct and not any(
            re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e.*)?|-\d+", cell) for cell in cells[i]
        )

    named = [i for i in by_name[:30] if may_be_ids(i)]
    if (
        0 in free
        and 0 in textual
        and not any(names_an_id_column(header[i]) for i in named)
    ):
        return 0
    if (
        named == [0]
        and counts_rows(cells[0])
        and not _is_plainly_ids(header[0])
        and 1 in distinct & textual
    ):
        return 1 if len(body) > 4 and len(header) > 2 else 0
    return max(
        named,
        key=lambda i: (
            name_key(header[i]) == "id",
            i in distinct and _is_plainly_ids(header[i]),
            _is_plainly_ids(header[i]),
            not counts_rows(cells[i]),
            bool(header[i]),
        ),
        default=None,
    )


def _is_axis(cells: list[str]) -> bool:
    """Whether numbers only rise, as masses or wavelengths do."""
    is_plain = len(cells) > 5 and all(
        re.fullmatch(r"\d+(\.\d*)?", cell) for cell in cells
    )
    return is_plain and all(low < high for low, high in pairwise(map(float, cells)))


def names_columns(
    row: list[str],
    roles: Collection[str],
    features: Collection[str] | None,
    body: Sequence[Row] = (),
    known_ids: Collection[str] = (),
) -> bool:
    """Whether a first row is a header. Features can be called by numbers, such as m/z values."""
    first = 1 if len(row) > 3 and any(map(str.isdecimal, roles)) else 0
    counts_columns = any(
        row == [str(start + i) for i in range(len(row))] for start in {0, first}
    )
    has_features = (
        features is not None
        and not all(map(str.isdecimal, features))
        and set(features) <= set(row)
    )
    role_names = {name_key(name) for name in roles if not is_number(name)}
    # An empty corner above measurements is a first row's missing value.
    firsts = [each.name for each in body]
    are_measured = len(set(firsts)) < len(firsts) or any(
        re.fullmatch(r"-?\d{1,2}[.,]\d+", name) for name in firsts
    )
    is_gap = (
        not row[0]
        and are_measured
        and holds_numbers(row[1:])
        and not any(name in known_ids for name in firsts)
    )
    has_id_column = names_an_id_column(row[0]) and (not is_gap or counts_rows(row[1:]))
    if (
        counts_columns
        or has_features
        or has_id_column
        or not role_names.isdisjoint(map(name_key, row))
    ):
        return True
    if (
        row[0] not in known_ids
        and body
        and all(each.name in known_ids for each in body)
        and _is_axis(row[1:])
    ):
        return True
    # A word that comes again in its own column is a class, and no name.
    words = [
        i
        for i, cell in enumerate(row)
        if (i or len(row) == 1)
        and is_text(cell)
        and not is_spoilt(cell)
        and not any(
            each.cells[i].strip() == cell for each in body if i < len(each.cells)
        )
    ]
    return bool(words) and not (row[0] in known_ids and holds_numbers(row[1:]))
