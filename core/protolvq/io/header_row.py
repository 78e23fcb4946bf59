"""Finds the row that is a table's header, below any titles and comments."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from protolvq.dataset.ids import name_key
from protolvq.errors import InvalidInputError
from protolvq.io.columns import header_cells, keys_of_words
from protolvq.io.headers import heads_ids, holds_numbers, names_an_id_column
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import Row
from protolvq.io.two_row_header import has_cell_again, joined_header

# The header is looked for among so many first rows of full width.
_MOST_HEADER_CANDIDATES = 3


class SplitHead(NamedTuple):
    """A table's first rows, divided at its header.

    Attributes
    ----------
    header : list of str
        The columns' names.
    header_row : Row
        The row that they come from, or the upper of two. It may yet turn out to be an
        object.
    body : list of Row
        The rows below it, without comments.
    """

    header: list[str]
    header_row: Row
    body: list[Row]


def split_header(
    head: list[Row], expected: Collection[str], *, is_ragged: bool
) -> SplitHead:
    """Find the header among a file's first rows.

    It is the first row that names an `expected` column or one of ids, or else the first
    of full width. With `is_ragged`, rows may differ in length. A row of bands may
    stand above the names.
    """
    width = _table_width(head, is_ragged=is_ragged)
    wide = [position for position, row in enumerate(head) if _is_wide(row, width)]
    position = _header_by_names(head, wide, width, expected)
    if position is None:
        position = _header_by_place(head, wide)

    in_two_rows = _split_below_two_rows(head, position, expected)
    if in_two_rows is not None:
        return in_two_rows

    header_row = head[position]
    header = header_cells(header_row)
    body = _rows_below(head, position)
    if _lacks_corner(header_row, body, width):
        header.insert(0, "")
    return SplitHead(header, header_row, _without_headings(body, header))


def _rows_below(head: list[Row], position: int) -> list[Row]:
    return [row for row in head[position + 1 :] if not row.is_comment]


def _split_below_two_rows(
    head: list[Row], position: int, expected: Collection[str]
) -> SplitHead | None:
    """Find a header of two rows, near the row that would be taken by itself.

    That row is either of the two. Where both have gaps, it is the first object.
    """
    found = head[position]
    uppers = [position, position - 1]
    has_numbers = any(map(is_number, found.cells))
    is_an_object = has_numbers or has_cell_again(found, _rows_below(head, position))
    if is_an_object and not heads_ids(found.name):
        uppers.append(position - 2)

    keys = keys_of_words(expected)
    refusal = None
    for upper in uppers:
        if not 0 <= upper < len(head) - 1 or _ends_a_block(head, upper):
            continue
        lower = head[upper + 1]
        body = _rows_below(head, upper + 1)
        if refusal:
            body = _without_headings(body, header_cells(lower))
        try:
            header = joined_header(head[upper], lower, body, keys)
        except InvalidInputError as error:
            # These may be names above their units, with the bands one row higher.
            refusal = refusal or error
            continue
        if header is None:
            continue
        # pandas gives the name of the index a third row.
        if not header[0] and body[0].filled == 1 and heads_ids(body[0].name):
            header[0] = body.pop(0).name
        # Bands that no name needs are left out, as a title is.
        needs_upper = header != header_cells(lower)
        return SplitHead(header, head[upper] if needs_upper else lower, body)
    if refusal:
        raise refusal
    return None


def _ends_a_block(head: list[Row], position: int) -> bool:
    """Tell the last of several rows that describe each column, as an assay's do."""
    if position == 0:
        return False
    row = head[position]
    above = head[position - 1]
    has_its_shape = len(above.cells) == len(row.cells) and above.filled == row.filled
    return has_its_shape and not row.name and not above.name


def _without_headings(body: list[Row], header: list[str]) -> list[Row]:
    """Empty the cells of a row of units into which merged headings reach down."""
    if not body:
        return body
    first = body[0]
    pairs = zip(first.cells, header, strict=False)
    repeated = {name for cell, name in pairs if cell.strip() == name}
    if not any(map(heads_ids, repeated)) or len(repeated) == len(first.cells):
        return body
    cells = ["" if cell.strip() in repeated else cell for cell in first.cells]
    return [Row(first.line, cells, first.width), *body[1:]]


def _table_width(head: list[Row], *, is_ragged: bool) -> int:
    """Give the number of columns, from the head's second half, below any titles."""
    widths = Counter(len(row.cells) for row in head[len(head) // 2 :])
    if is_ragged:
        return max(widths)
    width, _ = widths.most_common(1)[0]
    return width


def _is_wide(row: Row, width: int) -> bool:
    """Tell a row that fills all columns but one, such as an empty corner."""
    if width <= 2:
        has_empty_corner = not row.name and len(row.cells) == width == 2
        return row.filled >= width or has_empty_corner
    return row.filled >= width - 1


def _header_by_names(
    head: list[Row], wide: list[int], width: int, expected: Collection[str]
) -> int | None:
    """Find the first of the `wide` rows that names an expected column, or the ids."""
    keys = keys_of_words(expected)
    is_below_a_header = False
    for position in wide[:_MOST_HEADER_CANDIDATES]:
        row = head[position]
        # A short comment, such as MetaPhlAn's "#SampleID P7", is a remark about the
        # table.
        is_remark = row.name.startswith("#") and len(row.cells) < len(head[-1].cells)
        if row.name and names_an_id_column(row.name) and not is_remark:
            return position

        # A row of numbers below a header begins with a name that may be expected too: a
        # feature's or an object's.
        is_numeric = holds_numbers(row.cells[1:])
        # So does a row with more text than numbers, if the next row begins with one.
        following = head[position + 1 : position + 2]
        is_listed = any(name_key(each.name) in keys for each in following)
        has_values = is_numeric or (is_listed and any(map(is_number, row.cells)))
        names = row.cells[1:] if has_values and is_below_a_header else row.cells
        if any(name_key(name) in keys for name in names):
            return position

        # Titles are skipped, but never a row of numbers: that would lose an object.
        if is_numeric or (has_values and is_below_a_header):
            return None
        if len(row.cells) >= width or is_text(row.cells[-1]):
            is_below_a_header = True
    return None


def _header_by_place(head: list[Row], wide: list[int]) -> int:
    """Find the first of the `wide` rows that is no comment, or a header behind a #."""
    first = next((position for position in wide if not head[position].is_comment), 0)
    if first - 1 not in wide:
        return first
    # "# OTU ID" looks like a comment, but stands right above the numbers and is as
    # wide.
    row = head[first]
    comment = head[first - 1]
    if len(comment.cells) != len(row.cells) or comment.name.startswith("#q2:"):
        return first
    if holds_numbers(row.cells[1:]) and not holds_numbers(comment.cells[1:]):
        return first - 1
    return first


def _lacks_corner(header_row: Row, body: list[Row], width: int) -> bool:
    """Tell a header of R's write.table, which has no name for its column of ids."""
    is_one_short = len(header_row.cells) == width - 1 and header_row.width < width
    if not body or not is_one_short:
        return False
    if any(len(row.cells) > width for row in body):
        return False
    ids = {row.name for row in body}
    return len(ids) == len(body)
