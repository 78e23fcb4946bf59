"""SPSS's .sav and Stata's .dta files: their rows, and what they say of each column."""

import math
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from protolvq.dataset.dictionary import Column, ColumnType
from protolvq.dataset.objects import as_text
from protolvq.errors import InvalidInputError, quoted
from protolvq.io.source import FileLimits
from protolvq.io.statistics_dates import date_writer
from protolvq.io.value_labels import labelled_values

_SIGNATURES = {
    # The 3 marks a .zsav.
    "SPSS": re.compile(rb"\$FL[23]"),
    # Before Stata 13: the format's number from 104 to 115, the byte order, and a 1.
    "Stata": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
}
_SIGNATURE_BYTES = 16
# What a cell counts for against the limit on bytes.
_BYTES_PER_CELL = 4
# So many columns do not count against the limit on features, since they may have roles.
_SPARE_COLUMNS = 4

_TRIAL = (
    "import sys, pyreadstat; "
    "pyreadstat.read_sav(sys.argv[1], metadataonly=True, output_format='dict')"
)

_Stored = float | str
"""A value as the file holds it. A date is a number, and Stata's `.a` is "a"."""


@dataclass(frozen=True)
class _Variable:
    """A column, with what its file declares about it.

    Attributes
    ----------
    stored : list
        Its values. None is the system's own missing value.
    storage : str
        Such as "string", "double", or "float" for single precision.
    display : str
        Its format, such as "F8.2" or "%td". Only that tells a date.
    missing_ranges : list of tuple
        The ends of what SPSS declares missing. A single code is both ends.
    """

    name: str
    stored: list[_Stored | None]
    storage: str
    display: str
    labels: dict[_Stored, str]
    missing_ranges: list[tuple[Any, Any]]
    is_ordinal: bool

    def is_tagged(self, value: _Stored) -> bool:
        """Tell one of Stata's missing values `.a` to `.z`."""
        return isinstance(value, str) and self.storage != "string"

    def is_declared_missing(self, value: _Stored) -> bool:
        if self.is_tagged(value):
            return True
        return any(low <= value <= high for low, high in self.missing_ranges)

    def code(self, value: _Stored) -> str:
        """Spell a value as its program does."""
        if isinstance(value, str):
            return f".{value}" if self.is_tagged(value) else value.strip()
        if self.storage == "float" and not float(value).is_integer():
            # In double precision, a single's 0.1 would be 0.10000000149.
            return str(np.float32(value))
        return as_text(value)

    def cells(self) -> Iterator[str]:
        """Give the values as text, which is empty for a missing one."""
        write_date = date_writer(self.display)
        for value in self.stored:
            if value is None or self.is_declared_missing(value):
                yield ""
            elif write_date is None or isinstance(value, str):
                yield self.code(value)
            else:
                try:
                    yield write_date(value)
                except (OverflowError, ValueError):
                    raise InvalidInputError(
                        f"{quoted(self.name)} has the format of a date, but holds "
                        f"{quoted(self.code(value))}. Correct that, or declare it "
                        "missing."
                    ) from None


def statistics_program(path: Path) -> str | None:
    """Tell by a file's first bytes whether it is "SPSS"'s, "Stata"'s or neither's."""
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    for program, signature in _SIGNATURES.items():
        if signature.match(start):
            return program
    return None


def statistics_rows(path: Path, limits: FileLimits) -> Iterator[Iterable[str]]:
    """Give the header and the rows of an SPSS or Stata file. The cells are codes."""
    variables = _read_variables(path, limits)
    yield [variable.name for variable in variables]
    yield from zip(*(variable.cells() for variable in variables), strict=True)


def declared_columns(path: Path, limits: FileLimits) -> list[Column]:
    """Describe the variables that have value labels, or codes for a missing value."""
    columns = map(_declared_column, _read_variables(path, limits))
    return [column for column in columns if column.values or column.missing]


