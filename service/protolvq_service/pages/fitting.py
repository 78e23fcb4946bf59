"""Chooses the largest type in which a card fits one sheet of A4.

A page runs no script, so its height is estimated from the measures in `sheet.css`.
They are in em, for DejaVu Sans, which is wider than other systems' fonts.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

# In points, within the margins.
_WIDTH = 538
_HEIGHT = 785
_SIZES = [size / 4 for size in range(40, 21, -1)]
# In smaller type, rows lose most of their padding.
_AIRY_FROM = 7.5

_LINE = 1.25
_LETTER = 0.56
_BOLD_LETTER = 0.72
# The title, the headings, the total and the fixed sentences.
_FRAME = 17
_N_FIXED_LETTERS = 1100
# The name's share of the width, and the widths of the boxes and of a band's points.
_NAME_SHARE = 0.25
_BOXES = 9
_POINTS = 3
# The table of risks: a zone's heading, and one cell.
_ZONE_HEADING = 9.5
_RISK_WIDTH = 3.6
_RISK_HEIGHT = 2.5


class Texts(NamedTuple):
    """The words in one marker's row. Bands that `flow` stand in no columns."""

    title: str
    hint: str
    bands: list[str]
    flow: bool


class Fit(NamedTuple):
    """The size of the type in points, and a row's padding in em."""

    size: float
    air: float


def fit(
    rows: Sequence[Texts],
    n_risks: Sequence[int],
    prose: str,
    extra: float,
    plot_aspect: float,
) -> Fit:
    """Find the largest type that fits, or else the smallest that can be read.

    Parameters
    ----------
    rows : sequence of Texts
        The markers.
    n_risks : sequence of int
        The cells in each zone of the table of risks.
    prose : str
        The sentences that not every card has, such as the user's own.
    extra : float
        The height of whatever else is on the page, in em.
    plot_aspect : float
        The height of a plot across the sheet, as a share of its width. 0 without one.
    """
    height = _HEIGHT - plot_aspect * _WIDTH
    n_columns = max((len(row.bands) for row in rows if not row.flow), default=1)
    for size in _SIZES:
        air = 0.3 if size >= _AIRY_FROM else 0.08
        width = _WIDTH / size
        of_rows = sum(_row_height(row, n_columns, width) + 2 * air for row in rows)
        per_line = (width - _ZONE_HEADING) // _RISK_WIDTH
        n_risk_lines = sum(math.ceil(n / per_line) + 0.3 for n in n_risks)
        of_risks = n_risk_lines * (_RISK_HEIGHT + air)
        of_prose = (_N_FIXED_LETTERS + len(prose)) * _LETTER * 0.9 / width * _LINE
        if (_FRAME + of_rows + of_risks + of_prose + extra) * size <= height:
            break
    return Fit(size, air)


def _row_height(row: Texts, n_columns: int, width: float) -> float:
    name = len(row.title) * _BOLD_LETTER + len(row.hint) * 0.8 * _LETTER
    of_name = math.ceil(name / (_NAME_SHARE * width - 1))

    room = (1 - _NAME_SHARE) * width - _BOXES
    lengths = [len(text) * 0.9 * _LETTER for text in row.bands]
    if not row.flow:
        of_bands = math.ceil(max(lengths) / (room / n_columns - _POINTS))
    elif sum(lengths) + _POINTS * len(lengths) <= room:
        of_bands = 1
    else:
        of_bands = sum(math.ceil(length / (room - _POINTS)) for length in lengths)
    return max(of_name, of_bands) * _LINE + 0.45
