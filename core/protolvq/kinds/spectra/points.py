"""A spectrum as text: a line for each point, with columns of m/z and intensity."""

import re
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.delimited import find_separator
from protolvq.io.numbers import Numbers, is_number, is_text
from protolvq.io.sheet import decoded
from protolvq.io.source import Source, errors_about
from protolvq.kinds.spectra import driams
from protolvq.kinds.spectra.remarks import READ_AS_BEFORE, Remarks
from protolvq.kinds.spectra.scans import Scans
from protolvq.kinds.spectra.spectrum import checked_spectrum, counts_points

# This much of a text's beginning shows its separator.
_HEAD = 4096
# A line that begins with two numbers, and how far into a text it is looked for.
_FIRST_POINT = re.compile(
    r"(?m)^[ \t]*\"?[-+]?[.,]?\d[-+\d.,eE\u00a0\u202f]*\"?[ \t,;|]+\"?[-+]?[.,]?\d"
)
_LONGEST_PREAMBLE = 1 << 16
_MASS_NAME = re.compile(r"(?i)m[/._]?z|mass")
_INTENSITY_NAME = re.compile(r"(?i)intens|height|abundance|counts?$")
# What a spreadsheet writes for a failed formula. It begins as a comment does.
_CELL_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")
# Stands above and below a block of Markdown.
_FENCE = "```"
_MASS_WITH_DECIMALS = re.compile(r"\d{3}[.,]\d")
_DATE_OR_TIME = re.compile(r"\d+([-./])\d+\1\d+|\d+:\d\d")
# With more points, a text is no list of peaks that is sorted by their intensity.
_SURELY_A_PROFILE = 500


class _Columns(NamedTuple):
    """The places of m/z and intensity in a line, and whether a header named them."""

    mass: int = 0
    intensity: int = 1
    are_named: bool = False


def read_points(
    content: bytes, name: str, source: Source, remarks: Remarks
) -> Scans | None:
    """Give the spectrum in a text with columns of m/z and intensity.

    A header with nothing below it is an empty spectrum. None where the text has neither
    points nor such a header.
    """
    with errors_about(quoted(name)):
        text = decoded(content)
    first_point = _FIRST_POINT.search(text, 0, _LONGEST_PREAMBLE)
    if first_point is None:
        last_line = text.rstrip().rpartition("\n")[2]
        header = _cells(last_line, find_separator(last_line) or " ")
        return Scans([None]) if names_points(header) else None
    preamble = text[: first_point.start()]
    text = text[first_point.start() :].strip()

    whole_lines = text[:_HEAD].rpartition("\n")[0]
    separator = find_separator(whole_lines or text) or " "
    cells, width = _all_cells(text, separator, name)
    titles = [_cells(line, separator) for line in preamble.split("\n")]
    titles = [title for title in titles if any(title)]
    columns = _point_columns(titles, width)

    numbers = Numbers(separator, lambda _, place: f"{quoted(name)}: point {place + 1}")
    numbers.add(cells[columns.mass :: width])
    numbers.add(cells[columns.intensity :: width])
    mz, intensity = numbers.finish().reshape(2, -1)

    if titles:
        _check_is_no_point(titles, mz, name, source, remarks)
    if any(title[0] == driams.BIN_COLUMN for title in titles):
        mz = _masses_of_bins(mz, name, source, remarks)
    elif not columns.are_named and not source.is_for_old_model:
        _check_first_column(mz, width, name, source)
    if _seem_swapped(mz, intensity):
        raise InvalidInputError(
            f"{quoted(name)} seems to have the intensity first. "
            "Head its columns mz and intensity."
        )
    return Scans([checked_spectrum(mz, intensity, quoted(name))])


def names_points(header: list[str]) -> bool:
    """Tell a header with one column of m/z, and one of intensities."""
    masses = [name for name in header if _MASS_NAME.match(name)]
    has_intensity = any(map(_INTENSITY_NAME.match, header))
    # A table of many spectra may head each column as mz_2016.2.
    return has_intensity and 0 < len(masses) <= 2


def _cells(line: str, separator: str) -> list[str]:
    """Split a line above the points."""
    cells = line.split() if separator == " " else line.split(separator)
    return [cell.strip(' \t"') for cell in cells]


def _all_cells(text: str, separator: str, name: str) -> tuple[list[str], int]:
    """Give all cells end to end, and how many a line has. Comments are left out."""
    if separator == " ":
        text = _with_single_spaces(text)
    if '"' in text:
        text = _unquoted_with_tabs(text, separator)
        separator = "\t"
    padding = f"{separator} \t"
    lines = [line for line in text.split("\n") if line.strip(padding)]
    if "#" in text or _FENCE in text:
        lines = [line for line in lines if not _is_comment(line)]

    n_separators = lines[0].count(separator)
    # Spreadsheets end every line with separators, but the text's end was stripped.
    if separator == "\t" and lines[0].endswith(separator):
        lines[-1] += separator * (n_separators - lines[-1].count(separator))
    expected = max(n_separators, 1)
    odd_lines = [line for line in lines if line.count(separator) != expected]
    if odd_lines:
        raise InvalidInputError(
            f"{quoted(name)} has lines of different lengths, such as "
            f"{quoted(odd_lines[0])}, so it may be cut short. Send it again."
        )
    return separator.join(lines).split(separator), n_separators + 1


