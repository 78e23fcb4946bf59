"""The words that may stand among numbers: yes and no, meanings of codes, and gaps."""

from collections.abc import Callable
from functools import partial

from protolvq.dataset.decoding import CellReader, Misfit
from protolvq.dataset.dictionary import Value
from protolvq.dataset.ids import names_patients
from protolvq.dataset.missing import NO_NUMBER_WORDS, MissingCodes
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, listing, quoted
from protolvq.io.headers import is_error_or_censored
from protolvq.io.numbers import is_number, is_text
from protolvq.io.row import column_cells
from protolvq.io.source import Source
from protolvq.io.table import Grid

_BOOLEANS = {
    "true": "1",
    "false": "0",
    "yes": "1",
    "no": "0",
    "wahr": "1",
    "falsch": "0",
    "vrai": "1",
    "faux": "0",
}


def _holds_booleans(cells: list[str]) -> bool:
    """Tell whether cells hold no numbers, and no words but those for yes and no."""
    if any(map(is_number, cells)):
        return False
    return all(cell.casefold() in _BOOLEANS for cell in filter(is_text, cells))


def holds_text(cells: list[str]) -> bool:
    """Tell whether cells hold several words, and neither numbers nor booleans."""
    words = [cell for cell in cells if is_text(cell) and not is_error_or_censored(cell)]
    if len(words) <= 1 or any(map(is_number, cells)):
        return False
    return not _holds_booleans(cells)


def gap_codes(source: Source) -> list[str]:
    """Give the codes for a gap that hold in every column."""
    usual = () if source.is_for_old_model else NO_NUMBER_WORDS
    return [*source.missing_values, *usual]


def text_places(grid: Grid, features: list[int], source: Source) -> list[int]:
    """Find the `features` that hold words, which their dictionary does not explain."""
    codes = MissingCodes(gap_codes(source))
    first_cells = grid.rows[0].cells + [""] * len(grid.header)
    places = []
    for place in features:
        if is_number(first_cells[place]):
            continue
        cells = codes.blanked(column_cells(grid.rows, place))
        column = source.dictionary.get(grid.header[place])
        if column is not None:
            reader = CellReader(column)
            cells = [cell for cell in cells if not reader.is_declared_gap(cell)]
            cells = ["1" if reader.listed(cell) else cell for cell in cells]
        if holds_text(cells):
            places.append(place)
    return places


def speller_of(
    name: str, cells: list[str], source: Source
) -> Callable[[str], str] | None:
    """Give what rewrites a feature's words as numbers. `cells` are its first ones.

    None where its cells are read as those of any other feature.
    """
    column = source.dictionary.get(name)
    if cells:
        cells = MissingCodes(gap_codes(source)).blanked(cells)
    is_boolean = any(map(is_text, cells)) and _holds_booleans(cells)
    if column is None or (source.training and not column.is_described):
        return _boolean_as_number if is_boolean else None
    has_meanings = any(value.meaning for value in column.values)
    has_words = has_meanings or not all(map(is_number, column.missing))
    if column.usual_gaps and not has_words and not is_boolean:
        return None
    if source.training and is_boolean and not column.values:
        column = column.updated(values=(Value("0"), Value("1")))
    reader = CellReader(column.updated(type="number"))
    return partial(_as_described, reader, MissingCodes(source.missing_values))


def _boolean_as_number(cell: str) -> str:
    return _BOOLEANS.get(cell.strip().casefold(), cell)


def _as_described(reader: CellReader, codes: MissingCodes, cell: str) -> str:
    """Rewrite a word as the number that its column's entry gives it, or as a gap."""
    if is_number(cell) or cell in codes:
        return cell
    boolean = _BOOLEANS.get(cell.strip().casefold())
    value = reader.read(cell)
    if isinstance(value, Misfit) and boolean is not None:
        value = reader.read(boolean == "1")
    if isinstance(value, Misfit):
        raise InvalidInputError(
            f"column {quoted(reader.column.name)} is {quoted(cell)}, {value.problem}"
        )
    if is_error_or_censored(cell) and value is not None:
        # A bound such as <5 is refused among vectors.
        return cell
    return as_text(value)


def spellers_of(
    grid: Grid, features: list[int], names: list[str], source: Source
) -> dict[int, Callable[[str], str]]:
    """Find the `features` that may hold words, each with what makes those numbers."""
    first_cells = grid.rows[0].cells + [""] * len(grid.header)
    spellers = {}
    for feature, place in enumerate(features):
        cells = [] if is_number(first_cells[place]) else column_cells(grid.rows, place)
        speller = speller_of(names[feature], cells, source)
        if speller is not None:
            spellers[feature] = speller
    return spellers


def text_error(names: list[str]) -> InvalidInputError:
    """Make the refusal of columns that hold text."""
    patients = [name for name in names if names_patients(name)]
    hint = ""
    if patients:
        name = quoted(patients[0])
        hint = f"If {name} names each row's patient, give it as group_column. "
    return InvalidInputError(
        f"the column {listing(names)} holds text, which is not a number, and vectors "
        f"hold only numbers. {hint}Name the columns to use in feature_names "
        "(--feature), or send the table as records (--kind records), which may hold "
        "categories. A column of labels or ids is named in label_column or id_column."
    )