def _declared_column(variable: _Variable) -> Column:
    occurring = {value for value in variable.stored if value is not None}
    occurring.discard("")
    labels = {
        variable.code(value): label
        for value, label in variable.labels.items()
        if variable.code(value) and not variable.is_declared_missing(value)
    }
    return Column(
        name=variable.name,
        type=_type_of(variable, occurring) if labels else None,
        values=labelled_values(labels),
        missing=_missing_codes(variable, occurring),
        usual_gaps=True,
    )


def _type_of(variable: _Variable, occurring: set[_Stored]) -> ColumnType | None:
    """Give the type of a labelled variable. It is open if only some values are."""
    unlabelled = occurring - variable.labels.keys()
    if not all(map(variable.is_declared_missing, unlabelled)):
        return None
    if variable.is_ordinal and variable.storage != "string":
        return "number"
    return "category"


def _missing_codes(variable: _Variable, occurring: set[_Stored]) -> tuple[str, ...]:
    """List the codes for a gap. Of a range, those are its ends and its known values."""
    known = {*occurring, *variable.labels}
    for ends in variable.missing_ranges:
        known.update(end for end in ends if isinstance(end, str) or math.isfinite(end))
    codes = map(variable.code, sorted(filter(variable.is_declared_missing, known)))
    return tuple(filter(None, codes))


def _read_variables(path: Path, limits: FileLimits) -> list[_Variable]:
    if statistics_program(path) == "SPSS":
        _try_in_another_process(path)
    _, about = _read(path, metadataonly=True)
    n_columns = len(about.column_names)
    # Some programs do not note the number of rows. One too many is then enough to read.
    _check_size(about.number_rows or 0, n_columns, limits)
    most_rows = limits.bytes // (_BYTES_PER_CELL * max(1, n_columns))
    most_rows = min(most_rows, limits.rows)
    data, about = _read(path, row_limit=0 if about.number_rows else most_rows + 1)
    _check_size(max(map(len, data.values()), default=0), n_columns, limits)
    if not all(isinstance(name, str) and name for name in data):
        raise _damaged(path, "a variable has no name")
    return [_variable(name, stored, about) for name, stored in data.items()]


def _try_in_another_process(path: Path) -> None:
    """Refuse a .sav file on which ReadStat would crash, and this process with it."""
    command = [sys.executable, "-P", "-c", _TRIAL, str(path)]
    trial = subprocess.run(command, capture_output=True, check=False)
    # An exception ends Python with 1, and is reported when the file is read.
    if trial.returncode not in (0, 1):
        raise _damaged(path, "its list of variables cannot be read")


def _check_size(n_rows: int, n_columns: int, limits: FileLimits) -> None:
    limits.check_shape(n_rows, n_columns - _SPARE_COLUMNS)
    limits.check_bytes(_BYTES_PER_CELL * n_rows * n_columns)


def _variable(name: str, stored: list[Any], about: Any) -> _Variable:
    ranges = about.missing_ranges.get(name, ())
    return _Variable(
        name=name,
        stored=stored,
        storage=about.readstat_variable_types[name],
        display=about.original_variable_types[name] or "",
        labels=about.variable_value_labels.get(name, {}),
        missing_ranges=[(ends["lo"], ends["hi"]) for ends in ranges],
        is_ordinal=about.variable_measure[name] == "ordinal",
    )


def _read(path: Path, **options: Any) -> tuple[Any, Any]:
    """Give the stored values by variable, and pyreadstat's metadata."""
    import pyreadstat

    is_spss = statistics_program(path) == "SPSS"
    read = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    try:
        # It knows only some formats of dates, and wraps a duration at 24 hours.
        return read(
            str(path),
            output_format="dict",
            user_missing=True,
            disable_datetime_conversion=True,
            **options,
        )
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        LookupError,
        OverflowError,
    ) as error:
        raise _damaged(path, quoted(error)) from None


def _damaged(path: Path, sign: str) -> InvalidInputError:
    return InvalidInputError(
        f"the {statistics_program(path)} file is damaged or cut short ({sign}). "
        "Save it again, or export it as CSV."
    )