def _is_comment(line: str) -> bool:
    return line.startswith(("#", _FENCE)) and not _CELL_ERROR.match(line)


def _with_single_spaces(text: str) -> str:
    """Leave one space between cells, and none at either end of a line."""
    text = re.sub(r"[ \t]+", " ", text)
    return re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)


def _unquoted_with_tabs(text: str, separator: str) -> str:
    """Remove quotes, and put tabs between the cells.

    A quoted number may hold the separator, as "2,000.5" does.
    """

    def replacement(match: re.Match[str]) -> str:
        in_quotes = match[1]
        return "\t" if in_quotes is None else in_quotes

    return re.sub(rf'"([^"\n]*)"|{re.escape(separator)}', replacement, text)


def _point_columns(titles: list[list[str]], width: int) -> _Columns:
    """Find m/z and intensity: where a header says, or else in the first two columns."""
    for names in reversed(titles):
        masses = [i for i, name in enumerate(names) if _MASS_NAME.match(name)]
        intensities = [i for i, name in enumerate(names) if _INTENSITY_NAME.match(name)]
        if len(names) == width and masses and intensities:
            return _Columns(masses[0], intensities[0], are_named=True)
    return _Columns()


def _check_is_no_point(
    titles: list[list[str]], mz: Floats, name: str, source: Source, remarks: Remarks
) -> None:
    """Refuse the line above the first point, if it is a damaged point itself."""
    *above, title = titles
    first, *others = title
    gives_count = str(len(mz)) in title
    if _is_comment(first) or _DATE_OR_TIME.match(first) or gives_count:
        return
    has_number = any(map(is_number, others))
    is_below_header = bool(above) and names_points(above[-1])
    is_spoilt = has_number and (is_below_header or is_spoilt_number(first))
    seems_damaged = is_spoilt or _is_like_a_mass(first, mz[0])
    if seems_damaged and not source.is_for_old_model:
        raise InvalidInputError(
            f"{quoted(name)} begins with {quoted(' '.join(title).strip())}, which "
            "looks like a damaged point. Correct it, or put # before a title."
        )
    if seems_damaged or is_number(first) or (has_number and is_number(others[0])):
        remarks.add(
            "the line above the first point holds a number, and was taken for a title. "
            "Check that it is no damaged point."
        )


def _is_like_a_mass(cell: str, next_mass: float) -> bool:
    """Tell a cell that begins with a number of the size of the mass below it."""
    whole = re.match(r"\d{1,9}(?=[.,]\d|$)", cell)
    return whole is not None and next_mass / 2 <= int(whole[0]) <= 2 * next_mass


def is_spoilt_number(cell: str) -> bool:
    """Tell a gap, infinity, a spreadsheet's error, or a number among stray letters."""
    is_mostly_digits = 2 * sum(map(str.isdigit, cell)) > len(cell)
    has_sign = _CELL_ERROR.match(cell) or _MASS_WITH_DECIMALS.search(cell)
    return is_mostly_digits or not is_text(cell) or bool(has_sign)


def _masses_of_bins(
    bins: Floats, name: str, source: Source, remarks: Remarks
) -> Floats:
    if source.is_for_old_model:
        remarks.add(f"the numbers of the bins stand for the masses. {READ_AS_BEFORE}")
        return bins
    mz = driams.masses_of_bins(bins, name)
    remarks.add(
        "the points are the bins of DRIAMS, read as m/z 2000 + 3 x bin. Their "
        "intensities are processed already, so train and predict on this form alone."
    )
    return mz


def _check_first_column(numbers: Floats, width: int, name: str, source: Source) -> None:
    """Refuse a first column that only counts the lines.

    A model that was trained on two such columns still takes them.
    """
    is_long_in_training = source.training and len(numbers) > _SURELY_A_PROFILE
    if counts_points(numbers) and (width > 2 or is_long_in_training):
        raise InvalidInputError(
            f"the first column of {quoted(name)} counts its lines, and holds no "
            "masses. Give every column a heading, among them mz and intensity."
        )


def _seem_swapped(mz: Floats, intensity: Floats) -> bool:
    """Tell whether the intensities of a profile rise throughout, and its m/z do not."""
    if len(mz) <= _SURELY_A_PROFILE:
        return False
    intensity_rises = (np.diff(intensity) > 0).all()
    return bool(intensity_rises and (np.diff(mz) < 0).any())
