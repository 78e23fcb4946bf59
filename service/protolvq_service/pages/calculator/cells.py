"""Writes cells, and gives the addresses by which formulas refer to them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range_abs

Style = dict[str, object]
HEADING: Style = {"bold": True, "bottom": 1, "text_wrap": True}


class Formula(NamedTuple):
    """A formula, and its result while the form is empty.

    A viewer that does not calculate shows that result. LibreOffice also keeps it until
    a cell that it depends on changes, so it must be the true one.
    """

    text: str
    when_empty: str | int = ""


Content = str | float | Formula | None


class Sheet:
    """A worksheet that only unlocked cells can be typed into. Places count from 0."""

    def __init__(self, book: Workbook, name: str) -> None:
        self._book = book
        self.worksheet = book.add_worksheet(name)
        # Without a password: it only keeps a slip from overwriting a formula.
        self.worksheet.protect(options={"format_columns": True, "format_rows": True})
        self.next_row = 0

    def address(self, row: int, column: int, height: int = 1, width: int = 1) -> str:
        """Give the address of a cell, or of a block that starts there."""
        block = xl_range_abs(row, column, row + height - 1, column + width - 1)
        return f"{self.worksheet.name}!{block}"

    def put(
        self, row: int, column: int, content: Content, style: Style | None = None
    ) -> str:
        """Write one cell, and give its address. Text is never a formula or a link."""
        look = self._book.add_format(style) if style else None
        if isinstance(content, Formula):
            self.worksheet.write_formula(
                row, column, f"={content.text}", look, content.when_empty
            )
        elif isinstance(content, str):
            self.worksheet.write_string(row, column, content, look)
        elif content is None:
            self.worksheet.write_blank(row, column, None, look)
        else:
            self.worksheet.write_number(row, column, content, look)
        return self.address(row, column)

    def put_wide(self, row: int, columns: range, content: Content, style: Style) -> str:
        """Write one cell that spans some columns, and give its address."""
        look = self._book.add_format(style)
        self.worksheet.merge_range(row, columns[0], row, columns[-1], "", look)
        return self.put(row, columns[0], content, style)

    def append(self, cells: Iterable[Content], style: Style | None = None) -> int:
        """Write the next row, and give its place."""
        row = self.next_row
        for column, content in enumerate(cells):
            self.put(row, column, content, style)
        self.next_row += 1
        return row

    def append_list(self, title: str, what: str, cells: Sequence[Content]) -> str:
        """Write a list as the next row, after two headings. Gives its address."""
        row = self.append([title, what, *cells])
        return self.address(row, 2, width=len(cells))

    def append_value(self, title: str, content: Content) -> str:
        """Write one value as the next row, after its title. Gives its address."""
        return self.address(self.append([title, content]), 1)

    def start_table(self, headings: Iterable[str]) -> int:
        """Leave a line free and write headings. Gives the place of the first row."""
        if self.next_row:
            self.next_row += 1
        return self.append(headings, HEADING) + 1

    def name(self, name: str, address: str) -> None:
        """Give some cells a name, by which people and programs find them."""
        self._book.define_name(name, f"={address}")
